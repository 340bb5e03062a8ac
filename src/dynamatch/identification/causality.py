"""Granger's tests on a record: do the outputs drive the inputs, and do the inputs show in the outputs?"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc, ndtri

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
    """For each input and disturbance."""

    fed_back: np.ndarray  # It answers the outputs, as a controller's output does.
    shown: np.ndarray  # What it does on its own account is seen to move an output.
    compressed: np.ndarray  # It may have been redrawn from a few stored points, which can hide feedback.
    own_moves: np.ndarray  # (rows of the excerpt, inputs): what feedback leaves unexplained. 0 in open loop.


def find_causes(record: Record, inputs: int | None = None) -> Causes:
    """The first `inputs` signals may be a controller's. A long record is tested in its excerpts."""
    excerpt = record.excerpt()
    found = [_own_moves(excerpt, source) for source in range(record.inputs.shape[1])]
    fed_back = np.array([moves is not None for moves in found])
    own_moves = np.column_stack([np.zeros(excerpt.samples) if moves is None else moves for moves in found])
    if fed_back.any():
        record = excerpt._replace(inputs=np.where(fed_back, own_moves, excerpt.inputs))
    chances = [_effect_chances(record.coarse(stride).excerpt()) for stride in strides(record)]
    shown = np.min(chances, axis=0) < SETTINGS.effect_chance
    compressed = np.array([_is_compressed(*each) for each in zip(excerpt.inputs.T, fed_back, strict=True)])
    proportional = np.zeros_like(compressed)
    proportional[:inputs] = [
        _proportional(excerpt, source, fed_back[source], flag)
        for source, flag in enumerate(compressed[:inputs])
    ]
    only_answers = proportional | (fed_back & _regulating(excerpt))
    return Causes(fed_back | proportional, shown & ~only_answers, compressed, own_moves)


def _is_compressed(signal: np.ndarray, fed_back: bool) -> bool:
    """Whether it is smooth, and either answers the outputs or runs in straight lines, rounding apart.

    Sines and filtered noise are smooth too, but they bend all along.
    """
    moves = np.diff(signal)
    if moves[1:] @ moves[:-1] <= SETTINGS.smooth * (moves @ moves):
        return False
    return fed_back or not (bends := _bends(signal)).any() or are_jumps(bends)


def _bends(signal: np.ndarray) -> np.ndarray:
    """Its second differences, less those that rounding puts into a straight line."""
    bends = np.diff(signal, 2)
    return bends * (np.rint(np.abs(bends) / np.diff(np.unique(signal)).min()) > 1)


def _proportional(record: Record, source: int, fed_back: bool, compressed: bool) -> bool:
    """Whether an input is in proportion to the outputs because a controller makes it so.

    If it was averaged or interpolated, it holds answers to readings that are yet to be logged, so it seems to
    cause them, and a fit finds the controller's inverse. A quick plant is in proportion too, but a
    controller then pushes against that proportion, and not with it.
    """
    lags, ahead = affordable_lags(record, SETTINGS.controller_lags), SETTINGS.answer_lags
    rows = usable_rows(record, lags + ahead) - ahead
    signal, outputs, known = record.inputs[:, source], record.filled(), last_known(record)
    covariance = moments(outputs[rows] + outputs[rows + 1], signal[rows, None])
    weights = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    if weights @ covariance[:-1, -1] < SETTINGS.in_proportion * covariance[-1, -1] or _is_stepped(signal):
        return False
    past, blend = lagged(np.hstack([record.inputs, known]), rows, lags), known @ weights
    calm, sure = _calm(np.abs(signal[rows] - signal[rows - 1])), least_correlation(len(rows))
    others = np.hstack([past, known[rows] @ null_space(weights[None])])
    answer = partial_correlation(signal[rows[calm]], blend[rows[calm]], others[calm])
    response = outputs @ weights
    suspect = compressed and (fed_back or _lost_detail(response, signal, record) > SETTINGS.lost_detail)
    if suspect and answer > -sure and not _lags_behind(response, signal):
        return True
    given = np.hstack([past, known[rows]])
    later = blend[rows[:, None] + np.arange(1, ahead + 1)].cumsum(axis=1)
    leads = max(partial_correlation(signal[rows], each, given) for each in later.T) > sure
    return bool(leads and answer > max(sure, SETTINGS.plain_answer))


