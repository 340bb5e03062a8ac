"""Failures count against the settings that they belong to, and against no others."""

import math

import numpy as np
import pytest

import dynamatch as dm

LISTED = {"horizon": [5, 10, 20, 40]}
GRID = {"horizon": [4, 6, 8, 12, 16, 24, 32, 48], "iterations": [5, 10, 15, 25, 40, 60, 100, 150]}
BAD = pytest.mark.parametrize("bad", [1000.0, math.nan])


def run(knobs, chance, bad, seed, trials=600):
    """A longer horizon always costs less, unless it fails. Returns the matcher and its count of failures."""
    matcher, rng, failures = dm.Matcher(knobs, seed=seed), np.random.default_rng(seed), 0
    for _ in range(trials):
        trial = matcher.ask()
        horizon, iterations = trial.settings["horizon"], trial.settings.get("iterations", math.inf)
        failed = rng.random() < chance(horizon)
        matcher.tell(trial, bad if failed else 1 + 4 / horizon + 5 / iterations + rng.normal(0, 0.02), 1e-3)
        failures += failed
    return matcher, failures


@BAD
@pytest.mark.parametrize("rate", [0.03, 0.1, 0.3])
def test_a_setting_that_sometimes_blows_up_is_dropped(bad, rate):
    runs = [run(LISTED, lambda horizon: rate * (horizon == 40), bad, seed) for seed in range(10)]
    assert all(matcher.best() == {"horizon": 20} for matcher, _ in runs)
    assert np.median([failures for _, failures in runs]) <= 4


@pytest.mark.parametrize("integer", [False, True])
def test_a_setting_that_was_dropped_does_not_return_as_a_candidate(integer):
    knobs = {"horizon": dm.Range(1, 8, integer=integer)}
    runs = [run(knobs, lambda horizon: 0.1 * (horizon == 8), 1000.0, seed) for seed in range(10)]
    assert max(failures for _, failures in runs) < 15  # Staying would give 60.


@BAD
def test_its_failures_are_shown_and_priced_in_full(bad):
    matcher, failures = run(LISTED, lambda horizon: 0.1 * (horizon == 40), bad, seed=1)
    *sound, worst = matcher.results()
    assert (worst.settings, worst.failed) == ({"horizon": 40}, failures)
    assert not any(result.failed for result in sound)
    mean = (failures * 1000 + (worst.trials - failures) * 1.1) / worst.trials
    assert worst.cost == pytest.approx(mean if bad == 1000 else math.inf, abs=0.05)
    heading, *_, last = (line.split() for line in repr(matcher).splitlines()[1:])
    assert dict(zip(heading, last, strict=False))["failed"] == str(failures)


@BAD
@pytest.mark.parametrize(
    ("knobs", "least_unsafe"), [(LISTED, 20), (GRID, 32), ({"horizon": dm.Range(4, 48, log=True)}, 20)]
)
def test_a_region_that_sometimes_blows_up_is_left(bad, knobs, least_unsafe):
    runs = [run(knobs, lambda horizon: 0.1 * (horizon >= least_unsafe), bad, seed) for seed in range(10)]
    assert sum(least_unsafe / 2 <= matcher.best()["horizon"] < least_unsafe for matcher, _ in runs) >= 8
    assert np.median([failures for _, failures in runs]) < 20  # Staying would give 60.


@BAD
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_spikes_that_hit_all_settings_alike_count_against_none(bad, rate):
    matchers = [run(LISTED, lambda _: rate, bad, seed)[0] for seed in range(10)]
    found = [matcher for matcher in matchers if matcher.best() == {"horizon": 40}]
    assert len(found) >= 9
    assert all(matcher.results()[0].cost == pytest.approx(1.1, abs=0.02) for matcher in found)


def test_one_outage_is_not_held_against_the_setting_in_use():
    matcher, rng = dm.Matcher(LISTED, seed=0), np.random.default_rng(0)
    for number in range(300):
        trial = matcher.ask()
        cost = 4 / trial.settings["horizon"] + rng.normal(0, 0.02)
        matcher.tell(trial, math.nan if number in (200, 201) else cost, 1e-3)
    assert matcher.best() == {"horizon": 40}


def test_a_rare_mild_failure_costs_only_what_it_costs():
    matcher, _ = run({"horizon": [5, 40]}, lambda horizon: 0.05 * (horizon == 40), 4.0, seed=0)
    assert matcher.best() == {"horizon": 40}  # 1.1 + 0.05 x 2.9 is less than 1.8.
