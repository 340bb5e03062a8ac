"""Tune a PID's gains on a plant that keeps running, in steps small enough not to upset it.

A heater with two lags, dead time, a noisy sensor and a limited power follows a set point that steps up and
down. Each trial is one such cycle, and begins wherever the last one left the plant. Much of the gains' ranges
makes the loop oscillate, so `max_step` keeps each trial near gains that have worked.

    python examples/pid_tuning.py [--trials 120] [--max-step 0.1] [--seed 0]
"""

import argparse
import collections
import math

import numpy as np

import dynamatch as dm

KNOBS = {
    "gain": dm.Range(0.2, 100, log=True),  # % of power for each °C
    "integral_time": dm.Range(5, 1000, log=True),  # s
    "derivative_time": dm.Range(0, 30),  # s
}
CAUTIOUS = {"gain": 1.0, "integral_time": 200.0, "derivative_time": 0.0}  # What the plant runs on today.
SET_POINTS, HOLD = (55.0, 50.0), 200  # °C, and the samples of one second for which each is held
DELAY, FILTER = 8, 4.0  # s
TRIP = 8.0  # An error of this many °C spoils the batch.
WEAR = 0.2  # The cost, in °C, of moving the power by 1% in each sample.


class Loop:
    """The heater and its PID. Neither is ever reset."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.element = self.temperature = self.filtered = 50.0
        self.integral = self.power = 37.5
        self.in_transit = collections.deque([self.power] * DELAY)

    def control(self, set_point, gain, integral_time, derivative_time):
        """The integral is kept in % of power, so new gains cause no bump. It stops at the limits."""
        slope = (self.temperature + self.rng.normal(0, 0.05) - self.filtered) / FILTER
        self.filtered += slope
        error = set_point - self.filtered
        wanted = self.integral + gain * (error - derivative_time * slope)
        self.power = min(max(wanted, 0.0), 100.0)
        if self.power == wanted:
            self.integral += gain * error / integral_time

    def advance(self):
        self.in_transit.append(self.power)
        self.element += (20.0 + 0.8 * self.in_transit.popleft() - self.element) / 15.0
        self.temperature += (self.element - self.temperature) / 60.0 + self.rng.normal(0, 0.01)

    def run_cycle(self, gains):
        """The mean error in °C plus wear, or NaN if it tripped."""
        cost = worst = 0.0
        for set_point in np.repeat(SET_POINTS, HOLD):
            before = self.power
            self.control(set_point, **gains)
            self.advance()
            error = abs(set_point - self.temperature)
            cost, worst = cost + error + WEAR * abs(self.power - before), max(worst, error)
        return cost / (len(SET_POINTS) * HOLD) if worst < TRIP else math.nan


def tune(trials, max_step, seed):
    """The matcher, and the cost of each trial."""
    loop, costs = Loop(seed), []
    matcher = dm.Matcher(KNOBS, start=CAUTIOUS, max_step=max_step, seed=seed)
    for _ in range(trials):
        trial = matcher.ask()
        costs.append(loop.run_cycle(trial.settings))
        matcher.tell(trial, costs[-1])
    return matcher, np.array(costs)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=120, help="cycles in all")
    parser.add_argument("--max-step", type=float, default=0.1, help="a share of each range")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    matcher, costs = tune(options.trials, options.max_step, options.seed)
    print(matcher)
    print(
        f"The first cycle cost {costs[0]:.2f}, the last ten {costs[-10:].mean():.2f}, and the worst", end=" "
    )
    print(f"{np.nanmax(costs):.2f}. The plant tripped in {np.isnan(costs).sum()} of {len(costs)} cycles.")


if __name__ == "__main__":
    main()
