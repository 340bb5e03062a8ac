"""Let a Matcher choose the look-ahead, and under a time budget the planner's effort too, trial by trial."""

import math

import numpy as np

from dynamatch.matching.matcher import Matcher
from dynamatch.tracking.loop import REAL, REHEARSED

LOOKAHEADS = (1, 2, 4, 8, 16, 32, 64)
_FIRST_LOOKAHEAD = 16
_ITERATIONS = (2, 6, 24)  # The last is enough to converge.
_EAGER_TRIALS = 16  # After these, the imaginary camera rests most of the time, to save computing.
_PARSIMONY = 0.002  # Per doubling: of look-aheads that do equally well, the shortest wins.


class Pacer:
    """Sets the loop's settings. The caller runs `frames_left` frames, then calls `next_stretch`.

    With no budget, the real camera keeps the best settings while the imaginary one tries others. A budget
    leaves no time to plan twice, so the real camera runs the trials, against an imaginary one that does
    not plan, and the caller adds each frame's time to `ticks`.
    """

    def __init__(self, loop: np.void, lookahead: int | None, budget: float | None, seed: int | None) -> None:
        self._loop, self._rehearsal, self._timed = loop, loop["rehearsal"], budget is not None
        self._lookaheads, self._iterations = loop["lookaheads"], loop["iterations"]
        self._best = {"lookahead": _FIRST_LOOKAHEAD if lookahead is None else lookahead, "iterations": _ITERATIONS[-1]}
        knobs = {
            "lookahead": LOOKAHEADS if lookahead is None else [lookahead],
            "iterations": _ITERATIONS if self._timed else _ITERATIONS[-1:],
        }
        self.matcher = Matcher(knobs, deadline=budget, seed=seed, start=self._best)
        self.ticks: list[float] = []
        self._trials, self._usual_loss = 0, 0.0
        self._trial = None
        self.frames_left: float = math.inf
        self._apply(REAL, self._best)
        if self._timed or lookahead is None:
            self._start_trial()

    @property
    def lookahead(self) -> int:
        """The look-ahead that has done best."""
        return self._best["lookahead"]

    def next_stretch(self) -> None:
        """Report the trial that has ended, if one has, and begin another or a rest."""
        if self._trial is None:
            self._start_trial()
            return
        self.matcher.tell(self._trial, self._cost(), elapsed=self.ticks or 0.0)
        self._trials += 1
        self._best = self.matcher.best()
        self._apply(REAL, self._best)
        self._loop["rehearsing"], self._trial = False, None
        if self._timed or self._trials < _EAGER_TRIALS:
            self._start_trial()
        else:
            self.frames_left = 256

    def _start_trial(self) -> None:
        self._trial = self.matcher.ask()
        self.ticks.clear()
        self._apply(REAL if self._timed else REHEARSED, self._trial.settings)
        if self._timed:
            self._apply(REHEARSED, {"lookahead": 1, "iterations": 0})
        self._rehearsal["apart"] = 0.0
        self._rehearsal["real_loss"] = self._rehearsal["own_loss"] = 0.0
        self._loop["rehearsing"] = True
        # A long look-ahead gives ground now to gain it later, so a trial must outlast it several times.
        self.frames_left = max(64, 4 * self._trial.settings["lookahead"], 4 * self.lookahead)
        self._length = self.frames_left

    def _apply(self, camera: int, settings: dict[str, int]) -> None:
        self._lookaheads[camera], self._iterations[camera] = settings["lookahead"], settings["iterations"]

    def _cost(self) -> float:
        """The trial's excess loss over the other camera's, in (-1, 1). Calm stretches count for little."""
        real, own = float(self._rehearsal["real_loss"]) / self._length, float(self._rehearsal["own_loss"]) / self._length
        self._usual_loss += (real - self._usual_loss) / min(self._trials + 1, 16)
        excess = (real - own if self._timed else own - real) / (max(real, own) + self._usual_loss + 1e-12)
        return excess + _PARSIMONY * math.log2(max(self._trial.settings["lookahead"], 1))
