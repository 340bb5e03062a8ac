import pytest
from PIL import Image

import dynamatch as dm


@pytest.fixture
def matcher():
    matcher = dm.Matcher({"steps": [1, 2, 4], "note": ["$\\bad{$"]}, deadline=0.003, seed=0)
    for _ in range(100):
        trial = matcher.ask()
        matcher.tell(trial, 8 / trial.settings["steps"], 1e-3 * trial.settings["steps"])
    return matcher


def test_results_and_table_hold_what_was_told(matcher):
    found = {result.settings["steps"]: result for result in matcher.results()}
    assert sum(result.trials for result in found.values()) == 100
    assert (found[2].cost, found[2].missed) == (4.0, 0.0)
    assert found[2].seconds == pytest.approx(0.002, rel=0.1)
    starred = [line.split() for line in repr(matcher).splitlines() if line.startswith("*")]
    assert [row[:5] for row in starred] == [["*", "2", "$\\bad{$", str(found[2].trials), "4"]]


def test_plot_marks_the_deadline_and_keeps_text_as_text(matcher, tmp_path):
    axes = matcher.plot(tmp_path / "plot.png").axes[0]
    assert list(axes.lines[-1].get_xdata()) == [3.0, 3.0]
    assert len(axes.collections[0].get_offsets()) == len(matcher.results())
    assert Image.open(tmp_path / "plot.png").format == "PNG"


def test_a_new_matcher_can_be_shown(tmp_path):
    matcher = dm.Matcher({"steps": [1, 2]})
    assert repr(matcher) == "Matcher of 2 settings after 0 trials"
    matcher.plot(tmp_path / "plot.svg")
    assert "<svg" in (tmp_path / "plot.svg").read_text()
