"""A command that is stopped while it writes leaves each earlier file whole, and no half of a new one.

Whenever the command opens a file to write, the process forks, and the copy is signalled at its first write.
"""

import io
import os
import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from dynamatch.cli import main

RELEASED = Path(__file__).parents[1] / "released" / "format-2"
EARLIER = b"an earlier result"
COMMANDS = {  # The files that a line writes have "out" in their names.
    "identify": "identify --demo -o out.npz --report out.html --test-signal out.csv",
    "design": "design {}/model.npz --limits -9:9 -o out.npz --report out.html",
    "export": "export {}/agent.npz --to c -o out.h",
    "distill": "distill {}/agent.npz --leaves 2 -o out.npz",
    "learn": "learn FrozenLake-v1 --steps 300 -o out.npz --report out.html",
    "track": "track walk.csv --fps 10 --view 9 9 --speed 9 --report out.html",
}

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
_listeners = []
sys.addaudithook(lambda event, details: event == "open" and [each(*details) for each in _listeners])


def signal_at_next_write(number):
    def watch(frame, event, function):
        file = getattr(function, "__self__", None) if event == "c_return" else None
        if isinstance(file, io.BufferedWriter | io.TextIOWrapper) and function.__name__ == "write":
            sys.setprofile(None)
            file.flush()
            signal.raise_signal(number)

    sys.setprofile(watch)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def stopped_at_each_file(words, folder, signals=(signal.SIGKILL, signal.SIGINT)):
    """Run a command. For each stop, return the signal, the exit status and the names of what it changed."""
    stops, parent = [], os.getpid()

    def fork(path, mode, flags):
        if not flags & os.O_ACCMODE or isinstance(path, int) or Path(path).resolve().parent != folder:
            return
        for number in signals:
            before = contents(folder)
            if not (child := os.fork()):
                _listeners.clear()
                return signal_at_next_write(number)
            status, after = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), contents(folder)
            stops.append((number, status, {name for name, _ in before.items() ^ after.items()}))
            for name in after.keys() - before.keys():
                (folder / name).unlink()

    _listeners.append(fork)
    usual, status = signal.signal(signal.SIGINT, signal.default_int_handler), 1  # A background job has none.
    try:
        result = CliRunner().invoke(main, words)
        status = result.exit_code
    finally:
        if os.getpid() != parent:
            os._exit(status)
        _listeners.clear()
        signal.signal(signal.SIGINT, usual)
    assert status == 0, result.output
    return stops


@pytest.mark.parametrize("command", COMMANDS)
def test_earlier_files_survive(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("walk.csv").write_text("x,y\n" + "".join(f"{row / 10},{row % 7 / 20}\n" for row in range(40)))
    words = [word.format(RELEASED) for word in COMMANDS[command].split()]
    outputs = [Path(word) for word in words if word.startswith("out.")]
    for output in outputs:
        output.write_bytes(EARLIER)
    stops = stopped_at_each_file([*words, "--force"], tmp_path)
    assert len(stops) == 2 * len(outputs)
    for number, status, changed in stops:
        if number == signal.SIGINT:
            assert (status, changed) == (130, set())
        else:
            (left,) = changed
            assert status == -number and left.startswith(".out.") and left.endswith(".partial")
    assert all(output.read_bytes() != EARLIER for output in outputs)


def test_ctrl_c_gives_up_a_name_that_the_command_chose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["design", str(RELEASED / "model.npz"), "--limits", "-9:9"]
    claiming, *_ = stopped_at_each_file(words, tmp_path, [signal.SIGINT])
    assert claiming == (signal.SIGINT, 130, set())
