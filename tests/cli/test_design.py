import json

import pytest
from click.testing import CliRunner

import dynamatch as dm
from dynamatch.cli import main
from tests.control.plants import PLANTS, model_of


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PLANTS["oven"][0].save("oven.npz")
    PLANTS["coupled"][0].save("coupled.npz")


def design(line):
    return CliRunner().invoke(main, ["design", *line.split()])


def test_it_saves_a_controller_and_a_page_and_can_be_run_again(tmp_path):
    for _ in range(2):
        result = design("oven.npz --limits 0:100 -o mpc.npz --report page.html --json")
        assert result.exit_code == 0, result.output
    printed, (loop,) = json.loads(result.stdout), dm.tune_pid(*PLANTS["oven"])
    assert printed["lookahead"] == dm.load("mpc.npz").lookahead
    assert printed["pid"] == [{**loop._asdict(), "input": "gas", "output": "heat"}]
    assert printed["error"]["mpc"] < printed["error"]["pid"]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3 and f"{loop.kp:.4g}" in page
    assert "policy_step" in CliRunner().invoke(main, ["export", "mpc.npz", "--to", "c"]).stdout


def test_each_kind_of_limit_reaches_the_controller():
    result = design("coupled.npz --limits -4:4,-3:3 --rate-limits ,0.5 --output-limits :2, --weights 1,2")
    assert "PID for y1 by u2" in result.stdout and "Saved to coupled-mpc.npz" in result.stdout
    inf, limits = float("inf"), [each.tolist() for each in dm.load("coupled-mpc.npz").survey.limits]
    assert limits == [[[-4, 4], [-3, 3]], [inf, 0.5], [[-inf, 2], [-inf, inf]], [1, 2]]


def test_falling_short_still_saves():
    model_of([[0.5]], [[1]], [[1]], [3]).save("wild.npz")
    for line, reason in [
        ("wild.npz --limits -2:2", "no tuning"),
        ("oven.npz --limits 0:100 --deadline 1e-9", "longer"),
    ]:
        result = design(f"{line} -o out.npz --force")
        assert result.exit_code == 1 and reason in result.stderr
        assert isinstance(dm.load("out.npz"), dm.MPC)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("oven.npz --limits 0-100", "LOW:HIGH"),
        ("oven.npz --limits 0:hot", "not a number"),
        ("coupled.npz --limits 0:100", "for each of u1, u2"),
        ("oven.npz --limits 0:100 -o coupled.npz", "--force"),
        ("oven.npz --limits 0:100 -o oven.npz --force", "destroy"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(line, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = design(line)
    assert result.exit_code == 2 and message in result.stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
