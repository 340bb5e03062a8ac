"""A predictive controller beside the best PID, on the model."""

from typing import NamedTuple

import numpy as np

from dynamatch.control.mpc import MPC
from dynamatch.control.pid import Gains, best_pid, pid_player
from dynamatch.control.scenario import Player, Scenario
from dynamatch.control.tuning import player


class Run(NamedTuple):
    """One controller's trials: the model with its noise first, then with less gain, and with more."""

    inputs: np.ndarray  # (trials, T, m)
    outputs: np.ndarray  # (trials, T, p)
    errors: np.ndarray  # (trials, p): the mean absolute error
    chatter: float


class Comparison(NamedTuple):
    """In the plant's units."""

    gains: Gains
    pid_robust: bool
    setpoints: np.ndarray  # (T, p)
    load_changes: np.ndarray  # The samples at which the unmeasured load steps.
    runs: dict[str, Run]  # "MPC" and "PID"


def compare(mpc: MPC) -> Comparison:
    """Tune a PID, and play both through the same set points, loads and noise."""
    gains, robust = best_pid(mpc.survey)
    scenario = Scenario(mpc.survey, mpc.design.patience, promised=True)
    players = {"MPC": player(mpc.survey, mpc.settings), "PID": pid_player(mpc.survey, gains)}
    changes = 1 + np.flatnonzero(np.diff(scenario.loads[:, 0]))
    runs = {name: _run(scenario, play) for name, play in players.items()}
    return Comparison(gains, robust, scenario.setpoints, changes, runs)


def _run(scenario: Scenario, play: Player) -> Run:
    chatter, trials = scenario.score(play).chatter, scenario.trials[:3]
    outputs = np.array([trial.outputs for trial in trials])
    errors = np.abs(outputs - scenario.setpoints).mean(axis=1)
    return Run(np.array([trial.inputs for trial in trials]), outputs, errors, chatter)
