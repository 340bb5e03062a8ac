"""CPU seconds to distil, export and report, in Python and by command, from a tiny job to ten times the usual.

The peer is scikit-learn's tree of as many leaves, on as many states, with the time to label them. Its tests
read one sensor each. Agreement is with the agent, on all the states in its memory.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import dynamatch as dm
from benchmarks.commands import run
from benchmarks.sizes import Drift
from dynamatch.reports.learning import write_report

# Sensors, the agent's steps, and leaves.
SIZES = (2, 2000, 2), (4, 20_000, 8), (40, 20_000, 8), (4, 200_000, 8), (4, 20_000, 80)
STATES, REPEATS = 20_000, 3
COMMANDS = {
    "dynamatch distill --offline": "distill agent.npz --offline --leaves {} -o small.npz --force",
    "dynamatch export, the agent as C": "export agent.npz --to c",
}
LEARN = "learn CartPole-v1 --steps 25000 --seed 5000 -o pole.npz --force"


def timed(job):
    """The median CPU seconds of a job that takes a seed, and its last result."""
    times = []
    for seed in range(REPEATS):
        start = time.process_time()
        result = job(seed)
        times.append(time.process_time() - start)
    return statistics.median(times), result


def peer_tree(agent, leaves, seed):
    points = np.random.default_rng(seed).permutation(agent.core.visited())[:STATES]
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed)
    return tree.fit(points, agent.policy.actions_at(points)[:, 0])


def measure(sensors, steps, leaves, folder):
    env = Drift(sensors, 3, continuous=False)
    agent, simulator = dm.learn(env, steps, seed=5000), env.simulator()
    agent.save(folder / "agent.npz")
    points = agent.core.visited()
    wanted = agent.policy.actions_at(points)[:, 0]
    ours, offline = timed(lambda seed: dm.distill(agent, None, leaves, seed=seed))
    theirs, peer = timed(lambda seed: peer_tree(agent, leaves, seed))
    online, small = timed(lambda seed: dm.distill(agent, simulator, leaves, seed=seed))
    return {
        "distill, with no env": ours,
        "  as a multiple of the peer's time": ours / theirs,
        "  agreement": np.mean(offline.policy.actions_at(points)[:, 0] == wanted),
        "  the peer's agreement": np.mean(peer.predict(points) == wanted),
        "distill, on a Simulator": online,
        "  the tree's cost over the agent's": small.evidence.mean / small.agent_evidence.mean,
        "export, the tree as C": timed(lambda _: dm.export(small, "c"))[0],
        "export, the agent as C": timed(lambda _: dm.export(agent, "c"))[0],
        "write_report": timed(lambda _: write_report(folder / "page.html", agent, env))[0],
    } | {label: run(line.format(leaves), folder).cpu for label, line in COMMANDS.items()}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = [measure(*size, folder) for size in SIZES]
        for label, sizes in zip(("sensors", "steps", "leaves"), zip(*SIZES, strict=True), strict=True):
            print(f"{label:36}{''.join(f'{size:9,}' for size in sizes)}")
        for label in columns[0]:
            print(f"{label:36}{''.join(f'{column[label]:9.3f}' for column in columns)}", flush=True)
        distill = "distill pole.npz -o small.npz --force"
        for line in LEARN, f"{LEARN} --report page.html", distill, f"{distill} --leaves 4":
            print(f"dynamatch {line:84}{min(run(line, folder).cpu for _ in range(2)):5.2f}")


if __name__ == "__main__":
    main()
