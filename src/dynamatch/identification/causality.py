"""Granger's tests on a record: do the outputs drive the inputs, and do the inputs show in the outputs?"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.subspace import (
    affordable_lags,
    lagged,
    moments,
    nested_costs,
    strides,
    usable_rows,
)


class Causes(NamedTuple):
    """A flag for each input and disturbance."""

    fed_back: np.ndarray  # It answers the outputs, as a controller's output does.
    shown: np.ndarray  # What it does on its own account is seen to move an output.


def find_causes(record: Record) -> Causes:
    """Both tests. A long record is tested in its excerpts, at each stride."""
    excerpt = record.excerpt()
    own_moves = [_own_moves(excerpt, source) for source in range(record.inputs.shape[1])]
    fed_back = np.array([moves is not None for moves in own_moves])
    if fed_back.any():
        columns = [
            signal if moves is None else moves
            for signal, moves in zip(excerpt.inputs.T, own_moves, strict=True)
        ]
        record = excerpt._replace(inputs=np.column_stack(columns))
    chances = [_effect_chances(record.coarse(stride).excerpt()) for stride in strides(record)]
    shown = np.min(chances, axis=0) < SETTINGS.effect_chance
    return Causes(fed_back, shown & ~(fed_back & _regulating(excerpt)))


def _regulating(record: Record) -> np.ndarray:
    """For each input, whether it follows the outputs' integral, as under a PID with a constant set point.

    A controller that runs faster than the logger answers readings which the log lacks, and that passes for
    moves of its own. Its integral action still shows.
    """
    outputs, length = record.filled(), max(record.samples // SETTINGS.blocks, SETTINGS.shortest_run)
    blocks = []
    for first, end in record.runs:  # Each block has its own level, since noise makes the integral wander.
        for rows in np.array_split(np.arange(first + 1, end - 1), max((end - first) // length, 1)):
            near = lagged(outputs, rows + 2, 3)
            block = np.column_stack([near, outputs[rows].cumsum(axis=0), rows, record.inputs[rows]])
            blocks.append(block - block.mean(axis=0))
    m, p = record.inputs.shape[1], outputs.shape[1]
    terms, inputs = np.hsplit(np.vstack(blocks), [-m])
    plain, full = (np.linalg.lstsq(each, inputs, rcond=None)[0] for each in (terms[:, : 3 * p], terms))
    left = (inputs - terms @ full).std(axis=0)
    term_moves, input_moves = np.hsplit(np.vstack([np.diff(block, axis=0) for block in blocks]), [-m])
    answers = term_moves @ full
    jumps = np.abs(input_moves - answers).max(axis=0) > SETTINGS.own_jump * np.abs(answers).max(axis=0)
    return (left < SETTINGS.beside_integral * (inputs - terms[:, : 3 * p] @ plain).std(axis=0)) & ~jumps


def _own_moves(record: Record, source: int) -> np.ndarray | None:
    """What a linear controller leaves unexplained, as set-point changes and dither. None in open loop."""
    lags, p = affordable_lags(record, SETTINGS.controller_lags), record.outputs.shape[1]
    rows = usable_rows(record, lags)
    outputs = lagged(_last_known(record), rows + 1, lags + 1)[:, ::-1]  # The newest last.
    regressors = np.hstack([lagged(record.inputs, rows, lags), outputs])
    signal, size = record.inputs[rows, source], regressors.shape[1]
    jumps = np.abs(signal - regressors[:, source])
    calm = jumps <= np.quantile(jumps, 1 - SETTINGS.jump_share)  # Set-point changes would mask the rest.
    blind = _answers_to_unlogged(record, rows)
    calm &= ~blind
    covariance = moments(regressors[calm], signal[calm, None])
    # Older outputs carry old inputs, which can predict a regular test signal. The newest bring only news.
    costs = nested_costs(covariance, np.arange(size), 1)[-1 - SETTINGS.answer_lags * p :: p]
    if _chance(costs, p, calm.sum() - size) > SETTINGS.feedback_chance:
        return None
    left = signal - regressors @ np.linalg.solve(covariance[:size, :size], covariance[:size, size])
    left -= np.median(left)
    if blind.any():  # There, only a jump is sure to be more than the controller's answer.
        left[blind & (np.abs(left) < SETTINGS.blind_jump * left[blind].std())] = 0
    moves = np.zeros(record.samples)
    moves[rows] = left * (np.abs(left) > SETTINGS.noise_floor * jumps.max())
    return moves


def _last_known(record: Record) -> np.ndarray:
    """The outputs as a controller has them: it cannot interpolate towards a reading that is yet to come."""
    rows = np.where(np.isnan(record.outputs), 0, np.arange(record.samples)[:, None])
    return np.take_along_axis(record.filled(), np.maximum.accumulate(rows), axis=0)


def _answers_to_unlogged(record: Record, rows: np.ndarray) -> np.ndarray:
    """The rows that may answer a reading which the log lost. If nearly all would, the sensor is just slow."""
    blind = lagged(np.isnan(record.outputs), rows + 1, SETTINGS.answer_lags).any(axis=1)
    return blind & (blind.mean() < SETTINGS.most_blind)


def _effect_chances(record: Record) -> list[float]:
    """For each input, the chance of its helping this much to predict the outputs, if it had no effect."""
    lags, (m, p) = affordable_lags(record, SETTINGS.lags), (record.inputs.shape[1], record.outputs.shape[1])
    record = record._replace(outputs=record.filled()).from_rest(
        lags
    )  # A step test often begins with its step.
    rows, signals = usable_rows(record, lags), np.hstack([record.inputs, record.outputs])
    covariance, columns = moments(lagged(signals, rows, lags), signals[rows, m:]), np.arange(lags * (m + p))
    chances = []
    for source in range(m):
        tested = columns[source :: m + p]
        costs = nested_costs(covariance, np.r_[np.setdiff1d(columns, tested), tested], p)
        chances.append(_chance(costs[-lags - 1 :], p, len(rows) - len(columns)))
    return chances


def _chance(costs: np.ndarray, step: int, freedom: int) -> float:
    """The least p-value among nested regressions, each with `step` more coefficients than the one before."""
    gains = 2 * max(freedom, 0) * np.maximum(costs[0] - costs[1:], 0)
    return float(chdtrc(step * np.arange(1, len(costs)), gains).min())
