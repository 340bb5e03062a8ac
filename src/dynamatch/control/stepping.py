"""One sample of predictive control, in the plant's own units: observe, plan, and say how things stand."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamatch.control.equations import Equations
from dynamatch.control.observer import LARGEST, Observer, correct, predict, settle, spread_loads
from dynamatch.control.planner import Planner, roll_out, set_gradient, set_hessian, set_penalties, shift
from dynamatch.control.qp import Program, make_feasible, solve
from dynamatch.jit import inlined, kernel, routine, specialised

OUTSIDE_RANGE, UNLIKE_MODEL, MISSED_SAMPLE, UNFINISHED_PLAN, RESTARTED = 1, 2, 4, 8, 16
STATUS = {
    OUTSIDE_RANGE: "outside the model's range",
    UNLIKE_MODEL: "unlike the model",
    MISSED_SAMPLE: "missed sample",
    UNFINISHED_PLAN: "unfinished plan",
    RESTARTED: "restarted",
}
REFUSED = -1


class Signals(NamedTuple):
    """m inputs, c columns with the disturbances, and p outputs. In the plant's units, unless said."""

    input_centre: np.ndarray  # (c,)
    input_scale: np.ndarray  # (c,)
    output_centre: np.ndarray  # (p,)
    output_scale: np.ndarray  # (p,)
    input_limits: np.ndarray  # (m, 2)
    largest_moves: np.ndarray  # (m,): in one sample
    known_inputs: np.ndarray  # (c, 2): where the model can be trusted
    known_outputs: np.ndarray  # (p, 2)
    alarms: np.ndarray  # (2, p), scaled: the most surprise, and the largest load, that are normal
    running: np.ndarray  # (1,): 0 until the first step after a reset
    inputs: np.ndarray  # (c,): the latest
    measured: np.ndarray  # (p,): the latest that were not missing
    scaled: np.ndarray  # (p,)


class Controller(NamedTuple):
    """All that a step reads and writes."""

    signals: Signals
    equations: Equations
    observer: Observer
    planner: Planner
    program: Program


@kernel(allocates=False)
def step(controller: Controller, measured: np.ndarray, setpoints: np.ndarray, given: np.ndarray) -> int:
    """Leave the next inputs in `signals.inputs`, and return the status.

    `setpoints` has a row for now, and any number for the samples ahead. `given` holds the inputs that were
    applied and the disturbances, with NaN for no news. An infinite value is refused, and changes nothing.
    """
    signals, p = controller.signals, len(measured)
    infinite = False
    for i in range(p):
        infinite = infinite or abs(measured[i]) == math.inf
        for row in range(len(setpoints)):
            infinite = infinite or abs(setpoints[row, i]) == math.inf
    for i in range(len(given)):
        infinite = infinite or abs(given[i]) == math.inf
    if infinite:
        return REFUSED
    status = observe(controller, measured, given)
    aim(controller, setpoints)
    status |= replan(controller)
    for i in range(len(signals.input_limits)):
        wanted = controller.program.plan[i * len(controller.planner.knots)]
        wanted = signals.input_centre[i] + signals.input_scale[i] * wanted
        signals.inputs[i] = allowed(signals, i, signals.inputs[i] if status & RESTARTED else wanted)
    return status | diagnose(signals, controller.observer)


