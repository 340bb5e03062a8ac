"""The planner's quadratic program, solved exactly by a primal active-set method.

    minimise    a quadratic in `plan`  +  sum of penalties[r] (how far outputs[r] is past its limits)^2 / 2
    subject to  lower <= plan <= upper,  |plan[v] - plan[v - 1]| <= reach[v]

The method is that of Nocedal and Wright (Numerical Optimization, section 16.5). Every iterate is feasible and
costs no more than the last, so stopping early still gives a plan within the limits. Active rate limits tie
neighbours into groups that move as one, which is the whole null-space basis. A step also ends where an output
crosses its limit, as the cost has another curvature beyond.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import inlined, routine

TOLERANCE = 1e-12  # In scaled inputs: nearer than this is touching.
NOTHING, BOUND, TIE, SOFT = 0, 1, 2, 3


class Program(NamedTuple):
    """V variables and R predicted outputs. `gradient` and `outputs` are those of `plan`, and follow it."""

    plan: np.ndarray  # (V,)
    hessian: np.ndarray  # (V, V)
    gradient: np.ndarray  # (V,), without the penalties
    lower: np.ndarray  # (V,)
    upper: np.ndarray  # (V,)
    reach: np.ndarray  # (V,), infinite at each input's first variable
    outputs: np.ndarray  # (R,)
    responses: np.ndarray  # (R, V): the outputs' derivatives
    floors: np.ndarray  # (R,)
    ceilings: np.ndarray  # (R,)
    penalties: np.ndarray  # (R,), 0 for an output without limits
    bounds: np.ndarray  # (V,): -1, 0 or 1 for the side that is active, as in the next two
    ties: np.ndarray  # (V,)
    sides: np.ndarray  # (R,)
    groups: np.ndarray  # (V,): each variable's free group, or -1 if it is held by a bound
    factored: np.ndarray  # (1,): how many groups `factor` is for, or -1 if it is out of date
    factor: np.ndarray  # (V, V): L below the diagonal and 1 / D on it, for the groups' Hessian L D L'
    slope: np.ndarray  # (V,): the gradient with the penalties
    direction: np.ndarray  # (V,)
    shifts: np.ndarray  # (R,): what `direction` does to the outputs
    work: np.ndarray  # (V,)


def new_program(variables: int, rows: int) -> Program:
    """An empty program of this size, without limits."""
    v, r = variables, rows
    return Program(
        **{name: np.zeros(v) for name in ("plan", "gradient", "slope", "direction", "work")},
        **{name: np.zeros(r) for name in ("outputs", "penalties", "shifts")},
        **{name: np.zeros(v, np.int64) for name in ("bounds", "ties", "groups")},
        hessian=np.zeros((v, v)),
        factor=np.zeros((v, v)),
        responses=np.zeros((r, v)),
        lower=np.full(v, -np.inf),
        upper=np.full(v, np.inf),
        reach=np.full(v, np.inf),
        floors=np.full(r, -np.inf),
        ceilings=np.full(r, np.inf),
        sides=np.zeros(r, np.int64),
        factored=np.full(1, -1, np.int64),
    )


@routine
def make_feasible(program: Program) -> None:
    """Clip the plan to its limits, and start the active set from those that it touches."""
    plan, lower, upper, reach = program.plan, program.lower, program.upper, program.reach
    previous = 0.0
    for v in range(len(plan)):
        value, bound, tie = plan[v], 0, 0
        if value >= previous + reach[v] - TOLERANCE:
            value, tie = previous + reach[v], 1
        elif value <= previous - reach[v] + TOLERANCE:
            value, tie = previous - reach[v], -1
        if value >= upper[v] - TOLERANCE:
            value, bound, tie = upper[v], 1, 0
        elif value <= lower[v] + TOLERANCE:
            value, bound, tie = lower[v], -1, 0
        if bound != program.bounds[v] or tie != program.ties[v]:
            program.bounds[v], program.ties[v], program.factored[0] = bound, tie, -1
        plan[v] = previous = value


@inlined
def solve(program: Program, iterations: int) -> bool:
    """Improve a feasible plan. Returns whether it is the optimum."""
    for r in range(len(program.outputs)):
        output = program.outputs[r]
        side = 1 if output > program.ceilings[r] else -1 if output < program.floors[r] else 0
        if side != program.sides[r]:
            program.sides[r], program.factored[0] = side, -1
    arrived = False
    while True:
        if arrived and program.factored[0] == len(program.plan):
            return True
        add_penalties(program)
        if arrived and not release(program):
            return True
        if iterations == 0:
            return False
        iterations -= 1
        if program.factored[0] < 0:
            reduce_hessian(program)
            factorise(program.factor, program.work, program.factored[0])
        find_direction(program)
        arrived = move(program)


@routine
def add_penalties(program: Program) -> None:
    """Set `slope`."""
    slope, responses, sides = program.slope, program.responses, program.sides
    for v in range(len(slope)):
        slope[v] = program.gradient[v]
    for r in range(len(sides)):
        if sides[r]:
            limit = program.ceilings[r] if sides[r] > 0 else program.floors[r]
            pull = program.penalties[r] * (program.outputs[r] - limit)
            for v in range(len(slope)):
                slope[v] += pull * responses[r, v]


@routine
def reduce_hessian(program: Program) -> None:
    """Number the free groups, and put the lower half of their Hessian in `factor`."""
    groups, factor, hessian, work = program.groups, program.factor, program.hessian, program.work
    size, count, first, held = len(groups), 0, 0, False
    for v in range(size):
        held = held or program.bounds[v] != 0
        if v + 1 == size or program.ties[v + 1] == 0:
            for member in range(first, v + 1):
                groups[member] = -1 if held else count
            count, first, held = count if held else count + 1, v + 1, False
    program.factored[0] = count
    for i in range(count):
        for j in range(i + 1):
            factor[i, j] = 0.0
    for v in range(size):
        row = groups[v]
        for w in range(v + 1 if row >= 0 else 0):
            if groups[w] >= 0:
                factor[row, groups[w]] += 2.0 * hessian[v, w] if w < v and groups[w] == row else hessian[v, w]
    for r in range(len(program.sides)):
        if program.sides[r]:
            for v in range(size):
                work[v] = 0.0
            for v in range(size):
                if groups[v] >= 0:
                    work[groups[v]] += program.responses[r, v]
            for i in range(count):
                scaled = program.penalties[r] * work[i]
                for j in range(i + 1):
                    factor[i, j] += scaled * work[j]


@routine
def factorise(factor: np.ndarray, work: np.ndarray, size: int) -> None:
    """L D L', in place. Rounding cannot make a pivot negative, so every direction leads downhill."""
    for j in range(size):
        work[j] = TOLERANCE * factor[j, j]
    for j in range(size):
        inverse = 1.0 / (factor[j, j] if factor[j, j] > work[j] else work[j])
        factor[j, j] = inverse
        for i in range(j + 1, size):
            scaled = factor[i, j] * inverse
            factor[j, i], factor[i, j] = factor[i, j], scaled
            for k in range(j + 1, i + 1):
                factor[i, k] -= scaled * factor[j, k]


