"""Turn the model and the estimate into a quadratic program, around the last plan.

A plan is a broken line for each input, and outputs are judged at coincidence points. Both grow apart with
time, so a long horizon costs little more than a short one. A model with cells is linearised along the plan
once a sample (the real-time iteration of Diehl et al., 2005). A linear one keeps its Hessian.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.control.equations import Equations, double, evaluate, leap, measure
from dynamatch.control.observer import Observer
from dynamatch.control.qp import Program
from dynamatch.jit import inlined, routine

STIFFEST = 200.0  # The largest factor on the penalties, so that float32 can still factorise.


class Planner(NamedTuple):
    """m inputs with J knots each, so V = m J. p outputs at K points, so R = K p. Times count samples."""

    knots: np.ndarray  # (J,): from 0
    points: np.ndarray  # (K,)
    move_costs: np.ndarray  # (V,): for the squared change from the knot before
    importance: np.ndarray  # (R,): for each squared error
    firmness: np.ndarray  # (R,): the least penalties. It is empty if no output has limits.
    far_error: np.ndarray  # (1,)
    iterations: np.ndarray  # (1,): the most that the solver may take
    stale: np.ndarray  # (1,): 1 if the responses have to be worked out
    targets: np.ndarray  # (R,)
    weights: np.ndarray  # (R,): the importance, or 0 where there is no set point
    errors: np.ndarray  # (R,), weighted
    cursors: np.ndarray  # (t,): the knot that each tap has passed
    shares: np.ndarray  # (t,): how far it is towards the next
    sensitivity: np.ndarray  # (n, V): the state's derivatives by the plan
    forcing: np.ndarray  # (n, V)


@routine
def shift(planner: Planner, plan: np.ndarray) -> None:
    """Make the last plan start one sample later."""
    knots = planner.knots
    for first in range(0, len(plan), len(knots)):
        for j in range(len(knots) - 1):
            plan[first + j] += (plan[first + j + 1] - plan[first + j]) / (knots[j + 1] - knots[j])


@inlined
def roll_out(planner: Planner, equations: Equations, observer: Observer, program: Program) -> None:
    """Predict the outputs under the plan and, if they are stale, their responses to it."""
    n, p, stale = len(equations.change), len(equations.output), planner.stale[0]
    columns, longest_delay = len(observer.input_loads), len(observer.history) - 1
    for i in range(n):
        equations.point[i] = observer.estimate[i]
        for v in range(len(program.plan) if stale else 0):
            planner.sensitivity[i, v] = 0.0
    for tap in range(len(planner.cursors)):
        planner.cursors[tap] = 0
    time = 0
    for k in range(len(planner.points)):
        while time < planner.points[k]:
            level = 0  # The history is not smooth, so it is played one sample at a time.
            while time >= longest_delay and time + (2 << level) <= planner.points[k]:
                level += 1
            moving = read_taps(planner, equations, observer, program.plan, time + 0.5 * ((1 << level) - 1))
            evaluate(equations)
            if stale and moving:
                double(equations, level)
                propagate(planner, equations, level)
            leap(equations, level)
            time += 1 << level
        for i in range(p):
            program.outputs[k * p + i] = measure(equations, i) + observer.offsets[columns + i]
            for v in range(len(program.plan) if stale else 0):
                total = 0.0
                for j in range(n):
                    total += equations.output[i, j] * planner.sensitivity[j, v]
                program.responses[k * p + i, v] = total


@routine
def read_taps(
    planner: Planner, equations: Equations, observer: Observer, plan: np.ndarray, time: float
) -> bool:
    """Put the inputs that arrive at `time` in the model's point. Returns whether any is from the plan."""
    knots, n, moving = planner.knots, len(equations.change), False
    for tap in range(len(planner.cursors)):
        source, sent = equations.sources[tap], time - equations.delays[tap]
        if sent < 0.0 or source * len(knots) >= len(plan):
            value, planner.shares[tap] = observer.history[int(-sent) if sent < 0.0 else 0, source], -1.0
        else:
            j = planner.cursors[tap]
            while j + 2 < len(knots) and knots[j + 1] <= sent:
                j += 1
            share = (sent - knots[j]) / (knots[j + 1] - knots[j]) if sent < knots[j + 1] else 1.0
            v = source * len(knots) + j
            value = plan[v] + share * (plan[v + 1] - plan[v])
            planner.cursors[tap], planner.shares[tap], moving = j, share, True
        equations.point[n + tap] = value + observer.offsets[source]
    return moving


