"""What people run today, each tuned in hindsight on the recording: a PID, a Kalman lead, and the paper's.

They drive the same simulated head as the tracker does, through the same limits.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamatch.compiling import kernel, routine
from dynamatch.randomness import random_state
from dynamatch.tracking import paper
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.head import HEAD, clamp, in_view, issue, locate, place_head, position_at, prepare_head
from dynamatch.tracking.replay import Scene, errors

_PID, _KALMAN, _PAPER = range(3)
_TUNING_FRAMES = 6000
_PAPERS_RADIUS = 400.0  # Its learning rate suits a target this far from the origin.

# On a loss, the first two carry on for `coast` frames, then stop, and go home after `give_up` frames.
_LOSS = {"coast": (0, 5, 30), "give_up": (math.inf, 15, 60)}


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
KALMAN_LEAD = Peer("Kalman lead", _KALMAN, {"agility": tuple(10 ** np.arange(-3, 2.1, 0.25))}, _LOSS)
PAPER = Peer("Paper's tracker", _PAPER, {"lookahead": (0, 1, 2, 3)}, {})


def replay_peer(peer: Peer, scene: Scene, camera: Camera, skip: int = 0) -> tuple[np.ndarray, dict[str, float]]:
    """The path with the settings of least RMS error after frame `skip`, and those settings.

    Gains are per frame. A long recording is tuned on its opening, and then replayed whole.
    """
    opening = scene.first(skip + _TUNING_FRAMES)
    blank = np.zeros(1, HEAD)
    prepare_head(blank[0], camera, scene.period)

    def path(part: Scene, settings: dict[str, float]) -> np.ndarray:
        values, out = np.array([*settings.values()], float), np.empty_like(part.targets)
        _run(peer.law, values, blank.copy(), part.times, part.targets, camera.latency, *frame, random_state(0), out)
        return out

    def cost(settings: dict[str, float]) -> float:
        return float(np.nansum(errors(opening, camera, path(opening, settings))[skip:] ** 2))

    centre = np.nanmean(scene.targets, axis=0)
    frame = centre, _PAPERS_RADIUS / max(np.nanmax(np.abs(scene.targets - centre)), camera.view[0] / 2)
    best = {name: values[0] for name, values in (peer.gains | peer.on_loss).items()}
    for grid in (peer.gains, peer.on_loss):
        best = _best_of(grid, best, cost)
    if any(best[name] != values[0] for name, values in peer.on_loss.items()):
        best = _best_of(peer.gains, best, cost)
    return path(scene, best), best


def _best_of(
    grid: dict[str, tuple[float, ...]], others: dict[str, float], cost: Callable[[dict[str, float]], float]
) -> dict[str, float]:
    return min((others | dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())), key=cost)


@kernel
def _run(
    law: int,
    settings: np.ndarray,
    heads: np.ndarray,
    times: np.ndarray,
    targets: np.ndarray,
    latency: float,
    centre: np.ndarray,
    scale: float,
    random: np.ndarray,
    path: np.ndarray,
) -> None:
    head, memory, model, plan = heads[0], np.zeros((2, 5)), np.zeros((2, 3)), np.zeros((3, 4))
    model[0, 0] = model[1, 1] = 1.0
    period, missed, last_seen = head["period"], 0, 0.0
    place_head(head, 0.0, targets[0, 0], targets[0, 1])
    for frame in range(len(times)):
        time = times[frame]
        locate(head, time, math.nan, math.nan)
        path[frame, 0], path[frame, 1] = head["position"][0], head["position"][1]
        target = targets[frame, 0], targets[frame, 1]
        seen = in_view(head, target[0] - path[frame, 0], target[1] - path[frame, 1])
        gap, fresh = (time - last_seen) / period, frame == 0 or missed > settings[-2 if law != _PAPER else 0] + 2
        origin = position_at(head, 0, time + latency), position_at(head, 1, time + latency)
        move_x = move_y = 0.0
        if law == _PAPER:
            after_sighting = frame > 0 and missed == 0
            move_x, move_y = _paper(
                head, model, plan, memory, random, int(settings[0]), latency, centre, scale, target, origin, seen, after_sighting
            )
        else:
            for axis in range(2):
                if not seen and missed >= settings[-1]:
                    move = path[0, axis] - origin[axis]
                elif law == _PID:
                    if seen:
                        _pid(memory[axis], settings, target[axis] - path[frame, axis], gap, fresh, head["speed"][axis] * period)
                    move = memory[axis, 0] if seen or missed < settings[-2] else 0.0
                else:
                    if seen:
                        _kalman(memory[axis], settings[0], target[axis], gap, frame == 0)
                    ahead = latency / period + 1.0 + (0.0 if seen else min(gap, settings[-2]))
                    move = memory[axis, 0] + memory[axis, 1] * ahead - origin[axis]
                move_x, move_y = (move_x, move) if axis else (move, 0.0)
        issue(head, time + latency, origin, (move_x / period, move_y / period))
        missed, last_seen = (0, time) if seen else (missed + 1, last_seen)


@routine
def _pid(memory: np.ndarray, gains: np.ndarray, error: float, gap: float, fresh: bool, limit: float) -> None:
    """`memory` holds the move per frame, the integral term, which cannot wind up, and the last error."""
    slope = 0.0 if fresh else (error - memory[2]) / gap
    direct = gains[0] * error + gains[2] * slope
    integral = 0.0 if fresh else memory[1]
    if abs(direct + integral) < limit or error * (direct + integral) < 0.0:
        integral = clamp(integral + gains[1] * error * min(gap, 2.0), -limit, limit)
    memory[0], memory[1], memory[2] = direct + integral, integral, error


@routine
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


@routine
def _paper(head, model, plan, memory, random, lookahead, latency, centre, scale, target, origin, seen, after_sighting):
    """The paper's move, worked out in a frame of reference at the paper's own scale."""
    tuning, period = paper.Tuning(1e-6, 0.1, 9, 1, scale * head["view"][0] / 3.0, False), head["period"]
    camera = (origin[0] - centre[0]) * scale, (origin[1] - centre[1]) * scale
    limit = head["speed"][0] * period * scale, head["speed"][1] * period * scale
    if seen:
        point = (target[0] - centre[0]) * scale, (target[1] - centre[1]) * scale
        if after_sighting:
            paper.learn(model, (memory[0, 0], memory[1, 0]), point, tuning)
        memory[0, 0], memory[1, 0] = point
        for _ in range(round(latency / period) if lookahead else 0):
            point = paper.predict(model, point)
        goal = paper.follow(model, point, camera, limit, lookahead, tuning, plan)
    else:
        goal = paper.search(camera, limit, tuning, random)
    return (goal[0] - camera[0]) / scale, (goal[1] - camera[1]) / scale
