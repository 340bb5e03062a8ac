"""What a sweep is to run."""

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from gymnasium import Space

from dynamatch import plain_data
from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.learning.env_names import EnvName, absolute_name, defined_in_file, env_file
from dynamatch.learning.environments import driving
from dynamatch.learning.evaluation import MAX_EPISODES
from dynamatch.sweeps import registration

MAX_RUNS = 100_000
LEARNER_SETTINGS = (
    "steps",
    "target",
    "time_constant",
    "exploration",
    "max_hold",
    "levels",
    "history",
    "rate_limits",
)
RESULT_COLUMNS = ("mean_return", "stderr", "steps_taken", "cells", "terminated", "verified", "error")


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
    env_definition: str  # A digest of the env's entry in Gymnasium's registry.
    registered: bytes = field(compare=False)  # That entry, for the workers. It is never stored.

    def identity(self) -> dict[str, Any]:
        """JSON data that differs between any two sweeps."""
        return {
            each.name: plain_data.encode(getattr(self, each.name)) for each in fields(self) if each.compare
        }

    def options(self, settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """A run's options for the learner, and for the env."""
        learner, env = {"steps": self.steps, "target": self.target}, dict(self.env_options)
        for name, value in settings.items():
            (learner if is_learners(name) else env)[name.rpartition(".")[2]] = value
        return learner, env

    def runs(self) -> list[tuple[int, dict[str, Any]]]:
        """Each run's seed and settings, in the order of the rows."""
        choices = itertools.product(*self.settings.values())
        return [
            (seed, dict(zip(self.settings, each, strict=True)))
            for each in choices
            for seed in range(self.seeds)
        ]


def is_learners(setting: str) -> bool:
    """Whether a setting is the learner's. A name that both have is written learner.NAME or env.NAME."""
    return setting.removeprefix("learner.") in LEARNER_SETTINGS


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
    registered, definition = registration.pack(env)
    return Plan(
        env=absolute_name(env),
        env_options=_plain(dict(env_options)),
        env_source=file.read_text(encoding="utf-8") if file and file.is_file() else None,
        seeds=int(seeds),
        steps=None if steps is None else whole_number("steps", steps),
        target=None if target is None else finite_number("target", target),
        settings=_plain(listed),
        episodes=whole_number("episodes", episodes, most=MAX_EPISODES),
        env_definition=definition,
        registered=registered,
    )


def _values(name: str, values: Iterable[Any]) -> list[Any]:
    if name in ("seed", *RESULT_COLUMNS):
        raise InputError(f"{name} is a column of the results, and cannot be a setting")
    if name.rpartition(".")[0] not in ("", "env") and not is_learners(name):
        raise InputError(f"{name} is neither env.NAME nor one of {', '.join(LEARNER_SETTINGS)}")
    several = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(itertools.islice(values, MAX_RUNS + 1)) if several else []  # Enough to be refused.
    if len(listed) > MAX_RUNS:
        return listed
    if not listed or len(set(map(repr, listed))) < len(listed):
        raise InputError(f"the setting {name} needs a list of different values, got {values!r}")
    return listed


def _plain(data: Any) -> Any:
    try:
        return plain_data.decode(plain_data.encode(data))
    except InputError as error:
        raise InputError(f"settings and env options must be plain data, and {error}") from None


def env_spaces(plan: Plan) -> tuple[Space, Space]:
    """The env's observations and actions, with the first settings that it can be made with.

    An env that can be made with none is refused, which a misspelt name would cause.
    """
    swept = {name: values for name, values in plan.settings.items() if not is_learners(name)}
    for choice in itertools.product(*swept.values()):
        try:
            with driving(EnvName(plan.env, plan.options(dict(zip(swept, choice, strict=True)))[1])) as made:
                spaces, kind = (made.observation_space, made.action_space), type(made.env.unwrapped)
        except Exception as error:
            failure = error
        else:
            _check_unambiguous(plan, kind)
            return spaces
    if not swept:
        raise failure
    known = ", ".join(LEARNER_SETTINGS)
    raise InputError(f"a setting is one of {known}, or an option of the env, but {failure}") from failure


def _check_unambiguous(plan: Plan, kind: type) -> None:
    for name in plan.settings.keys() & LEARNER_SETTINGS:
        maker = defined_in_file(plan.env) if env_file(plan.env) else kind
        if name in plan.env_options or (callable(maker) and name in inspect.signature(maker).parameters):
            raise InputError(
                f"{name} is an option of both the env and the learner: write env.{name} or learner.{name}"
            )
