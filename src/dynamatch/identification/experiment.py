"""The experiment to run when a log is not enough, and its test signal."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.errors import InputError, whole_number
from dynamatch.identification.adequacy import ONLY_ANSWERS
from dynamatch.identification.log import MAX_SAMPLES, Log

DEFAULT_PERCENT = 5.0  # Of an input's range.
_LENGTHS = 1000, 20_000  # The least and most samples by default.
_HOLDS_IN_LONGEST = 20
_IF_OPEN_LOOP = (
    "An open-loop test can look the same, if its input is made of small ramps, is measured with noise or "
    "moves between samples. Only if no controller was running, use `--anyway` or `refuse=False`.\n"
)


class InsufficientLog(InputError):
    """The log is well formed, but a model from it could not be trusted. The message says what to do.

    Attributes:
        reason: What the log lacks, without the advice.
    """

    reason = ""

    @classmethod
    def because(cls, reason: str, logs: Sequence[Log], wave: str | None = None) -> "InsufficientLog":
        """With the experiment to run. `wave` names a test signal that the user already has."""
        samples = _default_length(logs[0])
        any_wave = f"a separate random square wave of about {DEFAULT_PERCENT:g}% of its range"
        how = " `--test-signal FILE.csv` writes that wave, and `dm.excitation(log, amplitudes)` returns it."
        refusal = cls(
            f"the log is not enough to identify the plant: {reason}.\n"
            f"{_IF_OPEN_LOOP if reason.endswith(ONLY_ANSWERS) else ''}"
            f"Run this experiment for {samples:,} samples ({_duration(samples * logs[0].period)}): leave any "
            f"controller running, add {wave or any_wave} to {' and to '.join(logs[0].input_names)}, and log "
            "the sum at the controller's own period, neither averaged nor compressed. Change the set points "
            f"a few times, over the range that you will use.{'' if wave else how}"
        )
        refusal.reason = reason
        return refusal


def excitation(log: Log, amplitudes: ArrayLike, samples: int | None = None, seed: int = 0) -> np.ndarray:
    """A test signal at the log's period, to add to the plant's inputs.

    Each column is an independent square wave about zero. Its holds are spread evenly in their logarithm, from
    2 samples to a twentieth of the whole, so it suits any time constant in between.

    Args:
        log: A log of the plant, which gives the period and the inputs.
        amplitudes: How far the wave goes to either side, for each input in its own unit, or one for all.
        samples: How many periods it lasts. By default the log's own length, within 1,000 to 20,000.
        seed: A whole number, for the order of the holds.

    Returns:
        Shape (samples, inputs), in the inputs' units.
    """
    if not isinstance(log, Log):
        raise InputError(f"excitation takes a Log, got {type(log).__name__}")
    samples = _default_length(log) if samples is None else whole_number("samples", samples, 100, MAX_SAMPLES)
    sizes = _amplitudes(amplitudes, log.input_names)
    rng, waves = np.random.default_rng(whole_number("seed", seed, 0)), []
    for _ in sizes:
        holds = np.geomspace(2, samples / _HOLDS_IN_LONGEST, _HOLDS_IN_LONGEST).round().astype(int)
        rounds = np.tile(holds, (samples // (2 * holds.sum()) + 1, 1))
        # Up and down draw on the same holds, so that an integrating plant does not wander off.
        ups, downs = rng.permuted(rounds, axis=1).ravel(), rng.permuted(rounds, axis=1).ravel()
        waves.append(
            np.repeat(np.tile([1.0, -1.0], len(ups)), np.column_stack([ups, downs]).ravel())[:samples]
        )
    return np.column_stack(waves) * sizes


def _amplitudes(given: ArrayLike, names: Sequence[str]) -> np.ndarray:
    fault = InputError(
        f"amplitudes must be a positive number, or one for each of {list(names)}; got {given!r}"
    )
    try:
        sizes = np.broadcast_to(np.asarray(given, float), len(names))
    except (TypeError, ValueError) as error:
        raise fault from error
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise fault
    return sizes


def _default_length(log: Log) -> int:
    return int(np.clip(len(log), *_LENGTHS))


def _duration(seconds: float) -> str:
    length, unit = next(
        (each for each in ((3600, "hours"), (60, "minutes")) if seconds >= 2 * each[0]), (1, "seconds")
    )
    return f"{seconds / length:.3g} {unit}"
