"""What the paper claims, each judged by a stated test on the experiment's data."""

from collections.abc import Sequence

import numpy as np

from dynamatch.papers.evidence import Claim, mean_band
from dynamatch.papers.soccer.corridor import DIVISIONS, Corridor
from dynamatch.papers.soccer.experiment import Experiment

_TOLERANCE = 1e-9
_SMOOTH = 0.1  # The largest fall in the success rate that counts as carrying on smoothly.
_GOAL = 0.9


def judge(experiment: Experiment, corridor: Corridor) -> list[Claim]:
    """The paper's claims, and then those that its argument rests on or looks forward to."""

    def leads(statement: str, source: str, window: str, *pairs: tuple[str, str]) -> Claim:
        return _leads(experiment, statement, source, window, pairs)

    return [
        _values_agree(corridor),
        _fixed_values_differ(corridor),
        leads("The coarse grid learns early, and the fine one last.", "5", "before", ("coarse", "fine")),
        leads("The coarse grid ends lowest.", "5", "end", ("fine", "coarse"), ("refined", "coarse")),
        _carries_on(experiment),
        _costs_nothing(experiment),
        leads("Refining learns more efficiently than starting fine.", "6", "middle", ("refined", "fine")),
        leads("Inheriting Q is what carries learning over.", "4", "after", ("refined", "refined_from_zero")),
        leads(
            "A fixed discount spoils what is inherited.",
            "3",
            "middle",
            ("refined", "refined_per_transition"),
        ),
        _adaptive_does_best(experiment),
    ]


def trials_in(experiment: Experiment, window: str) -> str:
    """A window's trials, counted from 1."""
    trials = experiment.setup.windows()[window]
    return f"{trials.start + 1}-{trials.stop}"


def _gain(higher: np.ndarray, lower: np.ndarray) -> tuple[str, float]:
    """Two rates for each seed, in words, and the low end of the 95% interval of their mean difference."""
    words = f"{higher.mean():.0%} against {lower.mean():.0%}"
    if len(higher) == 1:
        return f"{words} (one seed, which cannot show a difference)", -1.0
    _, low, high = map(float, mean_band(higher - lower))
    return f"{words} ({100 * low:+.1f} to {100 * high:+.1f} points)", low


def _leads(
    experiment: Experiment, statement: str, source: str, window: str, pairs: Sequence[tuple[str, str]]
) -> Claim:
    gains = [_gain(*(experiment.rates(arm, window) for arm in pair)) for pair in pairs]
    order = ", and ".join(f"{higher} beats {lower}" for higher, lower in pairs)
    test = f"In trials {trials_in(experiment, window)}, {order}, with 95% confidence."
    measured = "; ".join(words for words, _ in gains)
    return Claim(statement, source, test, f"{measured}.", [low > 0 for _, low in gains])


def _values_agree(corridor: Corridor) -> Claim:
    error = np.abs(corridor.by_time - corridor.exact)[:, corridor.shared].max()
    return Claim(
        "Under exp(-t/T), values do not depend on the grid.",
        "3",
        f"In a corridor, {DIVISIONS[0]} and {DIVISIONS[1]} parts both give the closed form, to within "
        f"{_TOLERANCE:g}, wherever both enter a cell.",
        f"The largest error is {error:.1g}.",
        [error <= _TOLERANCE],
    )


def _fixed_values_differ(corridor: Corridor) -> Claim:
    coarse, fine = corridor.per_transition[:, 0]
    return Claim(
        "Under a fixed discount, they do.",
        "3",
        "The two grids give different values at the corridor's start.",
        f"{coarse:.3f} and {fine:.3f}.",
        [abs(coarse - fine) > _TOLERANCE],
    )


def _carries_on(experiment: Experiment) -> Claim:
    words, low = _gain(experiment.rates("refined", "after"), experiment.rates("refined", "before"))
    return Claim(
        "Learning carries on smoothly through a refinement.",
        "5, Fig. 3",
        f"In trials {trials_in(experiment, 'after')}, refined is less than {100 * _SMOOTH:g} points below "
        f"its rate in {trials_in(experiment, 'before')}, with 95% confidence.",
        f"{words}.",
        [low > -_SMOOTH],
    )


def _costs_nothing(experiment: Experiment) -> Claim:
    refined, coarse = experiment.rates("refined", "middle"), experiment.rates("coarse", "middle")
    return Claim(
        "Refining costs nothing on the way (a strong reading of 'smoothly').",
        "5, Fig. 3",
        f"In trials {trials_in(experiment, 'middle')}, refined scores at least as often as coarse.",
        f"{_gain(refined, coarse)[0]}.",
        [refined.mean() >= coarse.mean()],
    )


def _adaptive_does_best(experiment: Experiment) -> Claim:
    rates = experiment.rates("adaptive", "end")
    words, low = _gain(rates, experiment.rates("refined", "end"))
    return Claim(
        "A learner that chooses where to split does better still (the paper's future work).",
        "6",
        f"In trials {trials_in(experiment, 'end')}, adaptive beats refined with 95% confidence, and scores "
        f"in {_GOAL:.0%}. It also replays experience and fits slopes, so splitting is not the only cause.",
        f"{words}.",
        [low > 0, rates.mean() >= _GOAL],
    )
