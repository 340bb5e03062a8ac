"""One self-contained HTML page from a list of sections. All text is escaped, and all pictures are inline."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from dynamatch import storage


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
