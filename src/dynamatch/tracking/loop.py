"""One frame of the tracker: locate the head, learn, decide where to look, plan and command."""

import math

import numpy as np

from dynamatch.compiling import kernel, routine
from dynamatch.tracking.attention import ATTENTION, COASTING, attend
from dynamatch.tracking.dead_band import DEAD_BAND, holds
from dynamatch.tracking.forecasting.forecaster import FORECASTER, observe, predict
from dynamatch.tracking.forecasting.screening import SCREEN, admit
from dynamatch.tracking.head import (
    HEAD,
    QUEUE,
    allowed_velocities,
    clamp,
    issue,
    locate,
    place_head,
    position_at,
    since_last_command,
)
from dynamatch.tracking.planner import PLAN, Limits, lay_knots, solve
from dynamatch.tracking.rehearsal import REHEARSAL, compare

REAL, REHEARSED = 0, 1
_MARGIN = 0.4  # Of the view: the planner starts to mind the edge a little before reaching it.

LOOP = np.dtype(
    [
        ("lookaheads", np.int64, (2,)),  # For the REAL and the REHEARSED camera.
        ("iterations", np.int64, (2,)),
        ("rehearsing", np.int64),
        ("braking", np.int64, (2,)),  # Frames that each axis needs to stop from full speed.
        ("epoch", np.float64),  # The first frame's time.
        ("head", HEAD),
        ("screen", SCREEN),
        ("forecaster", FORECASTER),
        ("attention", ATTENTION),
        ("dead_bands", DEAD_BAND, (2,)),
        ("plan", PLAN),
        ("rehearsal", REHEARSAL),
    ]
)


@kernel
def run_frame(
    loops: np.ndarray,
    ring: np.ndarray,
    time: float,
    delay: float,
    offset_x: float,
    offset_y: float,
    camera_x: float,
    camera_y: float,
) -> tuple[float, float, float, float, int]:
    """The goal, velocity and state for a command that starts `delay` after `time`. NaN means unknown."""
    loop = loops[0]
    head, forecaster = loop["head"], loop["forecaster"]
    if head["issued"] == 0:
        _begin(loop, time, camera_x, camera_y)
    time -= loop["epoch"]
    frame, elapsed = time / head["period"], (time - head["time"]) / head["period"]
    locate(head, time, camera_x, camera_y)
    target = head["position"][0] + offset_x, head["position"][1] + offset_y
    admitted = 0 if math.isnan(offset_x) else _learn(loop, ring, frame, target)
    state = attend(loop["attention"], forecaster, head, frame, elapsed, target[0], target[1])
    if loop["rehearsing"] and state <= COASTING:
        believed = target if admitted else (predict(forecaster, frame, 0), predict(forecaster, frame, 1))
        compare(loop["rehearsal"], head, believed[0], believed[1])
    _command(loop, state, time + delay, target if admitted else (math.nan, math.nan))
    slot, goals, velocities = head["issued"] % QUEUE, head["goals"], head["velocities"]
    return goals[slot, 0], goals[slot, 1], velocities[slot, 0], velocities[slot, 1], state


@routine
def _begin(loop: np.void, time: float, x: float, y: float) -> None:
    """A head without encoders is taken to start at home, or else at the origin."""
    attention, head = loop["attention"], loop["head"]
    homeless = math.isnan(attention["home"][0])
    if math.isnan(x):
        x, y = (0.0, 0.0) if homeless else (attention["home"][0], attention["home"][1])
    loop["epoch"] = time
    place_head(head, 0.0, x, y)
    for axis in range(2):
        if homeless:
            attention["home"][axis] = head["position"][axis]
        attention["last_place"][axis] = attention["home"][axis]


@routine
def _learn(loop: np.void, ring: np.ndarray, frame: float, target: tuple[float, float]) -> int:
    """Pass a sighting through the screen to the forecaster. Returns how many sightings got through."""
    screen = loop["screen"]
    admitted = admit(screen, loop["forecaster"], frame, target[0], target[1])
    for left in range(admitted, 0, -1):
        held_back = screen["time"], screen["position"][0], screen["position"][1]
        time, x, y = held_back if left == 2 else (frame, target[0], target[1])
        observe(loop["forecaster"], ring, time, x, y)
    return admitted


