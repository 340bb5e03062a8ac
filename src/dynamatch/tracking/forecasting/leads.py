"""The leads, in frames after a sighting, at which every predictor forecasts and is scored."""

import math

import numpy as np

LEADS = 20
_BEFORE, _CLOSE = 4, 8  # Leads up to the guessed latency, and those that follow it one frame apart.
_FAR = 96  # The last lead after the latency, unless the horizon is further.


def choose_leads(latency: float, horizon: float) -> np.ndarray:
    """(LEADS,) whole numbers that rise from 1: close together where commands land, then ever sparser."""
    delay = math.floor(latency + 1e-6)
    before = np.unique(np.geomspace(1, delay, min(delay, _BEFORE)).round()) if delay else np.empty(0)
    sparse = np.geomspace(_CLOSE, _FAR, LEADS - len(before) - _CLOSE + 1)[1:].round()
    sparse[-1] = max(_FAR, math.ceil(horizon))
    return np.concatenate([before, delay + np.arange(1, _CLOSE + 1), delay + sparse])
