"""Turn the forecast, or the goal of a search, into the next command."""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.tracking.arithmetic import clamp, constants
from dynamatch.tracking.forecasting.forecaster import last_sighting, predict
from dynamatch.tracking.head.blocking import send_move
from dynamatch.tracking.head.commands import QUEUE, allowed_velocities, commanded, issue
from dynamatch.tracking.planner import PLAN, Limits, lay_knots, solve
from dynamatch.tracking.search.states import COASTING, HOME, SEARCHING

EITHER, POSITIONS, VELOCITIES, BLOCKING_MOVES = range(4)
MOVES = {None: EITHER, "position": POSITIONS, "velocity": VELOCITIES, "blocking": BLOCKING_MOVES}

TUNING = constants(
    braking=1.5,  # A plan lasts at least so many times as long as stopping from full speed does.
    stride_kept=0.9,  # The share of the camera's largest recent move that is remembered a frame later.
)
_LONGEST_PLAN = 1e5

STEERING = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("moves", np.int64),
        ("lookahead", np.float64),
        ("iterations", np.int64),
        ("stride", np.float64),
        ("bias", np.float64, (2,)),  # As much of the drift as the plan starts from.
        # Scratch space.
        ("plan", PLAN),
        ("drift", np.float64, (2,)),  # From the commanded path to the world's coordinates.
        ("wanted", np.float64, (2,)),
    ]
)


@kernel(allocates=False)
def steer(states: np.ndarray, sent: float) -> tuple[float, float, float, float]:
    """Plan each axis and issue the command. Returns its goal and its velocity."""
    state = states[0]
    steering, commands, wanted = state["steering"], state["commands"], state["steering"]["wanted"]
    for axis in range(2):
        wanted[axis] = _plan(state, sent, axis, _origin(state, sent, axis))
    issue(commands, sent, wanted, steering["drift"])
    for axis in range(2):
        wanted[axis] = commands["velocities"][commands["issued"] % QUEUE, axis]
    return _sent(state)


@kernel(allocates=False)
def steer_blocking(states: np.ndarray, sent: float) -> tuple[float, float, float, float]:
    """Send a move to where the target will be when it ends, if it is worth it. Returns goal and move."""
    state = states[0]
    commands, blocking = state["commands"], state["blocking"]
    wanted, worthwhile = state["steering"]["wanted"], False
    for axis in range(2):
        origin, rest = _origin(state, sent, axis), state["rests"][axis]
        move = _standing_goal(state, axis) - origin
        if state["steering"]["lookahead"] and state["state"] <= COASTING:
            travel = abs(move) / commands["speed"][axis]
            ahead = predict(state["forecaster"], sent + travel + blocking["latency"], axis) - origin
            move += blocking["tuning"]["damping"] * (ahead - move)
        wanted[axis] = rest["trim"] if rest["resting"] else move
        least = (
            rest["noise"] if rest["resting"] else blocking["tuning"]["least_move"] * commands["view"][axis]
        )
        worthwhile |= abs(wanted[axis]) > least
    if not (worthwhile and send_move(blocking, commands, sent, wanted, state["steering"]["drift"])):
        wanted[0] = wanted[1] = 0.0
    return _sent(state)


@routine
def _origin(state: np.void, sent: float, axis: int) -> float:
    """Where the commands so far will leave one axis. A search, or going home, ends its rest."""
    steering, model, commands, rest = (
        state["steering"],
        state["model"],
        state["commands"],
        state["rests"][axis],
    )
    moves, bias = steering["moves"], steering["bias"]
    correction, datum = model["correction"][axis], model["datum"][axis]
    # A head that obeys positions undoes a knock by itself, and one that obeys velocities does not. Taking up
    # what the encoder adds more slowly than the delay is stable with either.
    if model["prompt"] and moves != POSITIONS and not rest["resting"]:
        rate = 1.0 / (1.0 + 2.0 * (model["delay"] + model["lag"])) if moves == EITHER else 1.0
        bias[axis] += rate * (correction + datum - bias[axis])
    steering["drift"][axis] = bias[axis] if model["prompt"] or moves == POSITIONS else correction + datum
    # The target is located in the world's coordinates less the datum, whichever way the encoder is used.
    origin = commanded(commands, commands["issued"], sent, axis)
    origin += bias[axis] - datum if model["prompt"] else correction
    away = state["forecaster"]["sightings"] or abs(state["loss"]["goal"][axis] - origin) > rest["dead_band"]
    if state["state"] == SEARCHING or (state["state"] == HOME and away):
        rest["resting"], rest["trim"], rest["count"] = False, 0.0, 0.0
    return origin


