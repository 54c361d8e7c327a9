"""The report's plots of runs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from pipeline.arrays import Array
from pipeline.records import Run
from pipeline.report.plots import drawing
from pipeline.scoring import precision_recall

Runs = Mapping[str, Run]
MOST_PANELS, MOST_NAMES = 30, 40


def by_class(runs: Runs) -> Figure:
    """Each run's score for each class, or for the weakest if there are many."""
    first = next(iter(runs.values()))
    names = sorted(first.by_class, key=lambda name: np.nan_to_num(first.by_class[name]))[:MOST_NAMES]
    with drawing(height=1.2 + 0.22 * len(names)) as (figure, axes):
        for number, (row, run) in enumerate(runs.items()):
            axes.plot(
                [run.by_class[name] for name in names],
                names,
                "os^"[number // 10 % 3],
                markersize=4,
                alpha=0.8,
                label=row,
            )
        scale = "AP (%)" if first.metric == "mAP" else "recall (%)"
        axes.set_xlabel(f"{scale}, weakest classes" if len(names) < len(first.by_class) else scale)
        axes.grid(axis="y", color="0.93")
        if len(runs) > 1:
            figure.legend(loc="outside right upper")
    return figure


def precision_against_recall(runs: Runs) -> Figure:
    """A panel a class, for multi-label runs."""
    names = next(iter(runs.values())).arrays["classes"][:MOST_PANELS]
    rows = -(-len(names) // 5)
    with drawing(height=0.8 + 1.35 * rows, nrows=rows, ncols=5, sharex=True, sharey=True, squeeze=False) as (
        figure,
        panels,
    ):
        for column, axes in enumerate(panels.flat):
            if column >= len(names):
                axes.set_axis_off()
                continue
            for row, run in runs.items():
                precision, recall = precision_recall(run.arrays["labels"][:, column], run.arrays["scores"][:, column])
                axes.plot(recall, precision, linewidth=1, label=None if column else row)
            axes.set_title(names[column], fontsize=9)
        figure.supxlabel("recall", fontsize=9)
        figure.supylabel("precision", fontsize=9)
        if len(runs) > 1:
            figure.legend(loc="outside upper center", ncols=3)
    return figure


def confusions(counts: Array, names: Sequence[str] | Array) -> Figure:
    """From counts (classes, classes) with the true classes as rows, and the classes' names."""
    with drawing(6.4, 5.6) as (figure, axes):
        shown = axes.imshow(
            100 * counts / np.maximum(counts.sum(1, keepdims=True), 1),
            "Blues",
            vmin=0,
            vmax=100,
            interpolation="nearest",
        )
        if len(names) <= MOST_NAMES:
            axes.set_xticks(range(len(names)), names, rotation=90)
            axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="predicted class", ylabel="true class")
        figure.colorbar(shown, label="% of the true class", shrink=0.7)
    return figure
