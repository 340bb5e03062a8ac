"""The synthetic recording that `dynamatch track --demo` replays."""

import numpy as np

from dynamatch.tracking.files.reading import Track

VIEW, SPEED, LATENCY = (320.0, 240.0), 800.0, 0.1
_FPS, _SECONDS = 30, 60


def demo_track() -> Track:
    """A swing, in pixels, seen by a detector that jitters, drops frames and is now and then wrong."""
    random = np.random.default_rng(0)
    times = np.arange(_FPS * _SECONDS) / _FPS
    height = 0.9 * (1 - np.exp(-times / 5)) * (1 + 0.1 * np.sin(times / 4))
    angles = height * np.sin(2 * np.pi * times / 2.4 + 0.4 * np.sin(times / 7))
    positions = np.column_stack([960 + 560 * np.sin(angles), 900 - 560 * np.cos(angles)])
    positions += random.normal(0, 1.5, positions.shape)
    wrong = random.random(len(times)) < 0.005
    positions[wrong] += random.normal(0, 50, (wrong.sum(), 2))
    positions[(random.random(len(times)) < 0.03) | ((times > 40) & (times < 41))] = np.nan
    description = (
        f"Made the synthetic demo, a swing in pixels: {len(times):,} samples at {_FPS} frames a second."
    )
    return Track(times, positions, description)