@routine
def propagate(planner: Planner, equations: Equations, level: int) -> None:
    """Carry the sensitivity across a leap."""
    sensitivity, forcing, slopes = planner.sensitivity, planner.forcing, equations.slopes
    n, size = len(sensitivity), len(planner.move_costs)
    for i in range(n):
        for v in range(size):
            total = 0.0
            for j in range(n):
                total += slopes[i, j] * sensitivity[j, v]
            forcing[i, v] = total
        for tap in range(len(planner.shares)):
            share = planner.shares[tap]
            if share >= 0.0:
                v = equations.sources[tap] * len(planner.knots) + planner.cursors[tap]
                forcing[i, v] += (1.0 - share) * slopes[i, n + tap]
                forcing[i, v + 1] += share * slopes[i, n + tap]
    for i in range(n):
        for j in range(n):
            factor = equations.sums[level, i, j]
            for v in range(size if factor != 0.0 else 0):
                sensitivity[i, v] += factor * forcing[j, v]


@routine
def set_penalties(planner: Planner, equations: Equations, program: Program) -> None:
    """Make output limits firmer in step with the farthest target, as that is what pulls past them.

    Distances are from the first point, since an unstable plant runs away under the old plan.
    """
    factor, p = 1.0, len(equations.output)
    for k in range(len(planner.points)):
        for i in range(p):
            pull = abs(program.outputs[i] - planner.targets[k * p + i]) / planner.far_error[0]
            if planner.weights[k * p + i] > 0.0 and pull > factor:
                factor = pull if pull < STIFFEST else STIFFEST
    for r in range(len(planner.firmness)):
        if program.sides[r] and program.penalties[r] != factor * planner.firmness[r]:
            program.factored[0] = -1
        program.penalties[r] = factor * planner.firmness[r]


@routine
def set_hessian(planner: Planner, program: Program) -> None:
    """The curvature of the cost, which is half the weighted squares of the errors and the moves."""
    hessian, responses, size = program.hessian, program.responses, len(program.plan)
    for v in range(size):
        for w in range(size):
            hessian[v, w] = 0.0
    for r in range(len(responses)):
        for v in range(size):
            scaled = planner.weights[r] * responses[r, v]
            for w in range(v + 1 if scaled != 0.0 else 0):
                hessian[v, w] += scaled * responses[r, w]
    for v in range(size):
        cost = planner.move_costs[v]
        hessian[v, v] += cost
        if v % len(planner.knots):
            hessian[v - 1, v - 1] += cost
            hessian[v, v - 1] -= cost
        for w in range(v):
            hessian[w, v] = hessian[v, w]
    program.factored[0] = -1


@routine
def set_gradient(planner: Planner, program: Program, history: np.ndarray) -> bool:
    """The slope of the cost at the plan. Returns whether it is finite."""
    plan, gradient, responses, count = program.plan, program.gradient, program.responses, len(planner.knots)
    errors = planner.errors
    for source in range(len(plan) // count):
        first = source * count
        gradient[first] = planner.move_costs[first] * (plan[first] - history[0, source])
        for v in range(first + 1, first + count):
            gradient[v] = planner.move_costs[v] * (plan[v] - plan[v - 1])
            gradient[v - 1] -= gradient[v]
    for r in range(len(responses)):
        errors[r] = planner.weights[r] * (program.outputs[r] - planner.targets[r])
    for v in range(0, len(plan), 2):  # Two sums at a time keep the processor busy.
        w = v + 1 if v + 1 < len(plan) else v
        total, following = gradient[v], gradient[w]
        for r in range(len(responses)):
            total += errors[r] * responses[r, v]
            following += errors[r] * responses[r, w]
        gradient[v], gradient[w] = total, following
    return math.isfinite(gradient[0])
