"""The plots of the papers' tables."""

from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from pipeline.papers.layout import Cells
from pipeline.papers.verdicts import Verdict
from pipeline.report.charts import Runs
from pipeline.report.plots import drawing, log_axis

VARIANTS = {"before": "ko", "after": "C0o", "published_size": "C0^", "random": "C1x", "fresh": "C2+"}
QUOTED = ("km_hard", "km_soft", "fisher", "super_vector", "km_vlad")  # the columns that Table 1 takes from other papers


def against_published(runs: Runs, theirs: Cells) -> Figure:
    """Each row's score, and the paper's where it has one."""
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


def class_deviations(runs: Runs, theirs: Cells) -> dict[str, float]:
    """For each row, the deviation over the classes of our AP less the published one."""
    gaps = {
        row: [value - other for name, value in run.by_class.items() if (other := theirs.get((row, name)))]
        for row, run in runs.items()
    }
    return {row: float(np.std(own, ddof=1)) for row, own in gaps.items() if len(own) > 1}


def class_agreement(runs: Runs, theirs: Cells) -> Figure:
    """A pipeline leaves its mark on each class, so columns from pipelines like ours have small deviations."""
    deviations = class_deviations(runs, theirs)
    rows = sorted(deviations, key=deviations.__getitem__)
    with drawing(height=1.2 + 0.26 * len(rows)) as (figure, axes):
        for quoted, label in ((True, "quoted from other papers"), (False, "run by Trichet and O'Connor")):
            own = [row for row in rows if (row in QUOTED) == quoted]
            axes.barh([rows.index(row) for row in own], [deviations[row] for row in own], label=label)
        axes.set_yticks(range(len(rows)), rows)
        axes.invert_yaxis()
        axes.set_xlabel("deviation over the classes of our AP less the published AP")
        figure.legend(loc="outside upper right", ncols=2)
    return figure


def purity_against_score(runs: Runs) -> Figure:
    """In two panels, since tailored purities have two labels and others one a class."""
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
    """How evenly each run's words share the sample."""
    with drawing(height=3.2) as (figure, axes):
        for row, run in runs.items():
            counts = np.maximum(run.record.learned[0].word_count_percentiles or [1], 1)
            axes.semilogy(np.linspace(0, 100, len(counts)), counts, label=row)
        axes.set(xlabel="percentile of words", ylabel="sampled descriptors that a word gets")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        figure.legend(loc="outside right upper")
    return figure


def score_against_size(runs: Runs) -> Figure:
    """A panel a method: before and after pruning, and the controls."""
    methods = list(dict.fromkeys(row.rpartition("/")[0] for row in runs))
    with drawing(7.5 if len(methods) < 3 else 9.5, 3, ncols=len(methods), squeeze=False) as (figure, panels):
        for method, axes in zip(methods, panels.flat, strict=True):
            sizes = []
            for variant, style in VARIANTS.items():
                if run := runs.get(f"{method}/{variant}".lstrip("/")):
                    sizes.append(run.record.learned[0].words)
                    axes.plot(
                        sizes[-1],
                        run.record.result.splits[0],
                        style,
                        label=variant if method == methods[0] else None,
                    )
            log_axis(axes, [min(sizes), max(sizes)])
            axes.margins(0.2)
            axes.set(title=method, xlabel="words")
        panels[0, 0].set_ylabel(f"{next(iter(runs.values())).metric} (%), first split")
        figure.legend(loc="outside upper center", ncols=len(VARIANTS))
    return figure
