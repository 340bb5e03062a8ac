import csv
import json

import pytest
from click.testing import CliRunner

from dynamatch.cli import main


def reproduce(folder, *options):
    return CliRunner().invoke(main, ["reproduce", "lookahead", "-o", str(folder), *options])


def verdict(result, words):
    (claim,) = [each for each in result["claims"] if words in each["claim"]]
    return claim["verdict"]


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_writes_data_figures_and_verdicts(tmp_path):
    folder = tmp_path / "new" / "folder"
    result = json.loads(reproduce(folder, "--seeds", "10", "--json").stdout)
    assert list(result["settled"]) == [*map(str, range(155, 356, 25)), "brownian"]
    assert result["settled"]["355"] == [0, 1, 0, 0]
    assert result["settled"]["155"] == [0, 0, 0, 0]
    assert verdict(result, "look-ahead of 2.") == "holds"
    assert verdict(result, "takes time from the planner") == "fails"
    assert verdict(result, "Speeding up") == "holds in part"

    page = (folder / "index.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == len(list(folder.glob("*.png"))) == 7
    assert page.count("<td>fails</td>") == sum(each["verdict"] == "fails" for each in result["claims"])
    assert len(read(folder / "trials.csv")) == 10 * 600
    seeds = read(folder / "seeds.csv")
    for condition in read(folder / "conditions.csv"):
        settled = [row["settled"] for row in seeds if row["condition"] == condition["condition"]]
        assert settled.count("2") / 10 == float(condition["settled_2"])


def test_verdicts_follow_the_data_when_read_as_printed(tmp_path):
    options = ["--seeds", "1", "--as-printed", "--limit", "200", "--trials", "120", "--json"]
    result = json.loads(reproduce(tmp_path, *options).stdout)
    assert result["settled"] == {name: [0, 0, 0, 0] for name in ("200", "255", "355", "brownian")}
    assert verdict(result, "look-ahead of 2.") == "fails"


@pytest.mark.parametrize(
    ("options", "named"),
    [(["--seeds", "0"], "seeds"), (["--seeds", "999999"], "seeds"), (["--view", "nan"], "view")],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, options, named):
    result = reproduce(tmp_path / "out", *options)
    assert (result.exit_code, named in result.stderr, (tmp_path / "out").exists()) == (2, True, False)