def _is_stepped(signal: np.ndarray) -> bool:
    """Whether it mostly holds still, and moves by large steps, as a test signal does."""
    moves = np.diff(signal)
    return bool(
        np.median(np.abs(moves)) == 0 and np.sqrt(np.mean(moves[moves != 0] ** 2)) > SETTINGS.test_step
    )


def _lost_detail(response: np.ndarray, signal: np.ndarray, record: Record) -> float:
    """What the inputs leave of a response, white noise apart, over the height of the signal's straight lines.

    A historian starts a new line when it has lost that much. A test's ramps stand far above any drift.
    """
    lags = affordable_lags(record, SETTINGS.controller_lags)
    rows = usable_rows(record, lags)
    past = np.hstack([lagged(record.inputs, rows, lags), lagged(response[:, None], rows, lags)])
    left = np.exp(2 * nested_costs(moments(past, response[rows, None]), np.arange(past.shape[1]), 1))
    squares = _bends(signal) ** 2
    height = np.abs(np.diff(signal)).sum() / (1 + np.count_nonzero(squares > squares.mean()))
    return float(np.sqrt(left[-1 - lags] - left[-1]) / height)


def _lags_behind(response: np.ndarray, signal: np.ndarray) -> bool:
    """Whether the response is much more like the signal as it was some samples before, than as it is."""
    most = min(SETTINGS.lags, len(signal) // SETTINGS.blocks)
    shifted = np.lib.stride_tricks.sliding_window_view(response, len(signal) - most)
    left = 1 - np.corrcoef(signal[:-most], shifted)[0, 1:] ** 2
    return bool(left.min() < SETTINGS.beside_lag * left[0])


def partial_correlation(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> float:
    """The correlation of what is left of two signals, after a regression on the `given` ones."""
    factor = np.linalg.cholesky(moments(given, np.column_stack([first, second])))
    return float(factor[-1, -2] / np.hypot(*factor[-1, -2:]))


def are_jumps(moves: np.ndarray) -> bool:
    """Whether a few large ones hold nearly all their energy, as new set points do and noise does not."""
    squares = moves**2
    return bool(squares[squares <= squares.mean()].sum() < SETTINGS.beside_jumps * squares.sum())


def least_correlation(samples: int) -> float:
    """The least that is not put down to chance."""
    return float(-ndtri(SETTINGS.feedback_chance) / np.sqrt(samples))


def _calm(jumps: np.ndarray) -> np.ndarray:
    """Which of these are not among the largest. Set-point changes would mask the rest."""
    return jumps <= np.quantile(jumps, 1 - SETTINGS.jump_share)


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
    outputs = lagged(last_known(record), rows + 1, lags + 1)[:, ::-1]  # The newest last.
    regressors = np.hstack([lagged(record.inputs, rows, lags), outputs])
    signal, size = record.inputs[rows, source], regressors.shape[1]
    jumps, blind = np.abs(signal - regressors[:, source]), _answers_to_unlogged(record, rows)
    without_test_signal = jumps <= SETTINGS.jump_size * np.sqrt(np.mean(jumps**2))
    for calm in (_calm(jumps) & ~blind, without_test_signal & ~blind):
        if calm.sum() <= size:
            continue
        covariance = moments(regressors[calm], signal[calm, None])
        # Older outputs carry old inputs, which can predict a regular test signal. The newest bring only news.
        costs = nested_costs(covariance, np.arange(size), 1)[-1 - SETTINGS.answer_lags * p :: p]
        if _chance(costs, p, calm.sum() - size) <= SETTINGS.feedback_chance:
            break
    else:
        return None
    left = signal - regressors @ np.linalg.solve(covariance[:size, :size], covariance[:size, size])
    left -= np.median(left)
    if blind.any():  # There, only a jump is sure to be more than the controller's answer.
        left[blind & (np.abs(left) < SETTINGS.blind_jump * left[blind].std())] = 0
    moves = np.zeros(record.samples)
    moves[rows] = left * (np.abs(left) > SETTINGS.noise_floor * jumps.max())
    return moves


def last_known(record: Record) -> np.ndarray:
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
