"""The tracker on heads that it is told nothing about, over a P controller with its best gain in hindsight.

Its view is wrong by 20%, and it has no encoders. Scores leave out the first 3 s.
"""

import argparse
from statistics import geometric_mean

import numpy as np

from benchmarks import tracking_scenes
from benchmarks.simulated_heads import Blocking, Servo, Visca, closed_loop, rms, tracker_for, waypoints

DELAYS, SCALES = (0.03, 0.1, 0.2, 0.35, 0.5), (0.8, 1.2)
_GAINS = {
    Servo: (0.7, 1, 1.5, 2.2, 3.3, 5, 8),
    Visca: (0.7, 1, 1.5, 2.2, 3.3, 5, 8, 12),
    Blocking: (0.3, 0.6, 0.8, 1, 1.2),
}
_RECORDED = {
    "swing": ("lasot_swing17_groundtruth.txt", {"fps": 30}, slice(1350, None)),
    "hand": ("tum_fr1_xyz_groundtruth.txt", {"columns": "x=3,y=4"}, slice(None)),
    "walker": ("uav123_10fps_person17_1_nan.txt", {"fps": 10}, slice(None)),
}


def scenes(fps=30):
    """Targets by name. Recordings, where present, are scaled to span 50 degrees."""
    found = {
        "still": waypoints([0, 30], [-7.4, -7.4], fps),
        "lecturer": waypoints(
            [0, 4, 7, 12, 18, 22, 24, 31, 35, 40], [3, 3, -30, -30, 25, 25, 5, 5, 45, 45], fps
        ),
    }
    for name, scene in tracking_scenes.recorded(_RECORDED).items():
        kept = ~np.isnan(scene.targets[:, 0])
        places, times = (
            scene.targets[kept] - scene.targets[0],
            np.arange(0, min(scene.times[-1], 40), 1 / fps),
        )
        places *= 50 / np.ptp(places, axis=0).max()
        found[name] = np.column_stack([np.interp(times, scene.times[kept], axis) for axis in places.T])
    return found


def error(head, targets, scale, seed, **options):
    path = closed_loop(head, tracker_for(head, scale, seed, **options), targets, scale, seed)
    return rms(path, targets, 3 * head.fps)


def against_proportional(kind, delays, seed):
    """Print and return the ratios, by scene."""
    print(f"\n{kind.__name__:10}" + "".join(f"{delay:8} s" for delay in delays))
    ratios = []
    for row, (name, targets) in enumerate(scenes(kind.fps).items()):
        for column, delay in enumerate(delays):
            scale, own = SCALES[(row + column + seed) % 2], seed + 10 * row + column
            paths = (closed_loop(kind(delay), gain, targets, scale, own) for gain in _GAINS[kind])
            best = min(rms(path, targets, 3 * kind.fps) for path in paths)
            ratios.append(error(kind(delay), targets, scale, own) / best)
        print(f"{name:10}" + "".join(f"{ratio:10.2f}" for ratio in ratios[-len(delays) :]))
    return ratios


def still_swing(head, seed, **options):
    """The largest swing after 3 s, round a target that stands somewhere in view."""
    targets, scale = (
        np.tile(np.random.default_rng(seed).uniform(-1, 1, 2) * (20, 10), (360, 1)),
        SCALES[seed % 2],
    )
    return np.ptp(
        closed_loop(head, tracker_for(head, scale, seed, **options), targets, scale, seed)[90:], axis=0
    ).max()


def swing_after_a_jump(head_kind, before, after, seed, **options):
    """The delay jumps as the target moves for half a second. The largest swing from 3 s after the jump."""
    head, scale = head_kind(before), SCALES[seed % 2]
    targets = waypoints([0, 1, 4, 6, 6.5, 14], [5, 5, 35, 35, 25, 25])

    def jump(time):
        head.delay = after if time >= 6 else before

    path = closed_loop(head, tracker_for(head, scale, seed, **options), targets, scale, seed, each_frame=jump)
    return np.ptp(path[270:], axis=0).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7000)
    seed = parser.parse_args().seed
    ratios = [ratio for kind in (Servo, Visca) for ratio in against_proportional(kind, DELAYS, seed)]
    print(f"Geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    ratios = against_proportional(Blocking, (0.1, 0.25, 0.5), seed)
    print(f"Geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    seeds = range(seed, seed + 10)
    swings = [still_swing(kind(delay), each) for kind in (Servo, Visca) for delay in DELAYS for each in seeds]
    print(f"\nA still target, {len(swings)} runs: the worst swing is {max(swings):.1f} degrees")
    for before, after in [(0.04, 0.25), (0.1, 0.5), (0.4, 0.05)]:
        swings = [swing_after_a_jump(kind, before, after, each) for kind in (Servo, Visca) for each in seeds]
        settled = f"{sum(swing <= 3 for swing in swings)} of {len(swings)} runs swing by 3 degrees at most"
        print(f"3 s after a jump from {before} to {after} s: {settled}, and the worst by {max(swings):.1f}")


if __name__ == "__main__":
    main()
