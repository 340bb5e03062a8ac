import io

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

import dynamatch as dm
from dynamatch.reports import maps
from dynamatch.reports.episode import moving_picture, record
from dynamatch.reports.learning import write_report

AWKWARD = "<b>$x^$</b>"


class Guess(gymnasium.Env):
    """Action 1 pays if the middle reading is positive. It never ends, and draws its steps in grey."""

    observation_space = spaces.Dict([(name, spaces.Box(-1, 1, ())) for name in ("a", AWKWARD, "c")])
    action_space = spaces.Discrete(2)

    def __init__(self, draws=False):
        self.metadata = {"render_modes": ["rgb_array"] * draws, "render_fps": 50}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.look(), {}

    def look(self):
        self.seen = {
            name: np.array(self.np_random.uniform(-1, 1), np.float32) for name in self.observation_space
        }
        return self.seen

    def step(self, action):
        self.steps += 1
        reward = float(action == (self.seen[AWKWARD] > 0))
        return self.look(), reward, False, False, {}

    def render(self):
        return np.full((30, 960, 3), self.steps // 4, np.uint8)


def limited():
    return gymnasium.wrappers.TimeLimit(Guess(), 25)


@pytest.fixture(scope="module")
def agent():
    return dm.learn(limited(), 4000, time_constant=0.5)


def test_the_recording_is_the_first_episode_of_an_evaluation(agent):
    guesser = dm.Agent(Guess.observation_space, Guess.action_space)
    recording = record(guesser, limited(), seed=3)
    assert recording.episode.total == dm.evaluate(guesser, limited(), 1, seed=3).mean
    assert recording.episode.total == (recording.actions[:, 0] == (recording.points[:, 1] > 0)).sum()
    assert len(record(agent, gymnasium.vector.SyncVectorEnv([limited] * 3)).points) == 25


def test_a_long_film_is_thinned_evenly_and_ends_at_the_end(agent):
    recording = record(agent, Guess(draws=True), max_steps=1000)
    assert [frame.convert("RGB").getpixel((0, 0))[0] for frame in recording.film.frames] == list(
        range(0, 251, 2)
    )
    assert recording.film.frames[0].size == (480, 15)
    assert "cut off" in recording.caption


def test_an_env_that_cannot_draw_gets_moving_plots(agent):
    picture = moving_picture(record(agent, limited()))
    assert "does not draw itself" in picture.caption
    assert Image.open(io.BytesIO(picture.data)).n_frames > 10


def test_a_failure_to_draw_costs_only_the_film(agent):
    env = gymnasium.wrappers.TimeLimit(Guess(draws=True), 5)
    env.unwrapped.render = lambda: None
    assert "cannot draw itself (TypeError" in moving_picture(record(agent, env)).caption


def test_importance_finds_the_sensor_that_decides(agent):
    losses = maps.importance(agent.policy, np.random.default_rng(0).uniform(-1, 1, (500, 3)))
    assert losses[1] > 10 * max(losses[0], losses[2])


def test_names_stay_text(agent, tmp_path):
    write_report(tmp_path / "page.html", agent, limited())
    page = (tmp_path / "page.html").read_text()
    assert "<td>&lt;b&gt;$x^$&lt;/b&gt;</td>" in page
    assert "<b>" not in page


def test_a_grid_with_one_sensor_and_no_finished_episode_has_a_page(tmp_path):
    env = gymnasium.make("FrozenLake-v1")
    env.unwrapped.metadata = {}
    agent = dm.GridAgent(env.observation_space, env.action_space).learn(env, 1)
    write_report(tmp_path / "page.html", agent, env)
    assert "too few steps to evaluate" in (tmp_path / "page.html").read_text()


def test_a_map_that_skips_uniform_blocks_has_every_pixel_of_convex_cells(agent):
    plane = maps.Plane((0, 1), np.array([[-1.0, 1.0], [-2.0, 0.5]]), np.zeros(3))

    def cells(points):
        return np.floor(3 * points[:, 0] + points[:, 1]) + 100 * np.floor(7.3 * points[:, 1])

    image = plane.regions(agent.policy, cells)
    assert np.array_equal(
        image, plane.sample(agent.policy, cells, (np.arange(len(image)) + 0.5) / len(image))
    )
