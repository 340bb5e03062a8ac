"""The Matcher against the paper's learner, at choosing the look-ahead in the paper's own task."""

from functools import cache

import numpy as np

import dynamatch as dm
from dynamatch.envs.camera_scene import ellipse_matrix
from dynamatch.papers.lookahead.setups import changed
from dynamatch.papers.lookahead.simulation import LOOKAHEADS, Setup, play_trial
from dynamatch.randomness import random_state


@cache
def gaps(limit):
    """Each look-ahead's mean error with the target's true model, above the best one's."""
    setup, scratch = changed(Setup(), limit=limit), _scratch(0)
    errors = np.array(
        [
            np.mean([play_trial(setup, _true_model(setup), k, *scratch) for _ in range(2000)])
            for k in range(LOOKAHEADS)
        ]
    )
    return errors - errors.min()


def run(limit, strategy, seed):
    """Returns the sum of the chosen look-aheads' gaps, and whether it ends on the best."""
    setup, scratch = changed(Setup(), limit=limit), _scratch(seed)
    model = _true_model(setup) + np.random.default_rng(seed).normal(0, setup.model_noise**0.5, (2, 3))
    matcher, chosen = dm.Matcher({"k": range(LOOKAHEADS)}, seed=seed, strategy=strategy), []
    for _ in range(setup.trials):
        trial = matcher.ask()
        chosen.append(trial.settings["k"])
        matcher.tell(trial, play_trial(setup, model, chosen[-1], *scratch) / setup.reward_scale)
    return gaps(limit)[chosen].sum(), gaps(limit)[matcher.best()["k"]] == 0


def _true_model(setup):
    return np.c_[ellipse_matrix(setup.scene), np.zeros(2)]


def _scratch(seed):
    return np.empty((LOOKAHEADS, 4)), random_state(seed), np.empty((Setup().scene.frames + 1, 4))


def main(seeds=range(20_000, 21_000)):
    for limit in (255, 355):
        ours, theirs = (
            np.array([run(limit, name, seed) for seed in seeds]) for name in ("bayesian", "paper")
        )
        print(
            f"limit {limit}: regret ratio {ours[:, 0].mean() / theirs[:, 0].mean():.3f} "
            f"in the mean and {np.median(ours[:, 0]) / np.median(theirs[:, 0]):.3f} at the median; "
            f"{ours[:, 1].mean():.1%} of seeds end on the best k, against {theirs[:, 1].mean():.1%}"
        )


if __name__ == "__main__":
    main()
