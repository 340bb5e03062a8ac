"""The plain records that a reproduction hands to its report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Claim(NamedTuple):
    """Something that a paper says, the test that it was put to, and how that came out."""

    statement: str
    source: str
    test: str
    measured: str
    passed: Sequence[bool]  # One result for each case that the claim covers.

    @property
    def verdict(self) -> str:
        """Whether all, some or none of the cases passed."""
        return "holds" if all(self.passed) else "holds in part" if any(self.passed) else "fails"


class Dataset(NamedTuple):
    """The contents of one CSV file."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Band(NamedTuple):
    """A curve with its uncertainty. The three arrays have one shape."""

    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_band(samples: np.ndarray) -> Band:
    """The mean over the first axis, which is the seed, and its 95% confidence interval (normal theory)."""
    seeds = len(samples)
    mean = samples.mean(axis=0)
    margin = 1.96 * samples.std(axis=0) / np.sqrt(max(seeds - 1, 1))
    return Band(mean, mean - margin, mean + margin)


def spread_band(samples: np.ndarray) -> Band:
    """The median over the first axis, and the range of the middle 80% of seeds. It suits skewed values."""
    return Band(*np.quantile(samples, [0.5, 0.1, 0.9], axis=0))
