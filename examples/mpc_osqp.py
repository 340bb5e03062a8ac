"""Match a constrained MPC's horizon and iteration limit to a deadline, as the computer gets busier.

A cart carries three masses on springs, and must bring them to a new position with a limited force and
speed. A longer horizon and more iterations of OSQP steer better, but take longer. Half-way through, the
loop starts to lose half of its processor to other work, and the Matcher has to find new settings.

    python examples/mpc_osqp.py [--trials 300] [--plot cost_against_time.png]
"""

import argparse
import time

import numpy as np
import osqp
from scipy import linalg, sparse

import dynamatch as dm

KNOBS = {"horizon": [4, 6, 9, 13, 18, 25, 35, 50], "iterations": [5, 8, 12, 20, 30, 50, 80, 120]}
PERIOD, TICKS = 0.2, 60  # One trial is one move, of 60 ticks.
MASSES, MAX_FORCE, MAX_SPEED = 4, 1.5, 2.0
STATE_WEIGHTS = np.r_[np.ones(MASSES), np.zeros(MASSES)]  # Only the positions are scored.


def plant():
    """x' = A x + B u, where x holds the positions and then the speeds, and u pushes the first mass."""
    stretches = np.diff(np.eye(MASSES), axis=0)
    rates = np.zeros((2 * MASSES + 1, 2 * MASSES + 1))
    rates[:MASSES, MASSES:-1] = np.eye(MASSES)
    rates[MASSES:-1, :MASSES] = -3.0 * stretches.T @ stretches
    rates[MASSES, -1] = 1.0
    step = linalg.expm(rates * PERIOD)
    return step[:-1, :-1], step[:-1, -1:]


A, B = plant()


class Controller:
    """The usual sparse formulation: the variables are `horizon` states and then `horizon` forces."""

    def __init__(self, horizon, iterations):
        steps, self.states = sparse.eye(horizon), horizon * len(A)
        cost = sparse.diags(np.r_[np.tile(STATE_WEIGHTS, horizon), np.full(horizon, 0.01)], format="csc")
        moves = sparse.kron(sparse.eye(horizon, k=-1), A) - sparse.eye(self.states)
        rows = sparse.vstack([sparse.hstack([moves, sparse.kron(steps, B)]), sparse.eye(cost.shape[0])])
        limits = np.tile(np.r_[np.full(MASSES, np.inf), np.full(MASSES, MAX_SPEED)], horizon)
        self.upper = np.r_[np.zeros(self.states), limits, np.full(horizon, MAX_FORCE)]
        self.lower = -self.upper
        self.solver = osqp.OSQP()
        options = {"max_iter": iterations, "check_termination": 0, "adaptive_rho": False, "verbose": False}
        self.solver.setup(cost, np.zeros(cost.shape[0]), rows.tocsc(), self.lower, self.upper, **options)

    def force(self, state):
        self.lower[: len(A)] = self.upper[: len(A)] = -A @ state
        self.solver.update(l=self.lower, u=self.upper)
        return np.clip(self.solver.solve(raise_error=False).x[self.states], -MAX_FORCE, MAX_FORCE)


def share_the_processor(since):
    """Stands in for other work that takes every second slice of this loop's core."""
    until = 2 * time.perf_counter() - since
    while time.perf_counter() < until:
        pass


def run_move(trial, rng, loaded):
    """The cost is the real tracking error. The solver's objective would grow with the horizon."""
    controller = Controller(**trial.settings)
    state, error = np.r_[np.full(MASSES, rng.choice([-4.0, 4.0])), np.zeros(MASSES)], 0.0
    for _ in range(TICKS):
        with trial.tick():
            started = time.perf_counter()
            force = controller.force(state)
            if loaded:
                share_the_processor(started)
        state = A @ state + B[:, 0] * (force + rng.normal(0.0, 0.05))
        error += STATE_WEIGHTS @ state**2 / TICKS
    return error


def measure_deadline():
    """A real loop is given its deadline. This one takes a middling setting's time, to suit any computer."""
    controller, state, times = Controller(horizon=18, iterations=40), np.ones(len(A)), []
    for _ in range(200):
        started = time.perf_counter()
        controller.force(state)
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=300, help="moves in all")
    parser.add_argument("--plot", help="a picture file for cost against time")
    options = parser.parse_args(arguments)

    rng = np.random.default_rng(0)
    # A busy desktop interrupts several ticks in a hundred whatever the settings, hence the generous rate.
    matcher = dm.Matcher(KNOBS, deadline=measure_deadline(), miss_rate=0.1, seed=0)
    for loaded in (False, True):
        for _ in range(options.trials // 2):
            trial = matcher.ask()
            matcher.tell(trial, run_move(trial, rng, loaded))
        print(f"{'With' if loaded else 'Without'} the load, the best is {matcher.best()}\n{matcher}\n")
    if options.plot:
        matcher.plot(options.plot)
    return matcher


if __name__ == "__main__":
    main()
