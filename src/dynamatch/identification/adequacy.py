"""Is the log enough to control the plant by? Each check returns what is wrong, or None."""

from collections.abc import Sequence

import numpy as np

from dynamatch.identification.causality import Causes
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.simulation import step_responses
from dynamatch.identification.subspace import moments
from dynamatch.identification.validation import Validation

_PLACES = 9  # Along the record, at which refits are compared.
_RISE = 1 - np.exp(-1)


def unexcited(record: Record, causes: Causes, names: Sequence[str], inputs: int) -> str | None:
    """Whether one of the first `inputs` signals never moves on its own account, or to no visible effect."""
    unseen = np.flatnonzero(~causes.shown[:inputs])
    if not len(unseen):
        return None
    first = unseen[0]
    if partner := _partner(record, names, first):
        return f"{names[first]} and {partner} move together, so their effects cannot be told apart"
    if causes.fed_back[first]:
        return (
            f"{names[first]} does little but answer the outputs, as under a controller whose set point stays "
            "put, so the log shows the controller and not the plant"
        )
    return f"{names[first]} hardly moves, or has no effect that stands out from the noise"


def unsettled(doubts: np.ndarray, record: Record, names: Sequence[str]) -> str | None:
    """Whether refits disagree on how the outputs answer an input, given each input's `step_doubts`."""
    worst = int(doubts.argmax())
    if doubts[worst] <= SETTINGS.doubt:
        return None
    partner = _partner(record, names, worst)
    cause = f"{names[worst]} and {partner} move together, so " if partner else ""
    size = f"{doubts[worst]:.0%}" if doubts[worst] < 1 else "more than its size"
    return (
        f"{cause}fits to different parts of the log leave the response to {names[worst]} uncertain by "
        f"{size}, and a controller can bear {SETTINGS.doubt:.0%}"
    )


def step_doubts(validation: Validation, record: Record, span: int) -> np.ndarray:
    """For each input, the jackknife standard error of its step response, as a share of that response.

    Feedback corrects what is slow, so only the rise counts: until 63% of the most reached within `span`.
    """
    rows = np.linspace(0, record.samples - 1, _PLACES + 2).astype(int)[1:-1]
    samples = span + validation.estimate.dynamics.delays.max() + 1
    responses = np.array([
        [step_responses(each.dynamics, point, samples) for point in each.points(record)[rows, :-1]]
        for each in (validation.estimate, *validation.refits)
    ])  # fmt: skip
    squares = (responses[0] ** 2).sum(axis=-1)
    risen = squares >= _RISE**2 * squares.max(axis=-1, keepdims=True)
    rising = np.arange(samples) <= risen.argmax(axis=-1)[..., None]
    variances = (len(validation.refits) - 1) * responses[1:].var(axis=0).sum(axis=-1)
    shares = (variances * rising).sum(axis=-1) / np.maximum(
        (squares * rising).sum(axis=-1), np.finfo(float).eps
    )
    return np.sqrt(np.median(shares, axis=0))


def _partner(record: Record, names: Sequence[str], source: int) -> str | None:
    """The signal that does most to explain this one, if the others explain it almost wholly."""
    others = np.delete(np.arange(len(names)), source)
    covariance = moments(record.inputs[:, others], record.inputs[:, [source]])
    weights = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    return (
        names[others[np.abs(weights).argmax()]] if weights @ covariance[:-1, -1] > SETTINGS.together else None
    )
