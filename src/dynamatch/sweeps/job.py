"""One run of a sweep, as a worker does it."""

import math
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from dynamatch.learning.agent import learn
from dynamatch.learning.env_names import EnvName, env_file
from dynamatch.learning.evaluation import evaluate
from dynamatch.sweeps import registration, sources
from dynamatch.sweeps.plan import Plan

Result = dict[str, Any]


def run_job(plan: Plan, seed: int, settings: dict[str, Any]) -> Result:
    """Learn, then evaluate on new episodes. Nothing in the result depends on where or when it ran."""
    options, env_options = plan.options(settings)
    digests: sources.Digests = {}
    try:
        # Standard output is for the sweep's result, whatever the env prints.
        with sources.watching(digests), tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            registration.unpack(plan.registered)
            env = EnvName(_reachable(plan, Path(folder)), env_options)
            agent = learn(env, seed=seed, **options)
            evaluation = evaluate(agent, env, plan.episodes, seed)
    except (Exception, SystemExit) as error:
        return failure(f"{type(error).__name__}: {error}")
    assert agent.run
    return {
        "mean_return": evaluation.mean,
        "stderr": evaluation.stderr,
        "steps_taken": agent.run.steps,
        "cells": agent.cells,
        "terminated": evaluation.terminated,
        "verified": None if options["target"] is None else agent.run.stop == "target",
        "sources": digests,
        "curve": [
            [now.steps, now.practice_return]
            for now in agent.run.history
            if not math.isnan(now.practice_return)
        ],
    }


def failure(cause: str) -> Result:
    """The result of a run that did not finish."""
    return {"error": " ".join(cause.split())}


def _reachable(plan: Plan, folder: Path) -> str:
    """The env's name, pointing to a copy of its file if this machine lacks the original."""
    file = env_file(plan.env)
    if not file or (file.is_file() and file.read_text(encoding="utf-8") == plan.env_source):
        return plan.env
    (folder / file.name).write_text(plan.env_source or "", encoding="utf-8")
    return f"{folder / file.name}:{plan.env.rpartition(':')[2]}"
