"""What a saved agent holds besides its core: who is in charge, and the step in hand of a user's own loop."""

import dataclasses
from typing import Any, TypeVar

import numpy as np

from dynamatch.errors import finite_number, whole_number
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.core import Core
from dynamatch.learning.own_loop import OwnLoop
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.rounds import ROLES, Record, Round
from dynamatch.learning.supervisor import Best, Supervisor
from dynamatch.storage import Saved, require

Kind = TypeVar("Kind", Record, Round)


def supervisor_contents(supervisor: Supervisor) -> dict[str, Any]:
    """The core too, with the best policy."""
    best, baseline, evidence = supervisor.best, supervisor.baseline, supervisor.baseline_evidence
    challenger = supervisor.challenger_evidence
    fields = {
        "best_judged_at": best and best.judged_at,
        "baseline": baseline and {"rounds": baseline.rounds, "in_charge": supervisor.follows_baseline},
        "exploration": supervisor.exploration,
        "scores": {role: list(scores) for role, scores in supervisor.scores.items()},
        "record": dataclasses.asdict(supervisor.record),
        "round": dataclasses.asdict(supervisor.rounds[0]),
        "pcg64": supervisor.rng.bit_generator.state,
    }
    return {
        "supervisor": fields,
        "supervisor_ranges": np.array([supervisor.envelope, supervisor.ranges[0]]),
        **supervisor.core.contents(best.policy if best else None),
        **(best.evidence.contents("evidence") if best else {}),
        **(evidence.contents("baseline_evidence") if evidence else {}),
        **(challenger.contents("challenger_evidence") if challenger else {}),
    }


def restore_supervisor(saved: Saved, supervisor: Supervisor) -> None:
    """Fill a new supervisor, and its core. One from format 1 has had no rounds."""
    core, fields, evidence = (
        supervisor.core,
        saved.fields["supervisor"],
        Evaluation.restore(saved, "evidence"),
    )
    policy = core.restore(saved, with_best=fields["best_judged_at"] is not None)
    if policy and evidence:
        supervisor.best = Best(
            policy, evidence, whole_number("its best's age", fields["best_judged_at"], least=0)
        )
    require(bool(policy) == bool(evidence), "its best policy has no evidence")
    if fields["baseline"]:
        supervisor.baseline = Baseline(core.sensors, core.actions, None, bool(fields["baseline"]["rounds"]))
        supervisor.follows_baseline = bool(fields["baseline"]["in_charge"])
    supervisor.baseline_evidence = Evaluation.restore(saved, "baseline_evidence")
    supervisor.challenger_evidence = Evaluation.restore(saved, "challenger_evidence")
    supervisor.exploration = finite_number("its exploration", fields["exploration"], 0, 1)
    supervisor.arrange(1)
    if "round" in fields:
        for role in supervisor.scores:
            supervisor.scores[role] = [finite_number("a score", each) for each in fields["scores"][role]]
        supervisor.record, supervisor.rounds[0] = (
            _typed(Record, fields["record"]),
            _typed(Round, fields["round"]),
        )
        require(supervisor.rounds[0].role in ROLES, "its round is impossible")
        supervisor.rng.bit_generator.state = fields["pcg64"]
        shape = (2, *supervisor.envelope.shape)
        supervisor.envelope, supervisor.ranges[0] = saved.array("supervisor_ranges", np.float64, shape)


def loop_contents(loop: OwnLoop) -> dict[str, Any]:
    """Enough to be saved between `explore` and `observe`."""
    stream = loop.stream
    fields = {
        "explored": loop.explored,
        "steered": loop.steered,
        "demonstrated": stream.demonstrated,
        "in_episode": stream.in_episode,
        "mask": None if loop.mask is None else loop.mask.tolist(),
    }
    actions = np.array([stream.command, stream.applied])
    return {"loop": fields, "loop_point": stream.point, "loop_actions": actions}


def restore_loop(saved: Saved, loop: OwnLoop, core: Core) -> None:
    """Fill a new loop. One from format 1 has no step in hand."""
    if fields := saved.fields["loop"]:
        stream, sensors = loop.stream, core.sensors
        loop.explored, loop.steered = bool(fields["explored"]), bool(fields["steered"])
        stream.demonstrated, stream.in_episode = bool(fields["demonstrated"]), bool(fields["in_episode"])
        loop.mask = None if fields["mask"] is None else np.array(fields["mask"], bool)
        stream.locate(np.zeros(sensors.readings), loop.mask)  # Once it has had a mask, it always gives one.
        stream.point[:] = saved.array("loop_point", np.float64, stream.point.shape)
        stream.command[:], stream.applied[:] = saved.array(
            "loop_actions", np.float64, (2, len(stream.command))
        )
        if sensors.remembers and stream.in_episode:  # Rate limits count from the last action.
            last = stream.point[sensors.readings :][: core.actions.size]
            last.clip(core.actions.low, core.actions.high, out=last)
            sensors.check(stream.point)


def _typed(kind: type[Kind], values: dict[str, Any]) -> Kind:
    return kind(**{name: type(default)(values[name]) for name, default in dataclasses.asdict(kind()).items()})
