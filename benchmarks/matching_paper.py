"""The Matcher against the paper's learner, at choosing the look-ahead in the paper's own task."""

import numpy as np

import dynamatch as dm
from dynamatch.envs.camera_scene import ellipse_matrix
from dynamatch.jit import specialised
from dynamatch.papers.lookahead.setups import changed
from dynamatch.papers.lookahead.simulation import LOOKAHEADS, Setup, play_trial
from dynamatch.randomness import random_state

BEST = {255: 2, 355: 1}  # The best look-ahead at each speed limit, once the target's motion is known.


def player(setup, seed):
    """A function that plays one more trial with a look-ahead, and returns its error."""
    model = np.c_[ellipse_matrix(setup.scene), np.zeros(2)]
    model += np.random.default_rng(seed).normal(0, setup.model_noise**0.5, (2, 3))
    scratch = np.empty((LOOKAHEADS, 4)), random_state(seed), np.empty((setup.scene.frames + 1, 4))
    play = specialised(play_trial, setup, model, 0, *scratch)
    return lambda k: play(setup, model, k, *scratch)


def run_fixed(setup, seed, k):
    play = player(setup, seed)
    return sum(play(k) for _ in range(setup.trials))


def run(setup, seed, strategy):
    """The summed tracking error of a run that learns its look-ahead, and the one that it ends on."""
    matcher, total = dm.Matcher({"k": range(LOOKAHEADS)}, seed=seed, strategy=strategy), 0.0
    play = player(setup, seed)
    for _ in range(setup.trials):
        trial = matcher.ask()
        error = play(trial.settings["k"])
        matcher.tell(trial, error / setup.reward_scale)
        total += error
    return total, matcher.best()["k"]


def main(seeds=range(200_000, 205_000)):
    """Regret is the error above that of the fixed look-ahead that does best from the same seed's start."""
    for limit, best in BEST.items():
        setup = changed(Setup(), limit=limit)
        fixed = [min(run_fixed(setup, seed, k) for k in range(LOOKAHEADS)) for seed in seeds]
        ours, theirs = (
            np.array([run(setup, seed, name) for seed in seeds]) for name in ("bayesian", "paper")
        )
        regrets = np.array([ours[:, 0], theirs[:, 0]]) - fixed
        print(
            f"limit {limit}: regret ratio {np.divide(*regrets.mean(axis=1)):.3f} in the mean and "
            f"{np.divide(*np.median(regrets, axis=1)):.3f} at the median; {np.mean(ours[:, 1] == best):.1%} "
            f"of seeds end on k = {best}, against {np.mean(theirs[:, 1] == best):.1%}"
        )


if __name__ == "__main__":
    main()
