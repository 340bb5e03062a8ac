"""A model of the plant, and how far to look ahead through it (Ogawa et al.'s dynamics matching).

Short rollouts branch from real transitions, as in MBPO (Janner et al. 2019). The model is judged on
transitions that nothing has been trained on, by the error that it makes in the critics' target (value-aware:
Farahmand et al. 2017). Errors add up along a rollout, which ends before they pass the critics' own.
"""

from dynamatch.jit import inlined, routine, rows
from dynamatch.jit.rows import Row, load, store
from dynamatch.learning.continuous.actor import draw_actions
from dynamatch.learning.continuous.adam import descend
from dynamatch.learning.continuous.batches import clip, clip_batch, draw_entry, place, standardised_reward
from dynamatch.learning.continuous.critics import find_targets
from dynamatch.learning.continuous.network import add_gradient, backward, forward
from dynamatch.learning.continuous.scaling import standardised
from dynamatch.learning.continuous.state import BATCH, CHANGES, DISCOUNT, REWARD, TERMINAL, State, Transitions
from dynamatch.learning.experience.buffer import slot_of
from dynamatch.learning.experience.outliers import reward_of
from dynamatch.randomness import below


@inlined
def _place_outcome(state: State, column: int, start: int, end: int) -> None:
    buffer, moments, outcomes = state.buffer, state.scales.outcomes, state.model.outcomes
    entry, before, after = (
        buffer.entries[slot_of(end)],
        buffer.points[slot_of(start)],
        buffer.points[slot_of(end)],
    )
    outcomes[REWARD, column] = standardised(moments[REWARD], reward_of(buffer.status[0], entry))
    outcomes[DISCOUNT, column] = standardised(moments[DISCOUNT], entry["discount"])
    outcomes[TERMINAL, column] = entry["terminated"]
    for row in range(CHANGES, len(outcomes)):
        outcomes[row, column] = standardised(moments[row], after[row - CHANGES] - before[row - CHANGES])


@inlined
def train_model(state: State, rate: float) -> None:
    """One step on a batch of real outcomes. Huber's loss keeps impacts and glitches in proportion."""
    network, run, batch, tuning = state.model.network, state.model.run, state.real, state.tuning[0]
    for column in range(BATCH):
        end = draw_entry(state)
        _place_outcome(state, column, place(state, batch, column, end, 1), end)
    clip_batch(batch)
    forward(network.weights, batch.starts, run, False)
    for row in range(len(run.outputs)):
        errors = clip(load(run.outputs, row) - load(state.model.outcomes, row), tuning["huber_width"])
        store(run.slopes, row, errors * load(batch.moved, 0) * (1.0 / BATCH))
    backward(network.weights, run, False)
    add_gradient(network.gradient, batch.starts, run)
    descend(network, rate * tuning["model_rate"], rate * tuning["model_averaging"], tuning)


@routine(inline=False)
def imagine(state: State, batch: Transitions) -> None:
    """Replace what follows a batch's starts by the model's prediction."""
    outputs, scales, value = state.model.run.outputs, state.scales, state.scales.value[0]
    forward(state.model.network.average, batch.starts, state.model.run, False)
    for sensor in range(len(scales.sensors)):
        change, gain = scales.outcomes[CHANGES + sensor], scales.sensors[sensor]["gain"]
        step = load(outputs, CHANGES + sensor) * (change["deviation"] * gain) + change["mean"] * gain
        store(batch.arrivals, 1 + sensor, load(batch.starts, 1 + sensor) + step)
    reward, discount = scales.outcomes[REWARD], scales.outcomes[DISCOUNT]
    ongoing, usual = rows.where_positive(0.5 - load(outputs, TERMINAL), 1.0), discount["mean"]
    # The means nearly cancel, so they meet in float64, and rows hold only what differs from them.
    extra = rows.minimum(rows.maximum(load(outputs, DISCOUNT) * discount["deviation"], -usual), 1.0 - usual)
    extra = extra * ongoing - (1.0 - ongoing) * usual
    surplus = load(outputs, REWARD) * (reward["deviation"] * value["gain"]) + extra * (
        value["mean"] * value["gain"]
    )
    store(batch.rewards, 0, surplus + standardised_reward(value, reward["mean"], usual))
    store(batch.discounts, 0, extra + usual)
    store(batch.ongoing, 0, ongoing)


