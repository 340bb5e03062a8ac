import itertools

import numpy as np

import dynamatch as dm


def test_a_slow_camera_looks_further_ahead_than_a_fast_one(fly, orbit):
    targets = orbit(range(2500), 40)
    slow, fast = (fly(dm.Camera(900, speed), targets) for speed in (35, 100))
    assert slow.tracker.lookahead >= 8 > 2 >= fast.tracker.lookahead
    assert slow.rms(1000) < 0.75 * fly(dm.Camera(900, 35), targets, lookahead=1).rms(1000)


def test_the_lookahead_grows_again_when_the_target_speeds_up(fly, orbit):
    targets = np.vstack([orbit(range(4000), 200), orbit(range(4000), 40)])
    flight, longest = (fly(dm.Camera(900, 35), targets, lookahead=lookahead) for lookahead in (None, 32))
    assert flight.rms(5000) < 1.05 * longest.rms(5000)


def test_a_budget_shortens_the_plan(fly, orbit, monkeypatch):
    """On a pretend computer, where a step takes a millisecond per frame of look-ahead."""
    targets = orbit(range(4000), 40)

    def run(budget):
        tracker, position, spent = dm.Tracker(dm.Camera(900, 35), 1.0, seed=0, budget=budget), targets[0], []
        lookaheads, ends = tracker._loops[0]["lookaheads"], itertools.cycle([0, 1])
        monkeypatch.setattr("dynamatch.tracking.tracker.perf_counter", lambda: next(ends) * spent[-1])
        for frame, target in enumerate(targets):
            spent.append(lookaheads[0] / 1000)
            position = tracker.step(frame, target - position, position).position
        return tracker.lookahead, np.mean(np.greater(spent[1000:], budget))

    lookahead, missed = run(0.005)
    assert lookahead == 4
    assert missed <= 0.05
    assert run(1.0)[0] >= 8


def test_an_impossible_budget_still_follows(fly, orbit):
    assert fly(dm.Camera(300, 100), orbit(range(600), 60), budget=1e-9).rms(300) < 1