@routine
def find_direction(program: Program) -> None:
    """Newton's step for the free groups."""
    groups, factor, work, count = program.groups, program.factor, program.work, program.factored[0]
    for i in range(count):
        work[i] = 0.0
    for v in range(len(groups)):
        if groups[v] >= 0:
            work[groups[v]] -= program.slope[v]
    for j in range(count):
        known = work[j]
        work[j] = known * factor[j, j]
        for i in range(j + 1, count):
            work[i] -= factor[i, j] * known
    for i in range(count - 1, 0, -1):
        known = work[i]
        for j in range(i):
            work[j] -= factor[i, j] * known
    for v in range(len(groups)):
        program.direction[v] = work[groups[v]] if groups[v] >= 0 else 0.0


@inlined
def move(program: Program) -> bool:
    """Follow the direction as far as it is clear. Returns whether that was all the way."""
    plan, direction, hessian, gradient = program.plan, program.direction, program.hessian, program.gradient
    outputs, shifts, free = program.outputs, program.shifts, program.factored[0] == len(plan)
    for r in range(len(outputs)):
        free = free and program.sides[r] == 0
    length = meet_limit(program)
    for v in range(len(plan)):
        total = -gradient[v] if free else 0.0  # With no limit active, Newton's step cancels the gradient.
        for w in range(0 if free else len(plan)):
            total += hessian[v, w] * direction[w]
        gradient[v] += length * total
        plan[v] += length * direction[v]
    for r in range(len(outputs)):
        outputs[r] += length * shifts[r]
    return program.factored[0] >= 0


