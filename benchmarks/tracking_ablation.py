"""Remove each of the tracker's predictors and rules in turn, and see what that costs.

A figure is the error without the part over the error with it, on the trials that the part is for. The seed
sets the detector's noise and the search. A part earns its place if its figure passes 1 by more than the
noise, which is the deviation of the whole tracker's own error from seed to seed.
"""

import argparse
import contextlib
import importlib
import math
import pkgutil
from functools import cache, partial
from statistics import geometric_mean

import numpy as np

import dynamatch as dm
from benchmarks import tracking_heads, tracking_scenes
from benchmarks.simulated_heads import Blocking, Servo, Visca, closed_loop, rms, tracker_for, waypoints
from benchmarks.tracking import CAMERAS, camera_for
from dynamatch import tracking
from dynamatch.tracking.replay import replay, score, stage

_NAMES = (each.name for each in pkgutil.walk_packages(tracking.__path__, "dynamatch.tracking."))
TUNINGS = {
    name.split(".")[-1]: module.TUNING
    for name in _NAMES
    if hasattr(module := importlib.import_module(name), "TUNING")
}
PREDICTORS = {
    "quick filter": "recordings kicks",
    "smooth filter": "recordings heads",
    "regression": "recordings heads",
    "last cycle": "periodic heads",
    "sinusoid": "periodic slow_cycles",
}
# A rule is removed by the value of a constant that makes it idle.
RULES = {
    "blending.worst": (1e30, "recordings"),
    "blending.other_axis": (0, "recordings"),
    "blending.later_rate": (0.07, "recordings heads"),
    "cycle.interpolation": (0, "periodic"),
    "forecaster.bound": (1e30, "recordings"),
    "forecaster.patchy": (2, "ellipse"),
    "regression.forgetting": (0, "recordings"),
    "sinusoid.stride": (1, "slow_cycles"),
    "sinusoid.alias": (1, "ellipse"),
    "sinusoid.ridge": (1e-10, "hardest"),
    "gating.errors": (1e30, "decoys"),
    "gating.strides": (0, "recordings"),
    "gating.jumps": (0, "recordings hardest"),
    "gating.kick": (1e30, "dashes"),
    "clutter.alarm": (1e30, "false_detections"),
    "model.outliers": (0, "false_detections"),
    "model.young": (0, "false_detections"),
    "estimator.harmful": (0, "heads no_encoders"),
    "estimator.excitation": (0, "misfits"),
    "estimator.gap": (1e30, "occlusions"),
    "estimator.erratic": (1e30, "ellipse"),
    "estimator.leak": (0, "gains"),
    "estimator.floor": (1e-100, "jumps"),
    "estimator.window": (0, "good_guesses"),
    "model.switch": (1e30, "jumps"),
    "supervisor.slowing": (0, "jumps misfits"),
    "rest.settling": (1e30, "starts"),
    "rest.significance": (1e30, "starts"),
    "rest.adaptation": (0, "twitches"),
    "blocking.damping": (1, "blocking"),
    "blocking.settling": (20, "blocking_starts"),
    "glimpses.leaps": (2, "ellipse"),
    "particles.returning": (0, "losses"),
}
_WIDE = CAMERAS["loose, wide"], CAMERAS["tight, wide"]  # No target is lost, so the search adds no noise.


@cache
def _scenes(group):
    if group == "periodic":
        return [scene.first(900) for scene in tracking_scenes.periodic().values()]
    chosen = tracking_scenes.HELD_OUT if group == "recordings" else tracking_scenes.TUNED_ON
    return [scene.first(900) for scene in tracking_scenes.recorded(chosen).values()]


def _jittered(scene, seed):
    stride = np.nanmedian(np.hypot(*np.diff(scene.targets, axis=0).T))
    return scene._replace(targets=np.random.default_rng(seed).normal(scene.targets, 0.02 * stride))


