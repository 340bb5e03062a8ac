"""What every reproduction writes: a CSV per dataset, a PNG per figure, and one page of claims."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dynamatch import storage
from dynamatch.papers.evidence import Band, Claim, Dataset
from dynamatch.reports.page import Picture, Section, Table, write_page
from dynamatch.spreadsheet import write_csv

PAGE = "index.html"
_CLAIM_COLUMNS = ("claim", "verdict", "test", "measured", "source")


class Reproduction(NamedTuple):
    """Figures and datasets are keyed by their file's name, less the extension."""

    title: str
    introduction: Sequence[str]
    claims: Sequence[Claim]
    figures: Mapping[str, Picture]
    datasets: Mapping[str, Dataset]
    appendices: Sequence[Section] = ()


def write_reproduction(folder: Path, reproduction: Reproduction) -> None:
    """Write everything into an existing folder, the page last."""
    claims = [
        (each.statement, each.verdict, each.test, each.measured, each.source) for each in reproduction.claims
    ]
    datasets = {"claims": Dataset(_CLAIM_COLUMNS, claims), **reproduction.datasets}
    for name, dataset in datasets.items():
        rows = (
            [float(f"{cell:.7g}") if isinstance(cell, float) else cell for cell in row]
            for row in dataset.rows
        )
        write_csv(folder / f"{name}.csv", dataset.header, rows)
    for name, picture in reproduction.figures.items():
        with storage.replacing(folder / f"{name}.png") as file:
            file.write(picture.data)
    table = Table([column.capitalize() for column in _CLAIM_COLUMNS], claims)
    sections = [
        Section("The experiment", reproduction.introduction),
        Section("Claims", [tally(reproduction.claims), table]),
        Section("Figures", list(reproduction.figures.values())),
        *reproduction.appendices,
        Section("Data", [f"Beside this page: {', '.join(f'{name}.csv' for name in datasets)}."]),
    ]
    write_page(folder / PAGE, reproduction.title, sections)


def tally(claims: Sequence[Claim]) -> str:
    """A sentence that counts the verdicts."""
    counts = Counter(claim.verdict for claim in claims)
    return (
        f"Of {len(claims)} claims, {counts['holds']} held, {counts['holds in part']} held in part "
        f"and {counts['fails']} failed."
    )


def plot_band(axes: Axes, x: ArrayLike, band: Band, **line_style: Any) -> None:
    """A curve, over its band in the same colour."""
    (line,) = axes.plot(x, band.centre, **line_style)
    axes.fill_between(x, band.low, band.high, color=line.get_color(), alpha=0.2, linewidth=0)
