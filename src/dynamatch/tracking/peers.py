"""What people run today, each tuned in hindsight on the recording: a PID, a Kalman lead, and the paper's.

They drive the same simulated head as the tracker does, through the same limits.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.randomness import random_state
from dynamatch.tracking import paper
from dynamatch.tracking.arithmetic import clamp
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.head.commands import COMMANDS, commanded, in_view, issue, set_limits, start_at
from dynamatch.tracking.head.simulated import SIMULATED, follow_commands, prepare_simulated
from dynamatch.tracking.replay import Scene, errors

_PID, _KALMAN, _PAPER = range(3)
_TUNING_FRAMES = 6000
_PAPERS_RADIUS = 400.0  # Its learning rate suits a target this far from the origin.
_BEFORE_SEARCH_STEP = paper.Tuning()[:4]  # Compiled code cannot fill in defaults.

_MEMORY = np.dtype(
    [
        ("commands", COMMANDS),
        ("head", SIMULATED),
        ("origin", np.float64, (2,)),  # Where the commands so far take the head.
        ("wanted", np.float64, (2,)),
        ("drift", np.float64, (2,)),  # None, in a replay.
        ("home", np.float64, (2,)),
        ("missed", np.float64),  # Frames since the last sighting, which is infinite at first.
        ("gap", np.float64),  # Periods since then.
        ("axes", np.float64, (2, 5)),  # What the PID or the Kalman filter keeps.
        ("centre", np.float64, (2,)),  # Of the paper's frame of reference.
        ("scale", np.float64),
        ("last", np.float64, (2,)),
        ("model", np.float64, (2, 3)),
        ("plan", np.float64, (3, 4)),
        ("random", np.uint64, (1,)),
    ]
)

# On a loss, the first two carry on for `coast` frames, then stop, and go home after `give_up` frames.
_LOSS: dict[str, tuple[float, ...]] = {"coast": (0, 5, 30), "give_up": (math.inf, 15, 60)}


class Peer(NamedTuple):
    """A controller, and the values that are tried for each of its settings."""

    name: str
    law: int
    gains: dict[str, tuple[float, ...]]
    on_loss: dict[str, tuple[float, ...]]


PID = Peer(
    "PID",
    _PID,
    {
        "p": (0.02, 0.05, 0.1, 0.15, 0.22, 0.33, 0.5, 0.7, 1.0, 1.3),
        "i": (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0),
        "d": (0, 0.1, 0.25, 0.5),
    },
    _LOSS,
)
KALMAN_LEAD = Peer(
    "Kalman lead", _KALMAN, {"agility": tuple(10 ** (power / 4) for power in range(-12, 9))}, _LOSS
)
PAPER = Peer("Paper's tracker", _PAPER, {"lookahead": (0, 1, 2, 3)}, {})


def replay_peer(
    peer: Peer, scene: Scene, camera: Camera, skip: int = 0, lag: float = 0.0
) -> tuple[np.ndarray, dict[str, float]]:
    """The path with the settings of least RMS error after frame `skip`, and those settings.

    The head has the camera's latency and `lag`, and peers know both, and its position.
    Gains are per frame. A long recording is tuned on its opening, and then replayed whole.
    """
    opening = scene.first(skip + _TUNING_FRAMES)
    memory, centre = np.zeros(1, _MEMORY), np.nanmean(scene.targets, axis=0)
    commands = memory[0]["commands"]
    set_limits(commands, camera, scene.period)
    start_at(commands, scene.targets[0])
    prepare_simulated(memory[0]["head"], commands, camera.latency / scene.period, lag / scene.period)
    memory["home"], memory["missed"], memory["centre"] = scene.targets[0], math.inf, centre
    memory["model"], memory["random"] = np.eye(2, 3), random_state(0)
    memory["scale"] = _PAPERS_RADIUS / max(np.nanmax(np.abs(scene.targets - centre)), camera.view[0] / 2)

    def path(part: Scene, settings: dict[str, float]) -> np.ndarray:
        values, out = np.array([*settings.values()], float), np.empty_like(part.targets)
        _run(peer.law, values, memory.copy(), part.times / part.period, part.targets, out)
        return out

    def cost(settings: dict[str, float]) -> float:
        return float(np.nansum(errors(opening, camera, path(opening, settings))[skip:] ** 2))

    best = {name: values[0] for name, values in (peer.gains | peer.on_loss).items()}
    for grid in (peer.gains, peer.on_loss):
        best = _best_of(grid, best, cost)
    if any(best[name] != values[0] for name, values in peer.on_loss.items()):
        best = _best_of(peer.gains, best, cost)
    return path(scene, best), best


def _best_of(
    grid: dict[str, tuple[float, ...]], others: dict[str, float], cost: Callable[[dict[str, float]], float]
) -> dict[str, float]:
    return min(
        (others | dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())),
        key=cost,
    )


@kernel(allocates=False)
def _run(
    law: int,
    settings: np.ndarray,
    memories: np.ndarray,
    frames: np.ndarray,
    targets: np.ndarray,
    path: np.ndarray,
) -> None:
    memory, last_seen = memories[0], 0.0
    commands, head, wanted = memory["commands"], memory["head"], memory["wanted"]
    for frame in range(len(frames)):
        time = frames[frame]
        follow_commands(head, commands, time)
        for axis in range(2):
            path[frame, axis] = head["position"][axis]
            memory["origin"][axis] = commanded(commands, commands["issued"], time, axis)
        seen = in_view(commands, targets[frame, 0] - path[frame, 0], targets[frame, 1] - path[frame, 1])
        memory["gap"] = time - last_seen
        if law == _PAPER:
            wanted[0], wanted[1] = _paper_move(
                memory, int(settings[0]), seen, targets[frame, 0], targets[frame, 1]
            )
        else:
            for axis in range(2):
                wanted[axis] = _move(law, settings, memory, axis, seen, targets[frame, axis])
        issue(commands, time, wanted, memory["drift"])
        memory["missed"], last_seen = (0.0, time) if seen else (memory["missed"] + 1.0, last_seen)


@routine
def _move(law: int, settings: np.ndarray, memory: np.void, axis: int, seen: bool, target: float) -> float:
    """The PID's or the Kalman lead's next move along one axis."""
    own, head, origin = memory["axes"][axis], memory["head"], memory["origin"][axis]
    missed, gap, coast, give_up = memory["missed"], memory["gap"], settings[-2], settings[-1]
    if not seen and missed >= give_up:
        return memory["home"][axis] - origin
    if law == _PID:
        if seen:
            limit = memory["commands"]["speed"][axis]
            _pid(own, settings, target - head["position"][axis], gap, missed > coast + 2, limit)
        return own[0] if seen or missed < coast else 0.0
    if seen:
        _kalman(own, settings[0], target, gap, missed == math.inf)
    return own[0] + own[1] * (head["delay"] + head["lag"] + 1.0 + (0.0 if seen else min(gap, coast))) - origin


@inlined
def _pid(memory: np.ndarray, gains: np.ndarray, error: float, gap: float, fresh: bool, limit: float) -> None:
    """`memory` holds the move per frame, the integral term, which cannot wind up, and the last error."""
    slope = 0.0 if fresh else (error - memory[2]) / gap
    direct = gains[0] * error + gains[2] * slope
    integral = 0.0 if fresh else memory[1]
    if abs(direct + integral) < limit or error * (direct + integral) < 0.0:
        integral = clamp(integral + gains[1] * error * min(gap, 2.0), -limit, limit)
    memory[0], memory[1], memory[2] = direct + integral, integral, error


@inlined
def _kalman(memory: np.ndarray, agility: float, position: float, gap: float, first: bool) -> None:
    """`memory` holds the position, the velocity and their covariance, in units of the detector's variance.

    `agility` is the deviation of the target's acceleration, in deviations of the detector.
    """
    if first:
        memory[0], memory[2], memory[4] = position, 1.0, 1e3
        return
    push = (agility * gap) ** 2
    own = memory[2] + 2.0 * gap * memory[3] + gap * gap * (memory[4] + 0.25 * push)
    cross = memory[3] + gap * (memory[4] + 0.5 * push)
    miss = position - memory[0] - gap * memory[1]
    memory[2], memory[3] = own / (own + 1.0), cross / (own + 1.0)
    memory[4] += push - cross * memory[3]
    memory[0] += gap * memory[1] + memory[2] * miss
    memory[1] += memory[3] * miss


@inlined
def _paper_move(memory: np.void, lookahead: int, seen: bool, x: float, y: float) -> paper.Point:
    """The paper's next move, worked out in a frame of reference at the paper's own scale."""
    centre, scale, model, last = memory["centre"], memory["scale"], memory["model"], memory["last"]
    commands, head, origin = memory["commands"], memory["head"], memory["origin"]
    tuning = paper.Tuning(*_BEFORE_SEARCH_STEP, scale * commands["view"][0] / 3.0, False)
    camera = (origin[0] - centre[0]) * scale, (origin[1] - centre[1]) * scale
    limit = commands["speed"][0] * scale, commands["speed"][1] * scale
    if seen:
        point = (x - centre[0]) * scale, (y - centre[1]) * scale
        if memory["missed"] == 0.0:
            paper.learn(model, (last[0], last[1]), point, tuning)
        last[0], last[1] = point
        for _ in range(round(head["delay"] + head["lag"]) if lookahead else 0):
            point = paper.predict(model, point)
        goal = paper.follow(model, point, camera, limit, lookahead, tuning, memory["plan"])
    else:
        goal = paper.search(camera, limit, tuning, memory["random"])
    return (goal[0] - camera[0]) / scale, (goal[1] - camera[1]) / scale
