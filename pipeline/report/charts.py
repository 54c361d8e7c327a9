"""The report's plots of runs."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.figure import Figure

from pipeline.report.plots import drawing, log_axis
from pipeline.report.runs import Run
from pipeline.report.tables import Cells
from pipeline.report.verdicts import Verdict
from pipeline.scoring import precision_recall

Runs = Mapping[str, Run]
MOST_PANELS, MOST_NAMES = 30, 40
VARIANTS = {"before": "ko", "after": "C0o", "published_size": "C0^", "random": "C1x", "fresh": "C2+"}


def against_published(runs: Runs, theirs: Cells) -> Figure:
    rows = [row for row, run in runs.items() if (row, run.metric) in theirs] or list(runs)
    ours, other = [runs[row].value for row in rows], [theirs.get((row, runs[row].metric), np.nan) for row in rows]
    with drawing(height=1 + 0.26 * len(rows)) as (figure, axes):
        axes.hlines(rows, ours, other, color="0.8", zorder=1)
        axes.plot(ours, rows, "o", label="ours")
        if any(theirs.get((row, runs[row].metric)) for row in rows):
            axes.plot(other, rows, "D", color="0.3", fillstyle="none", label="published")
            figure.legend(loc="outside upper right", ncols=2)
        axes.invert_yaxis()
        axes.set_xlabel(f"{runs[rows[0]].metric} (%)")
        axes.grid(axis="x", color="0.93")
    return figure


def gains(verdicts: Iterable[Verdict]) -> Figure:
    """Our gains, with their intervals, beside the paper's."""
    shown = {v.claim: (v.gain, v.published) for v in verdicts if v.gain and v.published is not None}
    ours, theirs = zip(*shown.values(), strict=True)
    with drawing(height=1 + 0.26 * len(shown)) as (figure, axes):
        axes.axvline(0, color="0.7", linewidth=1)
        axes.hlines(list(shown), [gain.low for gain in ours], [gain.high for gain in ours])
        axes.plot([gain.value for gain in ours], list(shown), "o", label="ours, with its 95% interval")
        axes.plot(theirs, list(shown), "D", color="0.3", fillstyle="none", label="published")
        axes.invert_yaxis()
        axes.set_xlabel("change in mAP on VOC 2007")
        figure.legend(loc="outside upper right", ncols=2)
    return figure


def by_class(runs: Runs) -> Figure:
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
        axes.set_xlabel(
            ("AP" if first.metric == "mAP" else "recall")
            + " (%)"
            + ", weakest classes" * (len(names) < len(first.by_class))
        )
        axes.grid(axis="y", color="0.93")
        if len(runs) > 1:
            figure.legend(loc="outside right upper")
    return figure


def precision_against_recall(runs: Runs) -> Figure:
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


def purity_against_score(runs: Runs) -> Figure:
    with drawing(height=3.2, ncols=2, sharey=True) as (figure, panels):
        for number, (row, run) in enumerate(runs.items()):
            panels[int(run.settings["sample"]["tailored"])].plot(
                run.purity, run.value, "os^"[number // 10 % 3], color=f"C{number}", label=row
            )
        panels[0].set(title="one codebook", xlabel="purity (%), a label a class", ylabel=run.metric)
        panels[1].set(title="tailored codebooks", xlabel="purity (%), two labels")
        figure.legend(loc="outside right upper")
    return figure


def cluster_sizes(runs: Runs) -> Figure:
    with drawing(height=3.2) as (figure, axes):
        for row, run in runs.items():
            counts = np.maximum(run.record["learned"][0]["word_count_percentiles"], 1)
            axes.semilogy(np.linspace(0, 100, len(counts)), counts, label=row)
        axes.set(xlabel="percentile of words", ylabel="sampled descriptors that a word gets")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        figure.legend(loc="outside right upper")
    return figure


def score_against_size(runs: Runs) -> Figure:
    methods = list(dict.fromkeys(row.rpartition("/")[0] for row in runs))
    with drawing(7.5 if len(methods) < 3 else 9.5, 3, ncols=len(methods), squeeze=False) as (figure, panels):
        for method, axes in zip(methods, panels.flat, strict=True):
            sizes = []
            for variant, style in VARIANTS.items():
                if run := runs.get(f"{method}/{variant}".lstrip("/")):
                    sizes.append(run.record["learned"][0]["words"])
                    axes.plot(
                        sizes[-1],
                        run.record["result"]["splits"][0],
                        style,
                        label=variant if method == methods[0] else None,
                    )
            log_axis(axes, [min(sizes), max(sizes)])
            axes.margins(0.2)
            axes.set(title=method, xlabel="words")
        panels[0, 0].set_ylabel(f"{next(iter(runs.values())).metric} (%), first split")
        figure.legend(loc="outside upper center", ncols=len(VARIANTS))
    return figure


def confusions(run: Run) -> Figure:
    counts, names = run.arrays["confusion"], run.arrays["classes"]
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
