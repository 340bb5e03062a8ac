"""What the paper claims, each judged by a stated test on the experiment's data."""

from collections.abc import Sequence

import numpy as np

from dynamatch.papers.evidence import Claim, mean_band
from dynamatch.papers.lookahead.experiment import CONJECTURE_LIMITS, FAST, SLOW, Experiment, Outcome
from dynamatch.papers.lookahead.setups import AS_PRINTED
from dynamatch.papers.lookahead.simulation import LOOKAHEADS

_NEARLY_ALL = 0.9  # The share of seeds that must agree.
_MOST = 0.5


def judge(experiment: Experiment) -> list[Claim]:
    """Every claim, in the paper's order."""
    brownian, fast, slow = experiment.headlines()
    return [
        _error_falls(experiment),
        _settles_on(slow, 2, f"At a limit of {SLOW:g} mm, learning settles on a look-ahead of 2.", "Fig. 9"),
        _settles_on(fast, 1, f"At a limit of {FAST:g} mm, learning settles on a look-ahead of 1.", "Fig. 10"),
        _always_settles(experiment),
        _slow_looks_further(experiment),
        _rises_gradually(experiment),
        _settles_on(brownian, 0, "On a Brownian target, learning settles on plain servoing.", "5.2"),
        _computing_cost_decides(experiment),
        _one_loses_and_two_keeps(slow),
        _travel_differs(slow, fast),
        _acts_like_slowing(experiment, "view_size", "Narrowing the view", "a view of {:.0f} mm"),
        _acts_like_slowing(experiment, "pace", "Speeding up the target", "a pace of {:.3g}"),
        _printed_constants_learn(experiment),
    ]


def _ellipses(experiment: Experiment) -> list[Outcome]:
    return [experiment.at(limit=limit) for limit in experiment.limits]


def _mean_lookahead(outcome: Outcome) -> np.ndarray:
    """For each seed, the look-ahead averaged with the normalised Q-values of Fig. 11 as weights."""
    return outcome.values @ np.arange(LOOKAHEADS)


def _settles_on(outcome: Outcome, lookahead: int, statement: str, source: str) -> Claim:
    share = outcome.shares[lookahead]
    test = f"{_NEARLY_ALL:.0%} of seeds settle on {lookahead}."
    return Claim(statement, source, test, f"{share:.0%} do.", [share >= _NEARLY_ALL])


def _at_every_limit(
    experiment: Experiment, statement: str, source: str, test: str, shares: Sequence[float]
) -> Claim:
    listed = ", ".join(
        f"{share:.0%} at {limit:g}" for limit, share in zip(experiment.limits, shares, strict=True)
    )
    return Claim(statement, source, test, f"{listed} mm.", [share >= _NEARLY_ALL for share in shares])


def _error_falls(experiment: Experiment) -> Claim:
    shares = [float(np.mean(each.late_error < each.early_error)) for each in _ellipses(experiment)]
    test = f"In {_NEARLY_ALL:.0%} of seeds, the last sixth of the trials beats the first thirtieth."
    return _at_every_limit(
        experiment, "Learning lowers the error at every limit.", "Figs. 7, 8", test, shares
    )


def _always_settles(experiment: Experiment) -> Claim:
    statement = "At every limit, the choice converges on a single best look-ahead."
    shares = [each.shares.max() for each in _ellipses(experiment)]
    return _at_every_limit(experiment, statement, "5.2", f"{_NEARLY_ALL:.0%} of seeds settle alike.", shares)


def _slow_looks_further(experiment: Experiment) -> Claim:
    slowest, *_, fastest = map(_mean_lookahead, _ellipses(experiment))
    gain = mean_band(slowest - fastest)
    return Claim(
        "A slower camera prefers to look further ahead.",
        "Fig. 11",
        "The look-ahead, weighted by Q, is larger at the lowest limit than the highest (95% confidence).",
        f"{slowest.mean():.2f} against {fastest.mean():.2f}, a gap of {gain.low:.2f} to {gain.high:.2f}.",
        [bool(gain.low > 0)],
    )


