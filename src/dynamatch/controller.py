"""What every controller offers, whether it was learned, distilled or written by hand."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from dynamatch.errors import InputError


class Controller(ABC):
    """Turns observations into actions. One that can be saved is `Storable`, and exported, has `describe`."""

    @abstractmethod
    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action to apply. `mask` is true for each action that is allowed."""

    def reset(self) -> None:  # noqa: B027
        """Forget the past, as an episode starts."""

    def check_fits(self, observation_space: Any, action_space: Any) -> None:  # noqa: B027
        """Refuse an env that it was not made for."""

    def replica(self) -> "Controller":
        """One that acts alike and has a memory of its own, for a member of a vector env."""
        return copy.deepcopy(self)

    @property
    def delegate(self) -> "Controller":
        """The controller that gives its actions now, which a driver may be able to run compiled."""
        return self


class Function(Controller):
    """A user's function of an observation, or object with `act`. Either may have `reset`, and take `mask`."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self._act: Callable[..., Any] = getattr(source, "act", source)
        try:
            self._takes_mask = "mask" in inspect.signature(self._act).parameters
        except ValueError:  # Some functions written in C have no signature.
            self._takes_mask = False

    def act(self, observation: Any, mask: Any = None) -> Any:
        if mask is not None and self._takes_mask:
            return self._act(observation, mask=mask)
        return self._act(observation)

    def reset(self) -> None:
        if hasattr(self.source, "reset"):
            self.source.reset()

    def replica(self) -> Controller:
        try:
            return super().replica()
        except Exception as error:  # A lock, a port or a solver's handle: each refuses in its own way.
            if not hasattr(self.source, "reset"):
                return self
            raise InputError(
                f"{self.source!r} has reset(), so each member of a vector env needs its own, and it cannot "
                f"be copied ({error}): give it a __deepcopy__ method, or use a single env"
            ) from error


def as_controller(source: Any, role: str) -> Controller:
    """A controller, its `act` method or a function, as a controller. `role` names it in the error."""
    owner: Any = getattr(source, "__self__", None)
    if hasattr(owner, "act") and source == owner.act:
        source = owner  # It may have a `reset`.
    if isinstance(source, Controller):
        return source
    if not callable(getattr(source, "act", source)):
        raise InputError(
            f"{role} must be an agent, a small tree or a function from an observation to an action, "
            f"got {source!r}"
        )
    return Function(source)
