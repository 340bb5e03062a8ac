"""`python -m benchmarks` times every feature through every interface. Run it on a quiet machine."""

import subprocess
import sys

SPEED = (
    "commands",
    "interfaces",
    "time_to_target",
    "grid",
    "deploy",
    "matching_speed",
    "tracking_speed",
    "track_files",
)

failed = []
for name in SPEED:
    print(f"\n== python -m benchmarks.{name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
