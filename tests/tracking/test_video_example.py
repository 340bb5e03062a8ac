import cv2
import numpy as np
import pytest

from examples import pan_tilt_video


def test_follows_the_ball_in_a_video_file(tmp_path):
    source, output = str(tmp_path / "in.mp4"), str(tmp_path / "out.mp4")
    writer = cv2.VideoWriter(source, cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 360))
    for frame in pan_tilt_video.drawn_frames(200):
        writer.write(frame)
    writer.release()
    states = pan_tilt_video.main([source, "--box", *map(str, pan_tilt_video.BALL), "-o", output])
    assert set(states) == {"following", "coasting"}
    assert states.count("following") > 150
    frames = list(pan_tilt_video.recorded_frames(cv2.VideoCapture(output)))
    assert (len(frames), frames[0].shape) == (200, (150, 200, 3))
    with pytest.raises(SystemExit):
        pan_tilt_video.main(["-o", source])
    assert len(list(pan_tilt_video.recorded_frames(cv2.VideoCapture(source)))) == 200


def test_follows_the_walker_in_the_box_past_a_red_door_and_another_walker():
    random = np.random.default_rng(0)
    street = cv2.GaussianBlur(random.integers(60, 200, (240, 480, 3), np.uint8), (0, 0), 3)
    street[40:150, 200:260] = 30, 40, 220
    walker, other = (cv2.resize(random.integers(0, 255, (6, 3, 3), np.uint8), (20, 48)) for _ in range(2))

    def frames():
        for index in range(110):
            frame = street.copy()
            frame[90:138, 400 - 3 * index : 420 - 3 * index] = other
            frame[100:148, 60 + 3 * index : 80 + 3 * index] = walker
            yield frame

    views = pan_tilt_video.follow(frames(), 10, (60, 100, 20, 48), (120, 100), 200, 2)
    centres = np.array([centre for _, centre, _ in views])
    assert np.abs(centres - [(70 + 3 * index, 124) for index in range(110)])[15:].max() < 5
