"""The constants for gathering experience. None has a unit, so none depends on the task's scales."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """A decision is one held action."""

    # Exploring
    fade: float = 2000.0  # Decisions over which exploration halves.
    floor: float = 0.03  # Exploration fades no further than this.
    uninformed_ageing: float = 0.1  # How fast it fades while all outcomes are alike.
    graded: float = 0.3  # With this much variety, rewards show the way, and are not just a cost of living.
    burst_tail: float = 0.6  # A burst lasts n decisions or more with a chance near this over n.
    longest_burst: int = 50  # In decisions.
    longest_guided_burst: int = 2  # A baseline already reaches the states that matter.

    # Imitating
    imitated_decisions: float = 2000.0  # A baseline's actions have their full weight for this long,
    imitation_fade: float = 1000.0  # and then lose it with this time constant,
    least_imitation: float = 1e-4  # until it is this.

    # Holding
    probes: int = 4
    probe_entries: int = 400
    probe_entries_a_stream: int = 50
    pace: float = 0.1  # How far a typical sensor should move in one decision, in its deviations.
    leeway: float = 4.0  # How much further a quick or noisy sensor may move.
    motion_over_noise: float = 3.0
    least_motion: float = 0.02  # The share of a sensor's squared changes that always counts as motion.
    most_growth: float = 12.0  # Of the hold, in one probe.
    recheck_growth: int = 2  # A hold that grew by this factor is probed again.
    longest_hold: int = 200
    least_decisions: float = 25.0  # In an episode.
    whiteness: float = 0.2  # The most that the readings of white noise are correlated.
    least_to_mute: int = 100  # Transitions.

    # The default time constant
    horizon: float = 200.0  # In decisions,
    shortest_horizon: float = 50.0  # or as few as this where episodes are cut off early:
    episode_share: float = 0.5  # this share of an episode,
    graded_episode_share: float = 0.25  # or this if rewards show the way and nothing terminates.

    # Outliers
    fence: float = 3.0  # How far a reading may lie outside the range seen so far, in widths of that range.
    trimmed: int = 2  # Readings at either end that the first probe leaves out of that range.
    reward_fence: float = 10.0  # The most that a reward counts for, over the second largest so far.


TUNING = Tuning()
