"""Plots. Each returns a figure, and users' text in it stays text."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.files import replacing

STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bovw",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def drawing(width: float = 7.5, height: float = 3.6, **grid: Any) -> Iterator[tuple[Figure, Any]]:
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(width, height))
        yield figure, figure.subplots(**grid)


def rendered(figure: Figure, form: str) -> bytes:
    with mpl.rc_context(STYLE):
        figure.savefig(data := io.BytesIO(), format=form, dpi=130, metadata={"Date": None} if form == "svg" else None)
    return data.getvalue()


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        file.write(rendered(figure, path.suffix[1:]))


def sweep_plot(summary: pd.DataFrame) -> Figure:
    """The score against the last numeric setting that varied, with a line for each value of the others.

    If none is numeric, the last one's values are rows, so that long names stay legible.
    """
    done = summary.dropna(subset="scores_on")
    varied = list(done.columns[1 : list(done.columns).index("scores_on")]) or ["job"]
    numbers = (
        done[varied]
        .astype(str)
        .apply(pd.to_numeric, errors="coerce")
        .dropna(axis=1)
        .drop(columns="seed", errors="ignore")
    )
    across, metrics = [*varied, *numbers][-1], [name for name in ("mAP", "accuracy") if name in done]
    others, numeric = [name for name in varied if name != across], across in numbers
    done = done.assign(
        setting=numbers[across] if numeric else done[across].astype(str), score=done[metrics].max(axis=1)
    )
    scale = f"{' or '.join(metrics)} (%), on {' and '.join(sorted(set(done['scores_on'])))}"
    with drawing() as (figure, axes):
        for values, line in done.groupby(others or np.zeros(len(done)), sort=False, dropna=False):
            label = ", ".join(f"{name}={value}" for name, value in zip(others, np.atleast_1d(values), strict=False))
            if numeric:
                axes.plot("setting", "score", "o-", data=line.sort_values("setting"), label=label)
            else:
                axes.plot("score", "setting", "o", data=line, label=label)
        if numeric:
            axes.set(xlabel=across, ylabel=scale)
            if done["setting"].max() >= 8 * done["setting"].min() > 0:
                log_axis(axes, sorted(set(done["setting"])))
        else:
            axes.set(xlabel=scale, ylabel=across)
            axes.invert_yaxis()
            axes.grid(axis="y", color="0.93")
        if others:
            figure.legend(loc="outside right upper")
    return figure


def log_axis(axes: Any, ticks: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
