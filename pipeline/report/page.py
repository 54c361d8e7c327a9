"""One self-contained HTML page, from sections of tables, plots and pictures. All text is escaped."""

import base64
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.files import shown, write_text
from pipeline.records.guarding import require_own
from pipeline.report.grid import Grid
from pipeline.report.plots import rendered

MARK = b"bovw report"  # near the start of each of our pages


class Card(NamedTuple):
    """A few small pictures, as data addresses, over one caption."""

    caption: str
    pictures: list[str]


@dataclass
class Section:
    """A heading, and under it in this order: text, grids, plots (captions and data addresses) and cards."""

    title: str
    text: str = ""
    grids: list[Grid] = field(default_factory=list)
    plots: list[tuple[str, str]] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)

    def plot(self, caption: str, drawn: Figure) -> None:
        """Add a plot."""
        self.plots.append((caption, _address("image/svg+xml", rendered(drawn, "svg"))))


def require_page(output: Path) -> None:
    """Before the work, refuse to replace anything but a page of ours."""
    if output.suffix not in (".html", ".htm"):
        raise InputError(f"--output must end in .html; got {output}")
    require_own(output.parent, {output.name: MARK})


def write_page(output: Path, title: str, sections: list[Section], opening: list[Section] | None = None) -> None:
    """The `opening` stands before the list of the sections."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    write_text(output, shown(template.render(title=title, opening=opening or [], sections=sections)))


def jpeg(pixels: Array) -> str:
    """The data address of an RGB picture (rows, columns, 3) in 0..1."""
    samples = np.rint(np.clip(pixels[..., ::-1], 0, 1) * 255).astype(np.uint8)
    return _address("image/jpeg", cv2.imencode(".jpg", samples, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes())


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
