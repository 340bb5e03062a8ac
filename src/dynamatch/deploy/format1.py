"""Small trees that were saved in format 1."""

import numpy as np

from dynamatch.learning.sensors import Sensors
from dynamatch.learning.spaces import rebuild
from dynamatch.storage import Saved


def migrate(saved: Saved) -> Saved:
    """The same tree in format 2, which added an origin, examples, and the verdict on its return."""
    sensors = Sensors(rebuild(saved.fields["sensors"])).size
    fields = {**saved.fields, "falls_short": False}
    arrays = {"origin": np.zeros(sensors), "examples": np.zeros((0, sensors))}
    for name, cut_off in saved.fields["cut_off"].items():
        fields[name], arrays[f"{name}_returns"] = {"cut_off": cut_off}, saved.arrays[name]
    return Saved(saved.kind, fields, arrays)
