"""`python -m benchmarks` times every feature through every interface. Run it on a quiet machine."""

import argparse
import subprocess
import sys

# Each part, with the options that keep it to a few minutes.
PARTS = {
    "commands": [],
    "sizes": [],
    "interfaces": [],
    "time_to_target": ["--seeds", "3"],
    "continuous": ["speed", "Pendulum-v1", "Reacher-v5", "--seeds", "2"],
    "continuous_peers": ["--sb3", "0"],
    "grid": [],
    "deploy": ["--tasks", "CartPole-v1", "Pendulum-v1", "--seeds", "1000"],
    "deploy_speed": [],
    "deploy_limits": [],
    "identification": [],
    "plant_commands": [],
    "control": [],
    "control_speed": [],
    "matching_speed": [],
    "tracking_speed": [],
    "track_files": [],
    "log_files": [],
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--skip", nargs="+", choices=PARTS, default=[], help="parts to leave out")
skipped, failed = parser.parse_args().skip, []
for name in (name for name in PARTS if name not in skipped):
    arguments = ["-m", f"benchmarks.{name}", *PARTS[name]]
    print(f"\n== python {' '.join(arguments)}", flush=True)
    if subprocess.run([sys.executable, *arguments]).returncode:
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
