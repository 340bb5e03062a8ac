"""One self-contained HTML page from a list of sections. All text is escaped, and all pictures are inline."""

import base64
import io
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from dynamatch import storage

_WIDTH, _MOST_TICKS = 9.0, 4


class Picture(NamedTuple):
    """An encoded image with its caption."""

    data: bytes
    media_type: str
    caption: str


class Table(NamedTuple):
    """Cells are shown as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Section(NamedTuple):
    """A heading over paragraphs, tables and pictures."""

    heading: str
    parts: Sequence[str | Table | Picture]


class Margins(NamedTuple):
    """Inches around each panel, and under the last row. The first has room for any number and a label."""

    left: float = 0.95
    right: float = 0.15
    below: float = 0.55
    above: float = 0.35
    foot: float = 0.0


def panels(rows: int, columns: int, height: float, margins: Margins) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, with rows of panels that are each `height` inches high.

    Its layout is fixed, since Matplotlib would draw everything twice to find one.
    """
    across, up = _WIDTH / columns, margins.below + height + margins.above
    figure = Figure(figsize=(_WIDTH, up * rows + margins.foot))
    inner, whole = across - margins.left - margins.right, figure.get_size_inches()
    for row, column in itertools.product(reversed(range(rows)), range(columns)):
        corner = column * across + margins.left, margins.foot + row * up + margins.below
        figure.add_axes((*corner / whole, *(inner, height) / whole)).locator_params(nbins=_MOST_TICKS)
    return figure, figure.axes


def still(figure: Figure, caption: str) -> Picture:
    """A figure as a PNG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return Picture(buffer.getvalue(), "image/png", caption)


def animation(frames: Sequence[Image.Image], fps: float, caption: str, comment: str = "") -> Picture:
    """Frames as a looping GIF, with a `comment` that is kept in the file."""
    buffer = io.BytesIO()
    milliseconds = max(20, round(1000 / fps))  # Browsers slow down anything shorter.
    options = {"duration": milliseconds, "loop": 0, "optimize": False, "comment": comment}
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], **options)
    return Picture(buffer.getvalue(), "image/gif", caption)


def write_page(path: storage.PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write the page atomically."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader("dynamatch.reports", "."), autoescape=True)
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    storage.write_text(path, templates.get_template("page.html").render(title=title, sections=sections))
