"""Sensors that read like white noise are ignored, until the errors prove that they matter.

Replay would otherwise use such a sensor to tell stored samples apart, and learn their luck by heart. Some
do matter, such as a demand that is drawn afresh at each step. So each new transition's error is tallied by
action and by the muted sensor's quarter, and an analysis of variance gives the sensor back its voice.
"""

from dynamatch.jit import routine
from dynamatch.learning.adaptive.state import GROUPS, QUARTERS, State

_QUARTILE = 0.67  # In deviations.
_LARGEST_ERROR = 3.0  # In typical errors; a rare large one must not decide the test.
_PROOF = 45.0  # Chi-squared with 12 degrees of freedom passes this by chance once in 100,000.


@routine
def witness(state: State, slot: int, level: int, error: float) -> None:
    """Tally the error of a transition that is being replayed for the first time."""
    error = max(-_LARGEST_ERROR, min(_LARGEST_ERROR, error / max(state.status[0]["typical_error"], 1e-300)))
    group = level % GROUPS
    for sensor in range(len(state.senses)):
        sense = state.senses[sensor]
        if sense["muted"]:
            reading = (state.memory.points[slot, sensor] - sense["mean"]) / sense["deviation"]
            quarter = (reading > -_QUARTILE) + (reading > 0.0) + (reading > _QUARTILE)
            sense["counts"][group, quarter] += 1.0
            sense["sums"][group, quarter] += error
            sense["squares"][group] += error * error


@routine
def review(state: State) -> None:
    """Give a voice to each muted sensor that the errors depend on."""
    for sense in state.senses:
        evidence = 0.0
        for group in range(GROUPS):
            count = total = between = 0.0
            for quarter in range(QUARTERS):
                count += sense["counts"][group, quarter]
                total += sense["sums"][group, quarter]
                between += sense["sums"][group, quarter] ** 2 / max(1.0, sense["counts"][group, quarter])
            spread = sense["squares"][group] - total * total / count
            if spread > 1e-9 * count:
                evidence += count * (between - total * total / count) / spread
        if evidence > _PROOF:
            sense["muted"] = False