@routine
def _standing_goal(state: np.void, axis: int) -> float:
    """Where to go, leaving the forecast aside."""
    return (
        last_sighting(state["forecaster"], axis)
        if state["state"] <= COASTING
        else state["loss"]["goal"][axis]
    )


@routine
def _sent(state: np.void) -> tuple[float, float, float, float]:
    """Note the move that was `wanted` and sent, and return the goal and that move."""
    steering, commands = state["steering"], state["commands"]
    wanted, goal, slot = steering["wanted"], state["goal"], commands["issued"] % QUEUE
    for axis in range(2):
        state["rests"][axis]["trim"] -= wanted[axis] * state["rests"][axis]["resting"]
        # For a head that may obey positions, the commands' coordinates are the world's already.
        drift = steering["drift"][axis] if steering["moves"] >= VELOCITIES else steering["bias"][axis]
        place = commands["origins"][slot, axis] + commands["velocities"][slot, axis] + drift
        goal[axis] = clamp(place, commands["travel"][axis, 0], commands["travel"][axis, 1])
    steering["stride"] = max(
        steering["tuning"]["stride_kept"] * steering["stride"], math.hypot(wanted[0], wanted[1])
    )
    return goal[0], goal[1], wanted[0], wanted[1]


@inlined
def _plan(state: np.void, sent: float, axis: int, origin: float) -> float:
    """The velocity with which the best path for one axis sets out."""
    steering, commands, rest = state["steering"], state["commands"], state["rests"][axis]
    tuning, plan, bandwidth = steering["tuning"], steering["plan"], state["supervisor"]["bandwidth"]
    speed, acceleration = commands["speed"][axis], commands["acceleration"][axis]
    forecasting = state["state"] <= COASTING and not rest["resting"] and bandwidth == 1.0
    lookahead = steering["lookahead"] if forecasting else 0.0
    # However short the look-ahead, the plan must be long enough to brake in.
    lay_knots(
        plan, clamp(np.ceil(tuning["braking"] * speed / acceleration), max(lookahead, 1.0), _LONGEST_PLAN)
    )
    target = rest["trim"] if rest["resting"] else _standing_goal(state, axis) - origin
    time, slope, start = 0.0, 0.0, sent + state["model"]["delay"] + state["model"]["lag"]
    if lookahead:
        target = predict(state["forecaster"], start, axis) - origin
    elif bandwidth < 1.0 and not rest["resting"]:
        speed = min(speed, bandwidth * abs(target))
    for knot in range(
        plan["knots"]
    ):  # The forecast within the look-ahead, and a straight line on from there.
        width = plan["times"][knot] - time
        if time < lookahead:
            slope = (predict(state["forecaster"], start + time + width, axis) - origin - target) / width
        time, target = time + width, target + slope * width
        plan["targets"][knot] = target
    position = commanded(commands, commands["issued"], sent, axis) + steering["drift"][axis]
    lowest, highest = allowed_velocities(commands, sent, axis, position)
    behind, ahead = commands["travel"][axis, 0] - position, commands["travel"][axis, 1] - position
    limits = Limits(lowest, highest, speed, acceleration, min(behind, 0.0), max(ahead, 0.0))
    return clamp(solve(plan, limits, steering["iterations"]), -speed, speed)
