import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pid_tuning.py"))


def test_some_gains_in_the_ranges_trip_the_plant():
    loop, gains = EXAMPLE["Loop"](0), {"gain": 30, "integral_time": 8, "derivative_time": 0}
    assert np.isnan([loop.run_cycle(gains) for _ in range(2)]).any()


@pytest.mark.parametrize("seed", range(3))
def test_small_steps_improve_the_loop_and_never_trip_it(seed):
    _, costs = EXAMPLE["tune"](80, 0.1, seed)
    assert np.isfinite(costs).all()
    assert costs[-10:].mean() < 0.6 * costs[0]


def test_runs_from_start_to_end(capsys):
    EXAMPLE["main"](["--trials", "5"])
    assert "tripped in 0 of 5" in capsys.readouterr().out
