"""Building and running exported code. The tests use these too."""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion"]
CORTEX_M0 = ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m0", "-mthumb", "-ffreestanding"]
AVR = "atmega328p"  # The Arduino Uno's: 32 kB of flash and 2 kB of RAM.
AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
static const float points[][SENSORS] PROGMEM = {POINTS};
static void put(char letter) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = (uint8_t)letter; }
int main(void) {
    UCSR0B = 1 << TXEN0;
    for (unsigned row = 0; row < sizeof points / sizeof *points; ++row) {
        float point[SENSORS], action[ACTIONS];
        memcpy_P(point, points[row], sizeof point);
        run(point, 0, action);
        put('<');
        for (unsigned at = 0; at < 2 * sizeof action; ++at)
            put("0123456789abcdef"[((unsigned char *)action)[at / 2] >> (at % 2 ? 0 : 4) & 15]);
        put('\\n');
    }
    cli();
    sleep_mode();
}
"""


class Size(NamedTuple):
    """In bytes, with the routines that the code calls."""

    flash: int
    static_ram: int
    stack: int
    called: list[str]


def caller(header, masked=False):
    """C that includes policy.h and has one function, `run`, from one observation and mask to one action."""
    real = "double" if "const double observation" in header else "float"
    remembers, returns = "policy_reset(" in header, "int policy_act(" in header
    arguments = ["&state"] * remembers + ["observation"] + ["mask"] * masked + ["action"] * (not returns)
    call = f"policy_act{'_masked' * masked}({', '.join(arguments)})"
    start = "static policy_state state; static int ready; if (!ready) policy_reset(&state); ready = 1;"
    return (
        '#include "policy.h"\n'
        f"void run(const {real} *observation, const unsigned char *mask, {real} *action)\n"
        f"{{ {start * remembers} (void)mask; {f'*action = ({real})' * returns}{call}; }}\n"
    )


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


def c_actions(controller, header, points, flags=("-std=c99", "-O2"), masks=None):
    """(n, actions): what the compiled header does at each observation in turn."""
    real = np.float64 if "const double observation" in header else np.float32
    points = np.ascontiguousarray(points, real)
    actions = np.zeros((len(points), controller.policy.actions.size), real)
    program = caller(header, masks is not None)
    masks = np.zeros((len(points), 1), np.uint8) if masks is None else np.array(masks, np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path = build(header, program, ["gcc", *flags, "-shared", "-fPIC"], Path(folder, "policy.so"))
        run = ctypes.CDLL(str(path)).run
        for arrays in zip(points, masks, actions, strict=True):
            run(*(ctypes.c_void_p(each.ctypes.data) for each in arrays))
    return actions


def on_cortex_m0(header, optimise="-Os"):
    """What a header takes. The stack is that of all its functions together."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*CORTEX_M0, optimise, "-fstack-usage", "-c"]
        path = build(header, caller(header), command, Path(folder, "policy.o"))
        text, data, zeroed = map(int, subprocess.check_output(["arm-none-eabi-size", path]).split()[6:9])
        called = subprocess.check_output(["arm-none-eabi-nm", "-u", "-j", path], text=True).split()
        stack = sum(int(line.split("\t")[1]) for line in path.with_suffix(".su").read_text().splitlines())
    return Size(text + data, data + zeroed, stack, called)


def on_avr(controller, header, points):
    """The (n, actions) actions of a simulated AVR, whose doubles have 32 bits, and its static RAM."""
    rows = ", ".join("{" + ", ".join(f"{float(x).hex()}f" for x in row) + "}" for row in np.float32(points))
    sizes = [f"-DSENSORS={len(points[0])}", f"-DACTIONS={controller.policy.actions.size}"]
    command = ["avr-gcc", "-std=gnu99", "-Os", f"-mmcu={AVR}", *sizes]
    with tempfile.TemporaryDirectory() as folder:
        program = caller(header) + AVR_MAIN.replace("POINTS", rows)
        path = build(header, program, command, Path(folder, "policy.elf"))
        ram = sum(map(int, subprocess.check_output(["avr-size", path]).split()[7:9]))
        printed = subprocess.check_output(
            ["simavr", "-m", AVR, path], stderr=subprocess.STDOUT, text=True, timeout=60
        )
    return np.array(
        [np.frombuffer(bytes.fromhex(each), "<f4") for each in re.findall(r"<(\w+)", printed)]
    ), ram
