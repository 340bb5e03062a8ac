"""Drive a virtual pan-tilt window over a video, following what is in a box, and save what the window sees.

The detector looks only inside the window, as a real camera's would, and the window moves late.

    python examples/pan_tilt_video.py VIDEO --box X Y W H [--view W H] [--speed V] [-o followed.mp4]

The box is in the first frame, in pixels from its top left corner. With no VIDEO, it draws its own clip, of a
ball that swings behind a post.
"""

import argparse
import itertools
import math
from collections import deque
from pathlib import Path

import cv2
import numpy as np

import dynamatch as dm

BALL = (306, 246, 28, 28)  # Its box in the first frame of the drawn clip.


def drawn_frames(count=360):
    background = np.full((360, 640, 3), 235, np.uint8)
    background[::40], background[:, ::40] = 215, 215
    for index in range(count):
        frame, angle = background.copy(), min(index / 120, 1) * math.sin(index / 11)
        centre = round(320 + 260 * math.sin(angle)), round(260 * math.cos(angle))
        cv2.circle(frame, centre, 9, (0, 120, 255), -1)
        frame[:, 380:425] = 90
        yield frame


def recorded_frames(video):
    while (frame := video.read()[1]) is not None:
        yield frame


class Template:
    """Finds a patch by normalised correlation, and slowly takes on its looks. Any detector would do."""

    def __init__(self, picture, box):
        x, y, width, height = box
        if (
            min(x, y) < 0
            or min(width, height) < 4
            or x + width > picture.shape[1]
            or y + height > picture.shape[0]
        ):
            raise SystemExit(
                f"--box must lie in the picture, which is {picture.shape[1]} x {picture.shape[0]}"
            )
        self.patch, self.size = np.float32(picture[y : y + height, x : x + width]), np.array([width, height])
        self.centre, self.missed = np.array([x, y]) + self.size / 2, 0

    def find(self, picture, corner=(0, 0)):
        """The patch's centre in pixels, or None. `corner` is where this picture lies in the first."""
        scores = cv2.matchTemplate(np.float32(picture), self.patch, cv2.TM_CCOEFF_NORMED)
        rows, columns = np.indices(scores.shape)
        x, y = self.centre - corner - self.size / 2
        # Of two that look alike, take the nearer, and less so the longer it has been missing.
        distances = np.hypot(columns - x, rows - y) / (self.size.max() * (1 + self.missed))
        row, column = np.unravel_index((scores - 0.1 * distances).argmax(), scores.shape)
        if scores[row, column] < 0.55:
            self.missed += 1
            return None
        match = picture[row : row + self.size[1], column : column + self.size[0]]
        self.patch += 0.15 * (match - self.patch)
        found = np.array([column, row]) + self.size / 2
        self.centre, self.missed = found + corner, 0
        return found


def follow(frames, fps, box, view, speed, delay):
    """Yield the window's picture, its centre and the tracker's state for each frame. `delay` is in frames."""
    first = next(frames, None)
    if first is None:
        raise SystemExit("the video has no frames")
    size, half, detector = np.array(first.shape[1::-1]), np.divide(view, 2), Template(first, box)
    if any(view > size) or any(view <= detector.size):
        raise SystemExit(f"--view must be larger than the box, and fit in the video: {size[0]} x {size[1]}")
    camera = dm.Camera(view, speed, latency=delay / fps, travel=np.column_stack([half, size - half]))
    tracker = dm.Tracker(camera, period=1 / fps, seed=0)
    positions = deque([np.clip(detector.centre, half, size - half)] * (delay + 1))
    for index, frame in enumerate(itertools.chain([first], frames)):
        position = positions.popleft()
        picture = cv2.getRectSubPix(frame, tuple(view), tuple(position - 0.5))
        found = detector.find(picture, position - half)
        command = tracker.step(index / fps, None if found is None else found - half, position)
        positions.append(command.position)
        yield picture, position, command.state


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", nargs="?", type=Path)
    parser.add_argument("--box", nargs=4, type=int, metavar=("X", "Y", "W", "H"), help="what to follow")
    parser.add_argument("--view", nargs=2, type=int, default=(200, 150), metavar=("W", "H"))
    parser.add_argument("--speed", type=float, default=600, help="pixels a second")
    parser.add_argument("--delay", type=int, default=3, help="frames of latency")
    parser.add_argument("-o", "--output", type=Path, default=Path("followed.mp4"))
    parser.add_argument("--force", action="store_true", help="replace the output")
    options = parser.parse_args(arguments)

    frames, fps = drawn_frames(), 30.0
    if options.video:
        if not options.box:
            parser.error("say what to follow, with --box X Y W H in the first frame")
        video = cv2.VideoCapture(str(options.video))
        if not video.isOpened():
            parser.error(f"OpenCV cannot open {options.video}")
        if options.output.resolve() == options.video.resolve():
            parser.error("the output would overwrite the video")
        frames, fps = recorded_frames(video), video.get(cv2.CAP_PROP_FPS) or fps
    if options.output.exists() and not options.force:
        parser.error(f"{options.output} exists: choose another name with -o, or replace it with --force")
    views = follow(frames, fps, options.box or BALL, options.view, options.speed, options.delay)
    first = next(views)  # A mistake in the options shows here, before anything is written.
    writer = cv2.VideoWriter(str(options.output), cv2.VideoWriter.fourcc(*"mp4v"), fps, tuple(options.view))
    if not writer.isOpened():
        parser.error(f"OpenCV cannot write {options.output}")
    states = []
    for picture, _, state in itertools.chain([first], views):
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
