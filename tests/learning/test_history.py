import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import dynamatch as dm
from dynamatch.learning.actions import Actions
from dynamatch.learning.history import History
from dynamatch.learning.sensors import Sensors
from tests.learning.tasks import LINE, PLANE, THREE, Homing, reloaded, run_loop


class Echo(gymnasium.Env):
    """Pays 1 for repeating the bit that was shown a step ago. Without memory, that is a toss of a coin."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits = [int(self.np_random.integers(2))] * 2
        return self.bits[-1], {}

    def step(self, action):
        self.bits.append(int(self.np_random.integers(2)))
        return self.bits[-1], float(action == self.bits[-3]), False, len(self.bits) == 12, {}


class Slewing(Homing):
    """Its steps last a half, and it refuses a change of more than 0.2."""

    def reset(self, **options):
        self.last = 0.0
        return super().reset(**options)

    def step(self, action):
        assert abs(action[0] - self.last) <= 0.2 + 1e-6
        self.last = action[0]
        return *super().step(action)[:4], {"duration": 0.5}


def vectors(kind):
    return [lambda mode=mode: SyncVectorEnv([kind] * 3, autoreset_mode=mode) for mode in AutoresetMode]


def test_a_point_is_the_newest_readings_and_actions_first():
    history = History(Sensors(PLANE), Actions(spaces.Box(2, 4, (1,))), 2)
    start = history.start(np.array([1.0, 2.0]))
    assert start.tolist() == [1, 2, 3, 1, 2, 3]
    assert history.advance(start, np.array([4.0]), np.array([5.0, 6.0])).tolist() == [5, 6, 4, 1, 2, 3]
    assert history.names == ["x[0]", "x[1]", "action.lag1", "x[0].lag1", "x[1].lag1", "action.lag2"]


@pytest.mark.parametrize("make", [Echo, *vectors(Echo)])
def test_history_reveals_what_one_observation_hides(make, tmp_path):
    agent = reloaded(dm.learn(make(), 4000, history=2, time_constant=1.0), tmp_path)
    assert dm.evaluate(agent, make(), 10).mean == dm.evaluate(agent.act, Echo(), 10).mean == 10


def test_act_remembers_until_it_is_reset_and_a_copy_remembers_too():
    agent = dm.Agent(Echo.observation_space, Echo.action_space, history=2, time_constant=1.0)
    run_loop(agent, Echo(), 3000)
    assert [agent.act(bit) for bit in (1, 0, 0, 1)] == [1, 1, 0, 0]
    assert copy.deepcopy(agent).act(0) == 1
    agent.reset()
    assert agent.act(0) == 0


@pytest.mark.parametrize("options", [{}, {"levels": 3}, {"baseline": lambda x: -10 * x}])
@pytest.mark.parametrize("make", [Slewing, vectors(Slewing)[0]])
def test_rate_limits_hold_through_every_way_in(make, options):
    agent = dm.learn(make(), 4000, rate_limits=0.4, **options)
    assert dm.evaluate(agent, make(), 20).mean > -9  # Idling earns -15.
    run_loop(agent, Slewing(), 300)


@pytest.mark.parametrize(
    ("actions", "options", "cause"),
    [
        (THREE, {"history": 0}, "history"),
        (THREE, {"history": 200}, "limit is 256"),
        (THREE, {"rate_limits": 1}, "Box"),
        (spaces.Box(-1, 1, (2,)), {"rate_limits": [1, 2, 3]}, "one positive number or 2"),
        (spaces.Box(-1, 1, (2,)), {"rate_limits": 0}, "positive"),
    ],
)
def test_a_bad_option_is_named(actions, options, cause):
    with pytest.raises(dm.InputError, match=cause):
        dm.Agent(LINE, actions, **options)


def test_a_rate_limited_baseline_that_meets_the_target_is_verified_at_once():
    agent = dm.learn(Slewing(), 10_000, target=-9.0, baseline=lambda x: -3 * x, rate_limits=0.4, levels=21)
    assert (agent.run.stop, agent.steps, agent.follows_baseline) == ("target", 1, True)
