"""Draws the picture at the top of the README: an agent for MountainCar, and the rules distilled from it.

Run it as `python examples/readme_picture.py docs/overview.png`.
"""

import argparse

import gymnasium
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import dynamatch as dm
from dynamatch.reports import maps

TASK = "MountainCar-v0"
ACTIONS = ["push left", "coast", "push right"]
INK = "#1c2430"


def episode(controller):
    """(steps, 2): one drive from the valley to the flag."""
    env = gymnasium.make(TASK)
    path, ended = [env.reset(seed=0)[0]], False
    while not ended:
        observation, _, terminated, truncated, _ = env.step(controller.act(path[-1]))
        path.append(observation)
        ended = terminated or truncated
    return np.array(path)


def draw(agent, small):
    figure = Figure(figsize=(12, 3.9), layout="constrained")
    learned, distilled, exported = figure.subplots(1, 3, width_ratios=[1, 1, 1.3])
    plane = maps.Plane((0, 1), np.array([[-1.2, 0.55], [-0.065, 0.065]]), np.zeros(2))
    maps.draw_values(learned, agent.policy, plane)
    maps.draw_cells(learned, agent.policy, plane)
    colours = maps.draw_actions(distilled, small.policy, plane)
    used = np.unique(colours.get_array())
    patches = [Patch(facecolor=colours.to_rgba(each), label=f"{each}: {ACTIONS[each]}") for each in used]
    distilled.legend(handles=patches, loc="lower right")
    for axes, controller, colour in ((learned, agent, "white"), (distilled, small, INK)):
        path = episode(controller)
        axes.plot(*path.T, color=colour, linewidth=2, marker="o", markevery=[0], scalex=False, scaley=False)
        axes.set(xlabel="position", xticks=[-1, -0.5, 0, 0.5], yticks=[-0.05, 0, 0.05])
    learned.set_ylabel("velocity")
    distilled.set_yticklabels([])

    rules = [line for line in dm.export(small, "rules").splitlines() if not line.startswith("#")]
    text = "\n".join([*rules, "", "int policy_act(const float observation[2])"])
    exported.text(
        0.04, 0.5, text, family="monospace", in_layout=False, size=10, va="center", color=INK, linespacing=1.5
    )
    exported.set(xticks=[], yticks=[], facecolor="#f3f5f8")
    titles = {
        learned: f"learn: {agent.cells:,} cells, return {small.agent_evidence.mean:.0f}",
        distilled: f"distill: {small.leaves} rules, return {small.evidence.mean:.0f}",
        exported: "export: rules, C or MicroPython",
    }
    for axes, title in titles.items():
        axes.set_title(title, loc="left", size=13, weight="bold", color=INK)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the PNG file to write")
    output = parser.parse_args().output
    agent = dm.learn(TASK, steps=60_000, seed=0)
    small = dm.distill(agent, TASK, leaves=4, seed=0, feature_names=["position", "velocity"])
    draw(agent, small).savefig(output, dpi=120)


if __name__ == "__main__":
    main()
