"""`dynamatch track`: can this camera follow this target, and how?"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from dynamatch.cli.console import OutputFile, json_option, print_result
from dynamatch.cli.first_run import compiling_meanwhile
from dynamatch.cli.outputs import check_outputs, force_option, page
from dynamatch.errors import InputError

if TYPE_CHECKING:
    from dynamatch.tracking.comparison import Run
    from dynamatch.tracking.files.reading import Track


@click.command("track")
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--demo", is_flag=True, help="Replay a bundled synthetic recording in place of FILE.")
@click.option("--view", nargs=2, type=float, metavar="W H", help="The view's full size, in the file's unit.")
@click.option("--speed", type=float, metavar="V", help="The limit per axis, in that unit per second.")
@click.option("--latency", type=float, metavar="S", help="Seconds from capture until a command acts [0].")
@click.option(
    "--lag",
    type=float,
    metavar="S",
    help="A head with this time constant, which the tracker must learn along with the latency.",
)
@click.option("--acceleration", type=float, metavar="A", help="The limit per axis and second squared.")
@click.option("--travel", nargs=4, type=float, metavar="X0 X1 Y0 Y1", help="Bounds on the view's centre.")
@click.option("--dead-band", type=float, default=0.0, metavar="D", help="Stay at rest within this offset.")
@click.option("--lookahead", type=int, metavar="K", help="Plan over K frames; 0 is plain servoing [24].")
@click.option(
    "--lost", type=click.Choice(["hold", "home", "search"]), default="hold", help="After a loss [hold]."
)
@click.option("--patience", type=float, metavar="S", help="Seconds from a loss until --lost applies.")
@click.option("--fps", type=float, metavar="F", help="Frames per second, if the file has no clock.")
@click.option("--id", metavar="ID", help="Which track, if the file holds several.")
@click.option("--columns", metavar="X,Y", help="Names or numbers: X,Y or TIME,X,Y or x=3,y=4,id=2.")
@click.option("--time-unit", metavar="UNIT", help="Of the time column: s, ms, us, ns, min, h or frames.")
@click.option("--seed", type=int, default=0, metavar="S", help="For the search [0].")
@click.option("--report", type=OutputFile(), metavar="FILE.html", help="Also write a page with pictures.")
@force_option
@json_option
def command(
    file: Path | None, demo: bool, report: Path | None, force: bool, as_json: bool, **given: Any
) -> None:
    """Replay a recorded track under a camera's limits.

    The tracker runs untuned, beside a PID, a Kalman lead and the paper's tracker, which are each tuned in
    hindsight on the same file. Try `dynamatch track --demo` first.

    The camera starts on the target. Scores cover every frame in which the target exists, and each error is
    capped at the width of the view.

    With --json the keys are samples, missing, in_view, rms_error, p95_error, losses, jerk, lookahead, peers
    (the same scores, and the settings, of each), read_as, and with --lag, head.
    """
    _check(file, demo, given)
    title = f"Tracking {file.name if file else 'the demo'}"
    check_outputs(page(report, title), reads=[file], force=force)
    from dynamatch.tracking.camera import Camera
    from dynamatch.tracking.comparison import as_text, compare, compile_peers, sweep_speed
    from dynamatch.tracking.replay import stage
    from dynamatch.tracking.tracker import Tracker

    track = _track(file, given)
    travel = given["travel"] and (given["travel"][:2], given["travel"][2:])
    camera = Camera(given["view"], given["speed"], given["latency"] or 0.0, given["acceleration"], travel)
    click.echo(track.description, err=as_json)
    options = {name: given[name] for name in ("seed", "lookahead", "dead_band", "lost", "patience")}
    scene = stage(track.times, track.positions)
    with compiling_meanwhile(compile_peers):
        Tracker(camera, scene.period, **options)
    runs = compare(scene, camera, given["lag"], **options)
    if report:
        from dynamatch.reports.tracking import write_report

        write_report(
            report,
            title,
            track.description,
            scene,
            camera,
            runs,
            sweep_speed(scene, camera, given["lag"], **options),
        )
        click.echo(f"Wrote {report}", err=True)
    print_result(as_json, _result(track, runs), "\n" + as_text(scene, camera, runs))


def _check(file: Path | None, demo: bool, given: dict[str, Any]) -> None:
    if (file is not None) == demo:
        raise InputError("give either a track FILE, or --demo to try a synthetic recording")
    if file and (given["view"] is None or given["speed"] is None):
        raise InputError("describe the camera with --view W H and --speed V, in the unit of the file")


def _track(file: Path | None, given: dict[str, Any]) -> "Track":
    """Read the file, or else make the demo and fill in its camera."""
    from dynamatch.tracking import demo
    from dynamatch.tracking.files.reading import read_track

    reading = {name: given[name] for name in ("fps", "id", "columns", "time_unit")}
    if file:
        return read_track(file, **reading)
    if any(value is not None for value in reading.values()):
        raise InputError("--fps, --id, --columns and --time-unit say how to read a FILE; --demo needs none")
    defaults = {"view": demo.VIEW, "speed": demo.SPEED, "latency": demo.LATENCY}
    given.update({name: value for name, value in defaults.items() if given[name] is None})
    return demo.demo_track()


def _result(track: "Track", runs: "list[Run]") -> dict[str, Any]:
    own, *peers = runs
    return {
        "samples": len(track.times),
        "missing": int(np.isnan(track.positions[:, 0]).sum()),
        **own.score._asdict(),
        "lookahead": int(own.settings["lookahead"]),
        **({"head": own.head._asdict()} if own.head else {}),
        "peers": {run.name: {**run.score._asdict(), "settings": run.settings} for run in peers},
        "read_as": track.description,
    }
