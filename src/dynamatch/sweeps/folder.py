"""A sweep's folder: `sweep.json` says which sweep it holds, and `runs/` has a file for each finished run."""

import json
from dataclasses import asdict
from pathlib import Path

from dynamatch import storage
from dynamatch.errors import InputError
from dynamatch.sweeps.job import Result
from dynamatch.sweeps.plan import Plan


def open_folder(folder: Path, plan: Plan) -> dict[int, Result]:
    """Claim the folder for this plan, and return the runs that it already holds, by number."""
    manifest = folder / "sweep.json"
    wanted = {"format": storage.FORMAT_VERSION, **asdict(plan)}
    if manifest.exists():
        found = _read(manifest)
        different = [
            name for name, value in wanted.items() if json.dumps(found.get(name)) != json.dumps(value)
        ]
        if plan.env_source and "env" in different and Path(str(found.get("env"))).name == Path(plan.env).name:
            different.remove("env")  # The same file, moved.
        if different:
            raise InputError(
                f"{folder} holds a sweep with different {', '.join(different)}: choose another folder"
            )
    elif any((folder / name).exists() for name in ("runs", "runs.csv", "curves.png")):
        raise InputError(
            f"{folder} holds other results, which this sweep would overwrite: choose another folder"
        )
    else:
        folder.mkdir(parents=True, exist_ok=True)
        storage.write_text(manifest, json.dumps(wanted, indent=2))
    (folder / "runs").mkdir(exist_ok=True)
    files = {number: _run_file(folder, number) for number in range(len(plan.runs()))}
    return {number: _read(file) for number, file in files.items() if file.exists()}


def store_run(folder: Path, number: int, result: Result) -> None:
    """Keep a finished run. A failed one is not kept, so that it is tried again."""
    if "error" not in result:
        storage.write_text(_run_file(folder, number), json.dumps(result))


def _run_file(folder: Path, number: int) -> Path:
    return folder / "runs" / f"{number}.json"


def _read(file: Path) -> Result:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}): delete it, or choose another folder") from None
