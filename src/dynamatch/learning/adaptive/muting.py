"""Sensors that read like white noise are ignored, until the errors prove that they matter.

Replay would otherwise use such a sensor to tell stored samples apart, and learn their luck by heart. Some
do matter, such as a demand that is drawn afresh at each step. So each new transition's error is tallied by
action and by the muted sensor's quarter, for an analysis of variance.
"""

from dynamatch.jit import routine
from dynamatch.learning.adaptive.state import GROUPS, QUARTERS, State

_QUARTILE = 0.67  # Of a normal distribution, in deviations.


@routine
def tally_muted(state: State, slot: int, level: int, error: float) -> None:
    """Tally the error of a transition that is being replayed for the first time."""
    largest, group = state.recipe[0]["largest_error"], level % GROUPS
    error = max(-largest, min(largest, error / max(state.status[0]["typical_error"], 1e-300)))
    for sensor in range(len(state.anovas)):
        signal, anova = state.buffer.signals[sensor], state.anovas[sensor]
        if signal["muted"]:
            reading, quartile = (
                state.buffer.points[slot, sensor] - signal["mean"],
                _QUARTILE * signal["deviation"],
            )
            quarter = int(reading > -quartile) + int(reading > 0.0) + int(reading > quartile)
            anova["counts"][group, quarter] += 1.0
            anova["sums"][group, quarter] += error
            anova["squares"][group] += error * error


@routine
def unmute(state: State) -> None:
    """Use a sensor again once it predicts the TD error."""
    for sensor in range(len(state.anovas)):
        anova, evidence = state.anovas[sensor], 0.0
        for group in range(GROUPS):
            count = total = between = 0.0
            for quarter in range(QUARTERS):
                count += anova["counts"][group, quarter]
                total += anova["sums"][group, quarter]
                between += anova["sums"][group, quarter] ** 2 / max(1.0, anova["counts"][group, quarter])
            common = total * total / max(1.0, count)
            if anova["squares"][group] - common > 1e-9 * count:
                evidence += count * (between - common) / (anova["squares"][group] - common)
        if evidence > state.recipe[0]["significance"]:
            state.buffer.signals[sensor]["muted"] = False