@routine
def _command(loop: np.void, state: int, start: float, sighting: tuple[float, float]) -> None:
    """Plan for the real camera, and for the rehearsed one beside it, then issue the real command."""
    head, rehearsal = loop["head"], loop["rehearsal"]
    period, last, slot = head["period"], head["issued"] % QUEUE, (head["issued"] + 1) % QUEUE
    origin = position_at(head, 0, start), position_at(head, 1, start)
    wanted_x = wanted_y = 0.0
    for axis in range(2):
        held = _is_held(loop, state, axis, origin[axis], sighting[axis], start / period)
        rehearsed = loop["rehearsing"] and state <= COASTING and not held
        real = own = 0.0
        for camera in range(0 if held else 2 if rehearsed else 1):
            position = origin[axis] + camera * rehearsal["apart"][last, axis]
            velocity = rehearsal["velocity"][axis] if camera else head["velocities"][last, axis]
            own = _plan(loop, camera, state, axis, start, position, velocity)
            real = real if camera else own
        apart = rehearsal["apart"][last, axis] + (own - real) * period
        rehearsal["apart"][slot, axis], rehearsal["velocity"][axis] = apart if rehearsed else 0.0, own
        wanted_x, wanted_y = (wanted_x, real) if axis else (real, 0.0)
    issue(head, start, origin, (wanted_x, wanted_y))


@routine
def _is_held(loop: np.void, state: int, axis: int, position: float, sighting: float, frame: float) -> bool:
    band = loop["dead_bands"][axis]
    if band["width"] == 0.0 or state > COASTING:
        band["holding"] = band["holding"] and loop["forecaster"]["sightings"] == 0
        return False
    return holds(band, position, sighting, predict(loop["forecaster"], frame + 1.0, axis))


@routine
def _plan(loop: np.void, camera: int, state: int, axis: int, start: float, position: float, velocity: float) -> float:
    """The velocity with which the best path for one axis sets out."""
    head, plan, period = loop["head"], loop["plan"], loop["head"]["period"]
    lookahead = loop["lookaheads"][camera] if state <= COASTING else 0
    # However short the look-ahead, the plan must be long enough to brake in.
    lay_knots(plan, max(lookahead, loop["braking"][axis], 1))
    if lookahead == 0:
        goal = loop["attention"]["goal"][axis] if state > COASTING else loop["forecaster"]["path"][0, axis]
        for knot in range(plan["knots"]):
            plan["targets"][knot] = goal - position
    else:
        _aim(plan, loop["forecaster"], axis, start / period, lookahead, position)
    lowest, highest = allowed_velocities(head, axis, position, velocity, since_last_command(head, start))
    limits = Limits(
        least_move=lowest * period,
        most_move=highest * period,
        speed=head["speed"][axis] * period,
        acceleration=head["acceleration"][axis] * period * period,
        lowest=min(head["travel"][axis, 0] - position, 0.0),
        highest=max(head["travel"][axis, 1] - position, 0.0),
        margin=_MARGIN * head["view"][axis],
    )
    return clamp(solve(plan, limits, loop["iterations"][camera]) / period, lowest, highest)


@routine
def _aim(plan: np.void, forecaster: np.void, axis: int, frame: float, lookahead: int, position: float) -> None:
    """The forecast at each knot within the look-ahead, and a straight line on from there."""
    time, target, slope = 0.0, 0.0, 0.0
    if lookahead == 1 and plan["knots"] > 1:
        target = predict(forecaster, frame, axis) - position
    for knot in range(plan["knots"]):
        width = plan["times"][knot] - time
        time += width
        if time - width < lookahead:
            slope = (predict(forecaster, frame + time, axis) - position - target) / width
        target += slope * width
        plan["targets"][knot] = target
