"""A sweep's folder: `sweep.json` says which sweep it holds, and `runs/` has a file for each finished run."""

import json
from importlib.metadata import version
from pathlib import Path

from dynamatch import storage
from dynamatch.errors import InputError
from dynamatch.sweeps import sources
from dynamatch.sweeps.job import Result
from dynamatch.sweeps.plan import Plan

_ELSEWHERE = "choose another folder, or start afresh in this one with --force"


class Folder:
    """A folder that is claimed for one plan. `results` are the runs that it held then, by number."""

    def __init__(self, path: Path, plan: Plan, force: bool) -> None:
        self._path, self._manifest = path, path / "sweep.json"
        self._identity = {"release": version("dynamatch"), **plan.identity()}
        self._sources: sources.Digests = {}
        if force:
            self._clear()
        elif self._manifest.exists():
            self._check_same_sweep(plan)
        elif any((path / name).exists() for name in ("runs", "runs.csv", "curves.png")):
            raise InputError(f"{path} holds other results, which this sweep would overwrite: {_ELSEWHERE}")
        path.mkdir(parents=True, exist_ok=True)
        self._write_manifest()
        (path / "runs").mkdir(exist_ok=True)
        files = {number: self._run_file(number) for number in range(len(plan.runs()))}
        self.results = {number: _read(file) for number, file in files.items() if file.exists()}

    def store(self, number: int, result: Result) -> None:
        """Keep a finished run. A failed one is not kept, so that it is tried again."""
        if "error" in result:
            return
        digests = result.pop("sources")
        new = {name: digest for name, digest in digests.items() if self._sources.get(name) != digest}
        if different := [name for name in new if name in self._sources] or sources.changed(new):
            raise InputError(
                f"the env's {different[0]} changed during the sweep, or a worker has another version. "
                "Restart any Dask workers, leave the env's files as they are, and run the sweep again"
            )
        if new:
            self._sources |= new
            self._write_manifest()
        storage.write_text(self._run_file(number), json.dumps(result))

    def _check_same_sweep(self, plan: Plan) -> None:
        found = _read(self._manifest)
        if not any(self._run_files()) and "release" in found:
            return  # Nothing would be lost, so a sweep that failed can be put right.
        different = [
            name for name, value in self._identity.items() if json.dumps(found.get(name)) != json.dumps(value)
        ]
        if plan.env_source and "env" in different and Path(str(found.get("env"))).name == Path(plan.env).name:
            different.remove("env")  # The same file, moved.
        if different:
            raise InputError(
                f"{self._path} holds a sweep with different {', '.join(different)}: {_ELSEWHERE}"
            )
        self._sources = dict(found.get("sources", {}))
        if edited := sources.changed(self._sources):
            raise InputError(f"{self._path} holds runs from before {edited[0]} was changed: {_ELSEWHERE}")

    def _clear(self) -> None:
        for file in (*self._run_files(), self._path / "runs.csv", self._path / "curves.png"):
            file.unlink(missing_ok=True)

    def _write_manifest(self) -> None:
        storage.write_text(self._manifest, json.dumps({**self._identity, "sources": self._sources}, indent=2))

    def _run_file(self, number: int) -> Path:
        return self._path / "runs" / f"{number}.json"

    def _run_files(self) -> list[Path]:
        return [file for file in self._path.glob("runs/*.json") if file.stem.isdecimal()]


def _read(file: Path) -> Result:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}): delete it, or choose another folder") from None
