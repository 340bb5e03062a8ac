"""CPU time of a whole MPC step, beside the same controller on DAQP and NumPy, and beside do-mpc.

python -m benchmarks.control_speed
"""

import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import daqp
import numpy as np

import dynamatch as dm
from benchmarks.control_plants import load_rig
from dynamatch.control.assembly import assemble


def augmented(mpc):
    """A, B and C in scaled units, with the state [x, past inputs, loads, 1], and the steady Kalman gain."""
    dynamics, observer = mpc.model.dynamics, assemble(mpc.survey, mpc.settings).observer
    a, b, c = dynamics.linear(mpc.survey.state, mpc.survey.inputs)
    n, size, p = dynamics.order, len(a), len(c)
    transition = np.eye(size + p + 1)
    transition[:size, :size] = a
    transition[:n, size:] = np.c_[mpc.survey.by_input @ observer.input_loads, dynamics.transition[:, -1]]
    reads = np.c_[c, observer.output_loads, dynamics.output[:, -1]]
    estimated, gain = np.r_[:n, size : size + p], np.zeros((size + p + 1, p))
    gain[estimated] = observer.usual_covariance @ reads[:, estimated].T / observer.sensor_noise
    return transition, np.pad(b, ((0, p + 1), (0, 0))), reads, gain


def first_state(mpc, measured, inputs):
    """The augmented state at rest."""
    a, b, c, _ = augmented(mpc)
    model = mpc.model
    scaled = (inputs - model.input_centre) / model.input_scale
    system = np.vstack([np.eye(len(a)) - a, c, np.eye(len(a))[-1]])
    wanted = np.r_[b @ scaled, (measured - model.output_centre) / model.output_scale, 1]
    return np.linalg.lstsq(system, wanted, rcond=None)[0], scaled


def on_daqp(mpc, measured, inputs):
    """The same observer, knots, points and weights, condensed beforehand, with a warm-started solver."""
    a, b, c, gain = augmented(mpc)
    model, ours = mpc.model, assemble(mpc.survey, mpc.settings)
    planner, count, m = ours.planner, len(ours.planner.knots), len(inputs)
    by_state, by_plan, rows = np.eye(len(a)), np.zeros((len(a), m * count)), []
    for sample in range(mpc.lookahead):
        shares = [np.interp(sample, planner.knots, unit) for unit in np.eye(count)]
        by_state, by_plan = a @ by_state, a @ by_plan + np.kron(b, shares)
        if sample + 1 in planner.points:
            rows.append(np.c_[c @ by_plan, c @ by_state, -np.eye(len(c)), np.zeros((len(c), m))])
    moves = np.kron(np.eye(m), np.eye(count) - np.eye(count, k=-1))
    rows.append(np.c_[moves, np.zeros((len(moves), len(a) + len(c))), -np.eye(len(moves))[:, ::count]])
    residuals = np.vstack(rows)
    cost = residuals[:, : len(moves)].T * np.r_[planner.importance, planner.move_costs] @ residuals
    hessian, linear = map(np.ascontiguousarray, np.hsplit(cost, [len(moves)]))
    solver = daqp.Model()
    solver.setup(
        hessian, np.zeros(len(moves)), np.zeros((0, len(moves))), ours.program.upper, ours.program.lower
    )
    # The filter and the scaling fold into one product, which is the least that NumPy can be asked to do.
    (state, last), p, correct = first_state(mpc, measured, inputs), len(c), np.eye(len(a)) - gain @ c
    update = np.c_[correct @ a, gain / model.output_scale, correct @ b]
    update[:, len(a) - 1] -= gain @ (model.output_centre / model.output_scale)
    linear[:, len(a) - 1] -= linear[:, len(a) : len(a) + p] @ (model.output_centre / model.output_scale)
    linear[:, len(a) : len(a) + p] /= model.output_scale
    known = np.r_[state, measured, last]
    state, signal, last = np.split(known, [len(a), len(a) + p])

    def step(measured, setpoint):
        signal[:] = measured
        state[:] = update @ known
        signal[:] = setpoint
        solver.update(f=linear @ known)
        last[:] = solver.solve()[0][::count]
        return model.input_centre + model.input_scale * last

    return step


