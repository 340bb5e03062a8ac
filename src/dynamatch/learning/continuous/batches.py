"""From the replay buffer's entries to the columns of a batch."""

from typing import Any

from dynamatch.jit import routine, rows
from dynamatch.jit.rows import Row, load, store
from dynamatch.learning.continuous.scaling import REACH, signed_share, standardised
from dynamatch.learning.continuous.state import State, Transitions
from dynamatch.learning.experience.buffer import oldest, slot_of
from dynamatch.learning.experience.outliers import reward_of
from dynamatch.randomness import below

_LARGEST_REWARD = 1e15  # In deviations of the values. A batch of squares of this still fits a float32.


@routine
def clip(row: Row, limit: float) -> Row:
    """Within a limit either side of 0."""
    return rows.minimum(rows.maximum(row, -limit), limit)


@routine
def draw_entry(state: State) -> int:
    """The number of any entry that is not held out."""
    first = oldest(state.buffer)
    return first + below(state.random, state.progress[0]["admitted"] - first)


@routine
def standardised_reward(value: Any, reward: float, discount: float) -> float:
    """The r for which r + discount Q' is a standardised value, if Q' is one."""
    return (reward - (1.0 - discount) * value["mean"]) * value["gain"]


@routine(inline=False)
def place(state: State, batch: Transitions, column: int, number: int, transitions: int) -> int:
    """Fill a column with up to so many transitions, joined, that led to an entry. Return where they start.

    Each reward is discounted by the time before it. A terminal state has no value, but a time limit has.
    """
    buffer, scales, status = state.buffer, state.scales, state.buffer.status[0]
    end = start = acted = number
    ongoing, reward = not buffer.entries[slot_of(end)]["terminated"], 0.0
    discount = 1.0 if ongoing else 0.0
    for _ in range(transitions):
        entry = buffer.entries[slot_of(start)]
        if entry["steps"] == 0 or entry["previous"] < oldest(buffer):
            break
        reward, discount = reward_of(status, entry) + entry["discount"] * reward, entry["discount"] * discount
        acted, start = start, entry["previous"]
    batch.rewards[0, column] = standardised_reward(scales.value[0], reward, discount)
    batch.discounts[0, column], batch.ongoing[0, column], batch.moved[0, column] = (
        discount,
        ongoing,
        start != end,
    )
    batch.demonstrated[0, column] = start != end and buffer.entries[slot_of(acted)]["demonstrated"]
    starts, arrivals, sensors = batch.starts, batch.arrivals, len(scales.sensors)
    before, after, action = (
        buffer.points[slot_of(start)],
        buffer.points[slot_of(end)],
        buffer.actions[slot_of(acted)],
    )
    for sensor in range(sensors):
        starts[1 + sensor, column] = standardised(scales.sensors[sensor], before[sensor])
        arrivals[1 + sensor, column] = standardised(scales.sensors[sensor], after[sensor])
    for actuator in range(len(action)):
        starts[1 + sensors + actuator, column] = signed_share(scales.actions, actuator, action[actuator])
    return start


@routine(inline=False)
def clip_batch(batch: Transitions) -> None:
    """Keep a batch within the networks' reach, once all its columns are filled.

    Rewards can outgrow the values' scale before that follows, as when a bell-shaped one is first approached.
    """
    store(batch.rewards, 0, clip(load(batch.rewards, 0), _LARGEST_REWARD))
    for row in range(len(batch.starts)):
        store(batch.starts, row, clip(load(batch.starts, row), REACH))
        store(batch.arrivals, row, clip(load(batch.arrivals, row), REACH))
