"""Methods beside a baseline: their means over seeds, and which differences can be told from noise."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from pipeline.errors import InputError, some
from pipeline.files import as_text, csv_text, figure, write_text
from pipeline.records.guarding import require_own
from pipeline.report.grid import Grid
from pipeline.report.methods import Methods
from pipeline.report.plots import drawing, save
from pipeline.report.resampling import Resampler, tested_images
from pipeline.scoring.intervals import Difference, difference

COLUMNS = ("method", "runs", "mean", "deviation", "difference", "low", "high")
NOISE = "cannot be told from noise"


class Line(NamedTuple):
    """One method's figures, in percent. A lone run has no deviation, and the baseline's difference is zero."""

    method: str
    runs: int
    mean: float
    deviation: float | None
    gain: Difference


class Comparison:
    """Of methods on the same images.

    Parameters
    ----------
    methods : the runs of each.
    baseline : a method's name, or words that only its name has. The first method, if unset.
    """

    def __init__(self, methods: Methods, baseline: str | None = None) -> None:
        self.methods, self.baseline = methods, _named(methods, baseline)
        self.first = methods[self.baseline][0]

    @cached_property
    def lines(self) -> list[Line]:
        """In the methods' order."""
        resampler = Resampler([run for runs in self.methods.values() for run in runs])
        baseline, lines = resampler.replicates(self.methods[self.baseline]), []
        for name, runs in self.methods.items():
            values = [run.value for run in runs]
            deviation = float(np.std(values, ddof=1)) if len(runs) > 1 else None
            gain = difference(baseline, resampler.replicates(runs))
            lines.append(Line(name, len(runs), float(np.mean(values)), deviation, gain))
        return lines

    def grid(self) -> Grid:
        """For people, with a verdict on each difference."""
        rows = [["method", "runs", self.first.metric, "deviation", "difference", "95% interval", "verdict"]]
        for name, runs, mean, deviation, gain in self.lines:
            verdict = NOISE if gain.is_noise else "better" if gain.value > 0 else "worse"
            beside = [f"{gain.value:+.2f}", f"{gain.low:+.2f} to {gain.high:+.2f}", verdict]
            rows.append(
                [
                    name,
                    str(runs),
                    figure(mean),
                    figure(deviation),
                    *(["", "", "baseline"] if name == self.baseline else beside),
                ]
            )
        return Grid(self._caption(), rows)

    def plot(self) -> Figure:
        """Each difference with its interval. A hollow mark cannot be told from noise."""
        names = [line.method for line in self.lines]
        width = min(4 + 0.07 * max(map(len, names)), 12)
        with drawing(width, 0.9 + 0.3 * len(names)) as (drawn, axes):
            axes.axvline(0, color="0.6", linewidth=0.8)
            for row, (name, _, _, _, gain) in enumerate(self.lines):
                colour, fill = ("0.3", "0.3") if name == self.baseline else ("C0", "white" if gain.is_noise else "C0")
                axes.hlines(row, gain.low, gain.high, colour)
                axes.plot(gain.value, row, "s" if name == self.baseline else "o", color=colour, markerfacecolor=fill)
            axes.set_yticks(range(len(names)), [f"{line.method} ({line.mean:.2f})" for line in self.lines])
            axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=f"{self.first.metric} less the baseline's (95% interval)")
        return drawn

    def write(self, folder: Path) -> None:
        """comparison.csv, .md, .tex, .pdf and .png."""
        marks = {"comparison.csv": ",".join(COLUMNS).encode()}
        require_own(folder, marks | {f"comparison.{form}": None for form in ("md", "tex", "pdf", "png")})
        rows = [
            [as_text(line.method), line.runs, *map(figure, (line.mean, line.deviation, *line.gain[:3]))]
            for line in self.lines
        ]
        write_text(folder / "comparison.csv", csv_text([COLUMNS, *rows]))
        write_text(folder / "comparison.md", self.grid().markdown())
        write_text(folder / "comparison.tex", self.grid().latex(booktabs=True))
        for form in ("pdf", "png"):
            save(self.plot(), folder / f"comparison.{form}")

    def _caption(self) -> str:
        data, evaluate = self.first.record.data, self.first.settings["evaluate"]
        sentences = [
            f"{self.first.metric} (%) on {data.name}, {evaluate} scores: the mean and deviation over seeds, and the "
            f"difference from {self.baseline}, with an interval that counts the test images and the seeds."
        ]
        counts = {name: max(len(runs), len(runs[0].record.result.splits)) for name, runs in self.methods.items()}
        others = [name for name in self.methods if name != self.baseline]
        if lone := [name for name in others if counts[name] == counts[self.baseline] == 1]:
            sentences.append(f"With one seed on each side, it counts only the images for: {some(lone)}.")
        tested = {name: {tested_images(run) for run in runs} for name, runs in self.methods.items()}
        if unpaired := [name for name in others if tested[name] != tested[self.baseline]]:
            sentences.append(
                f"Tested on different splits of the images than the baseline, so not paired: {some(unpaired)}."
            )
        return " ".join(sentences)


def _named(methods: Methods, baseline: str | None) -> str:
    if baseline is None or baseline in methods:
        return next(iter(methods)) if baseline is None else baseline

    def words(name: str) -> set[str]:
        return {form for word in name.lower().split() for form in (word, word.partition("=")[2], f"experiment={word}")}

    found = [name for name in methods if set(baseline.lower().split()) <= words(name)]
    if len(found) != 1:
        raise InputError(f"--baseline {baseline} must name one of the methods: {some(map(repr, methods), 20)}")
    return found[0]
