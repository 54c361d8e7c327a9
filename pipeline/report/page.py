"""One self-contained HTML page from a folder of runs, tables and sweeps."""

import base64
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from pipeline.errors import InputError
from pipeline.files import figure, write_text
from pipeline.report import charts, verdicts
from pipeline.report.grid import Grid
from pipeline.report.mistakes import worst_mistakes
from pipeline.report.plots import rendered, sweep_plot
from pipeline.report.repeats import seeds_grid
from pipeline.report.results import Results, Table
from pipeline.report.runs import Run
from pipeline.report.tables import draw_table

CURVES = ("km_hard", "pac_tailored_hard_density", "fisher", "before", "after")
SIZES = ("km_hard", "pkm_hard", "pac_tailored_hard_density")


@dataclass
class Section:
    title: str
    grids: list[Grid]
    plots: list[tuple[str, str]] = field(default_factory=list)  # captions and data addresses
    thumbnails: list[tuple[str, str]] = field(default_factory=list)

    def plot(self, caption: str, drawn: Figure) -> None:
        self.plots.append((caption, _svg(drawn)))


def write_page(folder: Path, output: Path) -> None:
    results = Results(folder)
    if output.suffix not in (".html", ".htm"):
        raise InputError(f"--output must end in .html; got {output}")

    def title(home: Path) -> str:
        return home.relative_to(folder).as_posix() if home != folder else folder.resolve().name

    sections = [_table(title(table.folder), table) for table in results.tables]
    # The committed results/ must never hold a data set's images.
    sections += [
        _run(title(run.folder), run, "results" not in run.folder.resolve().parts) for run in results.single_runs
    ]
    sections += [_sweep(title(home), home) for home in results.sweeps]

    papers = results.verdicts()
    gains = {
        heading: _svg(charts.gains(claims))
        for heading, claims in papers.items()
        if any(v.gain and v.published for v in claims)
    }
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(
        files(__package__).joinpath("page.html").read_text("utf-8")
    )
    write_text(
        output, template.render(papers=papers, gains=gains, spreads=results.spreads, sections=sections, rules=verdicts)
    )


def _table(title: str, table: Table) -> Section:
    runs, theirs = table.runs, table.theirs
    section, first = Section(title, draw_table("Scores", dict(runs), theirs)[0]), next(iter(runs.values()))
    if sum(map(len, table.repeats.values())) > len(runs):
        section.grids.append(seeds_grid(table.repeats))
    section.plot("Scores", charts.against_published(runs, theirs))
    if any(row.endswith("before") for row in runs):
        section.plot("Score against codebook size, with the controls", charts.score_against_size(runs))
    else:
        section.plot("Purity against score", charts.purity_against_score(runs))
        section.plot(
            "Cluster sizes, by assignment",
            charts.cluster_sizes({row: runs[row] for row in SIZES if row in runs} or runs),
        )
    if first.metric == "mAP":
        section.plot("By class", charts.by_class(runs))
        section.plot(
            "Precision against recall",
            charts.precision_against_recall({row: runs[row] for row in CURVES if row in runs} or runs),
        )
    else:
        best = max(runs, key=lambda row: runs[row].value)
        section.plot(f"Confusions of the best run, {best}", charts.confusions(runs[best]))
    return section


def _sweep(title: str, home: Path) -> Section:
    text = pd.read_csv(home / "summary.csv", dtype=str, keep_default_na=False)
    text = text.loc[:, (text != "").any()]
    caption = "A sweep. Jobs that ran as one plan shared their work, and seconds are the plan's until each job's end."
    section = Section(title, [Grid(caption, [list(text.columns), *text.to_numpy().tolist()])])
    if "scores_on" in text:
        section.plot("Scores", sweep_plot(pd.read_csv(home / "summary.csv")))
    return section


def _run(title: str, run: Run, with_images: bool) -> Section:
    settings, result = run.settings, run.record["result"]
    caption = "{name} on {dataset[name]}, preset {preset}, {evaluate} scores.".format(**settings)
    row = [
        run.metric,
        figure(run.value),
        figure(result["deviation"]),
        str(len(result["splits"])),
        figure(run.record["seconds"]["total"], 0),
    ]
    section = Section(title, [Grid(caption, [["metric", "%", "deviation", "splits", "seconds"], row])])
    section.plot("By class", charts.by_class({title: run}))
    if run.metric == "mAP":
        section.plot("Precision against recall", charts.precision_against_recall({title: run}))
    else:
        section.plot("Confusions", charts.confusions(run))
    if with_images:
        section.thumbnails = [(caption, _address("image/jpeg", data)) for caption, data in worst_mistakes(run)]
    return section


def _svg(drawn: Figure) -> str:
    return _address("image/svg+xml", rendered(drawn, "svg"))


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
