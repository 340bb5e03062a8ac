"""What to try: the best action, with bursts of a random one.

Burst lengths have a heavy tail, so that some carry the system far whatever its time scale
(Dabney, Ostrovski and Barreto, temporally extended epsilon-greedy).
"""

from typing import Any

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.adaptive.replay import slot_of
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.table import is_table
from dynamatch.learning.adaptive.values import choose_in
from dynamatch.partition.trees import locate
from dynamatch.randomness import below, uniform

_UNINFORMED_AGEING = 0.1
_ROUNDING = 1e-5
_GUIDED_DECISIONS = 2000.0  # The baseline drives for this long,
# and then its say fades geometrically, so that the changes with the most evidence get through first.
_HAND_OVER_DECISIONS = 1000.0
LAST_DRIVEN = 0.02  # Below this guidance, the agent takes some of the decisions.
_NO_GUIDANCE = 1e-4


@routine
def _difference(first: float, second: float) -> float:
    return min(1.0, abs(first - second) / max(abs(first), abs(second), 1e-300))


@routine
def notice(state: State, outcome: Any) -> None:
    """Note how much outcomes differ. A fixed reward for each step, or for each unit of time, does not."""
    status, reward, rate = state.status[0], outcome["reward"], outcome["reward"] / outcome["duration"]
    if status["steps"] == 0:
        status["first_reward"], status["first_rate"] = reward, rate
    difference = min(_difference(reward, status["first_reward"]), _difference(rate, status["first_rate"]))
    status["variety"] = 1.0 if outcome["terminated"] and reward != 0.0 else max(status["variety"], difference)
    status["terminates"] |= outcome["terminated"]


@routine
def grow_older(state: State) -> None:
    """Count a decision. While all outcomes are alike there is nothing to exploit, so ageing is slow."""
    status = state.status[0]
    status["age"] += 1.0 if status["variety"] > _ROUNDING else _UNINFORMED_AGEING
    if status["entries"] > _GUIDED_DECISIONS:
        faded = status["guidance"] * (1.0 - 1.0 / _HAND_OVER_DECISIONS)
        status["guidance"] = faded if faded > _NO_GUIDANCE else 0.0


@routine
def _find_cells(state: State, stream: int, point: np.ndarray) -> None:
    """Find the cells that hold `point`. It is usually the stream's newest entry, whose cells are known."""
    slot = slot_of(state.streams.records[stream]["latest"])
    known = state.memory.entries[slot]["nodes"] == state.size[0]
    for sensor in range(len(point)):
        known &= state.memory.points[slot, sensor] == point[sensor]
    for tree in range(len(state.values.cells)):
        start = state.memory.cells[slot, tree] if known else tree
        state.values.cells[tree] = locate(state.values.nodes, np.int64(start), point)


@routine
def _break_ties(state: State, cell: int, choice: np.ndarray) -> None:
    """Choose at random among the best levels or, in a table, among any that were never tried."""
    heads, q = state.values.heads, state.values.q
    for head in range(len(choice)):
        best, equals, untried = q[0, choice[head]], 0, 0
        for level in range(heads[head], heads[head + 1]):
            if is_table(state) and state.steps[cell, level] == 0.0:
                untried += 1
                if below(state.random, untried) == 0:
                    choice[head] = level
            elif untried == 0 and q[0, level] == best:
                equals += 1
                if equals == 1 or below(state.random, equals) == 0:
                    choice[head] = level


@routine
def decide(state: State, stream: int, point: np.ndarray, choice: np.ndarray, advised: bool) -> None:
    """Fill `choice` with the action to try."""
    status, recipe, span = state.status[0], state.recipe[0], state.streams.records[stream]
    trying, heads = state.streams.choices[stream, 1], state.values.heads
    if span["committed"] <= 0:
        faded = status["exploration"] / (1.0 + status["age"] / recipe["fade"])
        chance = max(faded, min(status["exploration"], recipe["floor"]))
        span["committed"], span["advised"] = status["hold"], False
        if uniform(state.random) < chance:
            burst = min(status["longest_burst"], int(0.4 + 0.6 / (1.0 - uniform(state.random))))
            span["committed"] = min(status["max_hold"], burst * status["hold"])
            for head in range(len(choice)):
                trying[head] = heads[head] + below(state.random, heads[head + 1] - heads[head])
        elif advised and LAST_DRIVEN * uniform(state.random) < status["guidance"]:
            span["advised"] = True
        else:
            _find_cells(state, stream, point)
            choose_in(state.values, point, trying)
            if status["exploration"] > 0.0:
                _break_ties(state, state.values.cells[0], trying)
    span["committed"] -= 1
    for head in range(len(choice)):
        if span["advised"] and advised:
            trying[head] = choice[head]
        choice[head] = trying[head]
