"""The VISCA example, against a simulated head that this test starts on loopback."""

import importlib
import socket
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.simulated_heads import Head, waypoints

visca_over_ip = pytest.importorskip("visca_over_ip")

FOCAL = 160 / np.tan(np.radians(30))  # Pixels, for 60 degrees across 320.


class Camera(Head):
    """Obeys Pan-tiltDrive, 81 01 06 01 VV WW XX YY FF, where 1 is left or up, and 2 is right or down."""

    def __init__(self, delay):
        super().__init__(delay)
        self.socket, self.last = socket.socket(socket.AF_INET, socket.SOCK_DGRAM), None
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # The client binds the same port.
        self.socket.bind(("127.0.0.1", 0))

    def serve(self):
        while (packet := self.socket.recvfrom(64))[0]:
            message, sender = packet
            if message[8:12] == bytes.fromhex("81010601"):
                pan, tilt, sideways, upwards = message[12:16]
                self.last = (
                    3.4 * pan * {1: -1, 2: 1, 3: 0}[sideways],
                    3.4 * tilt * {1: 1, 2: -1, 3: 0}[upwards],
                )
                self.send(self.last)
            self.socket.sendto(bytes.fromhex("01110003") + message[4:8] + bytes.fromhex("9041ff"), sender)

    def accept(self, order):
        return order

    def move(self, tick):
        self.angle += self.order * tick


@pytest.fixture
def camera():
    camera = Camera(delay=0.25)
    server = threading.Thread(target=camera.serve, daemon=True)
    server.start()
    yield camera
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stopper:
        stopper.sendto(b"", camera.socket.getsockname())
    server.join(5)
    camera.socket.close()


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("visca_camera")


def test_follows_a_subject_learns_the_delay_and_stops_the_head(camera, example):
    subject = cv2.resize(np.random.default_rng(0).integers(0, 255, (4, 4, 3), np.uint8), (24, 24))
    targets, errors = waypoints([0, 2, 4, 6], [10, 10, 35, 35], tilt=5), []

    def frames():
        for pan, tilt in targets:
            errors.append(complex(pan, tilt) - camera.angle)
            right, up = np.radians([errors[-1].real, errors[-1].imag])
            x, y = 148 + FOCAL * np.tan(right), 78 - FOCAL * np.tan(up) / np.cos(right)
            yield camera.time, cv2.warpAffine(subject, np.array([[1, 0, x], [0, 1, y]]), (320, 180))
            camera.next_frame()

    client = visca_over_ip.Camera(*camera.socket.getsockname())
    try:
        *_, tracker = example.follow(client, frames(), 30, (197, 53, 24, 24), 60, 100)
    finally:
        client.close_connection()
    assert np.abs(errors[-15:]).max() < 1.5
    assert tracker.head.latency + tracker.head.lag == pytest.approx(0.25, abs=0.07)
    assert camera.last == (0, 0)


def test_it_has_no_default_address(example):
    with pytest.raises(SystemExit, match="2"):
        example.main(["--box", "0", "0", "9", "9"])
