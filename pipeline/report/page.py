"""One self-contained HTML page from a folder of runs, tables and sweeps."""

import base64
import csv
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from pipeline.errors import InputError
from pipeline.files import figure, write_text
from pipeline.report import charts, verdicts
from pipeline.report.grid import Grid
from pipeline.report.mistakes import worst_mistakes
from pipeline.report.plots import rendered, sweep_plot
from pipeline.report.repeats import Repeats, repeats, seed_spread, seeds_grid
from pipeline.report.runs import Run
from pipeline.report.tables import Cells, draw_table
from pipeline.report.verdicts import Verdict

Value = TypeVar("Value")
PRESETS = ("paper", "quick")  # a verdict comes from the first that ran its columns
WAF_TABLES = {"Caltech-101": "waf-table1", "Scene-15": "waf-table2", "VOC 2007": "waf-table3"}
CURVES = ("km_hard", "pac_tailored_hard_density", "fisher", "before", "after")
SIZES = ("km_hard", "pkm_hard", "pac_tailored_hard_density")


@dataclass
class Section:
    title: str
    grids: list[Grid]
    plots: list[tuple[str, str]] = field(default_factory=list)  # captions and data addresses
    thumbnails: list[tuple[str, str]] = field(default_factory=list)

    def plot(self, caption: str, drawn: Figure) -> None:
        self.plots.append((caption, _address("image/svg+xml", rendered(drawn, "svg"))))


def write_page(folder: Path, output: Path) -> None:
    runs = {path.parent: Run(path.parent) for path in sorted(folder.rglob("run.json"))}
    if not runs:
        raise InputError(f"{folder} holds no runs: there is no run.json in it")
    if output.suffix not in (".html", ".htm"):
        raise InputError(f"--output must end in .html; got {output}")
    tables = {path.parent: _cells(path) for path in sorted(folder.rglob("table.csv"))}
    members = {
        home: {row: runs[home / row] for row, _ in cells[0] if home / row in runs} for home, cells in tables.items()
    }
    sweeps = [path.parent for path in sorted(folder.rglob("summary.csv"))]

    def title(home: Path) -> str:
        return home.relative_to(folder).as_posix() if home != folder else folder.resolve().name

    comparable = {home: own for home, own in members.items() if own and any(tables[home][1].values())}
    repeated = {
        home: repeats(own, runs.values()) for home, own in comparable.items() if home.resolve().parent.name == "table1"
    }
    table1 = _versions(repeated, "table1")
    spreads = {preset: spread for preset, found in table1.items() if (spread := seed_spread(found)) is not None}

    sections = [_table(title(h), members[h], tables[h][1], repeated.get(h, {})) for h in tables if members[h]]
    sections += [_sweep(title(home), home) for home in sweeps]
    # The committed results/ must never hold a data set's images.
    loose = [run for home, run in runs.items() if not {*tables, *sweeps} & set(home.parents)]
    sections += [_run(title(run.folder), run, "results" not in run.folder.resolve().parts) for run in loose]

    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(
        files(__package__).joinpath("page.html").read_text("utf-8")
    )
    write_text(
        output,
        template.render(
            papers=list(_verdicts(comparable, table1, spreads)),
            spreads=spreads,
            sections=sections,
            rules=verdicts,
        ),
    )


def _cells(path: Path) -> tuple[Cells, Cells]:
    """Ours and the published, from a table.csv."""
    with path.open(newline="", encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if {"row", "metric", "published", "ours"} <= line.keys()]
    ours, theirs = (
        {(line["row"], line["metric"]): float(line[side]) for line in lines if line[side]}
        for side in ("ours", "published")
    )
    return dict(ours), dict(theirs)


def _versions(tables: Mapping[Path, Value], name: str) -> dict[str, Value]:
    """A paper's table at each preset that was run."""
    return {p: value for p in PRESETS for home, value in tables.items() if home.resolve().parts[-2:] == (name, p)}


def _verdicts(
    tables: dict[Path, dict[str, Run]], table1: dict[str, Repeats], spreads: dict[str, float]
) -> Iterator[tuple[str, list[Verdict]]]:
    for heading, judge in (("Trichet and O'Connor", verdicts.on_purity), ("Our controls for it", verdicts.on_causes)):
        by_preset = [
            [_labelled(v, preset) for v in judge(runs, spreads.get(preset, max(spreads.values(), default=0)))]
            for preset, runs in table1.items()
        ]
        firsts = [
            next((v for v in claim if v.verdict != verdicts.NOT_RUN), claim[0])
            for claim in zip(*by_preset, strict=True)
        ]
        if any(v.verdict != verdicts.NOT_RUN for v in firsts):
            yield heading, firsts
    found = {name: next(iter(ran.items())) for name, table in WAF_TABLES.items() if (ran := _versions(tables, table))}
    if found:
        presets = " and ".join(sorted({preset for preset, _ in found.values()}))
        yield (
            f"Li et al. ({presets} preset)",
            list(verdicts.on_pruning({name: runs for name, (_, runs) in found.items()})),
        )


def _labelled(verdict: Verdict, preset: str) -> Verdict:
    label = f" [{preset} preset]" if verdict.evidence and preset != PRESETS[0] else ""
    return verdict._replace(evidence=verdict.evidence + label)


def _table(title: str, runs: dict[str, Run], theirs: Cells, repeated: Repeats) -> Section:
    section, first = Section(title, draw_table("Scores", dict(runs), theirs)[0]), next(iter(runs.values()))
    if sum(map(len, repeated.values())) > len(runs):
        section.grids.append(seeds_grid(repeated))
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
    section = Section(title, [Grid("A sweep.", [list(text.columns), *text.to_numpy().tolist()])])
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


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
