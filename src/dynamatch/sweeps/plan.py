"""What a sweep is to run."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium import Space

from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.learning.env_names import EnvName, env_file
from dynamatch.learning.environments import driving
from dynamatch.learning.evaluation import MAX_EPISODES

MAX_RUNS = 100_000
LEARNER_SETTINGS = ("steps", "target", "time_constant", "exploration", "max_hold", "levels")
RESULT_COLUMNS = ("mean_return", "stderr", "steps_taken", "cells", "error")


@dataclass(frozen=True)
class Plan:
    """Plain data, so that it can be stored, compared and sent to a worker."""

    env: str
    env_options: dict[str, Any]
    env_source: str | None  # The text of the env's file, for workers that cannot see it.
    seeds: int
    steps: int | None
    target: float | None
    settings: dict[str, list[Any]]
    episodes: int

    def runs(self) -> list[tuple[int, dict[str, Any]]]:
        """Each run's seed and settings, in the order of the rows."""
        choices = itertools.product(*self.settings.values())
        return [
            (seed, dict(zip(self.settings, each, strict=True)))
            for each in choices
            for seed in range(self.seeds)
        ]


def make_plan(
    env: str,
    env_options: Mapping[str, Any],
    seeds: int,
    steps: int | None,
    target: float | None,
    settings: Mapping[str, Iterable[Any]],
    episodes: int,
) -> Plan:
    """Check what would fail every run alike. A value that is bad fails only the runs that have it."""
    if not isinstance(env, str):
        raise InputError(
            f"workers make their own envs, so name one by id or as path/to/file.py:name, not {env!r}"
        )
    listed = {name: _values(name, values) for name, values in settings.items()}
    if whole_number("seeds", seeds) * math.prod(map(len, listed.values())) > MAX_RUNS:
        raise InputError(f"a sweep may have {MAX_RUNS:,} runs at most: use fewer seeds or settings")
    file = env_file(env)
    return Plan(
        env=f"{file.resolve()}:{env.rpartition(':')[2]}" if file else env,
        env_options=_plain(dict(env_options)),
        env_source=file.read_text(encoding="utf-8") if file and file.is_file() else None,
        seeds=int(seeds),
        steps=None if steps is None else whole_number("steps", steps),
        target=None if target is None else finite_number("target", target),
        settings=_plain(listed),
        episodes=whole_number("episodes", episodes, most=MAX_EPISODES),
    )


def _values(name: str, values: Iterable[Any]) -> list[Any]:
    if name in ("seed", *RESULT_COLUMNS):
        raise InputError(f"{name} is a column of the results, and cannot be a setting")
    listed = [] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if not listed or len(set(map(repr, listed))) < len(listed):
        raise InputError(f"the setting {name} needs a list of different values, got {values!r}")
    return listed


def _plain(data: Any) -> Any:
    try:
        return json.loads(json.dumps(data, default=lambda value: value.tolist()))
    except (AttributeError, TypeError):
        raise InputError(f"settings and env options must be numbers, text or lists, got {data!r}") from None


def env_spaces(plan: Plan) -> tuple[Space, Space]:
    """The env's observations and actions, with the first settings that it can be made with.

    An env that can be made with none is refused, which a misspelt name would cause.
    """
    swept = {name: values for name, values in plan.settings.items() if name not in LEARNER_SETTINGS}
    for choice in itertools.product(*swept.values()):
        try:
            with driving(EnvName(plan.env, plan.env_options | dict(zip(swept, choice, strict=True)))) as made:
                return made.observation_space, made.action_space
        except Exception as error:
            failure = error
    if not swept:
        raise failure
    known = ", ".join(LEARNER_SETTINGS)
    raise InputError(f"a setting is one of {known}, or an option of the env, but {failure}") from failure
