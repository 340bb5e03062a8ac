import importlib

from dynamatch.cli.first_run import compiling_meanwhile

MODULE = """
import pathlib
from dynamatch.jit import kernel

def leave_a_mark():
    pathlib.Path(__file__).with_name("mark").touch()

@kernel
def double(number):
    return 2 * number
"""


def test_another_process_helps_only_when_there_is_compiling_to_do(tmp_path, monkeypatch):
    (tmp_path / "marking.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "marking.py").write_text("raise SystemExit('a namesake in the working folder')")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    marking = importlib.import_module("marking")
    with compiling_meanwhile(marking.leave_a_mark):
        pass
    assert not (tmp_path / "mark").exists()
    with compiling_meanwhile(marking.leave_a_mark):
        assert marking.double(2) == 4
    assert (tmp_path / "mark").exists()
