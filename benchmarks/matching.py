"""The Matcher's regret against discounted UCB, river's bandits and Optuna's TPE.

The peers are told each cost with the penalty for a miss added. The Matcher is told the cost and the time.
All are charged alike. TPE takes milliseconds a trial, so it runs on six of the problems.
"""

import itertools

import numba
import numpy as np

import dynamatch as dm
from benchmarks.matching_problems import DRIFTS, HELD_OUT, TUNED_ON, family, make

FIRST_SEED = 6_000_000  # The Matcher's constants were tuned on seeds far below.
DRAWS = 3
DISCOUNTS = (0.98, 0.99, 0.995, 0.998, 0.999, 1.0)
BONUSES = (0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def regret(problem, chosen):
    return problem.regrets[np.arange(len(chosen)), chosen].sum()


def miss_share(problem, chosen):
    return np.mean(problem.times[np.arange(len(chosen)), chosen] > (problem.deadline or np.inf))


def run_matcher(problem, seed=0):
    matcher = dm.Matcher(problem.knobs, deadline=problem.deadline, seed=seed)
    numbers = {settings: number for number, settings in enumerate(problem.settings)}
    chosen = []
    for costs, times in zip(problem.costs, problem.times, strict=True):
        trial = matcher.ask()
        chosen.append(numbers[tuple(trial.settings.values())])
        matcher.tell(trial, costs[chosen[-1]], elapsed=times[chosen[-1]])
    return chosen


@numba.njit
def run_discounted_ucb(charged, discount, bonus):
    trials, options = charged.shape
    counts, sums, chosen = np.zeros(options), np.zeros(options), np.arange(trials)
    for trial in range(trials):
        if trial >= options:
            chosen[trial] = np.argmin(sums / counts - bonus * np.sqrt(np.log(counts.sum()) / counts))
        counts *= discount
        sums *= discount
        counts[chosen[trial]] += 1
        sums[chosen[trial]] += charged[trial, chosen[trial]]
    return chosen


def river_policies():
    from river import bandit, proba, stats

    for delta in (0.01, 0.05, 0.2):
        yield bandit.UCB(delta, seed=0)
        yield bandit.UCB(delta, reward_obj=stats.EWMean(0.2), seed=0)
    for epsilon in (0.02, 0.1):
        yield bandit.EpsilonGreedy(epsilon, reward_obj=stats.EWMean(0.2), burn_in=1, seed=0)
    yield bandit.ThompsonSampling(proba.Gaussian(), burn_in=2, seed=0)


def run_river(problem, policy):
    options, chosen = list(range(len(problem.settings))), []
    for charged in problem.charged.tolist():
        chosen.append(policy.pull(options))
        policy.update(chosen[-1], -charged[chosen[-1]])
    return chosen


def run_tpe(problem):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, chosen = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)), []
    for charged in problem.charged:
        trial = study.ask()
        settings = tuple(
            trial.suggest_categorical(name, values)
            if isinstance(values[0], str)
            else values[trial.suggest_int(name, 0, len(values) - 1)]
            for name, values in problem.knobs.items()
        )
        chosen.append(problem.settings.index(settings))
        study.tell(trial, charged[chosen[-1]])
    return chosen


def compare(title, shapes, repeats):
    """Print mean regrets by drift, and return the problems with the Matcher's regret on each."""
    ours, discounted, misses = [], [], []
    for draw in range(DRAWS):
        drifts, problems = zip(*family(shapes, FIRST_SEED, repeats=repeats, draw=draw), strict=True)
        runs = [run_matcher(problem, draw) for problem in problems]
        ours.append(list(map(regret, problems, runs)))
        misses += [
            miss_share(*pair) for pair in zip(problems, runs, strict=True) if pair[0].least_missed < 0.01
        ]
        pairs = list(itertools.product(DISCOUNTS, BONUSES))
        discounted.append(
            [[regret(each, run_discounted_ucb(each.charged, *pair)) for pair in pairs] for each in problems]
        )
    rivers = np.array(
        [[regret(each, run_river(each, policy)) for policy in river_policies()] for each in problems]
    )
    ours, discounted = np.mean(ours, axis=0), np.mean(discounted, axis=0)
    print(f"{title}: {len(problems)} problems; where a setting fits, the worst run missed {max(misses):.1%}")
    print("drift     Matcher   D-UCB tuned once (ratio)   tuned per problem (ratio)   river's best (ratio)")
    for drift in (*DRIFTS, "all"):
        rows = np.array([drift in (each, "all") for each in drifts])
        peers = (
            discounted[rows].mean(axis=0).min(),
            discounted[rows].min(axis=1).mean(),
            rivers[rows].mean(axis=0).min(),
        )
        mean = ours[rows].mean()
        print(f"{drift:9} {mean:7.1f}", *(f"{peer:18.1f} ({mean / peer:.2f})" for peer in peers))
    return problems, ours


def main():
    tuned = compare("Shapes tuned on, new seeds", TUNED_ON, repeats=1)
    held_out = compare("Shapes held out", HELD_OUT, repeats=2)
    large = [make(shape, "8x8x8x8", "none", True, FIRST_SEED) for shape in (*TUNED_ON, *HELD_OUT)]
    print(
        f"4,096 settings, no drift: regret {np.mean([regret(each, run_matcher(each)) for each in large]):.1f}"
    )
    problems, ours = (tuned[0] + held_out[0])[::23], np.r_[tuned[1], held_out[1]][::23]
    theirs = np.mean([regret(problem, run_tpe(problem)) for problem in problems])
    print(
        f"{len(problems)} problems: Matcher {ours.mean():.1f}, TPE {theirs:.1f} ({ours.mean() / theirs:.2f})"
    )


if __name__ == "__main__":
    main()
