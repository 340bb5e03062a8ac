"""Building and running exported code. The tests use these too."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion"]
CORTEX_M0 = ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m0", "-mthumb", "-ffreestanding"]


def caller(controller):
    """C that includes policy.h and has one function, `run`, from one observation to one action."""
    discrete = controller.policy.actions.discrete
    call = "*action = (float)policy_act(observation)" if discrete else "policy_act(observation, action)"
    return f'#include "policy.h"\nvoid run(const float *observation, float *action) {{ {call}; }}\n'


def build(header, program, command, output):
    """Compile a program beside a header, raising the compiler's words if it objects."""
    (output.parent / "policy.h").write_text(header, encoding="utf-8")
    (output.parent / "main.c").write_text(program)
    done = subprocess.run(
        [*command, *STRICT, "main.c", "-o", output.name], cwd=output.parent, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return output


def c_actions(controller, header, points, flags=("-std=c99", "-O2")):
    """(n, heads): what the compiled header does at each point."""
    points = np.ascontiguousarray(points, np.float32)
    actions = np.zeros((len(points), controller.policy.actions.size), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = build(
            header, caller(controller), ["gcc", *flags, "-shared", "-fPIC"], Path(folder, "policy.so")
        )
        run = ctypes.CDLL(str(path)).run
        for point, action in zip(points, actions, strict=True):
            run(ctypes.c_void_p(point.ctypes.data), ctypes.c_void_p(action.ctypes.data))
    return actions


def on_cortex_m0(controller, header, optimise="-Os"):
    """The bytes of flash and of static RAM that a header takes, and the routines that it calls."""
    with tempfile.TemporaryDirectory() as folder:
        path = build(header, caller(controller), [*CORTEX_M0, optimise, "-c"], Path(folder, "policy.o"))
        text, data, zeroed = map(int, subprocess.check_output(["arm-none-eabi-size", path]).split()[6:9])
        called = subprocess.check_output(["arm-none-eabi-nm", "-u", "-j", path], text=True).split()
    return text + data, data + zeroed, called
