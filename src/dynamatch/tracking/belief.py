"""Where a lost target may be: a cloud of guesses, which move as it used to and die when looked at.

Each guess has two weights: that the target is there but hidden, and that it is there in plain sight. The
first drains into the second as time passes, and the second goes to zero while the guess is in view. So an
ordinary dropout keeps the camera where it is, and a target that slipped over the edge draws it after.

Left to that, the guesses that survive are those that ran furthest, and the camera would run away with them.
So far places count for less, and a guess that leaves both the last sighting and the usual range behind dies.
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.randomness import uniform
from dynamatch.tracking.forecasting.history import position_ago
from dynamatch.tracking.head import clamp, in_view

# The first guesses roam, the next stand round the last sighting, and then there is that and the forecast.
_ROAMING, _STANDING = 80, 40
_WANDERING = 64  # The other roaming guesses run nearly straight, and stop at ever greater distances.
_STOPPED, _FORECAST, _GUESSES = range(_ROAMING + _STANDING, _ROAMING + _STANDING + 3)
_GOLDEN_ANGLE = math.pi * (3.0 - math.sqrt(5.0))

# Beside a total weight of 1 for the wandering guesses. These were fitted to replays that lose the target.
_STANDING_WEIGHT, _STOPPED_WEIGHT, _WEIGHT_PER_SKILL = 0.7, 0.15, 0.2
_TETHERED = 52  # Wandering guesses that are drawn back to where the target usually is.
_DROPOUT = 9.0  # Frames. Half of all dropouts are taken to last longer.
# A target that was leaving the view has probably outrun the camera, and is unlikely to be hidden as well.
_STRAIGHT_IF_SLIPPED, _HIDDEN_IF_SLIPPED = 4.0, 0.12
# A detector often goes astray just before it fails, so a fifth of the wanderers ignore its last few frames.
_SCEPTICS, _STRAY_FRAMES = 5, 3.5
_LEASH, _USUAL_RANGE = 2.0, 2.5  # In views from the last sighting, and in deviations from the mean.

BELIEF = np.dtype(
    [
        ("mean", np.float64, (2,)),  # Of the target's position, over some hundreds of sightings.
        ("variance", np.float64, (2,)),
        ("agility", np.float64, (2,)),  # Its mean squared move per frame.
        ("last", np.float64, (2,)),  # Where it was last seen.
        ("positions", np.float64, (2, _GUESSES)),
        ("velocities", np.float64, (2, _ROAMING)),
        ("fades", np.float64, (_ROAMING,)),  # The share of its velocity that a guess forgets in a frame.
        ("hidden", np.float64, (_GUESSES,)),
        ("plain", np.float64, (_GUESSES,)),
        ("candidate", np.int64),
    ]
)


@routine
def note_habits(belief: np.void, forecaster: np.void) -> None:
    """Learn from the latest sighting where the target usually is, and how fast it moves."""
    rate = max(1.0 / forecaster["sightings"], 0.002)
    for axis in range(2):
        apart = forecaster["path"][0, axis] - belief["mean"][axis]
        belief["mean"][axis] += rate * apart
        belief["variance"][axis] = (1.0 - rate) * (belief["variance"][axis] + rate * apart * apart) + 1e-100
        belief["agility"][axis] += max(rate, 0.01) * (
            forecaster["blend"]["stay"][0, axis] - belief["agility"][axis]
        )


@routine
def scatter(
    belief: np.void, head: np.void, last: np.ndarray, skill: float, slipped: bool, random: np.ndarray
) -> None:
    """Place and weigh the guesses round the `last` sighting. The forecast is one, weighted by its `skill`."""
    positions, turn = belief["positions"], 2.0 * math.pi * uniform(random)
    belief["last"][0], belief["last"][1] = last[0], last[1]
    for guess in range(_GUESSES):
        ring = guess - _ROAMING
        radius = math.sqrt(0.4 + 3.6 * ring / _STANDING) if 0 <= ring < _STANDING else 0.0
        for axis in range(2):
            bearing = math.cos(turn + _GOLDEN_ANGLE * ring - 0.5 * math.pi * axis)
            positions[axis, guess] = last[axis] + radius * bearing * head["view"][axis]
        if guess < _WANDERING:
            weight = 1.0 / _WANDERING
        elif guess < _ROAMING:
            weight = _STRAIGHT_IF_SLIPPED * slipped / (_ROAMING - _WANDERING)
        elif radius:
            weight = _STANDING_WEIGHT / (_STANDING * radius**2)
        else:
            weight = _STOPPED_WEIGHT if guess == _STOPPED else _WEIGHT_PER_SKILL * min(skill, 300.0)
        belief["hidden"][guess] = weight * (_HIDDEN_IF_SLIPPED if slipped else 1.0)
        belief["plain"][guess] = 0.0 if radius else weight


@routine
def launch(
    belief: np.void, history: np.void, velocity: tuple[float, float], doubt: float, random: np.ndarray
) -> None:
    """Set the scattered roaming guesses going, with `velocity` give or take `doubt`."""
    velocities = belief["velocities"]
    for guess in range(_WANDERING, _ROAMING):
        belief["fades"][guess] = 0.1 * 11.0 ** ((guess - _ROAMING) / (_ROAMING - _WANDERING))
        for axis in range(2):
            velocities[axis, guess] = velocity[axis] + doubt * (uniform(random) - 0.5)
    for guess in range(_WANDERING):
        belief["fades"][guess] = 0.08 * 17.0 ** -uniform(random)
        age = 1.0 + _STRAY_FRAMES * uniform(random)
        then, before = position_ago(history, age), position_ago(history, age + _STRAY_FRAMES)
        for axis in range(2):
            draw = 2.0 * uniform(random) - 1.0
            if guess % _SCEPTICS:
                velocities[axis, guess] = velocity[axis] + 1.7 * doubt * draw / (1.1 - abs(draw))
            else:
                pace = (then[axis] - before[axis]) / _STRAY_FRAMES
                belief["positions"][axis, guess] = then[axis] + age * pace
                velocities[axis, guess] = pace + 0.4 * doubt * draw


@routine
def drift(
    belief: np.void,
    head: np.void,
    expected: tuple[float, float],
    absent: float,
    elapsed: float,
    random: np.ndarray,
) -> None:
    """Move the guesses on by a frame that did not show the target, `absent` frames after one that did."""
    positions, velocities, step = belief["positions"], belief["velocities"], min(elapsed, 2.0)
    for axis in range(2):
        # A noisy spring, with about the target's own speed and range.
        stiffness = min(0.21 * belief["agility"][axis] / (belief["variance"][axis] + 1e-100), 0.1)
        shake = math.sqrt(5.8 * belief["agility"][axis] * step)
        leash, usual = _LEASH * head["view"][axis], _USUAL_RANGE * math.sqrt(belief["variance"][axis])
        for guess in range(_ROAMING):
            fade = belief["fades"][guess]
            pull = stiffness * (positions[axis, guess] - belief["mean"][axis]) * (guess < _TETHERED)
            velocities[axis, guess] -= step * (fade * velocities[axis, guess] + pull)
            turning = 1.0 if guess < _WANDERING else 0.2
            velocities[axis, guess] += turning * shake * math.sqrt(fade) * (uniform(random) - 0.5)
            place = positions[axis, guess] = positions[axis, guess] + step * velocities[axis, guess]
            if abs(place - belief["last"][axis]) > leash and abs(place - belief["mean"][axis]) > usual:
                belief["plain"][guess] = belief["hidden"][guess] = 0.0
        positions[axis, _FORECAST] = expected[axis]
    # The longer it has been hidden, the longer it is likely to stay so.
    emerging = step / (absent + _DROPOUT)
    belief["hidden"][_FORECAST] *= 1.0 - 0.2 * emerging  # The forecast goes stale.
    for guess in range(_GUESSES):
        belief["plain"][guess] += emerging * belief["hidden"][guess]
        belief["hidden"][guess] *= 1.0 - emerging
        if in_view(
            head, positions[0, guess] - head["position"][0], positions[1, guess] - head["position"][1]
        ):
            belief["plain"][guess] = 0.0


@routine
def choose_look(
    belief: np.void, head: np.void, goal: np.ndarray, hidden_worth: float, loyalty: float
) -> bool:
    """Move `goal` to the middle of the guesses round it, or to a place `loyalty` times as promising.

    A place promises the weight in view of it, discounted by the time to get there and by its remoteness.
    Each frame tries a few places. Returns whether one of them won.
    """
    positions, view, best, moved = belief["positions"], head["view"], -1.0, False
    for attempt in range(5):
        belief["candidate"] = (belief["candidate"] + 7 * (attempt > 0)) % _GUESSES
        x, y = (
            (positions[0, belief["candidate"]], positions[1, belief["candidate"]])
            if attempt
            else (goal[0], goal[1])
        )
        x, y = (
            clamp(x, head["travel"][0, 0], head["travel"][0, 1]),
            clamp(y, head["travel"][1, 0], head["travel"][1, 1]),
        )
        total = sum_x = sum_y = 0.0
        for guess in range(_GUESSES):
            apart_x, apart_y = positions[0, guess] - x, positions[1, guess] - y
            weight = (belief["plain"][guess] + hidden_worth * belief["hidden"][guess]) * in_view(
                head, apart_x, apart_y
            )
            total, sum_x, sum_y = total + weight, sum_x + weight * apart_x, sum_y + weight * apart_y
        away = max(abs(x - head["position"][0]) / view[0], abs(y - head["position"][1]) / view[1])
        promise = (
            total / ((1.0 + 0.35 * away) * _remoteness(belief, view, (x, y))) * (1.0 if attempt else loyalty)
        )
        if promise > best:
            best, moved = promise, attempt > 0
            goal[0], goal[1] = x + sum_x / (total + 1e-100), y + sum_y / (total + 1e-100)
    return moved


@inlined
def _remoteness(belief: np.void, view: np.ndarray, place: tuple[float, float]) -> float:
    """At least 1. It grows with the distance from the last sighting, and from the target's usual range."""
    from_last = from_usual = 0.0
    for axis in range(2):
        from_last += ((place[axis] - belief["last"][axis]) / view[axis]) ** 2
        spread = belief["variance"][axis] + 0.25 * view[axis] ** 2
        from_usual += (place[axis] - belief["mean"][axis]) ** 2 / spread
    return (1.0 + 0.2 * from_last) * (1.0 + 0.026 * from_usual)
