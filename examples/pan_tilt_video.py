"""Drive a virtual pan-tilt window over a video, following a coloured object, and save what it sees.

The detector looks only inside the window, as a real camera's would, and its result arrives late.

    python examples/pan_tilt_video.py [VIDEO] [--colour R G B] [--view W H] [--speed V] [-o followed.mp4]

With no VIDEO it draws its own clip, of an orange ball that swings behind a post.
"""

import argparse
import math
from collections import deque
from pathlib import Path

import cv2
import numpy as np

import dynamatch as dm

ORANGE = (255, 120, 0)


def drawn_frames(count=360):
    background = np.full((360, 640, 3), 235, np.uint8)
    background[::40], background[:, ::40] = 190, 190
    for index in range(count):
        frame, angle = background.copy(), min(index / 120, 1) * math.sin(index / 11)
        cv2.circle(
            frame, (round(320 + 260 * math.sin(angle)), round(260 * math.cos(angle))), 9, ORANGE[::-1], -1
        )
        frame[:, 380:425] = 90
        yield frame


def recorded_frames(video):
    while (frame := video.read()[1]) is not None:
        yield frame


def detect(picture, colour):
    """The offset from the picture's centre to the largest patch of this colour, or None."""
    bgr = np.array(colour[::-1])
    _, _, patches, centres = cv2.connectedComponentsWithStats(cv2.inRange(picture, bgr - 60, bgr + 60))
    areas = patches[1:, cv2.CC_STAT_AREA]  # Patch 0 is the background.
    if areas.max(initial=0) < 20:
        return None
    return centres[1 + areas.argmax()] - (np.array(picture.shape[1::-1]) - 1) / 2


def follow(frames, fps, view, speed, delay, colour):
    """Yield the window's picture and the tracker's state for each frame. `delay` is in frames."""
    tracker = None
    for index, frame in enumerate(frames):
        if tracker is None:
            size, half = np.array(frame.shape[1::-1]), np.divide(view, 2)
            if any(view > size):
                raise SystemExit(f"--view must fit in the video, which is {size[0]} x {size[1]}")
            travel = np.column_stack([half, size - half])
            camera = dm.Camera(view, speed, latency=delay / fps, travel=travel, home=size / 2)
            tracker = dm.Tracker(camera, period=1 / fps, seed=0)
            # Start on the object, if the first frame shows it.
            first = detect(frame, colour)
            start = np.clip(size / 2 + (0 if first is None else first), half, size - half)
            positions = deque([start] * (delay + 1))
        position = positions.popleft()
        picture = cv2.getRectSubPix(frame, tuple(view), tuple(position - 0.5))
        command = tracker.step(index / fps, detect(picture, colour), position)
        positions.append(command.position)
        yield picture, command.state


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", nargs="?", type=Path)
    parser.add_argument("--colour", nargs=3, type=int, default=ORANGE, metavar=("R", "G", "B"))
    parser.add_argument("--view", nargs=2, type=int, default=(200, 150), metavar=("W", "H"))
    parser.add_argument("--speed", type=float, default=600, help="pixels a second")
    parser.add_argument("--delay", type=int, default=3, help="frames of latency")
    parser.add_argument("-o", "--output", type=Path, default=Path("followed.mp4"))
    options = parser.parse_args(arguments)

    frames, fps = drawn_frames(), 30.0
    if options.video:
        video = cv2.VideoCapture(str(options.video))
        if not video.isOpened():
            parser.error(f"OpenCV cannot open {options.video}")
        if options.output.resolve() == options.video.resolve():
            parser.error("the output would overwrite the video")
        frames, fps = recorded_frames(video), video.get(cv2.CAP_PROP_FPS) or fps
    writer = cv2.VideoWriter(str(options.output), cv2.VideoWriter.fourcc(*"mp4v"), fps, tuple(options.view))
    if not writer.isOpened():
        parser.error(f"OpenCV cannot write {options.output}")
    states = []
    for picture, state in follow(frames, fps, options.view, options.speed, options.delay, options.colour):
        cv2.putText(picture, state, (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0))
        writer.write(picture)
        states.append(state)
    writer.release()
    print(
        f"Wrote {options.output}. Frames:",
        ", ".join(f"{states.count(each)} {each}" for each in dict.fromkeys(states)),
    )
    return states


if __name__ == "__main__":
    main()
