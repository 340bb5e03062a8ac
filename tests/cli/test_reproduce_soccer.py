import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

from dynamatch.cli import main

ARMS = ["coarse", "fine", "refined", "refined_per_transition", "refined_from_zero", "adaptive"]


def reproduce(folder, *options):
    return CliRunner().invoke(main, ["reproduce", "soccer", "-o", str(folder), *options])


def test_writes_data_figures_and_verdicts(tmp_path):
    result = json.loads(reproduce(tmp_path, "--seeds", "2", "--json").stdout)
    success = result["success"]
    assert list(success) == ARMS
    assert np.shape(list(success.values())) == (6, 2000)
    assert np.mean(success["adaptive"][-200:]) > 0.8

    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == len(list(tmp_path.glob("*.png"))) == 4
    assert page.count("<td>fails</td>") == sum(each["verdict"] == "fails" for each in result["claims"])
    with open(tmp_path / "seeds.csv", newline="") as file:
        ends = [float(row["success_end"]) for row in csv.DictReader(file) if row["arm"] == "fine"]
    assert np.mean(ends) == pytest.approx(np.mean(success["fine"][-200:]))


def test_the_smallest_run_works(tmp_path):
    result = json.loads(reproduce(tmp_path, "--seeds", "1", "--trials", "2", "--json").stdout)
    assert len(result["success"]["refined"]) == 2


@pytest.mark.parametrize(
    ("options", "named"),
    [(["--seeds", "0"], "seeds"), (["--refine-at", "2000"], "refine_at"), (["--spread", "nan"], "spread")],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, options, named):
    result = reproduce(tmp_path / "out", *options)
    assert (result.exit_code, named in result.stderr, (tmp_path / "out").exists()) == (2, True, False)
