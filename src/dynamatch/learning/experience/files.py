"""The buffer in a saved file. Every number that a kernel uses as an index is checked."""

from typing import Any

import numpy as np

from dynamatch.learning import schema
from dynamatch.learning.discounting import SPAN_SCHEMA
from dynamatch.learning.experience.buffer import CAPACITY, Buffer, new_streams, stored
from dynamatch.learning.experience.tuning import TUNING
from dynamatch.learning.schema import Column, count, within
from dynamatch.learning.sensors import MAX_MAGNITUDE
from dynamatch.storage import Saved, require

_STATUS = {
    "steps": count("steps"),
    "entries": count("entries"),
    "episodes": count("episodes"),
    "largest_reward": Column("largest_reward", 0),
    "second_largest_reward": Column("second_reward", 0),
    "least_value": Column("least_value"),
    "greatest_value": Column("greatest_value"),
    "exploration": Column("exploration", 0, 1),
    "exploration_age": count("age"),
    "first_reward": Column("first_reward"),
    "first_reward_rate": Column("first_rate"),
    "reward_variety": Column("variety", 0, 1),
    "terminates": Column("terminates"),
    "longest_cut_off": count("cutoff"),
    "imitation": Column("imitation", 0, 1),
    "decisions": count("decisions"),
    "time_constant": Column("time_constant", 1e-300, 1e300),
    "derives_time_constant": Column("derived"),
    "hold": Column("hold", 1, TUNING.longest_hold),
    "max_hold": count("max_hold", 1),
    "longest_burst": Column("longest_burst", 1, CAPACITY),
    "probes_left": Column("probes", 0, TUNING.probes),
    "probe_start": count("probe_start"),
}
_ENTRIES = {f"replay_{name}": column for name, column in SPAN_SCHEMA.items()} | {
    "replay_previous": count("previous", -1),
    "replay_terminated": Column("terminated"),
    "replay_demonstrated": Column("demonstrated"),
    "replay_masked": Column("masked"),
    "replay_clipped": Column("clipped"),
}
_SIGNALS = {
    "sensor_low": Column("low", -MAX_MAGNITUDE, MAX_MAGNITUDE),
    "sensor_high": Column("high", -MAX_MAGNITUDE, MAX_MAGNITUDE),
    "sensor_mean": Column("mean"),
    "sensor_deviation": Column("deviation", 0),
    "sensor_muted": Column("muted"),
}
_STREAM = SPAN_SCHEMA | {
    "steps": Column("steps", 0, TUNING.longest_hold),
    "latest_entry": count("latest", -1),
    "episode_steps": count("elapsed"),
    "steps_to_hold": count("committed"),
    "in_episode": Column("ongoing"),
    "demonstrated": Column("demonstrated"),
}


def _arrays(buffer: Buffer) -> dict[str, np.ndarray]:
    used, streams = stored(buffer), buffer.streams
    return {
        "replay_points": buffer.points[:used, : len(buffer.signals)],
        "replay_actions": buffer.actions[:used],
        "stream_point": streams.points[0],
        "stream_applied": streams.applied[0],
        "stream_proposed": streams.proposed[0],
    }


def buffer_contents(buffer: Buffer) -> dict[str, Any]:
    """All that is needed to carry on exactly. A vector env's streams end with its run, so are left out."""
    if len(buffer.streams.records) > 1:
        buffer = buffer._replace(streams=new_streams(1, len(buffer.signals), buffer.actions.shape[1]))
    entries = buffer.entries[: stored(buffer)]
    return {
        "replay": schema.write_record(buffer.status, _STATUS),
        "stream": schema.write_record(buffer.streams.records, _STREAM),
        "replay_masks": buffer.masks[np.flatnonzero(entries["masked"])],
        **schema.write_columns(entries, _ENTRIES),
        **schema.write_columns(buffer.signals, _SIGNALS),
        **_arrays(buffer),
    }


def restore_buffer(saved: Saved, buffer: Buffer, low: np.ndarray, high: np.ndarray) -> None:
    """Fill a new buffer from a file. `low` and `high` bound the actions."""
    schema.read_record(saved.fields["replay"], buffer.status, _STATUS)
    schema.read_record(saved.fields["stream"], buffer.streams.records, _STREAM)
    entries = buffer.entries[: stored(buffer)]
    schema.read_columns(saved, entries, _ENTRIES)
    schema.read_columns(saved, buffer.signals, _SIGNALS)
    for name, view in _arrays(buffer).items():
        view[:] = saved.array(name, np.float64, view.shape)
        require(within(view, -MAX_MAGNITUDE, MAX_MAGNITUDE), f"its {name} is impossible")
    if buffer.streams.records[0]["committed"]:  # This action will be issued again.
        buffer.streams.proposed.clip(low, high, out=buffer.streams.proposed)
    masked = np.flatnonzero(entries["masked"])
    buffer.masks[masked] = saved.array("replay_masks", np.bool_, (len(masked), buffer.masks.shape[1]))
    links = np.append(entries["previous"], buffer.streams.records["latest"])
    require(within(links, -1, buffer.status[0]["entries"] - 1), "its memory is not in order")
