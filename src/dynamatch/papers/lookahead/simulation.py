"""One seed of the experiment: the tracker inside the Q-learning loop (the paper's Fig. 5)."""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.envs.camera_scene import (
    Scene,
    ellipse_matrix,
    first_position,
    in_view,
    next_position,
    squared_distance,
)
from dynamatch.jit import kernel
from dynamatch.matching.boltzmann import Rates, draw, fill_probabilities, update
from dynamatch.randomness import normal, random_state, uniform
from dynamatch.tracking.paper import Tuning, follow, learn, predict, search

LOOKAHEADS = 4
_LEAST_ERROR = 1e-12  # A perfect trial earns a large reward, not an infinite one.


class Setup(NamedTuple):
    """Everything but the seed. The defaults are the reading of the paper that reproduces its results."""

    scene: Scene = Scene()
    tuning: Tuning = Tuning()
    rates: Rates = Rates()
    trials: int = 600
    model_noise: float = 0.1  # The variance added to each number of the true model, to start from.
    reward_scale: float = 30_000.0  # The reward is this over the error. The paper prints 1.
    printed_error: bool = False  # Score the prediction, as printed, and not the camera.


class Run(NamedTuple):
    """What one seed did. A path is (frames + 1, 4): the target's x and y, then the camera's."""

    choices: np.ndarray  # (trials,) the look-ahead of each trial
    errors: np.ndarray  # (trials,) its mean squared error per frame
    probabilities: np.ndarray  # (trials, LOOKAHEADS) the chances that it was drawn by
    values: np.ndarray  # (LOOKAHEADS,) the Q-values for the trial after the last
    paths: np.ndarray  # (LOOKAHEADS, frames + 1, 4) one more trial of each look-ahead, with the final model


def run(setup: Setup, seed: int) -> Run:
    """Learn the look-ahead from scratch."""
    record = Run(
        np.empty(setup.trials, np.int64),
        np.empty(setup.trials),
        np.empty((setup.trials, LOOKAHEADS)),
        np.empty(LOOKAHEADS),
        np.empty((LOOKAHEADS, setup.scene.frames + 1, 4)),
    )
    _learn_lookahead(setup, random_state(seed), record)
    return record


@kernel(nogil=True)
def play_trial(
    setup: Setup, model: np.ndarray, lookahead: int, plan: np.ndarray, random: np.ndarray, path: np.ndarray
) -> float:
    """Track for one trial, improving `model` and filling `path`. Returns the summed squared error."""
    scene, tuning = setup.scene, setup.tuning
    limit, matrix = (scene.limit, scene.limit), ellipse_matrix(scene)
    target = camera = first_position(scene)
    path[0, 0], path[0, 1], path[0, 2], path[0, 3] = target + camera
    error = 0.0
    for frame in range(1, scene.frames + 1):
        before, seen = target, in_view(scene, target, camera)
        if seen:
            camera = follow(model, before, camera, limit, lookahead, tuning, plan)
        else:
            camera = search(camera, limit, tuning, random)
        target = next_position(scene, matrix, before, uniform(random))
        predicting = seen and lookahead > 0
        error += squared_distance(
            target, predict(model, before) if predicting and setup.printed_error else camera
        )
        if predicting and in_view(scene, target, camera):
            learn(model, before, target, tuning)
        path[frame, 0], path[frame, 1], path[frame, 2], path[frame, 3] = target + camera
    return error if error < 1e100 else 1e100  # A model that has diverged predicts infinity or NaN.


@kernel(nogil=True)
def _learn_lookahead(setup: Setup, random: np.ndarray, record: Run) -> None:
    model, values, plan = np.zeros((2, 3)), np.zeros((LOOKAHEADS, LOOKAHEADS)), np.empty((LOOKAHEADS, 4))
    for axis in range(2):
        model[axis, 0], model[axis, 1] = ellipse_matrix(setup.scene)[axis]
        for term in range(3):
            model[axis, term] += math.sqrt(setup.model_noise) * normal(random)
    previous = 0
    for trial in range(setup.trials):
        fill_probabilities(values[previous], trial + 1, setup.rates, record.probabilities[trial])
        lookahead = draw(record.probabilities[trial], random)
        error = play_trial(setup, model, lookahead, plan, random, record.paths[0])
        update(values[previous], lookahead, setup.reward_scale / max(error, _LEAST_ERROR), setup.rates)
        record.choices[trial], record.errors[trial] = lookahead, error / setup.scene.frames
        previous = lookahead
    for lookahead in range(LOOKAHEADS):
        record.values[lookahead] = values[previous, lookahead]
        play_trial(setup, model.copy(), lookahead, plan, random, record.paths[lookahead])
