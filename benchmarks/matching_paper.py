"""The Matcher against the paper's learner, at choosing the look-ahead in the paper's own task."""

import numpy as np

import dynamatch as dm
from dynamatch.envs.camera_scene import ellipse_matrix
from dynamatch.papers.lookahead.setups import changed
from dynamatch.papers.lookahead.simulation import LOOKAHEADS, Setup, play_trial
from dynamatch.randomness import random_state

BEST = {255: 2, 355: 1}  # The best look-ahead at each speed limit, once the target's motion is known.


def run(limit, seed, choices, strategy="bayesian"):
    """The summed tracking error of a run that picks among `choices`, and the look-ahead that it ends on."""
    setup, scratch = changed(Setup(), limit=limit), _scratch(seed)
    model = _true_model(setup) + np.random.default_rng(seed).normal(0, setup.model_noise**0.5, (2, 3))
    matcher, total = dm.Matcher({"k": choices}, seed=seed, strategy=strategy), 0.0
    for _ in range(setup.trials):
        trial = matcher.ask()
        error = play_trial(setup, model, trial.settings["k"], *scratch)
        matcher.tell(trial, error / setup.reward_scale)
        total += error
    return total, matcher.best()["k"]


def _true_model(setup):
    return np.c_[ellipse_matrix(setup.scene), np.zeros(2)]


def _scratch(seed):
    return np.empty((LOOKAHEADS, 4)), random_state(seed), np.empty((Setup().scene.frames + 1, 4))


def main(seeds=range(200_000, 205_000)):
    """Regret is the error above that of the fixed look-ahead that does best from the same seed's start."""
    for limit, best in BEST.items():
        fixed = [min(run(limit, seed, [k])[0] for k in range(LOOKAHEADS)) for seed in seeds]
        ours, theirs = (
            np.array([run(limit, seed, range(LOOKAHEADS), name) for seed in seeds])
            for name in ("bayesian", "paper")
        )
        regrets = np.array([ours[:, 0], theirs[:, 0]]) - fixed
        print(
            f"limit {limit}: regret ratio {np.divide(*regrets.mean(axis=1)):.3f} in the mean and "
            f"{np.divide(*np.median(regrets, axis=1)):.3f} at the median; {np.mean(ours[:, 1] == best):.1%} "
            f"of seeds end on k = {best}, against {np.mean(theirs[:, 1] == best):.1%}"
        )


if __name__ == "__main__":
    main()
