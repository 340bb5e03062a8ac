"""Comparing controllers on a running plant, which cannot replay an episode.

Its time is cut into rounds, and each goes at random to practice or to one contender alone: a switchback
experiment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynamatch.learning.returns import student_quantile

PRACTICE, BASELINE, OWN, LATEST = ROLES = "practice", "baseline", "own", "latest"  # Who has a round.


class _Tuning(NamedTuple):
    round_steps: int = 1000  # A round is an episode, or this much of one.
    warm_up: int = 2000  # Steps before the first trial.
    first_references: int = 3  # Rounds of the baseline alone, before any other.
    rounds_kept: int = 50
    least_rounds: int = 5  # On each side, to hand back,
    rounds_to_win: int = 8  # and to take over.
    confidence: float = 2.0  # In standard errors. A false verdict is undone by handing back.
    unaided_rounds: int = 3  # The latest trials, which must not have needed the baseline.
    margin: float = 0.1  # Beyond the range of good rounds, as a share of it.
    longest_wait: int = 3  # Rounds of practice after a run of failed trials.
    noise: float = 2.0  # On a real action in practice: its deviation, over the range times `exploration`.
    outdating: float = 2.0  # The growth in experience that outweighs old evidence.


TUNING = _Tuning()


@dataclass
class Round:
    """The round that one stream is in."""

    role: str = PRACTICE
    steps: int = 0
    score: float = 0.0
    lowest: float = 0.0  # Of its running score.
    aided: bool = False  # The baseline had to step in,
    abandoned: bool = False  # and keeps the rest of the round.


@dataclass
class Record:
    """What the rounds so far have shown, besides their scores."""

    lowest: float = 0.0  # The baseline's running score has never been below this,
    worst: float = 0.0  # nor its final score below this, in practice or alone.
    unaided: int = 0  # Trials in a row.
    failures: int = 0  # Trials in a row that did worse than the baseline ever has.
    wait: int = 0  # Rounds of practice before the next trial.


def clearly_better(challenger: Sequence[float], incumbent: Sequence[float]) -> bool:
    """Welch's test, on each run of the challenger's latest scores, since it is still learning."""
    if min(len(challenger), len(incumbent)) < TUNING.rounds_to_win:
        return False
    leads, counts = np.array(challenger)[::-1] - np.mean(incumbent), np.arange(1, len(challenger) + 1)
    means = np.cumsum(leads) / counts
    variances = np.maximum(0.0, np.cumsum(leads**2) / counts - means**2) / np.maximum(1, counts - 1)
    errors = np.sqrt(variances + np.var(incumbent, ddof=1) / len(incumbent))
    bars = student_quantile(TUNING.confidence, np.clip(counts, 2, len(incumbent)) - 1) * errors
    return bool((means > bars)[TUNING.rounds_to_win - 1 :].any())


def no_worse(first: Sequence[float], second: Sequence[float], tie: bool = True) -> bool:
    """Whether both have had enough rounds, and the first's mean is the higher."""
    if min(len(first), len(second)) < TUNING.least_rounds:
        return False
    return bool(np.mean(first) > np.mean(second) or (tie and np.mean(first) == np.mean(second)))
