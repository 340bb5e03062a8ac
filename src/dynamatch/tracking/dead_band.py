"""Hold an axis still until the target leaves a band, and again once it has settled well inside one."""

import numpy as np

from dynamatch.jit import routine

_SETTLING = 10  # Frames that the target must stay within half the band.

DEAD_BAND = np.dtype(
    [("width", np.float64), ("holding", np.int64), ("anchor", np.float64), ("calm", np.int64)]
)


@routine
def holds(band: np.void, camera: float, sighting: float, forecast: float) -> bool:
    """Whether to hold this axis still. The sighting is NaN while coasting.

    Both the sighting and the forecast must leave the band, so that the noise of neither can wake the axis.
    """
    if band["holding"]:
        band["holding"] = abs(sighting - camera) <= band["width"] or abs(forecast - camera) <= band["width"]
        band["calm"] = 0
    elif abs(forecast - band["anchor"]) < 0.5 * band["width"]:
        band["calm"] += 1
        band["holding"] = band["calm"] >= _SETTLING and abs(forecast - camera) < 0.5 * band["width"]
    else:
        band["anchor"], band["calm"] = forecast, 0
    return bool(band["holding"])
