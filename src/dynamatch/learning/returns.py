"""What some episodes say of a controller."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynamatch.errors import finite_number, whole_number
from dynamatch.learning.drivers.driver import Episode
from dynamatch.storage import Saved, require


def student_quantile(normal: float, degrees: Any) -> Any:
    """What a normal quantile becomes for few samples, to first order (Fisher 1925)."""
    return normal + (normal**3 + normal) / (4 * degrees)


class Prior(NamedTuple):
    """What other episodes suggest of a policy that has played few of its own. It counts as one more."""

    mean: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The returns of some episodes. A return is the plain sum of an episode's rewards.

    An agent's `evidence` from under 20 episodes prints as a rough estimate, since its winner may have been
    lucky. The mean of all the policies that it raced then counts as one more episode, and the error takes in
    the spread of recent practice.

    Attributes:
        returns: Shape (episodes,), in the reward's unit.
        cut_off: How many episodes were stopped before the env ended them.
        cut_at: The steps after which those were stopped, or None.
        terminated: How many ended in a terminal state, such as a goal, a trip or a fall. None if not known.
        chatter: The mean change of a Box action in a step, as a share of its range. None for other actions.
    """

    returns: np.ndarray
    cut_off: int = 0
    prior: Prior | None = None
    terminated: int | None = None
    chatter: float | None = None
    cut_at: int | None = None

    @classmethod
    def of(cls, episodes: list[Episode], prior: Prior | None = None) -> "Evaluation":
        """Sum up played episodes."""
        cut = [each.steps for each in episodes if not each.ended]
        travel = sum(each.travel for each in episodes) / max(1, sum(each.steps - 1 for each in episodes))
        return cls(
            returns=np.array([each.total for each in episodes]),
            cut_off=len(cut),
            prior=prior,
            terminated=sum(each.terminated for each in episodes),
            chatter=travel if math.isfinite(travel) else None,
            cut_at=max(cut, default=None),
        )

    def contents(self, name: str) -> dict[str, Any]:
        """What a file holds of it: a JSON value called `name`, and an array."""
        keys = "cut_off", "prior", "terminated", "chatter", "cut_at"
        return {name: {key: getattr(self, key) for key in keys}, f"{name}_returns": self.returns}

    @classmethod
    def restore(cls, saved: Saved, name: str) -> "Evaluation | None":
        """The one that `contents` gave, if the file has it."""
        if not (fields := saved.fields.get(name)):
            return None
        returns = saved.array(f"{name}_returns", np.float64, (None,))
        require(len(returns), f"its {name} is empty")
        prior, terminated, chatter, cut_at = map(fields.get, ("prior", "terminated", "chatter", "cut_at"))
        return cls(
            returns,
            whole_number(f"its {name}'s cut_off", fields["cut_off"], least=0),
            prior and Prior(*(finite_number(f"its {name}'s prior", each) for each in prior)),
            terminated and whole_number(f"its {name}'s terminated", terminated),
            chatter and finite_number(f"its {name}'s chatter", chatter),
            cut_at and whole_number(f"its {name}'s cut_at", cut_at),
        )

    @property
    def episodes(self) -> int:
        """How many there were."""
        return len(self.returns)

    @cached_property
    def mean(self) -> float:
        """The mean return, in the reward's unit."""
        if self.prior:
            return (float(self.returns.sum()) + self.prior.mean) / (self.episodes + 1)
        return float(self.returns.mean())

    @cached_property
    def stderr(self) -> float:
        """The standard error of the mean; infinite for one episode, which says nothing about the spread."""
        count = self.episodes
        if self.prior:
            return math.hypot(math.sqrt(count * self.returns.var()), self.prior.deviation) / count
        return float(self.returns.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf

    def __repr__(self) -> str:
        episodes = "one episode" if self.episodes == 1 else f"{self.episodes:,} episodes"
        interval = f"{self.mean:.5g} +/- {float(f'{self.stderr:.2g}'):g}"
        if self.prior:
            text = f"{interval}, a rough estimate from {episodes}"
        else:
            text = f"{self.mean:.5g} in {episodes}" if self.episodes == 1 else f"{interval} over {episodes}"
        after = f" after {self.cut_at:,} steps" if self.cut_at else ""
        return text + (f" ({self.cut_off:,} cut off{after})" if self.cut_off else "")
