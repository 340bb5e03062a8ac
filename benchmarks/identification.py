"""Free-run test error and CPU time of `identify` on two real logs, beside peers, and time on long logs.

python -m benchmarks.identification [--seeds 0 1 2] [--sizes 100000 400000]

The logs are read from ../shared/logs, and a peer runs if it is installed. Each test run's first 20 samples
set the state, and the error is the RMS over the rest.
"""

import argparse
import importlib.util
import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import dynamatch as dm

LOGS = Path(__file__).resolve().parents[2] / "shared" / "logs"
PAST = 20


def real_logs():
    """For each, the part to fit and the part to test on."""
    tanks = [dm.read_log(LOGS / "cascaded_tanks.csv", f"u{run}", f"y{run}") for run in ("Est", "Val")]
    dryer = dm.read_log(LOGS / "daisy_dryer.dat", 1, 2, period=0.08)
    cut = round(0.6 * len(dryer))
    return {"tanks": tanks, "dryer": [dryer[:cut], dryer[cut:]]}


def error(simulate, test):
    with np.errstate(all="ignore"):
        rms = np.sqrt(np.mean((np.ravel(simulate(test)) - test.outputs[PAST:, 0]) ** 2))
    return rms if np.isfinite(rms) else np.inf


def ours(train, seed):
    model = dm.identify(train, seed)
    return lambda test: model.simulate(test.inputs[PAST:], past=test[:PAST])


def tuned(fit, settings):
    """A peer with the setting that does best on the last quarter of the training part, and is stable."""

    def peer(train, seed):
        cut = 3 * len(train) // 4
        ranked = sorted(settings, key=lambda each: error(fit(train[:cut], *each), train[cut:]))
        fits = (fit(train, *each) for each in ranked)
        return next(simulate for simulate in fits if np.isfinite(error(simulate, train)))

    return peer


def n4sid(train, order, block_rows):
    from nfoursid.nfoursid import NFourSID

    u0, y0 = train.inputs.mean(), train.outputs.mean()
    frame = pd.DataFrame({"u": train.inputs[:, 0] - u0, "y": train.outputs[:, 0] - y0})
    subspace = NFourSID(frame, ["y"], ["u"], num_block_rows=block_rows)
    subspace.subspace_identification()
    system = subspace.system_identification(rank=order)[0]

    def simulate(test):
        both, rows = np.eye(order, order + 1), []  # The answers to each start, then to the inputs.
        for u in test.inputs[:, 0] - u0:
            push = u * np.eye(1, order + 1, order)
            rows.append((system.c @ both + system.d @ push)[0])
            both = system.a @ both + system.b @ push
        free, forced = np.array(rows)[:, :-1], np.array(rows)[:, -1]
        start = np.linalg.lstsq(free[:PAST], test.outputs[:PAST, 0] - y0 - forced[:PAST], rcond=None)[0]
        return (free @ start + forced + y0)[PAST:]

    stable = np.abs(np.linalg.eigvals(system.a)).max() < 1
    return simulate if stable else lambda test: np.inf


def narx(train, degree, lags):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS

    model = FROLS(
        ylag=lags, xlag=lags, basis_function=Polynomial(degree=degree), n_info_values=(2 * lags + 1) * degree
    )
    model.fit(X=train.inputs, y=train.outputs)
    return lambda test: model.predict(X=test.inputs[PAST - lags :], y=test.outputs[PAST - lags : PAST])[lags:]


def network(train, seed, states=3, units=8):
    import jax.numpy as jnp
    from jax_sysid.models import Model

    def advance(x, u, params):
        linear, first, bias, second, _ = params
        point = jnp.concatenate([x, u])
        return linear @ point + second @ jnp.tanh(first @ point + bias)

    rng, (u0, us, y0, ys) = np.random.default_rng(seed), spreads(train)
    model = Model(states, 1, 1, state_fcn=advance, output_fcn=lambda x, u, params: params[-1] @ x)
    shapes = (states, states + 1), (units, states + 1), (units,), (states, units), (1, states)
    weights = [0.1 * rng.normal(size=shape) for shape in shapes]
    weights[0][:, :states] = 0.5 * np.eye(states)
    model.init(params=weights)
    model.loss(rho_x0=1e-4, rho_th=1e-4)
    model.optimization(adam_epochs=1000, lbfgs_epochs=1000, iprint=-1)
    model.fit((train.outputs - y0) / ys, (train.inputs - u0) / us)

    def simulate(test):
        inputs, outputs = (test.inputs - u0) / us, (test.outputs - y0) / ys
        start = model.learn_x0(inputs[:PAST], outputs[:PAST], verbosity=False)
        return y0 + ys * np.asarray(model.predict(start, inputs)[0])[PAST:]

    return simulate


def spreads(log):
    return log.inputs.mean(), log.inputs.std(), log.outputs.mean(), log.outputs.std()


# The package, how to fit with it, and whether the seed matters.
METHODS = [
    ("dynamatch", ours, True),
    ("nfoursid", tuned(n4sid, list(itertools.product(range(1, 7), (10, 20)))), False),
    ("sysidentpy", tuned(narx, list(itertools.product((1, 2), (2, 4, 6, 10)))), False),
    ("jax_sysid", network, True),
]


def compare(packages, seeds):
    print("log    method       median error  CPU s  errors")
    for (name, (train, test)), (package, fit, seeded) in itertools.product(real_logs().items(), METHODS):
        if package in packages and importlib.util.find_spec(package):
            errors, seconds = [], []
            for seed in seeds if seeded else seeds[:1]:
                began = time.process_time()
                simulate = fit(train, seed)
                seconds.append(time.process_time() - began)
                errors.append(error(simulate, test))
            figures = f"{np.median(errors):12.3f} {np.median(seconds):6.2f}"
            print(f"{name:6} {package:12} {figures}  {np.round(errors, 3)}", flush=True)


def two_by_two(samples):
    """A distillation column's four lags and two dead times, under random steps, with sensor noise."""
    rng = np.random.default_rng(0)
    inputs = np.repeat(rng.normal(size=(samples // 25 + 1, 2)), 25, axis=0)[:samples]
    outputs = 0.3 * rng.normal(size=(samples, 2))
    paths = (0, 0, 12.8, 16.7), (0, 1, -18.9, 21.0), (1, 0, 6.6, 10.9), (1, 1, -19.4, 14.4)
    for output, source, gain, lag in paths:
        pole = np.exp(-1 / lag)
        outputs[:, output] += lfilter(
            [0] * (2 + 2 * source) + [gain * (1 - pole)], [1, -pole], inputs[:, source]
        )
    return dm.Log(inputs, outputs, 1.0)


def scale(sizes):
    print("samples of a 2x2 plant  CPU s  order  fit")
    for samples in sizes:
        log, began = two_by_two(samples), time.process_time()
        model = dm.identify(log)
        print(
            f"{samples:22,} {time.process_time() - began:6.1f} {model.order:6}  {model.fit.round(3)}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--sizes", nargs="*", type=int, default=[1000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--methods", nargs="+", default=[name for name, *_ in METHODS])
    options = parser.parse_args()
    dm.identify(two_by_two(300))  # Compiling is not timed.
    if LOGS.is_dir() and options.seeds:
        compare(options.methods, options.seeds)
    scale(options.sizes)


if __name__ == "__main__":
    main()
