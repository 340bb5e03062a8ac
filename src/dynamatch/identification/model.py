"""`Model`: what `identify` learns of a plant, in a form that controllers and people can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.errors import InputError
from dynamatch.identification import files
from dynamatch.identification.cleaning import drivers, without_glitches
from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.log import Log
from dynamatch.identification.record import spans_of
from dynamatch.identification.simulation import estimate_state, free_run
from dynamatch.storage import Saved, Storable

_PERIOD_TOLERANCE = 0.02  # Two logs from one jittery clock differ by less.
_UNSET: Any = None  # `__post_init__` fills these in.


@dataclass(eq=False, repr=False)
class Model(Storable):
    """A plant with m inputs, d measured disturbances and p outputs. `identify` makes one from a log.

    Attributes:
        period: Seconds from one sample to the next.
        fit: For each output, 1 - RMS error / standard deviation, in free runs: 1 is perfect, and 0 is no
            better than the mean. Each eighth of the log is run by a refit that left it out. The order, delays
            and cells were chosen on the whole log, so a new log may score lower.
        horizon: The length of those free runs, in samples. For a plant that does not settle, it is at most
            100 beyond the dead time.
        cells: How many local linear models the log passed through. 1 is a linear plant.
        samples: How many samples it was fitted to.
        noise: For each output, the standard deviation of a prediction one sample ahead, in its unit.
        input_range: Shape (m + d, 2): the least and most of each input and disturbance in the log, in its
            unit.
        output_range: Shape (p, 2): the least and most of each output in the log, in its unit.
        input_names: The log's name for each input.
        output_names: The log's name for each output.
        disturbance_names: The log's name for each disturbance.
        input_units: The log's label for each input's unit, or "".
        output_units: The log's label for each output's unit, or "".
        disturbance_units: The log's label for each disturbance's unit, or "".
        notes: What `identify` noticed, a sentence each.
    """

    dynamics: Dynamics  # On signals scaled as (value - centre) / scale.
    period: float
    refits: tuple[Dynamics, ...] = ()  # Each fitted without a part of the log.
    input_centre: np.ndarray = _UNSET  # (m + d,): the inputs, then the disturbances
    input_scale: np.ndarray = _UNSET
    output_centre: np.ndarray = _UNSET
    output_scale: np.ndarray = _UNSET
    input_range: np.ndarray = _UNSET
    output_range: np.ndarray = _UNSET
    noise: np.ndarray = _UNSET
    disturbance_noise: np.ndarray = _UNSET  # (d,): the deviation of each one's sensor
    drift: np.ndarray = _UNSET  # (n, p): how the sum of scaled errors pushes the state, as a load does
    fit: np.ndarray = _UNSET
    horizon: int = 0
    cells: int = _UNSET
    samples: int = 0
    input_names: tuple[str, ...] = _UNSET
    output_names: tuple[str, ...] = _UNSET
    disturbance_names: tuple[str, ...] = ()
    input_units: tuple[str, ...] = _UNSET
    output_units: tuple[str, ...] = _UNSET
    disturbance_units: tuple[str, ...] = _UNSET
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        (n, p), d = self.dynamics.gain.shape, len(self.disturbance_names)
        m = int(self.dynamics.sources.max()) + 1 - d
        self._default(input_centre=np.zeros(m + d), input_scale=np.ones(m + d), drift=np.zeros((n, p)))
        self._default(output_centre=np.zeros(p), output_scale=np.ones(p), fit=np.ones(p))
        self._default(
            input_range=self.input_centre[:, None] + np.outer(self.input_scale, [-2, 2]),
            output_range=self.output_centre[:, None] + np.outer(self.output_scale, [-2, 2]),
            noise=self.output_scale / 100,
            disturbance_noise=self.input_scale[m:] / 100,
            cells=len(self.dynamics.splits) + 1,
            input_names=tuple(f"u{i + 1}" for i in range(m)),
            output_names=tuple(f"y{i + 1}" for i in range(p)),
            input_units=("",) * m,
            output_units=("",) * p,
            disturbance_units=("",) * d,
        )

    @property
    def order(self) -> int:
        """The number of states, not counting delays."""
        return self.dynamics.order

    @property
    def delays(self) -> np.ndarray:
        """Each input's and then each disturbance's dead time in seconds, on top of the usual one period."""
        sources, delays = self.dynamics.sources, self.dynamics.delays
        return self.period * np.array([delays[sources == i].min() for i in range(len(self.input_scale))])

    def simulate(
        self, inputs: ArrayLike, past: Log | None = None, disturbances: ArrayLike | None = None
    ) -> np.ndarray:
        """A free run: the outputs that these inputs give, with no measurement to correct them.

        Args:
            inputs: Shape (samples, m), one period apart, in the plant's units.
            past: A log that ends one period before row 0, and sets the state and any load. Without it, the
                run starts at rest under the first inputs.
            disturbances: Shape (samples, d), in the plant's units. Without them, they stay as they last were,
                or else at their mean.

        Returns:
            Shape (samples, p), in the plant's units. Row k is at the time of `inputs[k]`.
        """
        m = len(self.input_names)
        earlier, measured = self._scaled(past) if past is not None else (None, None)
        moves = _columns("inputs", inputs, self.input_names)
        signals = np.tile(0.0 if earlier is None else earlier[-1], (len(moves), 1)) * np.ones(
            len(self.input_scale)
        )
        signals[:, :m] = (moves - self.input_centre[:m]) / self.input_scale[:m]
        if disturbances is not None and np.size(disturbances):
            loads = _columns("disturbances", disturbances, self.disturbance_names)
            if len(loads) != len(moves):
                raise InputError(f"inputs has {len(moves):,} rows and disturbances has {len(loads):,}")
            signals[:, m:] = (loads - self.input_centre[m:]) / self.input_scale[m:]
        if earlier is None or measured is None:
            earlier, measured = signals[:1], np.full((1, len(self.noise)), np.nan)
        state = estimate_state(
            self.dynamics, self.drift, self.noise / self.output_scale, self.samples, earlier, measured
        )
        outputs = free_run(self.dynamics, self.drift, state, np.vstack([earlier, signals]), len(earlier))
        return self.output_centre + self.output_scale * outputs

    def operating_point(self, at: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Where the plant rests with given outputs, or as near to them as it can.

        Args:
            at: A value for each output, in its unit. NaN leaves one free. By default the log's means.

        Returns:
            The state, and the inputs and disturbances as (value - `input_centre`) / `input_scale`.
        """
        outputs = np.zeros(len(self.output_names))
        if at is not None:
            wanted = _columns("at", np.asarray(at, object).reshape(1, -1), self.output_names, missing=True)[0]
            outputs = (wanted - self.output_centre) / self.output_scale
        guess = np.zeros(self.order), np.zeros(len(self.input_scale))
        return self.dynamics.rest(outputs, *guess, len(self.input_names))

    def linear(
        self, at: ArrayLike | None = None, *, disturbances: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """A linear state-space model for small changes about rest, for python-control or SciPy.

        Args:
            at: The outputs at which it rests, each in its unit. By default the log's means.
            disturbances: Give B and D a column for each disturbance too, after those of the inputs.

        Returns:
            A, B, C and D, in discrete time at `period` and in the plant's units. Delays become states.
        """
        a, b, c = self.dynamics.linear(*self.operating_point(at))
        b = (b / self.input_scale)[:, : None if disturbances else len(self.input_names)]
        return a, b, c * self.output_scale[:, None], np.zeros((len(c), b.shape[1]))

    def snapshot(self) -> Saved:
        return files.snapshot(vars(self))

    @classmethod
    def restore(cls, saved: Saved) -> "Model":
        return cls(**files.restore(saved))

    def __repr__(self) -> str:
        cells = "linear" if self.cells == 1 else f"{self.cells} cells"
        lines = [f"Model of order {self.order}, {cells}, with a period of {self.period:g} s"]
        names = self.input_names + self.disturbance_names
        for name, (low, high), delay in zip(names, self.input_range, self.delays, strict=True):
            lines.append(f"{name}: from {low:.7g} to {high:.7g}, dead time {delay:g} s")
        for name, (low, high), fit, noise in zip(
            self.output_names, self.output_range, self.fit, self.noise, strict=True
        ):
            lines.append(f"{name}: from {low:.7g} to {high:.7g}, noise {noise:.2g}, fit {fit:.1%}")
        return "\n  ".join([*lines, *self.notes])

    def _default(self, **values: Any) -> None:
        vars(self).update({name: value for name, value in values.items() if getattr(self, name) is _UNSET})

    def _scaled(self, past: Log) -> tuple[np.ndarray, np.ndarray]:
        """The scaled signals of a log's last unbroken run."""
        if not isinstance(past, Log):
            raise InputError(f"past must be a Log, such as log[:100]; got {type(past).__name__}")
        check_alike("past", past, "the model", self)
        past = without_glitches(past) if len(past) else past
        signals = drivers(past)
        runs = spans_of(~np.isnan(signals).any(axis=1))
        if not len(runs) or runs[-1, 1] != len(past):
            raise InputError("past is empty or ends in a gap, so a run cannot carry on from it")
        return (
            (signals[runs[-1, 0] :] - self.input_centre) / self.input_scale,
            (past.outputs[runs[-1, 0] :] - self.output_centre) / self.output_scale,
        )


def check_alike(name: str, log: Log, other_name: str, other: Log | Model) -> None:
    """Refuse a log whose period or signals are not those of `other`."""
    if not np.isclose(log.period, other.period, rtol=_PERIOD_TOLERANCE, atol=0):
        raise InputError(
            f"{name} has a period of {log.period:g} s and {other_name} has {other.period:g} s; "
            f"read it with period={other.period:g}"
        )
    for role in ("input", "output", "disturbance"):
        own, wanted = getattr(log, f"{role}_names"), getattr(other, f"{role}_names")
        if len(own) != len(wanted) or (own != wanted and set(own) == set(wanted)):
            raise InputError(f"{name} has the {role}s {list(own)}, and {other_name} has {list(wanted)}")
        for signal, *units in zip(
            own, getattr(log, f"{role}_units"), getattr(other, f"{role}_units"), strict=True
        ):
            if all(units) and units[0] != units[1]:
                raise InputError(f"{name} has {signal} in {units[0]}, and {other_name} has it in {units[1]}")


def _columns(role: str, values: ArrayLike, names: Sequence[str], missing: bool = False) -> np.ndarray:
    try:
        signals = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{role} must be an array of numbers ({error})") from error
    if signals.ndim == 1 and len(names) == 1:
        signals = signals[:, None]
    if signals.ndim != 2 or signals.shape[1] != len(names) or not len(signals):
        raise InputError(f"{role} must have a column for each of {list(names)}, got shape {signals.shape}")
    if (bad := np.isinf(signals) if missing else ~np.isfinite(signals)).any():
        raise InputError(f"{role} must be finite, and holds {signals[bad][0]}")
    return signals
