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
from dynamatch.tracking.replay import replay, score

_NAMES = (each.name for each in pkgutil.walk_packages(tracking.__path__, "dynamatch.tracking."))
TUNINGS = {
    name.split(".")[-1]: module.TUNING
    for name in _NAMES
    if hasattr(module := importlib.import_module(name), "TUNING")
}
PREDICTORS = (
    "at rest",
    "raw velocity",
    "smooth velocity",
    "raw acceleration",
    "smooth acceleration",
    "regression",
    "last cycle",
    "sinusoid",
)
# A rule is removed by the value of a constant that makes it idle.
RULES = {
    "blending.worst": (1e30, "recordings"),
    "blending.other_axis": (0, "recordings periodic"),
    "blending.first_lead": (0, "recordings"),
    "cycle.interpolation": (0, "periodic"),
    "forecaster.bound": (1e30, "recordings"),
    "forecaster.youth": (1e30, "starts"),
    "forecaster.scored_gap": (1e30, "losses blocking"),
    "forecaster.patchy": (2, "ellipse"),
    "regression.speed_noise": (0, "recordings"),
    "sinusoid.stride": (1, "periodic"),
    "gating.errors": (1e30, "recordings decoys"),
    "gating.jumps": (0, "recordings"),
    "gating.kick": (1e30, "recordings losses"),
    "steering.margin": (1e30, "recordings losses"),
    "estimator.explained": (1e-30, "periodic"),
    "estimator.harmful": (1e30, "starts"),
    "estimator.excitation": (0, "heads starts"),
    "estimator.dead_zone": (1, "heads starts"),
    "estimator.leak": (0, "heads starts"),
    "estimator.gap": (1e30, "losses heads"),
    "estimator.floor": (1e-100, "jumps"),
    "supervisor.slowing": (0, "jumps starts"),
    "rest.settling": (1e30, "starts"),
    "rest.significance": (1e30, "starts"),
    "blocking.dwell": (0, "blocking"),
    "glimpses.leaps": (2, "ellipse"),
    "particles.returning": (0, "losses"),
    "particles.remoteness": (0, "losses"),
    "particles.distance": (0, "losses"),
    "particles.loyalty": (1, "losses"),
    "states.known": (0, "periodic"),
    "sinusoid.alias": (1, "ellipse"),
    "estimator.erratic": (1e30, "ellipse"),
    "blocking.damping": (1, "blocking"),
    "states.edge": (1e30, "losses"),
}


@cache
def _scenes(group):
    if group == "periodic":
        return [scene.first(900) for scene in tracking_scenes.periodic().values()]
    chosen = tracking_scenes.HELD_OUT if group == "recordings" else tracking_scenes.TUNED_ON
    return list(tracking_scenes.recorded(chosen).values())


def replays(group, kind, seed):
    """Each scene under each camera, with a detector's jitter added. Latencies take turns."""
    random = np.random.default_rng(seed)
    for row, scene in enumerate(_scenes(group)):
        stride = np.nanmedian(np.hypot(*np.diff(scene.targets, axis=0).T))
        for column, limits in enumerate(CAMERAS.values()):
            for latency in ((row + column) % 3, (row + column) % 3 + 3):
                camera, jitter = (
                    camera_for(scene, *limits, latency),
                    random.normal(0, 0.02 * stride, scene.targets.shape),
                )
                path = replay(
                    scene._replace(targets=scene.targets + jitter), kind(camera, scene.period, seed)
                )
                yield score(scene, camera, path, len(path) // 3).rms_error


def ellipse(kind, seed):
    scene, camera = tracking_scenes.ellipse(2000), dm.Camera(300, 205)
    yield score(scene, camera, replay(scene, kind(camera, 1.0, seed)), 1500).rms_error


def on_heads(heads, delays, kind, seed):
    for head in heads:
        for row, targets in enumerate(list(tracking_heads.scenes(head.fps).values())[1:]):
            for column, delay in enumerate(delays):
                scale = tracking_heads.SCALES[(row + column) % 2]
                yield tracking_heads.error(
                    head(delay), targets[: 25 * head.fps], scale, seed + column, kind=kind
                )


def starts(kind, seed):
    """A still target, from the centre of the view outwards."""
    for head in (Servo, Visca):
        for each in range(12):
            targets = waypoints([0, 8], [each**1.2] * 2, tilt=0.3 * each)
            yield tracking_heads.error(
                head((0.1, 0.3, 0.5)[each % 3]), targets, 1.2, 20 * seed + each, kind=kind
            )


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


TRIALS = {
    **{group: partial(replays, group) for group in ("recordings", "periodic", "losses")},
    "heads": partial(on_heads, (Servo, Visca), (0.1, 0.4)),
    "blocking": partial(on_heads, (Blocking,), (0.1, 0.25, 0.5)),
    **{trial.__name__: trial for trial in (ellipse, starts, jumps, decoys)},
}


def errors(trial, seeds, kind=dm.Tracker):
    """The geometric mean for each seed, or NaN if the trial's recordings are absent."""
    return np.array([geometric_mean([*TRIALS[trial](kind, seed)] or [math.nan]) for seed in seeds])


def without_predictor(number):
    def kind(*arguments, **options):
        tracker = dm.Tracker(*arguments, **options)
        tracker._state["forecaster"]["blend"]["handicaps"][number] = 1e100
        return tracker

    return kind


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
    for number, name in enumerate(PREDICTORS):
        report(name, "recordings periodic" if number > 4 else "recordings heads", without_predictor(number))
    report("lookahead", "periodic", partial(dm.Tracker, lookahead=1))
    for constant, (value, trials) in RULES.items():
        report(constant, trials, change=partial(changed, constant, value))


if __name__ == "__main__":
    main()
