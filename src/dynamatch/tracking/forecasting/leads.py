"""The leads, in frames after a sighting, at which every predictor forecasts and is scored."""

import math

import numpy as np

LEADS = 16


def choose_leads(latency: float, horizon: int) -> np.ndarray:
    """(LEADS,) whole numbers that rise from 1: close together where commands land, then ever sparser."""
    delay = math.floor(latency + 1e-6)
    before = np.unique(np.geomspace(1, delay, min(delay, 3)).round()) if delay else np.empty(0)
    close = np.arange(1, 7)
    sparse = np.geomspace(6, max(horizon, 64), LEADS - len(before) - len(close) + 1)[1:].round()
    return np.concatenate([before, delay + close, delay + sparse])
