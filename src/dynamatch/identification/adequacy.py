"""Is the log enough to control the plant by? Each check returns what is wrong, or None."""

from collections.abc import Sequence

import numpy as np

from dynamatch.identification.causality import Causes, are_jumps
from dynamatch.identification.dynamics import radius
from dynamatch.identification.estimate import Estimate
from dynamatch.identification.fitting import Objective
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.simulation import step_responses
from dynamatch.identification.subspace import moments
from dynamatch.identification.validation import Validation

_PLACES = 9  # Along the record, at which refits are compared.
_LOBE = 2  # Frequency bins to each side, for a Hann window.
_RISE = 1 - np.exp(-1)
ONLY_ANSWERS = (
    "does little but answer the outputs, as under a controller whose set point stays put, so the log shows "
    "the controller and not the plant"
)


def unexcited(record: Record, causes: Causes, names: Sequence[str], inputs: int) -> str | None:
    """Whether one of the first `inputs` signals never moves on its own account, or to no visible effect."""
    for name, signal in zip(names[:inputs], record.inputs.T, strict=False):
        if _is_one_tone(signal):
            return f"{name} moves at a single frequency, which says nothing of the others"
    unseen = np.flatnonzero(~causes.shown[:inputs])
    if not len(unseen):
        return None
    first = unseen[0]
    if partner := _partner(record, names, first):
        return f"{names[first]} and {partner} move together, so their effects cannot be told apart"
    if causes.fed_back[first]:
        return f"{names[first]} {ONLY_ANSWERS}"
    return f"{names[first]} hardly moves, or has no effect that stands out from the noise"


