"""What a VectorEnv says of its members, however it is built and wrapped."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from dynamatch.learning.drivers.single import declared_limit


def members_have(env: VectorEnv, name: str) -> bool:
    """Whether it is made of single envs that all have an attribute."""
    call = getattr(env.unwrapped, "call", None)
    return call is not None and all(call("has_wrapper_attr", name))


def step_limit(env: VectorEnv) -> int | None:
    """The most steps in any member's episode, if that is known. Its `spec` only has the registered limit."""
    inner: Any = env.unwrapped
    if hasattr(inner, "envs"):
        limits = [declared_limit(member) or 0 for member in inner.envs]
        return max(limits) if all(limits) else None
    if members_have(env, "_max_episode_steps"):
        return max(inner.call("get_wrapper_attr", "_max_episode_steps"))
    return getattr(inner, "max_episode_steps", None)


def info_column(info: Any, key: str) -> tuple[Any, Any]:
    """Each member's value of a key, and whether it has one, from a dict of arrays or a list of dicts."""
    if isinstance(info, list | tuple):
        return [each.get(key) for each in info], np.array([key in each for each in info])
    return (info[key], info.get(f"_{key}", np.True_)) if key in info else (None, np.False_)


def final_info(info: Any) -> Any:
    """The info of the steps that ended an episode, for an env that resets in the same step."""
    return (
        [each.get("final_info", {}) for each in info]
        if isinstance(info, list | tuple)
        else info["final_info"]
    )


@contextmanager
def real_durations(env: VectorEnv) -> Iterator[None]:
    """Gymnasium gives a key the type of its first member's value, so a 1 there would turn 0.5 into 0."""
    inner: Any = env.unwrapped
    add_info = inner._add_info

    def add_real(infos: Any, info: Any, member: int) -> Any:
        whole = isinstance(info.get("duration"), int | np.integer)
        return add_info(infos, info | {"duration": float(info["duration"])} if whole else info, member)

    inner._add_info = add_real
    try:
        yield
    finally:
        del inner._add_info