@inlined
def roll_on(state: State) -> None:
    """Make the next mixed batch. Each column's rollout goes a step further, or starts again from memory.

    As far as the model cannot look ahead, recorded transitions are joined instead (multi-step returns).
    """
    batch, progress, tuning, ongoing = state.mixed, state.progress[0], state.tuning[0], state.targets
    store(ongoing, 0, load(batch.ongoing, 0))
    if progress["lookahead"] > 0:
        for row in range(len(batch.starts)):
            store(batch.starts, row, load(batch.arrivals, row))
        imagine(state, batch)
        store(batch.moved, 0, 1.0)
        store(batch.demonstrated, 0, 0.0)
    longest = 1 + int(tuning["joined"] * (tuning["longest_rollout"] - progress["lookahead"]))
    for column in range(BATCH):
        if ongoing[0, column] == 0.0 or (progress["updates"] + column) % (1 + progress["lookahead"]) == 0:
            place(state, batch, column, draw_entry(state), 1 + below(state.random, longest))
    clip_batch(batch)


@routine
def lookahead(model_error: float, allowed_error: float, longest: int) -> int:
    """The most transitions whose squared errors sum to no more than is allowed."""
    return longest if longest * model_error < allowed_error else int(allowed_error / max(model_error, 1e-300))


@inlined
def assess(state: State) -> None:
    """Measure the model and the critics on the oldest batch that is held out, and set the look-ahead."""
    batch, progress, tuning, critic = state.real, state.progress[0], state.tuning[0], state.first
    for column in range(BATCH):
        place(state, batch, column, progress["admitted"] + column, 1)
    clip_batch(batch)
    draw_actions(state, batch, 0.0)
    find_targets(state, batch)
    targets, moved = load(state.targets, 0), load(batch.moved, 0)
    forward(critic.network.average, batch.starts, critic.run, True)
    missed = (load(critic.run.outputs, 0) - targets) * moved
    imagine(state, batch)
    clip_batch(batch)
    draw_actions(state, batch, 0.0)
    find_targets(state, batch)
    misled = (load(state.targets, 0) - targets) * moved
    share = tuning["error_averaging"]
    progress["critic_error"] += share * (rows.total(missed * missed) / BATCH - progress["critic_error"])
    progress["model_error"] += share * (rows.total(misled * misled) / BATCH - progress["model_error"])
    allowed = tuning["trust"] * progress["critic_error"]
    progress["lookahead"] = lookahead(progress["model_error"], allowed, tuning["longest_rollout"])


@routine
def _reward_error(state: State, batch: Transitions, rewards: Row) -> float:
    imagine(state, batch)
    errors = (load(batch.rewards, 0) - rewards) * load(batch.moved, 0)
    return rows.total(rows.maximum(errors, 0.0 - errors))


@inlined
def assess_rewards(state: State) -> None:
    """Find how little the sensors help to predict rewards, by holding each at its mean (feature ablation)."""
    batch = state.real
    for column in range(BATCH):
        place(state, batch, column, draw_entry(state), 1)
    clip_batch(batch)
    rewards = load(batch.rewards, 0)
    sighted = _reward_error(state, batch, rewards)
    for sensor in range(len(state.scales.sensors)):
        store(batch.starts, 1 + sensor, 0.0)
    blind = _reward_error(state, batch, rewards)
    state.progress[0]["blindness"] = sighted / blind if blind > sighted else 1.0
