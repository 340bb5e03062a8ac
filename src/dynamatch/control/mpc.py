"""`dm.MPC`: the checks and the bookkeeping around a compiled step."""

import warnings
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.control import files, stepping
from dynamatch.control.assembly import Settings, assemble
from dynamatch.control.limits import checked_limits, within_reach
from dynamatch.control.observer import spread_loads
from dynamatch.control.recipe import RECIPE
from dynamatch.control.scenario import ROBUST, Scenario, actuate, sense
from dynamatch.control.survey import Survey, survey
from dynamatch.control.tuning import Design, design
from dynamatch.description import Description
from dynamatch.errors import InputError, positive_number, whole_number
from dynamatch.identification.model import Model
from dynamatch.jit import pin
from dynamatch.storage import Saved, Storable

if TYPE_CHECKING:
    from dynamatch.control.pacing import Pacer

_FLOAT = np.dtype(float)


class MPC(Storable):
    """An offset-free model predictive controller that tunes itself. All is in the plant's own units.

    Args:
        model: From `identify`.
        input_limits: A (low, high) pair for each input, in its unit. They are never broken.
        rate_limits: For each input, the most that it may change, in its unit per second, or None. They are
            never broken, except to bring in an input that starts outside its limits.
        output_limits: For each output, a (low, high) pair in its unit, or None. Either side may be None.
            They are soft: noise and sudden loads still take an output across, so leave a margin.
        weights: For each output, what its squared error counts for, in standard deviations of the log.
        lookahead: How many samples ahead it predicts, dead time included. By default it chooses.
        deadline: The seconds that a step may take. It shortens its plans as far as it must.

    Attributes:
        model: The model that it predicts with.
        deadline: The seconds that a step may take, or None.
        robust: Whether the simulated loop settles with 30% more or less gain and one more sample of delay.
            If not, making it gave a warning.

    Raises:
        InputError: If the limits do not fit the model, or an input's lie wholly outside its log's range.
    """

    def __init__(
        self,
        model: Model,
        input_limits: Any,
        *,
        rate_limits: Any = None,
        output_limits: Any = None,
        weights: Any = None,
        lookahead: int | None = None,
        deadline: float | None = None,
    ) -> None:
        limits = checked_limits(model, input_limits, rate_limits, output_limits, weights)
        looked_over = survey(model, within_reach(model, limits))
        if lookahead is not None:
            name = "for this model's delay and stability, lookahead"
            lookahead = whole_number(name, lookahead, looked_over.delay + 1, len(looked_over.steps))
        if deadline is not None:
            deadline = positive_number("deadline", deadline)
        self._set_up(looked_over, design(looked_over, lookahead, deadline is not None), deadline)
        if not self.robust:
            warnings.warn(f"no tuning was found that {ROBUST}: try this controller with care", stacklevel=2)

    def _set_up(self, looked_over: Survey, tuned: Design, deadline: float | None) -> None:
        self.survey, self.design, self.deadline = looked_over, tuned, deadline
        self.model, self.robust = looked_over.model, tuned.robust
        best, *quicker = (assemble(looked_over, settings) for settings in tuned.ladder)
        best.signals.alarms[:] = tuned.alarms
        quicker = [each._replace(signals=best.signals, observer=best.observer) for each in quicker]
        self._ladder = [pin(controller) for controller in (best, *quicker)]
        self._rung, self._controller, self._status = 0, self._ladder[0], 0
        self._usual = best.signals.measured.copy(), best.signals.inputs.copy()
        self._inputs = best.signals.inputs[: len(looked_over.bounds)]
        self._measured, self._setpoint, self._no_news = stepping.examples(best)
        self._first_row = self._setpoint[0]  # A copy that need not broadcast is quicker.
        self._usual_shapes = [(1,), ()] if len(self._measured) == 1 else [self._measured.shape]
        self._step = stepping.compiled_step(self._controller)
        self._pacer: Pacer | None = None
        self._start: tuple[np.ndarray, np.ndarray] | None = None  # A reset that waits for the next step.
        self.reset()
        if deadline is not None:
            self._rehearse(deadline)

    def reset(self, measured: ArrayLike | None = None, inputs: ArrayLike | None = None) -> None:
        """Forget the past, for a bumpless start from what the plant reads and gets now.

        Args:
            measured: The outputs now, each in its unit. By default, those of the next step.
            inputs: What the plant gets now, each in its unit. By default, what holds the model at `measured`.
        """
        names = self.model.output_names, self.model.input_names
        readings, given = (
            np.full(len(each), np.nan) if values is None else _vector(role, values, each)
            for role, values, each in zip(("measured", "inputs"), (measured, inputs), names, strict=True)
        )
        if np.isinf(readings).any() or (inputs is not None and not np.isfinite(given).all()):
            raise InputError(f"reset needs finite numbers, got measured={measured!r} and inputs={inputs!r}")
        self._start, self._status = (readings, given), 0

    def step(
        self,
        measured: ArrayLike,
        setpoint: ArrayLike,
        *,
        applied: ArrayLike | None = None,
        disturbances: ArrayLike | None = None,
    ) -> np.ndarray:
        """The inputs to apply from now until the next sample. Call it once in each `model.period`.

        Args:
            measured: The outputs, each in its unit. NaN is a missed sample.
            setpoint: One for each output in its unit, or rows of them: for now, and for the samples ahead.
                The last row holds from then on. NaN leaves an output free within its limits.
            applied: What the plant really got at the last step, in the inputs' units, if that was not what
                `step` returned.
            disturbances: The model's measured disturbances, each in its unit. Without them, they stay as they
                last were.

        Returns:
            A value for each input, in its unit and within its limits.

        Raises:
            InputError: If an argument is infinite, or has the wrong length. The controller is then unchanged.
        """
        started = perf_counter() if self._pacer else 0.0
        try:
            readings, targets = np.asarray(measured, _FLOAT), np.asarray(setpoint, _FLOAT)
        except (TypeError, ValueError):
            readings, targets = _floats("measured", measured), _floats("setpoint", setpoint)
        if setpoint is None:
            raise InputError("step needs a setpoint; NaN leaves an output free")
        if readings.shape == targets.shape in self._usual_shapes:
            self._measured[...], self._first_row[...], targets = readings, targets, self._setpoint
        else:
            self._measured[:] = _vector("measured", measured, self.model.output_names)
            targets = self._rows(targets)
        given = (
            self._no_news if applied is None and disturbances is None else self._news(applied, disturbances)
        )
        if self._start is not None:
            self._begin()
        status = self._step(self._controller, self._measured, targets, given)
        if status == stepping.REFUSED:
            raise InputError(
                "step got an infinite number; use NaN for a missed sample or a free output: "
                f"measured={measured!r}, setpoint={setpoint!r}, "
                f"applied={applied!r}, disturbances={disturbances!r}"
            )
        self._status, self._start = status, None
        if self._pacer:
            self._climb(self._pacer.after(perf_counter() - started))
        return self._inputs.copy()

    @property
    def settings(self) -> Settings:
        """What tuning chose, as now in use."""
        return self.design.ladder[self._rung]

    @property
    def on_time(self) -> bool:
        """False while even its quickest settings miss the deadline."""
        return self._pacer is None or self._pacer.feasible

    @property
    def lookahead(self) -> int:
        """How many samples ahead it now predicts."""
        return self.settings.lookahead

    @property
    def status(self) -> str:
        """What was amiss at the last step, such as "missed sample, unlike the model", or else "ok"."""
        faults = [text for flag, text in stepping.STATUS.items() if self._status & flag]
        return ", ".join(faults + ([] if self.on_time else ["past the deadline"])) or "ok"

    def describe(self) -> Description:
        """What `dm.export` renders: the settings now in use."""
        from dynamatch.control.export.description import describe

        return describe(self.survey, self.settings, self.design.alarms)

    def snapshot(self) -> Saved:
        moment = files.Moment(self._rung, self._status, self._start, files.memory_of(self._controller))
        return files.snapshot(self.survey, self.design, self.deadline, moment)

    @classmethod
    def restore(cls, saved: Saved) -> "MPC":
        mpc = cls.__new__(cls)
        mpc._set_up(*files.restore_design(saved))
        moment = files.restore_moment(saved, mpc._ladder)
        paced = mpc._rung
        mpc._climb(moment.rung)
        for name, array in files.memory_of(mpc._controller).items():
            array[...] = moment.memory[name]
        spread_loads(mpc._controller.observer)
        mpc._status, mpc._start = moment.status, moment.start
        mpc._climb(paced)  # Times belong to the computer, and have just been measured again.
        return mpc

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(names) for names in (self.model.input_names, self.model.output_names))
        ahead = f"{self.lookahead} samples ({self.lookahead * self.model.period:g} s)"
        return f"MPC of {outputs} by {inputs}, looking {ahead} ahead: {self.status}"

    def _rows(self, setpoint: np.ndarray) -> np.ndarray:
        names, rows = self.model.output_names, setpoint
        if rows.ndim < 2:
            rows = rows.reshape((-1, 1) if len(names) == 1 else (1, -1))
        if rows.shape[1:] != (len(names),) or not len(rows):
            raise InputError(
                f"setpoint needs a number for each of {', '.join(names)}, or rows of them; "
                f"got shape {setpoint.shape}"
            )
        return np.array(rows[: self.lookahead + 1], order="C")

    def _news(self, applied: ArrayLike | None, disturbances: ArrayLike | None) -> np.ndarray:
        given, m = self._no_news.copy(), len(self._inputs)
        if applied is not None:
            given[:m] = _vector("applied", applied, self.model.input_names)
        if disturbances is not None:
            given[m:] = _vector("disturbances", disturbances, self.model.disturbance_names)
        return given

    def _begin(self) -> None:
        """Carry out a reset, now that there is a reading to fill its gaps."""
        assert self._start is not None
        (measured, inputs), signals, model = self._start, self._controller.signals, self.model
        signals.running[0], (signals.measured[:], signals.inputs[:]) = 0, self._usual
        for values in (self._measured, measured):
            np.copyto(signals.measured, values, where=np.isfinite(values))
        if np.isnan(inputs).any():
            held = model.input_centre + model.input_scale * model.operating_point(signals.measured)[1]
            inputs = np.clip(np.nan_to_num(held[: len(inputs)]), *signals.input_limits.T)
        self._inputs[:] = inputs

    def _climb(self, rung: int) -> None:
        """Change to other settings, keeping the plan."""
        if rung != self._rung:
            old, new = self._controller, self._ladder[rung]
            plans = old.program.plan.reshape(len(self._inputs), -1)
            new.program.plan[:] = np.ravel(
                [np.interp(new.planner.knots, old.planner.knots, u) for u in plans]
            )
            self._rung, self._controller = rung, new

    def _rehearse(self, deadline: float) -> None:
        """Time the settings on the model, so that the plant does not wait while they are tried."""
        from dynamatch.control.pacing import Pacer

        self._pacer = Pacer(len(self._ladder), deadline)
        trial = Scenario(self.survey).trials[0]
        for tick in range(RECIPE.rehearsals * RECIPE.ticks):
            time = tick % len(trial.inputs)
            sense(trial, time)
            trial.inputs[time] = self.step(trial.measured, trial.setpoints[time])
            actuate(trial, time)
        self.reset()


def _floats(role: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{role} must be numbers, got {values!r}") from error


def _vector(role: str, values: ArrayLike, names: tuple[str, ...]) -> np.ndarray:
    vector = _floats(role, values)
    if vector.size != len(names):
        wanted = (
            f"needs a number for each of {', '.join(names)}"
            if names
            else "were given, but the model has none"
        )
        raise InputError(f"{role} {wanted}; got {values!r}")
    return vector.flatten()
