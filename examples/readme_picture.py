"""Draws the picture at the top of the README, from one run of each of the four main jobs.

Run it as `python examples/readme_picture.py docs/overview.png`. It needs the `examples` extra.
"""

import argparse
from collections import deque

import gymnasium
import mpc_osqp
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import dynamatch as dm
from dynamatch.control.comparison import compare
from dynamatch.reports import maps
from dynamatch.tracking import demo

OURS, OTHER, INK = "tab:blue", "tab:orange", "#1c2430"


def from_a_log(axes):
    """The controller from the demo heater's log, on its model, through set points and unmeasured loads."""
    model = dm.identify(dm.demo_log())
    comparison = compare(dm.MPC(model, input_limits=[(0, 100)]))
    minutes = np.arange(len(comparison.setpoints)) * model.period / 60
    axes.plot(minutes, comparison.setpoints[:, 0], "--", color=INK, linewidth=1, label="set point")
    axes.plot(minutes, comparison.runs["MPC"].outputs[0, :, 0], color=OURS, linewidth=2, label="heater")
    axes.set(xlabel="minutes", ylabel="temperature (°C)")
    axes.legend(loc="lower right")


def from_a_simulator(axes):
    """The cells and values that an agent learns for MountainCar, and one drive out of the valley."""
    agent, env = dm.learn("MountainCar-v0", steps=60_000), gymnasium.make("MountainCar-v0")
    plane = maps.Plane((0, 1), np.array([[-1.2, 0.55], [-0.065, 0.065]]), np.zeros(2))
    maps.draw_values(axes, agent.policy, plane)
    maps.draw_cells([axes], agent.policy, plane)
    path, ended = [env.reset(seed=0)[0]], False
    while not ended:
        observation, _, terminated, truncated, _ = env.step(agent.act(path[-1]))
        path.append(observation)
        ended = terminated or truncated
    axes.plot(*np.transpose(path), "-o", color="white", linewidth=2.5, markevery=[0], scalex=False)
    axes.set(xlabel="position of a car leaving a valley", ylabel="velocity", yticks=[-0.05, 0, 0.05])


def with_a_deadline(axes):
    """The horizons and iteration limits that a Matcher tries for a solver, timed on this computer."""
    rng = np.random.default_rng(0)
    matcher = dm.Matcher(mpc_osqp.KNOBS, deadline=mpc_osqp.measure_deadline(), miss_rate=0.1, seed=0)
    for _ in range(150):
        trial = matcher.ask()
        matcher.tell(trial, mpc_osqp.run_move(trial, rng, loaded=False))
    matcher.plot(axes=axes)
    axes.set(xlabel="time for one tick (ms)", ylabel="tracking error")
    axes.xaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.legend(
        axes.get_legend_handles_labels()[0], ["settings tried", "best", "deadline"], loc="upper center"
    )


def with_a_camera(axes):
    """The demo's swing, under a head that answers three frames late. The tracker is not told that."""
    track = demo.demo_track()
    tracker = dm.Tracker(dm.Camera(view=demo.VIEW, speed=demo.SPEED), period=1 / 30, seed=0)
    times, targets = track.times[:240], track.positions[:240] - track.positions[0]
    on_the_way, path = deque([np.zeros(2)] * 4), []
    for time, target in zip(times, targets, strict=True):
        path.append(on_the_way.popleft())
        offset = target - path[-1]
        seen = np.all(np.abs(offset) <= np.divide(demo.VIEW, 2))
        on_the_way.append(tracker.step(time, offset if seen else None).position)
    pan, half = np.array(path)[:, 0], demo.VIEW[0] / 2
    axes.fill_between(times, pan - half, pan + half, color=OURS, alpha=0.25, linewidth=0, label="in view")
    axes.plot(times, targets[:, 0], ".", color=OTHER, markersize=3, label="target")
    axes.set(xlabel="seconds", ylabel="pan (pixels)")
    axes.legend(loc="lower left")


PANELS = {
    "A log: control": from_a_log,
    "A simulator: learn": from_a_simulator,
    "A deadline: tune": with_a_deadline,
    "A camera: track": with_a_camera,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the PNG file to write")
    output = parser.parse_args().output
    figure = Figure(figsize=(13, 2.9), layout="constrained")
    for axes, (title, draw) in zip(figure.subplots(1, 4), PANELS.items(), strict=True):
        draw(axes)
        axes.set_title(title, loc="left", size=13, weight="bold", color=INK)
    figure.savefig(output, dpi=120)


if __name__ == "__main__":
    main()
