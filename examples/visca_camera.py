"""Keep a subject in the view of a VISCA-over-IP camera, through the visca-over-ip package.

    python examples/visca_camera.py ADDRESS STREAM --box X Y W H [--field-of-view 60] [--speed 100]

ADDRESS is the camera's. STREAM is its video, as a URL or a device number, and the box marks the subject in
the first frame. The tracker is told nothing of the stream's delay or the head's, and learns both.
Ctrl-C stops it.
"""

import argparse
import contextlib
import itertools
import time

import cv2
import numpy as np
import visca_over_ip
from pan_tilt_video import Template, recorded_frames

import dynamatch as dm

MOST_STEPS = np.array([24, 20])  # VISCA's fastest speeds, for pan and tilt.


def follow(head, frames, fps, box, field_of_view, speed, flip=False):
    """Drive `head` from (time, picture) pairs, and yield the tracker after each. It ends with a stop."""
    per_step = speed / MOST_STEPS[0]  # Roughly so on most heads. The tracker learns the scale.
    signs = np.array([1, -1]) * (-1 if flip else 1)  # The package sends right and down for positive speeds.
    first = next(frames)
    size, detector = first[1].shape[1::-1], Template(first[1], box)
    view = field_of_view, 2 * dm.pixel_to_angle((size[0] / 2, 0), size, field_of_view)[1]
    tracker = dm.Tracker(dm.Camera(view, per_step * MOST_STEPS, moves="velocity"), period=1 / fps)
    remainder = np.zeros(2)
    try:
        for captured, picture in itertools.chain([first], frames):
            pixel = detector.find(picture)
            offset = None if pixel is None else dm.pixel_to_angle(pixel, size, field_of_view)
            # Carrying what rounding loses on to the next frame lets whole steps add up to any speed.
            wanted = tracker.step(captured, offset).velocity / per_step + remainder
            steps = np.round(wanted)
            remainder, speeds = (
                wanted - steps,
                np.clip(signs * steps, -MOST_STEPS, MOST_STEPS).astype(int).tolist(),
            )
            head.pantilt(*speeds)  # In every frame, even a stop, since a packet may be lost.
            yield tracker
    finally:
        head.pantilt(0, 0)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("address")
    parser.add_argument("stream")
    parser.add_argument("--box", nargs=4, type=int, required=True, metavar=("X", "Y", "W", "H"))
    parser.add_argument("--port", type=int, default=52381)
    parser.add_argument("--field-of-view", type=float, default=60, help="degrees across, at this zoom")
    parser.add_argument("--speed", type=float, default=100, help="degrees a second at the fastest pan")
    parser.add_argument("--flip", action="store_true", help="for a head that turns the wrong way")
    options = parser.parse_args(arguments)

    dm.Tracker(dm.Camera(1, 1), 1.0)  # The first one compiles, which must not leave frames to pile up.
    video = cv2.VideoCapture(int(options.stream) if options.stream.isdigit() else options.stream)
    if not video.isOpened():
        parser.error(f"OpenCV cannot open {options.stream}")
    frames = ((time.monotonic(), picture) for picture in recorded_frames(video))
    head = visca_over_ip.Camera(options.address, options.port)
    fps = video.get(cv2.CAP_PROP_FPS) or 30.0
    steps = follow(head, frames, fps, options.box, options.field_of_view, options.speed, options.flip)
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(steps):
        for tracker in steps:
            print("latency {:.2f} s, lag {:.2f} s, gain {:.2f}".format(*tracker.head), end="\r")
    head.close_connection()
    print()


if __name__ == "__main__":
    main()
