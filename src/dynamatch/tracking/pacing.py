"""Let a Matcher choose the look-ahead, and under a time budget the planner's effort too, trial by trial."""

import math

import numpy as np

from dynamatch.matching.matcher import Matcher
from dynamatch.matching.trial import Trial
from dynamatch.tracking.loop import REAL, REHEARSED

LOOKAHEADS = (1, 2, 4, 8, 16, 32, 64)
_REFERENCE = 16  # The look-ahead to start with, and to measure the others against.
_ITERATIONS = (2, 6, 24)  # The last is enough to converge.
_EAGER_TRIALS = 16  # After these, the imaginary camera rests most of the time, to save computing.
_PARSIMONY = 0.002  # Per doubling: of look-aheads that do equally well, the shortest wins.
_TIE = 0.008
_REST = 192  # Frames.
_WORTH_HURRYING = 0.03  # If the imaginary camera gains this much, there is no rest.


class Pacer:
    """Sets the loop's settings. The caller runs at most `frames_left` frames, and then calls `count`.

    With no budget, the real camera keeps the best settings while the imaginary one tries others. A budget
    leaves no time to plan twice, so the real camera runs the trials, against an imaginary one that does
    not plan, and the caller adds each frame's time to `ticks`.
    """

    def __init__(self, loop: np.void, lookahead: int | None, budget: float | None, seed: int | None) -> None:
        self._loop, self._rehearsal, self._timed = loop, loop["rehearsal"], budget is not None
        self._best = {
            "lookahead": _REFERENCE if lookahead is None else lookahead,
            "iterations": _ITERATIONS[-1],
        }
        self._trial: Trial | None = None
        self._usual_loss = 0.0
        self._standing = 0.0  # The excess loss of the best settings over the reference.
        self.ticks: list[float] = []
        self.frames_left = math.inf
        self._apply(REAL, self._best)
        if self._timed or lookahead is None:
            knobs = {
                "lookahead": LOOKAHEADS if lookahead is None else [lookahead],
                "iterations": _ITERATIONS if self._timed else _ITERATIONS[-1:],
            }
            self._matcher = Matcher(knobs, deadline=budget, seed=seed, start=self._best)
            self._start_trial()

    @property
    def lookahead(self) -> int:
        """The look-ahead that has done best."""
        return self._best["lookahead"]

    def count(self, frames: int) -> None:
        """Note that frames have run. If that ends a trial or a rest, begin the next."""
        self.frames_left -= frames
        if self.frames_left > 0:
            return
        if self._trial is None:
            self._start_trial()
        else:
            self._report(self._trial)

    def _report(self, trial: Trial) -> None:
        gain = self._gain()
        if self._timed:
            cost = gain
        elif trial.settings == self._best:
            cost = self._standing = gain
        else:
            cost = self._standing - gain
        parsimony = _PARSIMONY * math.log2(max(trial.settings["lookahead"], 1))
        self._matcher.tell(trial, cost + parsimony, elapsed=self.ticks or 0.0)
        best = self._matcher.best()
        # Old ties can make a short look-ahead seem as good, so it must first hold its own in rehearsal.
        proven = best == trial.settings and gain > -_TIE
        if best != self._best and (self._timed or proven or best["lookahead"] > self.lookahead):
            self._best, self._standing = best, cost if best == trial.settings else 0.0
        self._apply(REAL, self._best)
        self._loop["rehearsing"], self._trial, self.frames_left = False, None, _REST
        if self._timed or self._matcher.trials < _EAGER_TRIALS or gain > _WORTH_HURRYING:
            self._start_trial()

    def _start_trial(self) -> None:
        self._trial = self._matcher.ask()
        settings = self._trial.settings
        self.ticks.clear()
        if self._timed:
            self._apply(REAL, settings)
            self._apply(REHEARSED, {"lookahead": 1, "iterations": 0})
        else:
            # Against themselves, the best settings would tie for ever, and no change would be noticed.
            self._apply(
                REHEARSED, settings | {"lookahead": _REFERENCE} if settings == self._best else settings
            )
        self._rehearsal["apart"] = self._rehearsal["real_loss"] = self._rehearsal["own_loss"] = 0.0
        self._loop["rehearsing"] = True
        # A long look-ahead gives ground now to gain it later, so a trial must outlast it several times.
        self.frames_left = self._length = 4 * max(_REFERENCE, settings["lookahead"], self.lookahead)

    def _apply(self, camera: int, settings: dict[str, int]) -> None:
        self._loop["lookaheads"][camera] = settings["lookahead"]
        self._loop["iterations"][camera] = settings["iterations"]

    def _gain(self) -> float:
        """How much better the imaginary camera did, in (-1, 1). Calm stretches count for little."""
        real, own = (float(self._rehearsal[name]) / self._length for name in ("real_loss", "own_loss"))
        self._usual_loss += (real - self._usual_loss) / min(self._matcher.trials + 1, 16)
        return (real - own) / (max(real, own) + self._usual_loss + 1e-12)
