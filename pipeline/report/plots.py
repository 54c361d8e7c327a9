"""What all plots share. Users' text in them stays text."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from pipeline.files import replacing

# Okabe and Ito's, which the colour-blind can tell apart, and two of Tol's.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442", "#882255", "#999999"]
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bovw",
    "pdf.fonttype": 42,  # publishers refuse matplotlib's default, Type 3
    "path.simplify_threshold": 0.5,  # half a line's width; long curves then take far fewer bytes
    "font.size": 9,
    "axes.prop_cycle": mpl.cycler(color=COLOURS),  # type: ignore[attr-defined]
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def drawing(width: float = 7.5, height: float = 3.6, **grid: Any) -> Iterator[tuple[Figure, Any]]:
    """A figure of this size in inches, and its axes, in our style. `grid` goes to `Figure.subplots`."""
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(width, height))
        yield figure, figure.subplots(**grid)


def rendered(figure: Figure, form: str) -> bytes:
    """As png, svg or pdf."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser draws an SVG's text with its own fonts
        figure.savefig(data := io.BytesIO(), format=form, dpi=130, metadata=undated)
    return data.getvalue()


def save(figure: Figure, path: Path) -> None:
    """In the format that the path's suffix names."""
    with replacing(path) as file:
        file.write(rendered(figure, path.suffix[1:]))


def log_axis(axes: Any, ticks: Sequence[float]) -> None:
    """Make x logarithmic, with plain numbers at these ticks."""
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