def inverted(linear: Estimate, record: Record, fed_back: np.ndarray, names: Sequence[str]) -> str | None:
    """Whether an input that may be `fed_back` has a step response that fades, as an inverted PI's does."""
    if radius(linear.dynamics.transition[:, : linear.dynamics.order]) > 1 + 1 / record.samples:
        return None  # It would seem to fade once its states overflow.
    point = np.zeros(linear.dynamics.transition.shape[1] - 1)
    samples = min(record.samples, SETTINGS.search_samples) + linear.dynamics.delays.max()
    sizes = np.abs(step_responses(linear.dynamics, point, samples)[: len(fed_back)]).max(axis=2)
    faded = fed_back & (sizes[:, -samples // 2 :].max(axis=1) < SETTINGS.lasting * sizes.max(axis=1))
    return f"{names[faded.argmax()]} {ONLY_ANSWERS}" if faded.any() else None


def runs_away(linear: Estimate, record: Record, causes: Causes, names: Sequence[str]) -> str | None:
    """Whether a plainly unstable estimate rests on an input that is mostly feedback, and otherwise noise.

    That is what derivative action leaves in a log that lacks some of the readings.
    """
    growth = np.log(max(radius(linear.dynamics.transition[:, : linear.dynamics.order]), 1))
    if growth * SETTINGS.bounded_horizon < SETTINGS.growth:
        return None
    faint = causes.own_moves.std(axis=0) < SETTINGS.own_share * np.diff(record.inputs, axis=0).std(axis=0)
    for name, doubtful, moves in zip(names, causes.fed_back & faint, causes.own_moves.T, strict=False):
        if doubtful and not are_jumps(moves):
            return f"{name} {ONLY_ANSWERS}"
    return None


def contradicted(
    estimate: Estimate, record: Record, own_moves: np.ndarray, names: Sequence[str]
) -> str | None:
    """Whether the outputs go against the estimate after an input's own jumps, such as new set points.

    Those are instrumental variables: unlike the rest of an averaged input, they do not answer the outputs.
    """
    states, outputs, span = estimate.states(record), record.filled(), SETTINGS.after_jump
    noise = np.nanstd(record.outputs - estimate.predictions(record), axis=0) + record.floor
    unknown, run = np.full_like(outputs, np.nan), np.empty((span, outputs.shape[1]))
    for name, moves in zip(names, own_moves.T, strict=False):
        jumps = moves * (np.abs(moves) > SETTINGS.clear_jump * moves.std())
        seen, expected = np.zeros((2, *run.shape))
        for (first, end), start in zip(record.runs, estimate.starts, strict=True):
            for row in first + np.flatnonzero(jumps[first:end][:-span]):
                memory = np.r_[states[row], start[states.shape[1] :]]
                estimate.run(record.inputs[first:end], unknown, row - first, memory, run)
                expected += jumps[row] * (run - run[0]) / noise
                seen += jumps[row] * (outputs[row : row + span] - run[0]) / noise
        if np.vdot(seen, expected) < 0 and (expected**2).mean() > SETTINGS.clear_jump**2 * (jumps @ jumps):
            return (
                f"after the jumps in {name}, the outputs go the other way than the rest of the log suggests, "
                "as when a controller's output was averaged or compressed"
            )
    return None


def unsettled(doubts: np.ndarray, record: Record, names: Sequence[str]) -> str | None:
    """Whether refits disagree on how the outputs answer an input, given each input's `step_doubts`."""
    worst = int(doubts.argmax())
    if doubts[worst] <= SETTINGS.doubt:
        return None
    partner = _partner(record, names, worst)
    cause = f"{names[worst]} and {partner} move together, so " if partner else ""
    size = f"{doubts[worst]:.0%}" if doubts[worst] < 1 else "more than its size"
    return (
        f"{cause}it leaves the response to {names[worst]} uncertain by "
        f"{size}, and past {SETTINGS.doubt:.0%} not even its sign is sure"
    )


def step_doubts(validation: Validation, record: Record, span: int) -> np.ndarray:
    """For each input, the jackknife standard error of its step response, as a share of that response."""
    rows = np.linspace(0, record.samples - 1, _PLACES + 2).astype(int)[1:-1]
    samples = span + validation.estimate.dynamics.delays.max() + 1
    responses = np.array([
        [step_responses(each.dynamics, point, samples) for point in each.points(record)[rows, :-1]]
        for each in (validation.estimate, *validation.refits)
    ])  # fmt: skip
    variances = (len(validation.refits) - 1) * responses[1:].var(axis=0)
    return np.median(_relative_errors(responses[0], variances), axis=0)


def information_doubts(linear: Estimate, record: Record, span: int) -> np.ndarray:
    """The same from Fisher's information, which also shows what no part of the record determines."""
    objective, precision = Objective(record), np.zeros(len(linear.parameters()))
    normal = objective.normal(linear, objective.assess(linear, precision), precision)
    covariance = np.linalg.inv(normal.reduced(SETTINGS.damping_range[0])[0])
    samples, m = span + linear.dynamics.delays.max() + 1, record.inputs.shape[1]
    at_zero, slopes = linear._replace(starts=np.zeros_like(linear.starts[:1])), []
    for step in np.eye(m + 1, m):  # The last run has no step.
        unknown = np.full((samples, record.outputs.shape[1]), np.nan)
        run = Record(np.tile(step, (samples, 1)), unknown, np.array([[0, samples]]), record.floor)
        parts = at_zero.jacobians(run, np.ones_like(unknown))
        slopes.append(np.vstack([part[..., -len(covariance) :].copy() for *_, part in parts]))
    changes = np.array(slopes[:-1]) - slopes[-1]
    responses = step_responses(linear.dynamics, np.zeros(linear.dynamics.transition.shape[1] - 1), samples)
    return _relative_errors(responses, np.abs((changes @ covariance * changes).sum(axis=-1)))


def _relative_errors(responses: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Over the last two axes, samples and outputs, to 63% of the peak: feedback corrects the rest."""
    squares = (responses**2).sum(axis=-1)
    risen = squares >= _RISE**2 * squares.max(axis=-1, keepdims=True)
    rising = np.arange(squares.shape[-1]) <= risen.argmax(axis=-1)[..., None]
    size = np.maximum((squares * rising).sum(axis=-1), np.finfo(float).eps)
    return np.sqrt((variances.sum(axis=-1) * rising).sum(axis=-1) / size)


def _is_one_tone(signal: np.ndarray) -> bool:
    """Whether nearly all its power lies in the main lobe of a window, round one frequency."""
    power = np.abs(np.fft.rfft(signal * np.hanning(len(signal)))) ** 2
    peak = int(power.argmax())
    return peak > 2 * _LOBE and power[peak - _LOBE : peak + _LOBE + 1].sum() > SETTINGS.together * power.sum()


def _partner(record: Record, names: Sequence[str], source: int) -> str | None:
    """The signal that does most to explain this one, if the others explain it almost wholly."""
    others = np.delete(np.arange(len(names)), source)
    covariance = moments(record.inputs[:, others], record.inputs[:, [source]])
    weights = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    return (
        names[others[np.abs(weights).argmax()]] if weights @ covariance[:-1, -1] > SETTINGS.together else None
    )
