"""Inputs that were averaged over each period in closed loop, and so give away the next reading.

Such an input holds the controller's answer to what happened within the period. A fit would take that answer
for its cause, and get the sign wrong. So, as in two-stage least squares, the part that follows the next
reading's innovation is taken out. What it did to the plant is then left to the noise model.
"""

import numpy as np

from dynamatch.identification.causality import are_jumps, last_known, least_correlation, partial_correlation
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.subspace import affordable_lags, lagged, regress, usable_rows

_TRIMMINGS = 5
_ROWS_AT_A_TIME = 1 << 15


def without_foresight(record: Record, fed_back: np.ndarray) -> Record:
    """The record, with each input that is `fed_back` cleared of its answer to the next reading."""
    excerpt, inputs = record.excerpt(), record.inputs.copy()
    lags = affordable_lags(excerpt, SETTINGS.controller_lags)
    for source in np.flatnonzero(fed_back).tolist():
        if (weights := _foresight(excerpt, source, lags)) is not None:
            rows, known = usable_rows(record, lags + 1) - 1, last_known(record)
            for part in np.split(rows, range(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME)):
                inputs[part, source] -= _terms(record.inputs, known, part, source, lags) @ weights
    return record._replace(inputs=inputs)


def _terms(inputs: np.ndarray, outputs: np.ndarray, rows: np.ndarray, source: int, lags: int) -> np.ndarray:
    """A constant and the past, then the newest readings, then the next ones, and last the input itself."""
    past = np.ones(len(rows)), lagged(inputs, rows, lags), lagged(outputs, rows, lags)
    return np.column_stack([*past, outputs[rows], outputs[rows + 1], inputs[rows, source]])


def _foresight(record: Record, source: int, lags: int) -> np.ndarray | None:
    """The weights of `_terms` that give the answer, if there is one and the input has jumps to spare it."""
    p, rows = record.outputs.shape[1], usable_rows(record, lags + 1) - 1
    terms = _terms(record.inputs, last_known(record), rows, source, lags)
    law, calm = _control_law(terms)
    own = terms @ law
    (past, newest, following, signal), answer = np.hsplit(terms, [-2 * p - 1, -p - 1, -1]), -law[-p - 1 : -1]
    if np.linalg.norm(answer) < SETTINGS.foresight * np.linalg.norm(law[-2 * p - 1 : -p - 1]):
        return None
    known = np.hstack([past, newest])
    answers = partial_correlation(signal[calm], newest[calm] @ answer, past[calm])
    foresees = partial_correlation(signal[calm], following[calm] @ answer, known[calm])
    if min(answers, foresees) < least_correlation(calm.sum()) or not are_jumps(own):
        return None
    *expected, by_jumps = regress(np.column_stack([known, own * ~calm]), following @ answer)
    return np.r_[-np.array(expected), answer, 0] - by_jumps * law


def _control_law(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights of `terms` that leave the input's own moves, by trimmed least squares; and its rows."""
    own = np.diff(terms[:, -1], prepend=terms[0, -1])
    for _ in range(_TRIMMINGS):
        calm = np.abs(own) <= np.sqrt(np.mean(own**2))
        law = np.r_[-regress(terms[calm, :-1], terms[calm, -1]), 1]
        own = terms @ law
    return law, calm
