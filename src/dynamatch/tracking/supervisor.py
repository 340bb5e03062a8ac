"""Slow the loop down while its model of the head is failing, so that it does not hunt.

A right model takes the camera's own moves out of the picture, so the offsets are forecast better with it than
without. A wrong one puts in moves that never happen. Two CUSUM tests (Page, 1954) sum that evidence. One
forgets quickly, and holds the camera back while a new delay is learned. The other forgets slowly, for a head
that no candidate fits. While either is high, the tracker stops forecasting, and becomes an ever slower
proportional controller.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import clamp, constants

TUNING = constants(
    slack=0.2,  # The log ratio of the squared errors that counts for nothing, either way.
    acquittal=3.0,  # Evidence for the model counts so many times as much.
    leaks=(25.0, 2.0),  # What each test forgets in the longest delay considered,
    alarms=(1.5, 27.0),  # the sum at which it starts to slow the loop,
    ceilings=(15.0, 50.0),  # and the most that it can be.
    edge=0.75,  # Of the longest delay considered. A learned delay past this is evidence by itself.
    slowing=0.3,  # The log of the bandwidth that is lost for each unit past an alarm.
    slowest=1.0,  # The least bandwidth, times the longest delay considered.
)

SUPERVISOR = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("sums", np.float64, (2,)),
        ("bandwidth", np.float64),  # The share of its error that the camera takes up in a frame. 1 is normal.
    ]
)


@routine
def supervise(supervisor: np.void, harm: float, time: float, delay: float, reach: float) -> None:
    """Take in a sighting. `harm` is the log of the squared error with the model, over that without."""
    tuning, sums, excess = supervisor["tuning"], supervisor["sums"], 0.0
    evidence = max(harm - tuning["slack"], 0.0) + tuning["acquittal"] * min(harm + tuning["slack"], 0.0)
    for test in range(2):
        if test and delay > tuning["edge"] * reach:  # The true delay may lie beyond the candidates.
            evidence = 1.0
        elif test and time < reach:  # A first guess is expected to fail.
            evidence = min(evidence, 0.0)
        sums[test] = clamp(
            sums[test] + evidence - tuning["leaks"][test] / reach, 0.0, tuning["ceilings"][test]
        )
        excess = max(excess, sums[test] - tuning["alarms"][test])
    supervisor["bandwidth"] = max(math.exp(-tuning["slowing"] * excess), tuning["slowest"] / reach)
