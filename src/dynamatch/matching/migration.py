"""Turn a Matcher of format 1, which was a dump of the kernels' records, into format 2.

Beliefs carry over as they are, so it recommends what it did. Its next fit rests on the same trials.
"""

import numpy as np

from dynamatch.partition.trees import node_arrays
from dynamatch.storage import Saved, require, split_contents

_MEMORY = 4096
_MEAN, _VARIANCE, _BOUND, _PENDING = range(4)  # Rows of the beliefs. The bound of a time was its tail.
_NOISE_GROWTH, _FINE, _TREND, _ADDITIVE = 1, 3, 5, 9  # Columns of the weights.


def from_format_1(saved: Saved) -> Saved:
    """Restoring the result checks every value."""
    old, fields = saved.arrays, saved.fields
    status, surfaces, trials, beliefs = old["status"][0], old["surfaces"], old["trials"], old["beliefs"]
    require(np.isin(trials["setting"], range(beliefs.shape[2])).all(), "a trial names an unknown setting")
    told = np.zeros(beliefs.shape[2], np.int64)
    latest = int(status["trials"])
    np.maximum.at(told, trials["setting"], latest - (latest - 1 - np.arange(len(trials))) % _MEMORY)
    weights = old["weights"][:, :_ADDITIVE].copy()
    weights[0, _FINE] = weights[1:, _TREND] = 0.0  # Sources that are gone.
    contents = {
        **{name: fields[name] for name in ("deadline", "miss_rate", "strategy", "features")},
        **{name: status[name].item() for name in ("trials", "ticks", "misses", "start", "slack")},
        **{name: old[name] for name in ("allowed", "context", "random", "tie_breaks")},
        **node_arrays("cell", old["cells"]),
        **_surfaces(surfaces),
        "knobs": [{"name": name, "values": values} for name, values in fields["knobs"].items()],
        "max_step": None,
        "needs_allowed": False,
        "open_trials": int(status["open"]),
        "started": int(latest + status["open"] > 0),
        "last_told": told,
        "time_tails": beliefs[0, _BOUND],
        "weights": np.delete(weights, _NOISE_GROWTH, axis=1),
        "context_slopes": old["slopes"],
        "means": beliefs[:, _MEAN],
        "variances": beliefs[:, _VARIANCE],
        "bounds": beliefs[:, _BOUND],
        "pending": beliefs[:, _PENDING],
        "penalties": np.zeros_like(beliefs[:, _MEAN]),
        "surcharges": np.zeros_like(beliefs[:, _MEAN]),
        "trial_contexts": old["contexts"],
        "trial_settings": trials["setting"],
        "trial_ticks": trials["ticks"],
        "trial_misses": trials["misses"],
        "trial_tails": trials["tail"],
    }
    for kind, readings in (("time", old["times"]), ("cost", old["costs"])):
        contents |= {f"{kind}_{field}s": readings[field] for field in ("value", "level", "surface")}
        contents[f"{kind}_changes"] = readings["changes"]
    if "values" in old:
        contents["q_values"] = old["values"]
    return split_contents("Matcher", contents)


def _surfaces(surfaces: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "surface_trials": surfaces["trials"],
        "surface_levels": surfaces["level"],
        "surface_anchors": surfaces["anchor"],
        "surface_scales": surfaces["scale"],
        "fit_failure_waits": np.zeros(len(surfaces)),
        "surface_failure_rates": np.zeros(len(surfaces)),
        "exploring_costs": np.zeros(len(surfaces)),
        "surface_changes": surfaces["changes"],
        "fit_backlogs": surfaces["unfitted"],
        "fit_patience": np.zeros(len(surfaces)),  # So the next trial brings a fit, which counts failures.
        "fit_news": surfaces["news"],
        "fit_credits": np.maximum(surfaces["credit"], 1.0),
        "cusum_errors": surfaces["last_error"],
        "cusum_scores": surfaces["last_score"],
        "cusum_odds": surfaces["alarm"],
        "cusum_onsets": surfaces["onset"],
        "next_reviews": surfaces["review_at"],
        "first_candidates": np.zeros(len(surfaces), np.int64),
    }
