"""The tree learner's targets, one equation each. `gap` is max Q(s, .) - Q(s, a), for the action a taken."""

from dynamatch.jit import routine


@routine
def disagreement(total: float, first_half: float) -> float:
    """How far the first half of the trees is above the second, where Q is their sum."""
    return 2.0 * first_half - total


@routine
def pessimistic_value(best: float, best_first_half: float, penalty: float) -> float:
    """max Q, less a share of the ensemble's disagreement, against the bias of a maximum.

    A penalty of 1 is the lesser of two estimates: clipped double Q-learning (Fujimoto et al. 2018).
    """
    return best - penalty * abs(disagreement(best, best_first_half))


@routine
def advantage_error(target: float, taken: float, gap: float, advantage: float, clear_gap: float) -> float:
    """The TD error of advantage learning (Baird 1999; Bellemare et al. 2016), with the gap clipped.

    At its fixed point the best value is as in Q-learning, and small gaps are 1 / (1 - advantage) times as
    wide, so that errors cannot flip them. Widening a gap that is already clear would only make a wrong choice
    slow to unlearn (Zhang, Gan and Tan 2022, who clip by a ratio of values instead).
    """
    return target - advantage * min(gap, clear_gap) - taken


@routine
def lambda_return(value: float, error: float, gap: float, trace: float, charge: float) -> float:
    """What the step before bootstraps from: Q*(lambda), with `trace` for lambda (Harutyunyan et al. 2016).

    `charge` takes off a share of what the action gave up, as Peng's Q(lambda) does in full.
    """
    return value + trace * error - charge * gap


@routine
def bounded_value(value: float, least: float, greatest: float) -> float:
    """A value, within what the rewards seen allow."""
    return min(greatest, max(least, value))


@routine
def centring_change(error: float, discount: float, step: float, fastest: float) -> float:
    """How far the offset that all values share moves: reward centring (Naik et al. 2024).

    An offset c leaves an error of (1 - discount) c, so the step is scaled to match.
    """
    return error * min(fastest, step / max(1.0 - discount, step))


@routine
def margin_violation(leader: float, rival: float, margin: float) -> float:
    """How far a rival must fall to trail by a margin: the large-margin loss of DQfD (Hester et al. 2018)."""
    return min(0.0, leader - margin - rival)
