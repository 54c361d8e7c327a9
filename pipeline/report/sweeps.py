"""A sweep's summary, averaged over its seeds and drawn."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.arrays import Array
from pipeline.files import figure
from pipeline.report.grid import Grid
from pipeline.report.methods import SEEDS
from pipeline.report.plots import drawing, log_axis

COSTS = {"image_ms": "milliseconds an image, on one core", "vector_length": "vector length"}


class Means:
    """A sweep's settings, each with its mean over seeds. Jobs that failed are left out.

    Parameters
    ----------
    summary : as in summary.csv.
    """

    def __init__(self, summary: pd.DataFrame) -> None:
        done, columns = summary.dropna(subset="scores_on"), list(summary.columns)
        metrics = [name for name in ("mAP", "accuracy") if name in done]
        self.varied = [name for name in columns[1 : columns.index("scores_on")] if name not in SEEDS]
        self.costs = [name for name in COSTS if name in done]
        self.scale = f"{' or '.join(metrics)} (%), on {' and '.join(sorted(set(done['scores_on'])))}"
        keys = [done[name].astype(str) for name in self.varied] or [pd.Series("all", done.index, name="jobs")]
        groups = done[self.costs].assign(score=done[metrics].max(axis=1)).groupby(keys, sort=False)
        self.varied = self.varied or ["jobs"]
        self.table = groups.mean().assign(deviation=groups["score"].std(), runs=groups.size()).reset_index()

    def grid(self) -> Grid:
        """One row a setting."""
        rows = [
            [
                *line[self.varied],
                str(line["runs"]),
                *(figure(line[name]) for name in ("score", "deviation", *self.costs)),
            ]
            for _, line in self.table.iterrows()
        ]
        return Grid(
            f"Means over seeds: {self.scale}.", [[*self.varied, "runs", "mean", "deviation", *self.costs], *rows]
        )

    def plot(self) -> Figure:
        """The mean and deviation against the last numeric setting, with a line for each value of the others.

        If none is numeric, the last one's values are rows, so that long names stay legible.
        """
        numbers = self.table[self.varied].apply(pd.to_numeric, errors="coerce").dropna(axis=1)
        across = [*self.varied, *numbers][-1]
        others, numeric = [name for name in self.varied if name != across], across in numbers
        table = self.table.assign(setting=numbers[across] if numeric else self.table[across])
        with drawing() as (drawn, axes):
            for _, line in table.groupby(others or np.zeros(len(table)), sort=False):
                label = _label(line.iloc[0], others)
                if numeric:
                    line = line.sort_values("setting")
                    axes.errorbar(line["setting"], line["score"], line["deviation"].fillna(0), fmt="o-", label=label)
                else:
                    axes.errorbar(
                        line["score"], list(line["setting"]), xerr=line["deviation"].fillna(0), fmt="o", label=label
                    )
            if numeric:
                axes.set(xlabel=across, ylabel=self.scale)
                if table["setting"].max() >= 8 * table["setting"].min() > 0:
                    log_axis(axes, sorted(set(table["setting"])))
            else:
                axes.set(xlabel=self.scale, ylabel=across)
                axes.invert_yaxis()
                axes.grid(axis="y", color="0.93")
            if others:
                drawn.legend(loc="outside right upper")
        return drawn

    def tradeoffs(self) -> Figure:
        """The score against each cost. The settings that nothing beats on both are joined and named."""
        with drawing(4.6 * len(self.costs), 3.8, ncols=len(self.costs), sharey=True, squeeze=False) as (drawn, panels):
            for cost, axes in zip(self.costs, panels.flat, strict=True):
                table = self.table.dropna(subset=cost).sort_values(cost)
                best = table[unbeaten(table[cost].to_numpy(), table["score"].to_numpy())]
                axes.plot(table[cost], table["score"], "o", color="0.7", fillstyle="none", label="beaten on both")
                axes.plot(best[cost], best["score"], "o-", drawstyle="steps-post", label="unbeaten")
                for _, line in best.iterrows():
                    label = ", ".join(line[self.varied])
                    axes.annotate(label, (line[cost], line["score"]), (4, -10), textcoords="offset points", fontsize=7)
                axes.set(xlabel=COSTS[cost], xscale="log" if table[cost].max() > 10 * table[cost].min() else "linear")
                axes.margins(0.15)
            panels[0, 0].set_ylabel(self.scale)
            drawn.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        return drawn


def sweep_plots(summary: pd.DataFrame) -> dict[str, Figure]:
    """By the name of their files. Those of costs need `time_encoding=true`."""
    if "scores_on" not in summary:
        return {}
    means = Means(summary)
    return {"summary": means.plot()} | ({"tradeoffs": means.tradeoffs()} if means.costs else {})


def unbeaten(costs: Array, scores: Array) -> Array:
    """Marks the settings (n,) that no other matches on both cost and score, and beats on one."""
    no_worse = (costs <= costs[:, None]) & (scores >= scores[:, None])
    return np.logical_not((no_worse & ~no_worse.T).any(1))


def _label(line: pd.Series, names: list[str]) -> str:
    return ", ".join(f"{name}={line[name]}" for name in names)
