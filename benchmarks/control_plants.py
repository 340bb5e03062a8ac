"""The plants that controllers are measured on: those of ../shared/rigs/plants.py, and three held out."""

import math
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

RIG = Path(__file__).resolve().parents[2] / "shared" / "rigs" / "plants.py"


def load_rig():
    """The rig's plants, loop and PID peers. Exits quietly without them."""
    if not RIG.exists():
        print(f"Skipped: there is no {RIG}")
        sys.exit()
    return SimpleNamespace(**runpy.run_path(str(RIG)))


def _four_tanks(levels, volts):
    """Johansson's quadruple tank (2000), in cm and V. Each pump also feeds the other's tank from above."""
    out = [hole * math.sqrt(1962 * max(h, 0)) for hole, h in zip((0.071, 0.057) * 2, levels, strict=True)]
    first, second = 3.33 * max(volts[0], 0), 3.35 * max(volts[1], 0)
    return [
        (0.7 * first + out[2] - out[0]) / 28,
        (0.6 * second + out[3] - out[1]) / 32,
        (0.4 * second - out[2]) / 28,
        (0.3 * first - out[3]) / 32,
    ]


def _levitator(state, amperes):
    """A ball under a magnet, unstable: the gap in m, its speed, and the coil's lagging current."""
    gap, speed, current = state
    return [speed, 9.81 * (1 - (current * 0.012 / max(gap, 0.002)) ** 2), (amperes[0] - current) / 0.004]


def _exchanger(state, valve):
    """Steam through an equal-percentage valve heats a wall and then a stream, in K."""
    wall, stream = state
    return [(290 + 40 * 12 ** (valve[0] - 0.5) - wall) / 45, (wall - stream) / 15]


def held_out(rig):
    """Plants that nothing was tuned on: coupled and nonlinear, unstable and fast, and mostly dead time."""
    return {
        "four tanks": rig.Plant(
            period=4.0, rates=_four_tanks, output=lambda x: [x[0], x[1]],
            start=(12.263, 12.783, 1.634, 1.409), rest=(3, 3), limits=((0, 6),) * 2, band=((10, 15),) * 2,
            noise=0.02, delay=(1, 1), hold=120, load=(-0.3, 0.2), pid=((0.8, 0.012, 0), (0.8, 0.01, 0)),
        ),
        "levitator": rig.Plant(
            period=0.002, rates=_levitator, output=lambda x: [1000 * x[0]],
            start=(0.012, 0, 1), rest=(1,), limits=((0, 2.5),), band=((11, 13),),
            noise=0.002, delay=(0,), hold=250, load=(0.03,), pid=((-0.2, -0.6, -0.005),),
        ),
        "exchanger": rig.Plant(
            period=1.5, rates=_exchanger, output=lambda x: [x[1]],
            start=(330, 330), rest=(0.5,), limits=((0, 1),), band=((315, 355),),
            noise=0.08, delay=(24,), hold=300, load=(-0.05,), pid=((0.003, 0.00006, 0),),
        ),
    }  # fmt: skip
