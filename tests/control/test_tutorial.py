import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from dynamatch.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "heater.md"


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_tutorial_goes_from_a_csv_to_a_program_that_holds_its_set_point(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(block, {})
        elif language == "c":
            Path("main.c").write_text(block)
        for words in map(shlex.split, block.splitlines() if language == "sh" else []):
            if words[0] == "dynamatch":
                result = CliRunner().invoke(main, words[1:])
                assert result.exit_code == 0, result.output
            else:
                printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    _, temperatures, powers, statuses = zip(
        *(re.findall(r"[\d.]+", line) for line in printed.splitlines()), strict=True
    )
    assert float(powers[0]) == 100 and max(map(float, temperatures)) < 51 and set(statuses) == {"0"}
    assert float(temperatures[-1]) == pytest.approx(50, abs=0.02)
    assert float(powers[-1]) == pytest.approx((50 - 21) / 0.7, abs=0.3)
