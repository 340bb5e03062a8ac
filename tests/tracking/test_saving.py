import copy
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from benchmarks.simulated_heads import Blocking, Servo, Visca, closed_loop, tracker_for, waypoints
from dynamatch import storage
from dynamatch.storage import Saved

RELEASED = Path(__file__).parents[1] / "released" / "format-2"


class Recorder(dm.Tracker):
    """Keeps each call and its answer, and a copy of itself from before one of them."""

    def step(self, *arguments, **options):
        if len(self.calls) == self.cut:
            self.copy = dm.Tracker.restore(self.snapshot())
        self.calls.append((arguments, options, super().step(*arguments, **options)))
        return self.calls[-1][-1]


def as_lists(command):
    return [np.asarray(each).tolist() for each in command]


@given(kind=st.sampled_from([Servo, Visca, Blocking]), encoder=st.booleans(), share=st.floats(0, 0.9))
def test_a_copy_carries_on_exactly_from_any_frame(kind, encoder, share):
    head, frames = kind(0.2), np.arange(330.0)
    targets = np.column_stack([25 * np.sin(frames / 9) * (frames > 50), 0 * frames + 3])
    targets[200:240], targets[280:283] = np.nan, (0, 12)
    targets[7:60:9] += (14, -9)  # Clutter.
    tracker = tracker_for(head, kind=Recorder, lost="search", patience=0.3)
    tracker.calls, tracker.cut = [], int(share * len(frames))
    more = {"each_frame": lambda time: {"position": (head.angle.real, head.angle.imag)}} if encoder else {}
    closed_loop(head, tracker, targets, **more)
    for arguments, options, command in tracker.calls[tracker.cut :]:
        assert as_lists(tracker.copy.step(*arguments, **options)) == as_lists(command)


def test_a_doubt_that_format_2_left_standing_after_a_search_is_dropped():
    saved = storage.read(RELEASED / "tracker.npz")
    stale = {"gate_tentative": np.array(1), "gate_time": np.array(1.0)}
    tracker = dm.Tracker.restore(replace(saved, arrays={**saved.arrays, **stale}))
    assert not tracker.snapshot().arrays["gate_tentative"]


def test_it_can_be_saved_in_the_frame_in_which_a_search_ends_a_doubt():
    tracker, position, states = dm.Tracker(dm.Camera(100, 40), 1.0, seed=0), np.zeros(2), []
    for frame in range(120):
        offset = np.array([35 * np.clip(frame - 99, 0, 4), 0]) - position
        tracker = copy.deepcopy(tracker) if frame > 99 else tracker
        position, _, state, _ = tracker.step(frame, offset if max(abs(offset)) < 50 else None, position)
        states.append(state)
    assert "searching" in states
    assert states[-1] == "following"


@pytest.fixture(scope="module")
def trained():
    tracker = tracker_for(Servo(), dead_band=1, lost="home")
    closed_loop(Servo(0.2), tracker, waypoints([0, 1, 3], [8, 8, 30]))
    return tracker


def test_files_pickles_and_copies_agree_and_share_nothing(trained, tmp_path):
    trained.save(tmp_path / "tracker.npz")
    copies = dm.load(tmp_path / "tracker.npz"), pickle.loads(pickle.dumps(trained)), copy.deepcopy(trained)
    assert {each.head for each in copies} == {trained.head} != {(0, 0, 1)}
    assert {each.camera for each in copies} == {trained.camera}
    assert len({str(as_lists(each.step(3, (1, 2)))) for each in copies}) == 1
    assert not any(array.dtype.names for array in trained.snapshot().arrays.values())


def test_a_tracker_with_a_budget_can_be_copied():
    tracker = dm.Tracker(dm.Camera(60, 100), 0.1, budget=0.01)
    tracker.step(0, (3, 4))
    assert list(copy.deepcopy(tracker).step(0.1, (0, 0)).position) == pytest.approx([3, 4])


@given(data=st.data(), value=st.sampled_from([-(2**60), -1, 0, 7, 2**40, 2**60]))
def test_a_changed_array_is_refused_or_does_no_harm(trained, data, value):
    saved = trained.snapshot()
    name = data.draw(st.sampled_from(sorted(saved.arrays)))
    changed = np.full(saved.arrays[name].shape, value).astype(saved.arrays[name].dtype)
    try:
        tracker = dm.Tracker.restore(Saved(saved.kind, saved.fields, {**saved.arrays, name: changed}))
    except dm.InputError:
        return
    for frame in range(20):
        velocity = tracker.step(3 + frame / 30, None if frame % 7 == 0 else (1, 2)).velocity
        assert np.all(np.abs(velocity) <= 300)


def test_a_released_file_opens_with_its_head_and_answers_as_it_did():
    tracker, answers = dm.load(RELEASED / "tracker.npz"), json.loads((RELEASED / "tracker.json").read_text())
    assert list(tracker.head) == pytest.approx(answers["head"])
    assert list(tracker.step(*answers["frame"]).position) == pytest.approx(answers["position"], abs=1e-3)


def walk(tracker):
    """The commands for a servo like the released tracker's, as its target stands and then walks off."""
    angle, commands = np.array([8.5, 2.5]), [np.array([8.6, 2.5])] * 4
    for frame, noise in enumerate(0.3 * np.sin(np.arange(180.0) ** 2).reshape(90, 2)):
        target = np.array([13.5 + 0.4 * max(frame - 15, 0), 3.7])
        commands.append(tracker.step(0.6 + frame / 30, 0.86 * (target - angle + noise)).position)
        angle += 0.45 * (commands[frame] - angle)
    return np.array(commands[4:])


def test_a_released_file_goes_on_to_follow_a_walker_as_it_did():
    """It was saved while slowed by a failed guess, and now speeds up later, so the middle differs most."""
    tracker, answers = dm.load(RELEASED / "tracker.npz"), (RELEASED / "tracker_walk.json").read_text()
    apart = np.abs(walk(tracker) - json.loads(answers))
    assert apart[:20].max() < 0.2
    assert apart.max() < 6
    assert apart[-12:].mean() < 0.5
    assert tracker.snapshot().version == 3


def test_a_released_file_of_format_3_answers_as_it_did():
    """It was saved in clutter, while a false detection was held back. Later, the target is hidden."""
    file = RELEASED.with_name("format-3") / "tracker.npz"
    tracker, answers = dm.load(file), json.loads(file.with_suffix(".json").read_text())
    assert storage.read(file).version == 3
    assert list(tracker.head) == pytest.approx(answers["head"])
    commands = [tracker.step(*frame) for frame in answers["frames"]]
    assert [command.state for command in commands] == answers["states"]
    positions = np.array([command.position for command in commands])
    assert positions == pytest.approx(np.array(answers["positions"]), abs=1e-4)
