import errno
import io
import os
import pickle
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import dynamatch as dm
from dynamatch import storage
from dynamatch.spreadsheet import write_csv
from tests.learning.tasks import Homing

NUMBERS = storage.Saved("Numbers", {"name": "first"}, {"values": np.arange(3.0)})


def test_a_file_holds_what_was_written_under_exactly_its_name(tmp_path):
    storage.write(tmp_path / "numbers", NUMBERS)
    saved = storage.read(tmp_path / "numbers")
    assert (saved.kind, saved.fields, saved.arrays["values"].tolist()) == (
        "Numbers",
        {"name": "first"},
        [0, 1, 2],
    )
    assert os.listdir(tmp_path) == ["numbers"]


def test_the_last_good_file_survives_a_full_disk(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    storage.write_text(tmp_path / "result", "good")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*result"):
        storage.write(tmp_path / "result", NUMBERS)
    assert (os.listdir(tmp_path), (tmp_path / "result").read_text()) == (["result"], "good")


def test_the_last_good_file_survives_a_kill_during_a_save(tmp_path):
    storage.write_text(tmp_path / "result", "good")
    program = (
        "import os, sys; from dynamatch import storage\n"
        "with storage.replacing(sys.argv[1]) as file:\n"
        "    file.write(b'half'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "result"]).returncode == -signal.SIGKILL
    assert (tmp_path / "result").read_text() == "good"


def test_a_private_file_stays_private_and_a_pipe_stays_a_pipe(tmp_path):
    (tmp_path / "secret").touch(mode=0o600)
    storage.write_text(tmp_path / "secret", "new")
    assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    storage.write_text(tmp_path / "pipe", "through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    storage.write(tmp_path / "future", storage.Saved("Numbers", {}, {}, version=99))
    with pytest.raises(dm.InputError, match=r"version 99.*upgrade"):
        dm.load(tmp_path / "future")


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    np.savez(tmp_path / "array.npz", header=np.array([Trap()]))
    (tmp_path / "plain").write_bytes(pickle.dumps(Trap()))
    for name in "array.npz", "plain":
        with pytest.raises(dm.InputError, match="cannot load"):
            dm.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_a_file_that_claims_too_much_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(tmp_path / "liar", "w") as archive:
        archive.writestr("header.npy", claim.getvalue())
    with pytest.raises(dm.InputError, match="not the size that it claims"):
        dm.load(tmp_path / "liar")
    np.savez_compressed(tmp_path / "bomb.npz", zeros=np.zeros(100_000))
    monkeypatch.setattr(storage, "MAX_BYTES", 100_000)
    with pytest.raises(dm.InputError, match="unpacks to more than"):
        dm.load(tmp_path / "bomb.npz")


def test_damaged_bytes_never_give_a_different_agent(tmp_path):
    agent, rng = dm.learn(Homing(), steps=600, levels=3), np.random.default_rng(0)
    agent.save(tmp_path / "agent")
    whole, refused = (tmp_path / "agent").read_bytes(), 0
    for attempt in range(200):
        damaged = bytearray(whole[: rng.integers(len(whole))] if attempt % 4 == 0 else whole)
        # The archive's index is at its end.
        damaged[-rng.integers(1, len(damaged) if attempt % 2 else min(len(damaged), 1500))] ^= (
            1 << rng.integers(8)
        )
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            assert dm.load(tmp_path / "damaged").value([0.4]) == agent.value([0.4])
        except dm.InputError:
            refused += 1
    assert refused > 100


def test_text_in_a_spreadsheet_stays_text(tmp_path):
    write_csv(tmp_path / "table.csv", ["a", "b"], [["=1+1", -2.5], ["x,y", None]])
    assert (tmp_path / "table.csv").read_text().splitlines() == ["a,b", "'=1+1,-2.5", '"x,y",']


def test_a_file_that_an_older_numpy_wrote_matches_its_checksum(tmp_path, monkeypatch):
    def savez_before_2_2(file, **arrays):
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, array)

    monkeypatch.setattr(np, "savez", savez_before_2_2)
    storage.write(tmp_path / "file", NUMBERS)
    assert list(storage.read(tmp_path / "file").arrays) == ["values"]