def on_do_mpc(mpc, measured, inputs):
    """The same model, observer, look-ahead and weights, with a move at every sample."""
    warnings.filterwarnings("ignore", module="casadi|do_mpc")
    import casadi
    import do_mpc

    a, b, c, gain = augmented(mpc)
    model, plant = mpc.model, do_mpc.model.Model("discrete")
    x, u = plant.set_variable("_x", "x", (len(a), 1)), plant.set_variable("_u", "u", (len(inputs), 1))
    target = plant.set_variable("_x", "target", (len(c), 1))
    plant.set_rhs("x", a @ x + b @ u)
    plant.set_rhs("target", target)
    plant.setup()
    peer, error = do_mpc.controller.MPC(plant), casadi.sumsqr(c @ x - target)
    peer.settings.n_horizon, peer.settings.t_step = mpc.lookahead, model.period
    peer.settings.supress_ipopt_output()
    peer.set_objective(lterm=error, mterm=error)
    peer.set_rterm(u=mpc.settings.move_cost)
    peer.bounds["lower", "_u", "u"], peer.bounds["upper", "_u", "u"] = mpc.survey.bounds.T
    peer.setup()
    state, last = first_state(mpc, measured, inputs)
    peer.x0, peer.u0 = np.r_[state, c @ state], last
    peer.set_initial_guess()

    def step(measured, setpoint):
        reading, wanted = (np.array([measured, setpoint]) - model.output_centre) / model.output_scale
        state[:] = a @ state + b @ last
        state[:] += gain @ (reading - c @ state)
        last[:] = peer.make_step(np.r_[state, wanted]).ravel()
        return model.input_centre + model.input_scale * last

    return step


def in_library(mpc, measured, inputs):
    mpc.reset(measured, inputs)
    return mpc.step


def microseconds(rig, plant, make, repeats, samples=None):
    """The mean of a replay of its own closed loop, at best; and that loop's mean error."""
    stretches = 1 if samples else 8
    _, readings, setpoints, true = rig.run(plant, make(), 101, stretches)
    pairs, times = list(zip(readings, setpoints, strict=True))[:samples], []
    for _ in range(repeats):
        step, began = make(), time.process_time()
        for pair in pairs:
            step(*pair)
        times.append((time.process_time() - began) / len(pairs))
    return 1e6 * min(times), np.abs(true - setpoints).mean()


def c_bytes(mpc, core):
    """Code, tables and state, linked with the compiler's routines for floats."""
    caller = "policy_state s; int go(float *y, float *r, float *u) { return policy_step(&s, y, r, u); }"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.c").write_text(dm.export(mpc, "c") + caller, encoding="utf-8")
        flags = f"-Os -mthumb -mcpu={core} -nostartfiles -Wl,-e,go c.c".split()
        subprocess.run(["arm-none-eabi-gcc", *flags], cwd=folder, check=True)
        return int(subprocess.check_output(["arm-none-eabi-size", "a.out"], cwd=folder).split()[9])


def main():
    rig = load_rig()
    for name in ("heater", "servo", "column", "acidity"):
        plant = rig.PLANTS[name]
        model = dm.identify(dm.Log(*rig.commissioning_log(plant, 11), period=plant.period))
        mpc, start = dm.MPC(model, plant.limits), (np.array(plant.output(plant.start)), np.array(plant.rest))

        def timed(kind, *counts, mpc=mpc, start=start, plant=plant):
            return microseconds(rig, plant, lambda: kind(mpc, *start), *counts)

        ours, error = timed(in_library, 9)
        print(f"{name}, {model.cells} cells: {ours:.1f} us a step")
        if not len(model.dynamics.splits):
            (theirs, same), (slow, _) = timed(on_daqp, 9), timed(on_do_mpc, 1, 60)
            print(f"  DAQP and NumPy: {theirs:.1f} us, {theirs / ours:.1f}x; error ratio {same / error:.3f}")
            print(f"  do-mpc: {slow:,.0f} us, {slow / ours:,.0f}x")
        sizes = [c_bytes(mpc, core) for core in ("cortex-m0", "cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16")]
        print("  C: {:,} bytes on a Cortex-M0, {:,} on an M4".format(*sizes), flush=True)


if __name__ == "__main__":
    main()
