"""The recordings and synthetic motions that the tracking benchmarks replay."""

from pathlib import Path

import numpy as np

import dynamatch as dm
from dynamatch.tracking.replay import stage

RECORDINGS = Path(__file__).parents[2] / "shared" / "tracks"

_SWING, _TUM = "lasot_swing17_groundtruth.txt", "tum_fr1_xyz_groundtruth.txt"
_MOT, _ETH = "mot15_tud_stadtmitte_gt.txt", "eth_biwi_pedestrians.txt"
_FOOTBALL, _MOUSE = "lastrow_football_goal_long.csv", "deeplabcut_mouse_openfield_head.csv"
_ALL = slice(None)

# By name: the file, how to read it, and which rows. The tracker's constants were fitted to other rows,
# ids and body parts of the same files. These have served to find faults and to choose parts.
HELD_OUT = {
    "smooth: walker 8": (_MOT, {"fps": 25, "id": 8}, _ALL),
    "smooth: walker 9": (_MOT, {"fps": 25, "id": 9}, _ALL),
    "smooth: player A": (_FOOTBALL, {"fps": 20, "id": 14238}, _ALL),
    "smooth: player B": (_FOOTBALL, {"fps": 20, "id": 22374}, _ALL),
    "periodic: swing, 2nd half": (_SWING, {"fps": 30}, slice(1350, None)),
    "periodic: swing, 2nd half, 10 fps": (_SWING, {"fps": 30}, slice(1350, None, 3)),
    "periodic: hand, 2nd half": (_TUM, {"columns": "x=3,y=4"}, slice(1500, None)),
    "periodic: hand, 2nd half, 33 fps": (_TUM, {"columns": "x=3,y=4"}, slice(1500, None, 3)),
    "erratic: hind paw": (_MOUSE, {"fps": 60, "id": "Hind Paw L"}, _ALL),
    "erratic: front paw": (_MOUSE, {"fps": 60, "id": "Front Paw L"}, _ALL),
    "erratic: tail base": (_MOUSE, {"fps": 60, "id": "Butt/Proximal Tail"}, _ALL),
    "erratic: pedestrian": (_ETH, {"fps": 25, "id": 216}, _ALL),
}
# The hardest of those that the constants were chosen on, which have no held-out counterpart.
TUNED_ON = {
    "drone footage": ("uav123_10fps_person17_1_nan.txt", {"fps": 10}, _ALL),
    "shaky couple": ("otb_couple_groundtruth_rect_tab.txt", {"fps": 30}, _ALL),
    "shuttlecock": ("tracknetv3_badminton_rally_ball.csv", {"fps": 30}, _ALL),
    "football": (_FOOTBALL, {"fps": 20, "id": 0}, _ALL),
    "snout": (_MOUSE, {"fps": 60, "id": "Snout"}, _ALL),
}


def recorded(choices):
    """Scenes by name, or none if the recordings are absent."""
    scenes = {}
    for name, (file, options, rows) in choices.items() if RECORDINGS.is_dir() else ():
        track = dm.read_track(RECORDINGS / file, **options)
        scenes[name] = stage(track.times[rows], track.positions[rows])
    return scenes


def periodic(frames=1800):
    """Cleanly periodic scenes."""
    times = np.arange(float(frames))
    turn = 2 * np.pi * times / 37.7
    bounce = times / 29.3 % 1
    paths = {
        "fast circle": (np.cos(3.3 * turn), np.sin(3.3 * turn)),
        "Lissajous": (np.sin(turn), 0.6 * np.sin(2**0.5 * turn + 1)),
        "rose": (np.cos(1.5 * turn) * np.cos(turn / 2), np.cos(1.5 * turn) * np.sin(turn / 2)),
        "square": (np.clip(1.5 * np.cos(turn / 2), -1, 1), np.clip(1.5 * np.sin(turn / 2), -1, 1)),
        "bouncing ball": (np.sin(np.pi * times / 58.6), 4 * bounce * (1 - bounce)),
    }
    return {name: stage(times, 300 * np.column_stack(path)) for name, path in paths.items()}


def ellipse(frames, phase=np.pi / 12):
    """The paper's target, which goes round in six frames."""
    times = np.arange(float(frames))
    angles = phase + (times - 1) * np.pi / 3
    return stage(times, np.column_stack([400 * np.cos(angles), 100 * np.sin(angles)]))
