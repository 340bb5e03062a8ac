"""One frame of the tracker: locate the head, learn, decide where to look, plan and command."""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.tracking.attention import ATTENTION, COASTING, attend
from dynamatch.tracking.dead_band import DEAD_BAND, holds
from dynamatch.tracking.forecasting.forecaster import FORECASTER, observe, predict
from dynamatch.tracking.forecasting.screening import SCREEN, admit
from dynamatch.tracking.head import (
    HEAD,
    QUEUE,
    allowed_velocities,
    clamp,
    in_view,
    issue,
    locate,
    place_head,
    position_at,
    since_last_command,
)
from dynamatch.tracking.planner import PLAN, Limits, lay_knots, solve
from dynamatch.tracking.rehearsal import REHEARSAL, compare

REAL, REHEARSED = 0, 1
TIME, DELAY, TARGET, CAMERA, COLUMNS = 0, 1, 2, 4, 6  # Of a row of frames.
_MARGIN = 0.4  # Of the view: the planner starts to mind the edge a little before reaching it.

LOOP = np.dtype(
    [
        ("lookaheads", np.int64, (2,)),  # For the REAL and the REHEARSED camera.
        ("iterations", np.int64, (2,)),
        ("rehearsing", np.int64),
        ("braking", np.int64, (2,)),  # Frames that each axis needs to stop from full speed.
        ("epoch", np.float64),  # The first frame's time.
        ("state", np.int64),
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
def run_frames(
    loops: np.ndarray, ring: np.ndarray, frames: np.ndarray, simulated: bool
) -> tuple[float, float, float, float, int]:
    """Run each row of `frames`, and return the last command's goal, velocity and state.

    A row is the capture time, the delay until its command starts, the target's offset, and the camera's
    position, with NaN for what is unknown. If `simulated`, a row holds the target's own position in place
    of an offset, and the camera's is filled in. One kernel serves both uses, to be compiled only once.
    """
    loop = loops[0]
    head, forecaster, screen = loop["head"], loop["forecaster"], loop["screen"]
    for row in range(len(frames)):
        if head["issued"] == 0:
            _begin(loop, frames[row, TIME], frames[row, CAMERA], frames[row, CAMERA + 1])
        time = frames[row, TIME] - loop["epoch"]
        frame, elapsed = time / head["period"], (time - head["time"]) / head["period"]
        locate(head, time, frames[row, CAMERA], frames[row, CAMERA + 1])
        target = _sighting(head, frames, row, simulated)
        expected = predict(forecaster, frame, 0), predict(forecaster, frame, 1)
        admitted = 0 if math.isnan(target[0]) else 1
        if admitted and loop["state"] <= COASTING:  # What a search finds is bound to be a surprise.
            admitted = admit(screen, forecaster, frame, target, expected)
        elif admitted:
            screen["suspected"], screen["held"] = False, 0
        for left in range(admitted, 0, -1):
            held_back = screen["time"], screen["position"][0], screen["position"][1]
            then, x, y = held_back if left == 2 else (frame, target[0], target[1])
            observe(forecaster, ring, then, x, y)
        state = loop["state"] = attend(loop["attention"], forecaster, head, frame, elapsed, target, expected)
        if loop["rehearsing"] and state <= COASTING:
            compare(loop["rehearsal"], head, target if admitted else expected)
        _command(loop, state, time + frames[row, DELAY], target if admitted else (math.nan, math.nan))
    slot, goals, velocities = head["issued"] % QUEUE, head["goals"], head["velocities"]
    return goals[slot, 0], goals[slot, 1], velocities[slot, 0], velocities[slot, 1], loop["state"]


@routine
def _sighting(head: np.void, frames: np.ndarray, row: int, simulated: bool) -> tuple[float, float]:
    """Where this frame shows the target to be, or NaN."""
    x, y, camera = frames[row, TARGET], frames[row, TARGET + 1], head["position"]
    if not simulated:
        return camera[0] + x, camera[1] + y
    frames[row, CAMERA], frames[row, CAMERA + 1] = camera[0], camera[1]
    return (x, y) if in_view(head, x - camera[0], y - camera[1]) else (math.nan, math.nan)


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
        attention["last_place"][axis] = loop["forecaster"]["path"][0, axis] = attention["home"][axis]


@inlined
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


@inlined
def _plan(
    loop: np.void, camera: int, state: int, axis: int, start: float, position: float, velocity: float
) -> float:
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
        _aim(loop, axis, start / period, lookahead, position)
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
def _aim(loop: np.void, axis: int, frame: float, lookahead: int, position: float) -> None:
    """Set the plan's targets: the forecast within the look-ahead, and a straight line on from there."""
    plan, forecaster = loop["plan"], loop["forecaster"]
    last, time, target, slope = forecaster["path"][0, axis], 0.0, 0.0, 0.0
    if lookahead == 1 and plan["knots"] > 1:
        target = predict(forecaster, frame, axis)
    for knot in range(plan["knots"]):
        width = plan["times"][knot] - time
        if time < lookahead:
            slope = (predict(forecaster, frame + time + width, axis) - target) / width
        time, target = time + width, target + slope * width
        plan["targets"][knot] = last + loop["attention"]["trust"] * (target - last) - position
