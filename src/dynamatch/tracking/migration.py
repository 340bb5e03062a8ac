"""Open a Tracker of format 2, which had more predictors. Format 1 had no Trackers."""

from dataclasses import replace

import numpy as np

from dynamatch.storage import Saved
from dynamatch.tracking.camera import LARGEST

_FILTERS, _PREDICTORS, _ALPHA_BETAS = [1, 2], [1, 2, 5, 6, 7], [0, 2, 3]  # Those that are left.
# The shape that each array had, and what is kept of it.
_KEPT = {
    "filter_states": ((5, 2, 3), np.s_[_FILTERS, :, :2]),
    "filter_covariances": ((5, 3, 3), np.s_[_FILTERS, :2, :2]),
    "blend_losses": ((None, 2, 8), np.s_[..., _PREDICTORS]),
    "forecast_moves": ((None, 2, None, 9), np.s_[..., [*_PREDICTORS, 8]]),
    "estimator_positions": ((2, 4, 2, None), np.s_[:, _ALPHA_BETAS]),
    "estimator_velocities": ((2, 4, 2, None), np.s_[:, _ALPHA_BETAS]),
    "estimator_squares": ((2, 4, None), np.s_[:, _ALPHA_BETAS]),
    "estimator_products": ((2, 4, None), np.s_[:, _ALPHA_BETAS]),
}


def from_format_2(saved: Saved) -> Saved:
    """The same tracker in format 3. All that it had learned of its head is kept."""
    kept = {name: saved.array(name, float, shape)[part] for name, (shape, part) in _KEPT.items()}
    duration = LARGEST if saved.fields["camera"]["moves"] == "velocity" else 1.0
    recent = saved.array("gate_time", float, ()) > saved.array("sighting_time", float, ())
    added = {
        "command_durations": np.full_like(saved.array("command_velocities", float, (None, 2)), duration),
        "head_basis": np.array(saved.array("head_delay", float, ()) + saved.array("head_lag", float, ())),
        "head_outliers": np.array(0),
        "gate_veer": np.zeros(2),
        # Format 2 kept a tentative track for a frame after a search had ended it.
        "gate_tentative": np.array(saved.array("gate_tentative", int, ()) * recent),
        **{
            f"clutter_{name}": np.zeros(())
            for name in ("median", "count", "extent", "leap", "stride", "time")
        },
        **{f"clutter_{name}": np.zeros(2) for name in ("place", "origin")},
        "rest_dead_zone": np.zeros(2),
    }
    return replace(saved, arrays={**saved.arrays, **kept, **added}, version=3)