@routine
def meet_limit(program: Program) -> float:
    """Put the first limit in the way into the active set. Returns the share of the direction before it."""
    plan, direction, responses = program.plan, program.direction, program.responses
    length, kind, index, side = 1.0, NOTHING, 0, 0
    for v in range(len(plan)):
        speed = direction[v]
        room = program.upper[v] - plan[v] if speed > 0.0 else plan[v] - program.lower[v]
        if speed != 0.0 and room < length * abs(speed):
            length, kind, index, side = room / abs(speed), BOUND, v, 1 if speed > 0.0 else -1
        if v > 0:
            speed, gap = direction[v] - direction[v - 1], plan[v] - plan[v - 1]
            room = program.reach[v] - (gap if speed > 0.0 else -gap)
            if speed != 0.0 and room < length * abs(speed):
                length, kind, index, side = room / abs(speed), TIE, v, 1 if speed > 0.0 else -1
    for r in range(len(program.outputs)):
        if program.penalties[r] > 0.0:
            speed = 0.0
            for v in range(len(plan)):
                speed += responses[r, v] * direction[v]
            program.shifts[r], heading = speed, 1 if speed > 0.0 else -1
            if speed != 0.0 and program.sides[r] != heading:
                edge = program.ceilings[r] if 2 * program.sides[r] + heading > 0 else program.floors[r]
                room = heading * (edge - program.outputs[r]) + TOLERANCE
                if room < length * abs(speed):
                    length, kind, index, side = room / abs(speed), SOFT, r, program.sides[r] + heading
    mark(program, kind, index, side)
    return length if length > 0.0 else 0.0


@routine
def mark(program: Program, kind: int, index: int, side: int) -> None:
    """Change the active set."""
    if kind == BOUND:
        program.bounds[index] = side
    elif kind == TIE:
        program.ties[index] = side
    elif kind == SOFT:
        program.sides[index] = side
    if kind != NOTHING:
        program.factored[0] = -1


@routine
def release(program: Program) -> bool:
    """Drop the active limit whose multiplier is most wrong. Returns whether there was one."""
    bounds, ties, slope = program.bounds, program.ties, program.slope
    most, kind, index, first = 0.0, NOTHING, 0, 0
    for last in range(len(slope)):
        if last + 1 < len(slope) and ties[last + 1]:
            continue
        total, before, anchored = 0.0, 0.0, False
        for v in range(first, last + 1):
            total += slope[v]
        for v in range(first, last + 1):
            noise = TOLERANCE * program.hessian[v, v]
            # Cutting a tie frees the side of the group that no bound holds.
            gain = ties[v] * (total - before if anchored else -before) - noise
            if gain > most:
                most, kind, index = gain, TIE, v
            if bounds[v] * total - noise > most:
                most, kind, index = bounds[v] * total - noise, BOUND, v
            before, anchored = before + slope[v], anchored or bounds[v] != 0
        first = last + 1
    mark(program, kind, index, 0)
    return kind != NOTHING