def examples(controller: Controller) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Arrays like the other arguments of `step`."""
    p, columns = len(controller.signals.measured), len(controller.signals.inputs)
    return np.zeros(p), np.zeros((1, p)), np.full(columns, np.nan)


def compiled_step(controller: Controller) -> Callable[..., int]:
    """`step` for pinned controllers, without checks of types."""
    return specialised(step, controller, *examples(controller), short_loops=True)


@routine
def clip(value: float, low: float, high: float) -> float:
    """The nearest number from `low` to `high`."""
    return low if value < low else high if value > high else value


@routine
def allowed(signals: Signals, index: int, wanted: float) -> float:
    """The nearest value that an input may take next. From outside its limits, those outrank its rate."""
    last, move = signals.inputs[index], signals.largest_moves[index]
    low, high = signals.input_limits[index, 0], signals.input_limits[index, 1]
    return clip(clip(wanted, last - move, last + move), low, high)


@inlined
def observe(controller: Controller, measured: np.ndarray, given: np.ndarray) -> int:
    """Bring the estimate up to date, or start it."""
    signals, observer, equations = controller.signals, controller.observer, controller.equations
    m, plan, status = len(signals.input_limits), controller.program.plan, 0
    for i in range(len(given)):
        if math.isfinite(given[i]):
            signals.inputs[i] = given[i]
        if i < m or not signals.running[0]:
            observer.history[0, i] = (signals.inputs[i] - signals.input_centre[i]) / signals.input_scale[i]
    if not signals.running[0]:
        for i in range(len(measured)):
            scaled = (signals.measured[i] - signals.output_centre[i]) / signals.output_scale[i]
            signals.scaled[i] = scaled if abs(scaled) < LARGEST else 0.0
        settle(observer, equations, signals.scaled)
        for v in range(len(plan)):
            plan[v] = observer.history[0, v // len(controller.planner.knots)]
        signals.running[0] = 1
    predict(observer, equations)
    for i in range(m, len(given)):
        observer.history[0, i] = (signals.inputs[i] - signals.input_centre[i]) / signals.input_scale[i]
    for i in range(len(measured)):
        scaled = (measured[i] - signals.output_centre[i]) / signals.output_scale[i]
        known = signals.known_outputs[i, 0] <= measured[i] <= signals.known_outputs[i, 1]
        coded = measured[i] == signals.measured[i] and not known
        if math.isfinite(measured[i]):
            signals.measured[i] = measured[i]
        if not correct(observer, equations, i, scaled, coded, signals.alarms[0, i]):
            status = MISSED_SAMPLE
    spread_loads(observer)
    return status


@inlined
def aim(controller: Controller, setpoints: np.ndarray) -> None:
    """Set the targets and their weights. A set point past an output's limit asks for that limit."""
    signals, planner, program = controller.signals, controller.planner, controller.program
    p, last = len(signals.measured), len(setpoints) - 1
    for i in range(p):
        centre, inverse = signals.output_centre[i], 1.0 / signals.output_scale[i]
        for k in range(len(planner.points)):
            r, row = k * p + i, planner.points[k] if planner.points[k] < last else last
            target = (setpoints[row, i] - centre) * inverse
            weight = planner.importance[r] if math.isfinite(target) else 0.0
            planner.targets[r] = clip(target, program.floors[r], program.ceilings[r]) if weight else 0.0
            if weight != planner.weights[r]:
                planner.weights[r], planner.stale[0] = weight, 1


@inlined
def replan(controller: Controller) -> int:
    """Find the best plan. If the numbers have overflowed, start again at the next step."""
    signals, planner, program = controller.signals, controller.planner, controller.program
    for i in range(len(signals.input_limits)):
        v, centre, scale = i * len(planner.knots), signals.input_centre[i], signals.input_scale[i]
        program.lower[v] = (allowed(signals, i, -math.inf) - centre) / scale
        program.upper[v] = (allowed(signals, i, math.inf) - centre) / scale
    shift(planner, program.plan)
    make_feasible(program)
    roll_out(planner, controller.equations, controller.observer, program)
    if len(planner.firmness):
        set_penalties(planner, controller.equations, program)
    if planner.stale[0]:
        set_hessian(planner, program)
        planner.stale[0] = 1 if len(controller.equations.splits) else 0
    if set_gradient(planner, program, controller.observer.history):
        optimal = solve(program, planner.iterations[0])
        total = 0.0
        for v in range(len(program.plan)):
            total += program.plan[v]
        if math.isfinite(total):
            return 0 if optimal else UNFINISHED_PLAN
    signals.running[0] = 0
    return RESTARTED


@inlined
def diagnose(signals: Signals, observer: Observer) -> int:
    """Whether the plant is where the log was, and behaves as it did there."""
    status, n = 0, len(observer.usual_state)
    for i in range(len(signals.input_limits), len(signals.inputs)):
        if not signals.known_inputs[i, 0] <= signals.inputs[i] <= signals.known_inputs[i, 1]:
            status |= OUTSIDE_RANGE
    for i in range(len(signals.measured)):
        if not signals.known_outputs[i, 0] <= signals.measured[i] <= signals.known_outputs[i, 1]:
            status |= OUTSIDE_RANGE
        if (
            observer.surprise[i] > signals.alarms[0, i]
            or abs(observer.estimate[n + i]) > signals.alarms[1, i]
        ):
            status |= UNLIKE_MODEL
    return status
