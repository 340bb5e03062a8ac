"""Where a lost target may be: a particle filter whose only evidence is where the target was not seen.

Each particle runs straight from the last sighting, for a time of its own. Then it stops, or heads for
somewhere that the target has been. Its weight falls while it is in view. The camera looks where most weight
is left.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.randomness import uniform
from dynamatch.tracking.arithmetic import TINY, clamp, constants
from dynamatch.tracking.forecasting.history import DEPTH, position_ago
from dynamatch.tracking.head.commands import in_view

PARTICLES = 96
TUNING = constants(
    longest_run=100.0,  # Frames. Runs are log-uniform from one frame to this.
    missed=0.6,  # The chance that a frame misses a target that is in view.
    returning=0.5,  # The share of the particles that go back.
    tries=4,  # Places tried in each frame.
)

FILTER = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("began", np.float64),
        ("origin", np.float64, (2,)),
        ("velocities", np.float64, (PARTICLES, 2)),
        ("returning", np.int64, (PARTICLES,)),  # Whether each goes on after its run,
        ("haunts", np.float64, (PARTICLES, 2)),  # and where to.
        ("runs", np.float64, (PARTICLES,)),
        ("weights", np.float64, (PARTICLES,)),
        ("positions", np.float64, (PARTICLES, 2)),  # Scratch space.
    ]
)


@routine
def scatter(
    particles: np.void,
    forecaster: np.void,
    velocity: np.ndarray,
    spread: np.ndarray,
    running: bool,
    random: np.ndarray,
) -> None:
    """Give the particles a `velocity`, give or take `spread`. Unless `running`, they stop after one frame."""
    for each in range(PARTICLES):
        particles["weights"][each] = 1.0 / PARTICLES
        particles["runs"][each] = particles["tuning"]["longest_run"] ** (each / PARTICLES * running)
        returning = particles["returning"][each] = (
            uniform(random) < particles["tuning"]["returning"] * running
        )
        age = uniform(random) * min(forecaster["history"]["entries"], DEPTH)
        for axis in range(2):
            haunt = forecaster["shift"][axis] + position_ago(forecaster["history"], age, axis)
            particles["haunts"][each, axis] = haunt if returning else 0.0
            particles["velocities"][each, axis] = velocity[axis] + spread[axis] * (
                2.0 * uniform(random) - 1.0
            )


@routine
def rule_out(
    particles: np.void, commands: np.void, time: float, camera: np.ndarray, bounds: np.ndarray
) -> float:
    """Move the particles within `bounds`, discount those in view, and return the weight that is left."""
    positions, weights, total = particles["positions"], particles["weights"], 0.0
    for each in range(PARTICLES):
        run, velocity = min(time - particles["began"], particles["runs"][each]), particles["velocities"][each]
        back = (
            (time - particles["began"] - run)
            * math.hypot(velocity[0], velocity[1])
            * particles["returning"][each]
        )
        for axis in range(2):
            place = clamp(particles["origin"][axis] + run * velocity[axis], bounds[axis, 0], bounds[axis, 1])
            positions[each, axis] = clamp(particles["haunts"][each, axis], place - back, place + back)
        if in_view(commands, positions[each, 0] - camera[0], positions[each, 1] - camera[1]):
            weights[each] = weights[each] * particles["tuning"]["missed"] + TINY
        total += weights[each]
    return total


@routine
def choose_look(particles: np.void, commands: np.void, goal: np.ndarray, random: np.ndarray) -> None:
    """Move `goal` to the mean of the particles in view of it, or of a place that has more weight in view."""
    positions, best = particles["positions"], -1.0
    for attempt in range(int(particles["tuning"]["tries"]) + 1):
        other = int(uniform(random) * PARTICLES)
        x, y = (positions[other, 0], positions[other, 1]) if attempt else (goal[0], goal[1])
        total, sum_x, sum_y = TINY * TINY, 0.0, 0.0
        for each in range(PARTICLES):
            apart_x, apart_y = positions[each, 0] - x, positions[each, 1] - y
            weight = particles["weights"][each] * in_view(commands, apart_x, apart_y)
            total, sum_x, sum_y = total + weight, sum_x + weight * apart_x, sum_y + weight * apart_y
        if total > best:
            best, goal[0], goal[1] = total, x + sum_x / total, y + sum_y / total
