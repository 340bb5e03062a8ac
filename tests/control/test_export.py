import ctypes
import dataclasses
import shutil
import subprocess

import numpy as np
import pytest

import dynamatch as dm
from tests.control.plants import NAN, PLANTS, run, tuned

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wdouble-promotion", "-Werror"]
CALLER = """
#include "plant.h"
static plant_state state;
void reset(const float *measured, const float *inputs) { plant_reset(&state, measured, inputs); }
int step(const float *measured, const float *setpoint, float *inputs)
{
    return plant_step(&state, measured, setpoint, inputs);
}
int step_with(const float *measured, const float *setpoints, int rows, const float *applied,
    const float *disturbances, float *inputs)
{
    return plant_step_with(&state, measured, setpoints, rows, applied, disturbances, inputs);
}
"""


def build(mpc, folder, compiler, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    (folder / "plant.h").write_text(dm.export(mpc, "c", name="plant"), encoding="utf-8")
    (folder / "caller.c").write_text(CALLER)
    subprocess.run([compiler, *STRICT, "caller.c", "-o", "built", *flags], cwd=folder, check=True)
    return folder / "built"


def floats(values):
    return None if values is None else (ctypes.c_float * np.size(values))(*np.ravel(values))


class InC:
    def __init__(self, mpc, folder):
        self.library = ctypes.CDLL(
            str(build(mpc, folder, "gcc", "-O1", "-shared", "-fPIC", "-Wl,--no-undefined"))
        )
        self.inputs = floats([0] * len(mpc.model.input_names))

    def reset(self, measured, inputs):
        self.library.reset(floats(measured), floats(inputs))

    def step(self, measured, setpoint, applied=None, disturbances=None):
        if np.ndim(setpoint) == 1 and applied is None and disturbances is None:
            self.status = self.library.step(floats(measured), floats(setpoint), self.inputs)
        else:
            others = len(np.atleast_2d(setpoint)), floats(applied), floats(disturbances), self.inputs
            self.status = self.library.step_with(floats(measured), floats(setpoint), *others)
        return list(self.inputs)


def in_python(mpc, folder):
    exec(source := dm.export(mpc, "python"), module := {})
    assert "numpy" not in source and "import dynamatch" not in source
    return module["Controller"]()


def exercise(controller, model):
    """Steps, a load, noise, missed samples, a preview, an override and any measured disturbance."""
    m, levels = len(model.input_names), np.repeat([1, -1, 0.3, 0.3], 50)
    path = model.output_centre + np.outer(levels, model.output_scale)
    disturbance = (lambda time: time // 70) if model.disturbance_names else None
    controller.reset(model.output_centre, model.input_centre[:m])

    def control(time, measured):
        return controller.step(
            measured + (NAN if time % 17 == 16 else 0),
            path[time:] if time > 70 else path[time],
            applied=model.input_centre[:m] if time == 30 else None,
            disturbances=disturbance and [disturbance(time)],
        )

    inputs, outputs = run(model, control, 200, load=0.3, noise=model.noise, disturbance=disturbance)
    return inputs, np.abs(outputs - path).mean()


@pytest.mark.parametrize("export", [InC, in_python])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("oven", {"rate_limits": [3.3]}),
        ("unstable", {}),
        ("cells", {}),
        ("disturbed", {}),
        ("coupled", {"rate_limits": [0.7, None], "output_limits": [None, (-0.7, 0.9)]}),
    ],
)
def test_an_export_controls_as_the_library_does(name, options, export, tmp_path):
    mpc = dm.MPC(*PLANTS[name], **options) if options else tuned(name)
    (inputs, error), (expected, library) = (
        exercise(each, mpc.model) for each in (export(mpc, tmp_path), mpc)
    )
    assert error == pytest.approx(library, rel=0.002)
    assert np.abs(inputs - expected).mean() < 0.002 * np.ptp(PLANTS[name][1])


@pytest.mark.parametrize("export", [InC, in_python])
def test_output_limits_do_not_make_an_unstable_plants_export_chatter(export, tmp_path):
    mpc = dm.MPC(*PLANTS["unstable"], output_limits=[(-0.6, 0.6)])

    def inputs(controller):
        controller.reset([0], [0])
        return run(mpc.model, lambda time, y: controller.step(y, [0.2]), 200, load=0.1, noise=0.01)[0][100:]

    assert inputs(export(mpc, tmp_path)) == pytest.approx(inputs(mpc), abs=0.05)


def test_python_starts_from_given_inputs_and_its_first_reading(tmp_path):
    controller = in_python(tuned("oven"), tmp_path)
    controller.reset(inputs=[20])
    assert controller.step([470], [470]) == pytest.approx([20], abs=1e-3)


def test_c_passes_over_a_fault_code(tmp_path):
    controller = InC(tuned("oven"), tmp_path)
    for reading in [450, *[-127] * 10, 450]:
        assert controller.step([reading], [450]) == [pytest.approx(40, abs=1e-3)]


def test_rounding_never_takes_c_past_a_limit(tmp_path):
    model = PLANTS["oven"][0]
    controller = InC(dm.MPC(model, [(20.3, 60.7)], rate_limits=[0.35]), tmp_path)
    controller.reset([450], [40])
    inputs, _ = run(model, lambda time, y: controller.step(y, [900 if time < 100 else 0]))
    assert 20.3 <= inputs.min() < 20.31 and 60.69 < inputs.max() <= 60.7
    assert np.abs(np.diff(inputs[:, 0])).max() <= 0.7


def test_c_reports_trouble_and_stays_within_its_limits(tmp_path):
    controller = InC(tuned("oven"), tmp_path)
    for reading, status in [(450, 0), (NAN, 4), (np.inf, -1), (450, 0), (900, 5)]:
        assert controller.step([reading], [450]) == [pytest.approx(40, abs=1e-3)]
        assert controller.status == status
    for reading in [3e38, -3e38, 3e38, 450, 450, 450]:
        assert 0 <= controller.step([reading], [450])[0] <= 100


@pytest.mark.parametrize("core", ["-mcpu=cortex-m0", "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"])
def test_two_by_two_links_for_a_microcontroller_in_under_32_kb(core, tmp_path):
    flags = ["-Os", "-mthumb", *core.split(), "-nostartfiles", "-Wl,-e,step_with"]
    built = build(tuned("coupled"), tmp_path, "arm-none-eabi-gcc", *flags)
    sizes, symbols = (
        subprocess.run([f"arm-none-eabi-{tool}", built], capture_output=True, text=True, check=True).stdout
        for tool in ("size", "nm")
    )
    assert int(sizes.splitlines()[1].split()[3]) < 32_000
    assert "malloc" not in symbols and "__aeabi_dmul" not in symbols


def test_names_stay_text(tmp_path):
    nasty = '*/ #error "\n""" \\'
    model = dataclasses.replace(PLANTS["level"][0], input_names=(nasty,), output_units=(nasty,))
    mpc = dm.MPC(model, [(-3, 3)])
    for export in (InC, in_python):
        assert export(mpc, tmp_path).step([0], [1])[0] > 0


def test_a_signal_too_fine_for_floats_is_refused():
    model = dataclasses.replace(PLANTS["level"][0], output_centre=np.array([1e7]))
    with pytest.raises(dm.InputError, match="single precision"):
        dm.export(dm.MPC(model, [(-3, 3)]), "c")
