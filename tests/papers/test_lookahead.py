import numpy as np
import pytest

import dynamatch as dm
from dynamatch.papers.evidence import Claim, mean_band, spread_band
from dynamatch.papers.lookahead.experiment import measure
from dynamatch.papers.lookahead.setups import AS_PRINTED, changed
from dynamatch.papers.lookahead.simulation import Setup, run

TRUE_MODEL = changed(Setup(), model_noise=0, model_step=0)


@pytest.mark.parametrize(
    ("lookahead", "limit", "camera_x", "error"),
    [
        (1, 355, [282.843, 386.370, 103.528, -251.472, -386.370], 9840.976),
        (2, 255, [282.843, 293.970, 72.650, -182.350, -269.938], 235952.409),
    ],
)
def test_exact_values(lookahead, limit, camera_x, error):
    record = run(changed(TRUE_MODEL, limit=limit), seed=0)
    path = record.paths[lookahead]
    assert path[:5, 2] == pytest.approx(camera_x, abs=1e-3)
    assert np.abs(path[:, :2] - path[:, 2:]).max() <= 150
    assert 30 * record.errors[record.choices == lookahead][0] == pytest.approx(error, abs=1e-3)


def test_a_lookahead_of_1_loses_the_target_at_255():
    path = run(TRUE_MODEL, seed=0).paths[1]
    assert path[:4, 2] == pytest.approx([282.843, 386.370, 131.370, -123.630], abs=1e-3)
    assert abs(path[3, 0] - path[3, 2]) == pytest.approx(159.213, abs=1e-3)
    assert np.linalg.norm(path[4, 2:] - path[3, 2:]) == pytest.approx(100)  # It searches.


@pytest.mark.parametrize(
    ("condition", "lookahead"), [({"brownian": True}, 0), ({"limit": 355}, 1), ({"limit": 255}, 2)]
)
def test_seeds_settle_as_published_but_not_as_printed(condition, lookahead):
    seeds = range(1000, 1100)
    assert measure(changed(Setup(), **condition), seeds).shares[lookahead] >= 0.95
    assert measure(changed(Setup(), **condition, **AS_PRINTED), seeds).shares.sum() == 0


def test_threads_do_not_change_a_seeds_result():
    outcome = measure(Setup(), range(3, 11))
    assert outcome.late_error.tolist() == pytest.approx(
        [run(Setup(), s).errors[-100:].mean() for s in range(3, 11)]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "changes",
    [
        {"model_step": 1, "printed_error": True},
        {"model_noise": 0, "printed_error": True, "limit": 1e6},
        {"reward_scale": 0, "frames": 1, "trials": 10, "iterations": 0},
    ],
)
def test_extreme_parameters_give_finite_results(changes):
    outcome = measure(changed(Setup(), **changes), range(2))
    assert all(np.isfinite(each).all() for each in (outcome.values, *outcome.errors, *outcome.probabilities))


@pytest.mark.parametrize("changes", [{"trials": 1}, {"step": 2}, {"colour": 1}, {"frames": 100_000}])
def test_bad_parameters_are_named(changes):
    with pytest.raises(dm.InputError, match=next(iter(changes))):
        changed(Setup(), **changes)


def test_bands():
    assert mean_band(np.array([1.0, 3.0])) == pytest.approx((2, 2 - 1.96, 2 + 1.96))
    assert spread_band(np.arange(11.0)) == pytest.approx((5, 1, 9))


@pytest.mark.parametrize(
    ("passed", "verdict"), [([True, True], "holds"), ([True, False], "holds in part"), ([False], "fails")]
)
def test_verdicts(passed, verdict):
    assert Claim("", "", "", "", passed).verdict == verdict