def replays(groups, cameras, kind, seed, encoders=True):
    """Each scene under each camera, with a detector's jitter added. Latencies take turns."""
    for row, scene in enumerate(scene for group in groups.split() for scene in _scenes(group)):
        for column, limits in enumerate(cameras):
            camera = camera_for(scene, *limits, (row + 3 * column + column // 2) % 6)
            tracker = kind(camera, scene.period, seed)
            path = replay(_jittered(scene, seed), tracker, None if encoders else camera.latency)
            yield score(scene, camera, path, len(path) // 3).rms_error


def _forecasts(truth, noise, kind, seed):
    """The error of a camera with no limits to speak of, four frames late."""
    scene, camera = stage(np.arange(float(len(truth))), truth), dm.Camera(1e4, 1e4, latency=3)
    seen = scene._replace(targets=np.random.default_rng(seed).normal(truth, noise))
    return score(scene, camera, replay(seen, kind(camera, 1.0, seed)), len(truth) // 2).rms_error


def kicks(kind, seed):
    """A ball that changes its velocity at random moments."""
    random = np.random.default_rng(0)
    velocities = np.repeat(random.normal(0, 10, (60, 2)), random.multinomial(1800, [1 / 60] * 60), 0)
    yield _forecasts(velocities.cumsum(axis=0), 0.2, kind, seed)


def slow_cycles(kind, seed):
    for frames in (70, 110, 140):
        turns = 2 * np.pi * np.arange(900) / frames
        yield _forecasts(np.column_stack([400 * np.cos(turns), 100 * np.sin(turns)]), 10, kind, seed)


def gains(kind, seed):
    """The error of the learned gain, plus 1%, for a head that obeys exactly and has no encoders."""
    for row, scene in enumerate(_scenes("recordings") + _scenes("periodic")):
        camera = camera_for(scene, *_WIDE[0], row % 6)
        tracker = kind(camera, scene.period, seed)
        replay(_jittered(scene, seed), tracker, camera.latency)
        yield 0.01 + abs(math.log(tracker.head.gain))


def ellipse(kind, seed):
    """The paper's target, at several phases."""
    for each in range(6):
        scene, camera = tracking_scenes.ellipse(1500, phase=0.17 * each), dm.Camera(300, 205)
        yield score(scene, camera, replay(scene, kind(camera, 1.0, 6 * seed + each)), 500).rms_error


def dashes(kind, seed):
    """A target that has stood for a while, and suddenly runs."""
    for each in range(8):
        along = np.interp(np.arange(130), [100, 130], [0, 150 + 30 * each])
        yield _forecasts(np.outer(along, (np.cos(each), np.sin(each))), 0.2, kind, 8 * seed + each)


@cache
def _moving_targets(fps):
    return [targets[: 20 * fps] for targets in list(tracking_heads.scenes(fps).values())[1:]]


def on_heads(heads, delays, kind, seed, hidden=0):
    """The target is `hidden` for so many frames in every 150."""
    for head in heads:
        for row, targets in enumerate(_moving_targets(head.fps)):
            detections = np.where(np.arange(len(targets))[:, None] % 150 < 150 - hidden, targets, np.nan)
            for column, delay in enumerate(delays):
                scale, own = tracking_heads.SCALES[(row + column) % 2], 20 * seed + 4 * column + row
                tracker = tracker_for(head, scale, own, kind)
                path = closed_loop(head(delay), tracker, targets, scale, own, detections)
                yield rms(path, targets, 3 * head.fps)


def starts(heads, kind, seed):
    """A still target, from the centre of the view outwards."""
    for head in heads:
        for each in range(12):
            targets = waypoints([0, 15], [each**1.2] * 2, head.fps, tilt=0.3 * (each + 1))
            delay = (0.1, 0.3, 0.5)[each % 3]
            yield tracking_heads.error(head(delay), targets, 1.2, 20 * seed + each, kind=kind)


def good_guesses(kind, seed):
    """The first five seconds, for a tracker that is told about the right latency."""
    for head in (Servo, Visca):
        for row, targets in enumerate(_moving_targets(head.fps)):
            for delay in (0.1, 0.3):
                tracker = tracker_for(head, 1, seed, kind, {"latency": delay + 0.04})
                yield rms(closed_loop(head(delay), tracker, targets[:150], 1, 4 * seed + row), targets[:150])


def misfits(kind, seed):
    """A still target, and a delay that is longer than any candidate's."""
    targets = waypoints([0, 40], [6, 6])
    for own in range(6 * seed, 6 * seed + 6):
        yield rms(closed_loop(Servo(3.2), tracker_for(Servo, 1, own, kind), targets, 1, own), targets, 750)


def twitches(kind, seed):
    """One more than the degrees that a servo turns in half a minute, after settling on a still target."""
    for each in range(6):
        targets = waypoints([0, 35], [5 + each / 6] * 2)
        path = closed_loop(Servo(), tracker_for(Servo, 1, seed, kind), targets, 1, 6 * seed + each)
        yield 1 + np.abs(np.diff(path[150:], axis=0)).sum()


def jumps(kind, seed):
    for head in (Servo, Visca):
        for each in range(6):
            yield 1 + tracking_heads.swing_after_a_jump(
                head, 0.05, (0.25, 0.5)[each // 3], 20 * seed + each, kind=kind
            )


def decoys(kind, seed):
    """The detector jumps to someone else for a tenth of a second, every three seconds."""
    targets = waypoints([0, 8, 20], [5, 5, 60])
    detections = targets + np.outer(np.arange(len(targets)) % 90 >= 87, (15, 3))
    for head in (Servo(0.15), Visca(0.15)):
        yield rms(
            closed_loop(head, tracker_for(head, 1, seed, kind), targets, 1, seed, detections), targets, 90
        )


def false_detections(kind, seed):
    """One detection in ten is somewhere else."""
    for head in (Servo, Visca):
        for row, targets in enumerate(_moving_targets(head.fps)):
            own = 8 * seed + 4 * (head is Visca) + row
            random = np.random.default_rng([own, 1])
            false = (random.random((len(targets), 1)) < 0.1) * random.uniform(-1, 1, targets.shape) * (25, 14)
            path = closed_loop(head(0.2), tracker_for(head, 1, own, kind), targets, 1, own, targets + false)
            yield rms(path, targets, 90)


TRIALS = {
    "recordings": partial(replays, "recordings", _WIDE),
    "periodic": partial(replays, "periodic", CAMERAS.values()),
    "hardest": partial(replays, "hardest", _WIDE * 3),
    "losses": partial(replays, "hardest periodic", [CAMERAS["tight, narrow"]] * 3),
    "no_encoders": partial(replays, "recordings periodic", _WIDE, encoders=False),
    "heads": partial(on_heads, (Servo, Visca), (0.1, 0.4)),
    "occlusions": partial(on_heads, (Servo, Visca), (0.2,), hidden=30),
    "blocking": partial(on_heads, (Blocking,), (0.1, 0.2, 0.3, 0.4, 0.5)),
    "starts": partial(starts, (Servo, Visca)),
    "blocking_starts": partial(starts, (Blocking,)),
    **{trial.__name__: trial for trial in (ellipse, dashes, kicks, slow_cycles, jumps, decoys)},
    **{trial.__name__: trial for trial in (gains, good_guesses, misfits, twitches, false_detections)},
}


def errors(trial, seeds, kind=dm.Tracker):
    """The geometric mean for each seed, or NaN if the trial's recordings are absent."""
    return np.array([geometric_mean([*TRIALS[trial](kind, seed)] or [math.nan]) for seed in seeds])


@contextlib.contextmanager
def changed(constant, value):
    method, name = constant.split(".")
    kept, TUNINGS[method][name] = TUNINGS[method][name].copy(), value
    try:
        yield
    finally:
        TUNINGS[method][name] = kept


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[8000, 8001, 8002])
    parser.add_argument("--only", nargs="+", default=[*PREDICTORS, "lookahead", *RULES], metavar="PART")
    options = parser.parse_args()
    whole = cache(partial(errors, seeds=options.seeds))

    def report(part, trials, kind=dm.Tracker, change=contextlib.nullcontext):
        figures = []
        for trial in trials.split() if part in options.only else ():
            usual = np.log(whole(trial))
            with change():
                ratio = math.exp(np.mean(np.log(errors(trial, options.seeds, kind)) - usual))
            figures.append(f"{trial} {ratio:.3f} (noise {usual.std(ddof=1):.3f})")
        if figures:
            print(f"{part:24}", ", ".join(figures), flush=True)

    print(sum(each.nbytes // 8 for each in TUNINGS.values()), f"tuning numbers, for {len(TUNINGS)} methods")
    for number, (name, trials) in enumerate(PREDICTORS.items()):
        handicaps = 1e100 * np.eye(len(PREDICTORS))[number]
        report(name, trials, change=partial(changed, "blending.handicaps", handicaps))
    report("lookahead", "periodic", partial(dm.Tracker, lookahead=1))
    for constant, (value, trials) in RULES.items():
        report(constant, trials, change=partial(changed, constant, value))


if __name__ == "__main__":
    main()
