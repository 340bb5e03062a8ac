import runpy
from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm

pytest.importorskip("osqp")
EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "mpc_osqp.py"))


def test_more_horizon_and_effort_steer_better():
    def cost(horizon, iterations):
        trial = dm.Matcher({"horizon": [horizon], "iterations": [iterations]}).ask()
        return EXAMPLE["run_move"](trial, np.random.default_rng(0), loaded=False)

    assert cost(25, 80) < 0.9 * min(cost(4, 80), cost(25, 5))


def test_runs_from_start_to_end(tmp_path, capsys):
    matcher = EXAMPLE["main"](["--trials", "8", "--plot", str(tmp_path / "plot.png")])
    assert matcher.trials == 8
    assert "With the load, the best is {'horizon'" in capsys.readouterr().out
    assert (tmp_path / "plot.png").exists()
