"""Every number that tunes the Matcher. `python -m benchmarks.matching_ablation` shows what each rule gains.

Costs are in a surface's unit, in which an ordinary setting costs 1 more than the best. Times are logarithms.
Distances are in shares of each knob's range. Kernels read these from the state, so trying others needs no
compiling.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Grouped by the module that reads them."""

    # choosing
    optimism: float = 2.0  # Deviations by which the lower confidence bound lies below the mean.
    overspent: float = 35.0  # The recent cost of exploring at which that is halved.
    recheck: float = 1.4  # The bonus for being as stale as the search is old,
    recheck_trials: float = 200.0  # where the search counts as older by this.
    few_settings: float = 4.0  # With more settings than this, it falls as their square.
    probing: float = 0.3  # With a context, the share of a young cell's choices whose bounds are perturbed,
    probing_trials: float = 150.0  # the trials after which that has halved,
    perturbation: float = 0.5  # and their deviation.
    neighbour: float = 2.0  # The same for untried settings next to the best, shared among the knobs.
    time_doubt: float = 0.5  # Deviations added to the time of a setting that is to be recommended.
    miss_cost: float = 1.3  # Between settings that both keep the miss rate, what a miss is worth.
    miss_reserve: float = 0.7  # The slack above which doubt about a time is a reason to try the setting.
    most_daring: float = 0.8  # Deviations by which a time may be given that benefit,
    most_caution: float = 2.0  # or be held against the setting.

    # candidates
    work_guess: float = 0.7  # Before any trial, time grows as this power of each count,
    edge_guess: float = 2.6  # and cost by this times the mean square distance from the middle.
    tie_break: float = 1e-3  # The seed adds up to this.
    widest_move: float = 0.4  # Candidates lie up to this far from the best setting,
    finest_move: float = 0.03  # and the nearest of them within this share of that.
    moved_knobs: float = 4.0  # How many knobs a candidate moves, on average.
    resolution: float = 0.3  # Deviations of the noise by which a new setting must promise to be better.

    # evidence
    group_ratio: float = 3.0  # A group spans ages from a to this times a,
    group_span: float = 6.0  # plus this.
    max_groups: float = 128.0  # Groups that a fit uses, besides one for each value of the longest choice.
    centre_sample: float = 7.0  # Among so many of a group's newest readings,
    centre_quantile: float = 0.5  # this one is taken as usual. Failures are commoner than flukes.
    noise_sample: float = 48.0  # The noise is judged by the newest steps between readings,
    least_noise_sample: float = 8.0  # if there are this many.
    best_quantile: float = 0.1  # Among the settings tried, the cost that is 0,
    ordinary_quantile: float = 0.78  # and the one that is 1,
    blown_up: float = 25.0  # unless it is this many times the next better.
    least_scale: float = 3.8  # The unit is at least this many deviations of the noise.
    outlier: float = 2.0  # A reading further than this from its group's usual one is left out of the mean.
    knee: float = 0.75  # Costs are linear up to here,
    ceiling: float = 1.35  # and bend towards this.
    extreme: float = 1.3  # Above this, after bending, a setting does not work at all.

    # failures
    failure_cost: float = 100.0  # What a cost of NaN or infinity counts as, where it recurs.
    recurrence: float = 4.0  # The log likelihood ratio at which a setting fails more often than the rest.
    control_distance: float = 0.4  # Along a knob, from the setting with the most failures.
    control_ratio: float = 0.1  # The test is whether controls fail this much less often, or as often.
    control_after: float = 3.0  # Failures that start the test.
    confined_odds: float = 1.5  # The log odds, per e-fold of failures, at which they count as confined.
    control_rate: float = 0.03  # With rarer failures, it would take too long.

    # smoothing: the medians of the log-normal priors on each source of variance. Zero leaves it out.
    time_noise: float = 0.006
    time_rough: float = 0.001
    time_broad: float = 0.05
    time_trend: float = 0.25
    time_drift: float = 0.015
    time_wander: float = 3e-5
    time_change: float = 0.012
    cost_noise: float = 0.01
    cost_rough: float = 0.03
    cost_fine: float = 0.2
    cost_broad: float = 1.8
    cost_drift: float = 0.33
    cost_wander: float = 2e-5
    cost_change: float = 1.0
    firm_prior: float = 0.9  # The priors' deviations: for fine, trend, drift and change,
    loose_prior: float = 3.0  # and for the rest.
    largest_step: float = 1.5  # Of a log weight in one fit.
    level_variance: float = 4.0  # Of the mean over all settings, and of a jump in it.
    rough_decay: float = 2000.0  # Correlation falls with these times the square of the distance.
    fine_decay: float = 4.2
    broad_decay: float = 1.7
    drift_trials: float = 2000.0  # The age at which a reading has drifted by the whole of that weight,
    drift_power: float = 3.2  # and how it gets there.

    # changes
    alarm: float = 11.0  # The log odds at which the CUSUM declares a change.
    least_shift: float = 0.55  # In deviations. Smaller ones are left to drift.
    negligible: float = 0.035  # Without it, a loop with no noise would be alarmed by anything.
    outlier_rate: float = 0.02  # One reading can say no more than how rare outliers are.

    # timing
    miss_aim: float = 0.8  # Of the miss rate, so that chance does not take it above.
    slack_trials: float = 40.0  # The trials' worth of allowed misses that can be saved up, or owed.
    tail_reach: float = 2.5  # The ticks that are kept reach this many times the miss rate into a trial.
    normal_ticks: float = 0.5  # Over the miss rate: imagined ticks that stand in for a tail yet unseen,
    pooled_ticks: float = 2.0  # and the weight of all settings' tail in each one's own.

    # updating
    surprise: float = 3.0  # Deviations beyond which an error is clipped.
    enough_news: float = 0.17  # For a fit. The first trial of an unknown setting brings about 1.
    settled: float = 1.5e-4  # The variance below which a setting brings little.
    overdue: float = 0.25  # A fit is due anyway once the trials have grown by this share.
    fit_every: float = 120.0  # Trials that pay for one fit in the long run,
    range_fit_every: float = 4.0  # or where there are ranges.
    fit_burst: float = 60.0  # Fits that can be saved up. A change or a new cell brings half as many.
    settling_fits: float = 4.0  # After trials that came all at once.

    # contexts
    review_growth: float = 0.2  # The context's effects are looked at once the trials have grown by this,
    review_gap: float = 6.0  # and by this many.
    context_outlier: float = 8.0  # Costs further out say nothing about the context.
    strata: float = 16.0  # Cuts are tried between this many equal shares of a cell's trials.
    lead_limit: float = 2.5  # Standard errors of a lead for each root of a count: one outlier proves nothing.
    chance: float = 3.0  # The square of a lead, in standard errors, that counts for nothing.
    proof: float = 7.0  # What each side of a cut must show beyond that.
    least_repeats: float = 10.0  # Repeated trials before the noise is known well enough to cut.
