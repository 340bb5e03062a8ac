"""Matchers as each released format wrote them. Never make these files again."""

import json
from pathlib import Path

import pytest

import dynamatch as dm

FILES = sorted((Path(__file__).parents[1] / "released").glob("format-*/matcher_*.npz"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_it_opens_whole_and_learns_on(file, tmp_path):
    then, matcher = json.loads(file.with_suffix(".json").read_text()), dm.load(file)
    matcher.save(tmp_path / "again.npz")
    for each in (matcher, dm.load(tmp_path / "again.npz")):
        assert (each.trials, each.missed, each.cells) == (then["trials"], then["missed"], then["cells"])
        assert json.dumps([[context, each.best(context)] for context, _ in then["best"]]) == json.dumps(
            then["best"]
        )
        for result, (settings, *measured) in zip(each.results(), then["results"], strict=True):
            assert json.dumps(result.settings) == json.dumps(settings)
            assert result[1 : len(measured) + 1] == pytest.approx(measured)
    for _ in range(50):
        trial = matcher.ask(then["best"][0][0])
        assert trial.settings["horizon"] != 10  # None of them allows it.
        matcher.tell(trial, 1.0, elapsed=0.001)
    assert matcher.trials == then["trials"] + 50


def test_every_format_has_files():
    assert {file.parent.name for file in FILES} == {"format-1", "format-2"}