def _rises_gradually(experiment: Experiment) -> Claim:
    means = np.array([_mean_lookahead(each).mean() for each in _ellipses(experiment)])
    rises = -np.diff(means)
    listed = ", ".join(
        f"{mean:.2f} at {limit:g}" for limit, mean in zip(experiment.limits, means, strict=True)
    )
    return Claim(
        "That preference grows steadily as the limit falls.",
        "Fig. 11",
        "No step down in the limit lowers the weighted look-ahead by 0.05, or gives over half of its rise.",
        f"{listed} mm.",
        [bool(rises.min() > -0.05 and rises.max() <= rises.sum() / 2)],
    )


def _computing_cost_decides(experiment: Experiment) -> Claim:
    paid, free = experiment.at(limit=FAST).shares[1], experiment.at(limit=FAST, lookahead_cost=0).shares[1]
    return Claim(
        "A fast camera prefers a short look-ahead because a long one takes time from the planner.",
        "5.2",
        f"At {FAST:g} mm, most seeds settle on 1, and most no longer do once looking ahead is free.",
        f"{paid:.0%} settle on 1 with the cost, and {free:.0%} without it.",
        [paid > _MOST >= free],
    )


def _one_loses_and_two_keeps(slow: Outcome) -> Claim:
    share = np.mean((slow.in_view[:, 1] < 1) & (slow.in_view[:, 2] == 1))
    return Claim(
        "With a tight limit, a look-ahead of 1 loses the target and a look-ahead of 2 keeps it.",
        "Fig. 12",
        f"Both happen in {_NEARLY_ALL:.0%} of seeds, in a trial of each after learning at {SLOW:g} mm.",
        f"Both happen in {share:.0%}.",
        [share >= _NEARLY_ALL],
    )


def _travel_differs(slow: Outcome, fast: Outcome) -> Claim:
    little, full = np.median(slow.travel[:, 2]), np.median(fast.travel[:, 1])
    slow_seen, fast_seen = np.median(slow.in_view[:, 2]), np.median(fast.in_view[:, 1])
    return Claim(
        "The slow camera moves little and uses its view, and the fast one follows the target's path.",
        "Figs. 13, 14",
        f"The median seed keeps the target in view, travelling under 80% of its distance at {SLOW:g} mm "
        f"(look-ahead 2) and over 90% at {FAST:g} mm (look-ahead 1).",
        f"It travels {little:.0%} and {full:.0%}, and sees {slow_seen:.0%} and {fast_seen:.0%} of frames.",
        [little < 0.8 and slow_seen == 1, full > 0.9 and fast_seen == 1],
    )


def _acts_like_slowing(experiment: Experiment, parameter: str, action: str, wording: str) -> Claim:
    findings, passed = [], []
    for limit in CONJECTURE_LIMITS:
        start, *harder = experiment.conjecture(parameter, limit)
        best = max(harder, key=lambda outcome: outcome.shares[2:].sum())
        share = best.shares[2:].sum()
        where = wording.format(getattr(best.setup.scene, parameter))
        findings.append(f"{share:.0%} at {limit:g} mm, with {where}" if share else f"none at {limit:g} mm")
        passed.append(start.shares[1] > _MOST and share > _MOST)
    return Claim(
        f"{action} acts like slowing the camera (a conjecture that the paper does not test).",
        "5.3",
        "From a limit at which most seeds settle on 1, some step of the change makes most settle on 2 or 3.",
        f"At best {'; '.join(findings)}.",
        passed,
    )


def _printed_constants_learn(experiment: Experiment) -> Claim:
    shares = [outcome.shares[k] for k, outcome in enumerate(experiment.headlines(**AS_PRINTED))]
    return Claim(
        "The equations and constants, exactly as printed, give these results.",
        "4, 5.1",
        f"{_NEARLY_ALL:.0%} of seeds settle on 0 (Brownian), on 1 at {FAST:g} mm and on 2 at {SLOW:g} mm.",
        "{:.0%}, {:.0%} and {:.0%} do.".format(*shares),
        [share >= _NEARLY_ALL for share in shares],
    )
