"""`dynamatch/Soccer-v0`: the task of Kawamura et al., in which a robot pushes a ball into a goal.

Lengths are in metres and times in seconds. The goal line is x = 0, and play is on its negative side.
"""

import math
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw

from dynamatch.errors import InputError, finite_number
from dynamatch.jit import routine
from dynamatch.learning.simulator import Simulator

STEP = 0.1
MAX_STEPS = 600
SPREAD = 0.15
MOUTH = 0.75  # Half of the goal's width.
PITCH = (4.1, 2.3)  # How far the ball may go from the goal line, and to each side.
SURROUND = (4.4, 2.6)  # The same for the robot.
ROBOT_START = (-2.4, 0.4, 0.8)  # The middle's x, and how far x and y vary at a spread of 1.
BALL_START = (-1.1, 0.3, 0.5)
_SPEEDS, _TURN_RATES = (0.5, 0.4, 0.4), (0.0, 0.8, -0.8)
_TURNS = np.exp(1j * STEP * np.array(_TURN_RATES))
_ROLLING = 0.9  # The share of its velocity that the ball keeps each step.
_ROBOT_RADIUS, _BALL_RADIUS = 0.2, 0.11
_CONTACT = _ROBOT_RADIUS + _BALL_RADIUS
_KICK = 1.5
_SIGHT = 5.0  # Anything further reads as this far.
_PIXELS = 100  # To a metre.

# Where each (x, y) pair is in the state. The heading is a unit vector. The spread is kept there too, so that
# one compilation serves every spread.
ROBOT, HEADING, BALL, VELOCITY, _SPREAD = 0, 2, 4, 6, 8


class SoccerEnv(Simulator):
    """A robot with an all-round camera goes straight, left or right. A goal pays 1, and ends the trial.

    It observes the ball's distance and bearing, and the goal's distance, bearing and angular width.
    `spread`, from 0 to 1, scales the regions in which the robot and the ball start.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP)}  # type: ignore[misc]

    def __init__(self, spread: float = SPREAD, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be None or 'rgb_array', got {render_mode!r}")
        self.render_mode = render_mode
        low, high = np.array([[0, -np.pi, 0, -np.pi, 0], [_SIGHT, np.pi, _SIGHT, np.pi, np.pi]])
        super().__init__(
            _reset,
            _step,
            spaces.Box(low, high, dtype=np.float64),
            spaces.Discrete(len(_SPEEDS)),
            max_steps=MAX_STEPS,
            observe=_observe,
            state_size=_SPREAD + 1,
        )
        self.state[_SPREAD] = finite_number("spread", spread, 0, 1)

    def render(self) -> np.ndarray | None:
        """The pitch from above, with the goal on the right."""
        if self.render_mode is None:
            return None
        corner = complex(-SURROUND[0] - 0.2, SURROUND[1] + 0.2)

        def pixels(*places: complex) -> list[tuple[float, float]]:
            return [(_PIXELS * (each - corner).real, _PIXELS * (corner - each).imag) for each in places]

        robot, ball = _get(self.state, ROBOT), _get(self.state, BALL)
        picture = Image.new(
            "RGB", (round(_PIXELS * (0.6 - corner.real)), round(_PIXELS * 2 * corner.imag)), "seagreen"
        )
        pen = ImageDraw.Draw(picture)
        pen.rectangle(pixels(complex(-PITCH[0], PITCH[1]), complex(0, -PITCH[1])), outline="white", width=2)
        pen.rectangle(pixels(complex(0, MOUTH), complex(0.4, -MOUTH)), fill="gold", outline="white", width=2)
        for centre, radius, colour in (robot, _ROBOT_RADIUS, "navy"), (ball, _BALL_RADIUS, "orangered"):
            pen.ellipse(pixels(centre - radius * (1 - 1j), centre + radius * (1 - 1j)), fill=colour)
        pen.line(pixels(robot, robot + _ROBOT_RADIUS * _get(self.state, HEADING)), fill="white", width=3)
        return np.array(picture)


@routine
def _get(state: np.ndarray, pair: int) -> complex:
    """Plane vectors are complex numbers, so that multiplying turns them."""
    return complex(state[pair], state[pair + 1])


@routine
def _put(state: np.ndarray, pair: int, vector: complex) -> None:
    state[pair], state[pair + 1] = vector.real, vector.imag


@routine
def _length(vector: complex) -> float:
    return math.sqrt(vector.real**2 + vector.imag**2)  # Several times as quick as abs().


@routine
def _angle(vector: complex, reference: complex) -> float:
    """Anticlockwise from `reference`."""
    turned = vector * reference.conjugate()
    return math.atan2(turned.imag, turned.real)


@routine
def _outside(place: complex, limits: tuple[float, float]) -> bool:
    return place.real > 0.0 or place.real < -limits[0] or abs(place.imag) > limits[1]


def _reset(state: np.ndarray, rng: np.random.Generator) -> None:
    spread = state[_SPREAD]
    for pair, (middle, along, across) in (ROBOT, ROBOT_START), (BALL, BALL_START):
        state[pair] = middle + along * rng.uniform(-spread, spread)
        state[pair + 1] = across * rng.uniform(-spread, spread)
    heading = math.pi / 2 * rng.uniform(-spread, spread)
    _put(state, HEADING, complex(math.cos(heading), math.sin(heading)))
    _put(state, VELOCITY, 0j)


def _step(state: np.ndarray, action: int, rng: np.random.Generator) -> tuple[float, bool, float]:
    if not 0 <= action < len(_SPEEDS):
        raise InputError("a soccer action must be 0 (straight), 1 (left) or 2 (right)")
    heading = _get(state, HEADING) * _TURNS[action]
    drive = _SPEEDS[action] * heading
    robot = _get(state, ROBOT) + STEP * drive
    ball = _get(state, BALL) + STEP * _get(state, VELOCITY)
    velocity = _ROLLING * _get(state, VELOCITY)
    gap = _length(ball - robot)
    if gap < _CONTACT:
        line = (ball - robot) / gap if gap > 0.0 else heading
        ball = robot + _CONTACT * line
        closing = ((drive - velocity) * line.conjugate()).real
        velocity += _KICK * max(closing, 0.0) * line
    for pair, vector in (ROBOT, robot), (HEADING, heading), (BALL, ball), (VELOCITY, velocity):
        _put(state, pair, vector)
    scored = ball.real > 0.0 and abs(ball.imag) < MOUTH
    return 1.0 if scored else 0.0, _outside(ball, PITCH) or _outside(robot, SURROUND), STEP


def _observe(state: np.ndarray, out: np.ndarray) -> None:
    robot, heading = _get(state, ROBOT), _get(state, HEADING)
    ball, goal = _get(state, BALL) - robot, -robot
    out[0], out[1] = min(_length(ball), _SIGHT), _angle(ball, heading)
    out[2], out[3] = min(_length(goal), _SIGHT), _angle(goal, heading)
    out[4] = abs(_angle(goal + 1j * MOUTH, goal - 1j * MOUTH))
