import cv2

from examples import pan_tilt_video


def test_follows_the_ball_in_a_video_file(tmp_path):
    source, output = str(tmp_path / "in.mp4"), str(tmp_path / "out.mp4")
    writer = cv2.VideoWriter(source, cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 360))
    for frame in pan_tilt_video.drawn_frames(200):
        writer.write(frame)
    writer.release()
    states = pan_tilt_video.main([source, "-o", output])
    assert set(states) == {"following", "coasting"}
    assert states.count("following") > 160
    frames = list(pan_tilt_video.recorded_frames(cv2.VideoCapture(output)))
    assert (len(frames), frames[0].shape) == (200, (150, 200, 3))
