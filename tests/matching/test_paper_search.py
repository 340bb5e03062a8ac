import math

import numpy as np
import pytest

import dynamatch as dm


def settled_share(scale):
    matcher, chosen = dm.Matcher({"k": range(4)}, seed=0, strategy="paper"), []
    for _ in range(600):
        trial = matcher.ask()
        chosen.append(trial.settings["k"])
        matcher.tell(trial, scale * [30.0, 12.0, 0.8, math.nan][chosen[-1]])
    return np.mean(np.array(chosen[-200:]) == 2), matcher.best()


def test_settles_at_the_papers_scale_and_not_at_a_much_larger_one():
    assert settled_share(1.0) == (1.0, {"k": 2})
    assert settled_share(30_000.0)[0] < 0.4


def test_refuses_what_the_papers_learner_cannot_do():
    with pytest.raises(dm.InputError, match="deadline"):
        dm.Matcher({"k": [1]}, deadline=1.0, strategy="paper")
    with pytest.raises(dm.InputError, match="1,024"):
        dm.Matcher({"k": range(1025)}, strategy="paper")
    matcher = dm.Matcher({"k": [1, 2]}, strategy="paper")
    with pytest.raises(dm.InputError, match="context"):
        matcher.ask([1.0])
    trial = matcher.ask()
    with pytest.raises(dm.InputError, match="positive"):
        matcher.tell(trial, -1.0)
    matcher.tell(trial, 1.0)
    assert matcher.trials == 1
