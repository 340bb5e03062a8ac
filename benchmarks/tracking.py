"""The untuned tracker's RMS error, over that of the better of a PID and a Kalman lead tuned in hindsight.

Each track is replayed with 0 to 5 frames of latency, under four cameras. Scores leave out its first third.
"""

import argparse
from statistics import geometric_mean

import numpy as np

import dynamatch as dm
from benchmarks import tracking_scenes as scenes
from dynamatch.tracking.peers import KALMAN_LEAD, PID, replay_peer
from dynamatch.tracking.replay import replay, score

LATENCIES = range(6)
# The speed limit, as a multiple of the target's 95th percentile, and the view, as a multiple of a narrow one.
CAMERAS = {
    "loose, wide": (3.0, 2),
    "tight, wide": (0.7, 2),
    "loose, narrow": (3.0, 1),
    "tight, narrow": (0.7, 1),
}


def camera_for(scene, speed, view, latency):
    """A narrow view spans 0.3 of the target's range, or eight of its brisk steps if that is more."""
    brisk = np.nanquantile(np.abs(np.diff(scene.targets, axis=0)).max(axis=1), 0.95)
    extent = max(np.nanmax(scene.targets, axis=0) - np.nanmin(scene.targets, axis=0))
    return dm.Camera(
        view * max(0.3 * extent, 8 * brisk), speed * brisk / scene.period, latency * scene.period
    )


def ratio(scene, speed, view, latency, seed, **options):
    camera = camera_for(scene, speed, view, latency)
    skip = len(scene.times) // 3
    paths = [replay(scene, dm.Tracker(camera, scene.period, seed, **options))]
    paths += [replay_peer(peer, scene, camera, skip)[0] for peer in (PID, KALMAN_LEAD)]
    own, *peers = (score(scene, camera, path, skip).rms_error for path in paths)
    return own / min(peers)


def report(title, named_scenes, seed, **options):
    if not named_scenes:
        print(f"\n{title}: skipped, since {scenes.RECORDINGS} is absent")
        return
    print(f"\n{title}\n{'':36}" + "".join(f"{name:>15}" for name in [*CAMERAS, "worst"]))
    rows = []
    for name, scene in named_scenes.items():
        rows.append(
            [
                [ratio(scene, *camera, latency, seed, **options) for latency in LATENCIES]
                for camera in CAMERAS.values()
            ]
        )
        print(
            f"{name:36}"
            + "".join(f"{each:15.2f}" for each in [*map(geometric_mean, rows[-1]), np.max(rows[-1])])
        )
    ratios = np.maximum(rows, 0.01)  # Else a few exact forecasts would make any mean as small as one liked.
    by_camera = ratios.transpose(1, 0, 2).reshape(len(CAMERAS), -1)
    print(f"{'geometric mean':36}" + "".join(f"{geometric_mean(each):15.2f}" for each in by_camera))
    print(f"{'runs above 1.1':36}" + "".join(f"{np.sum(each > 1.1):15}" for each in by_camera))
    mean = geometric_mean(ratios.flat)
    print(f"Over {ratios.size} runs: {mean:.3f}. The worst is {ratios.max():.2f}.")


def ellipse_shares(seeds):
    """The share in view after 1,500 frames, for a camera that starts on the target or at the origin."""
    scene, shares = scenes.ellipse(3000), {}
    for name, start in {"on the target": scene.targets[0], "at the origin": np.zeros(2)}.items():
        shares[name] = []
        for seed in seeds:
            tracker, position, seen = dm.Tracker(dm.Camera(300, 205), 1.0, seed), start, []
            for time, target in zip(scene.times, scene.targets, strict=True):
                seen.append(np.abs(target - position).max() <= 150)
                position = tracker.step(time, target - position if seen[-1] else None, position).position
            shares[name].append(np.mean(seen[1500:]))
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=4000)
    seed = parser.parse_args().seed
    report("Real tracks", scenes.recorded(scenes.HELD_OUT), seed)
    report("The hardest real tracks", scenes.recorded(scenes.TUNED_ON), seed)
    report(
        "The same, with lost='search'",
        scenes.recorded(scenes.TUNED_ON),
        seed,
        lost="search",
        patience=0.3,
    )
    report("Cleanly periodic motion", scenes.periodic(), seed)
    print("\nThe paper's ellipse at a limit of 205, over 50 seeds, in view")
    for name, shares in ellipse_shares(range(seed, seed + 50)).items():
        print(f"starting {name}: mean {np.mean(shares):.1%}, least {min(shares):.1%}")


if __name__ == "__main__":
    main()
