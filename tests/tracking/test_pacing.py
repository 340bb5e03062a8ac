import itertools

import numpy as np

import dynamatch as dm


def test_looking_ahead_helps_a_slow_camera(fly, orbit):
    camera, targets = dm.Camera(900, 35), orbit(range(1000), 40)
    usual, short, long = (fly(camera, targets, lookahead=each).rms(500) for each in (None, 1, 32))
    assert usual < min(0.75 * short, 1.05 * long)


def test_a_budget_shortens_the_plan(fly, orbit, monkeypatch):
    """On a pretend computer, where a step takes a millisecond per frame of look-ahead."""
    targets = orbit(range(4000), 40)

    def run(budget):
        tracker, position, spent = dm.Tracker(dm.Camera(900, 35), 1.0, seed=0, budget=budget), targets[0], []
        steering, ends = tracker._state["steering"], itertools.cycle([0, 1])
        monkeypatch.setattr("dynamatch.tracking.tracker.perf_counter", lambda: next(ends) * spent[-1])
        for frame, target in enumerate(targets):
            spent.append(steering["lookahead"] / 1000)
            position = tracker.step(frame, target - position, position).position
        return tracker.lookahead, np.mean(np.greater(spent[1000:], budget))

    lookahead, missed = run(0.005)
    assert lookahead == 4
    assert missed <= 0.05
    assert run(1.0)[0] >= 8


def test_an_impossible_budget_still_follows(fly, orbit):
    assert fly(dm.Camera(300, 100), orbit(range(600), 60), budget=1e-9).rms(300) < 1
