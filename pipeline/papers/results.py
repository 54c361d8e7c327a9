"""All the runs, tables and sweeps under one folder, and the verdicts that they support."""

import csv
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

from pipeline.errors import InputError
from pipeline.papers import readings
from pipeline.papers.layout import OUR_TABLES, Cells, Layout
from pipeline.papers.repeats import Repeats, repeats, seed_spread
from pipeline.papers.verdicts import NOT_RUN, READ_AS, Verdict, on_causes, on_pruning, on_pruning_controls, on_purity
from pipeline.records import Run
from pipeline.report.methods import sweep_jobs

PRESETS = ("paper", "quick")  # a verdict comes from the first that ran its columns
CONTROLS = "Our controls"
SETS = {"voc2007": "VOC 2007", "caltech101": "Caltech-101", "scene15": "Scene-15", "demo": "the demo set"}
WAF_TABLES = {"caltech101": "waf-table1", "scene15": "waf-table2", "voc2007": "waf-table3"}


def runs_under(folder: Path) -> dict[Path, Run]:
    """By their own folders, at any depth."""
    return {path.parent: Run(path.parent) for path in sorted(folder.rglob("run.json"))}


class Table:
    """A table.csv, with its rows' runs and the published figures beside them."""

    def __init__(self, folder: Path, every: dict[Path, Run]) -> None:
        with (folder / "table.csv").open(newline="", encoding="utf-8") as file:
            lines = [line for line in csv.DictReader(file) if {"row", "metric", "published", "ours"} <= line.keys()]
        rows = [line["row"] for line in lines if line["ours"] and folder / line["row"] in every]
        self.folder, self.runs = folder, {row: every[folder / row] for row in rows}
        self.theirs: Cells = {(x["row"], x["metric"]): float(x["published"]) for x in lines if x["published"]}
        self.name = self._our_name()
        self.repeats: Repeats = repeats(self.runs, list(every.values())) if self.name and self.theirs else {}

    @property
    def title(self) -> str:
        """The paper's name for it, if it is one of theirs."""
        return Layout.read(self.name).title if self.name else "A table"

    @property
    def tries_readings(self) -> bool:
        """Whether it is one of our studies of a paper's readings."""
        return self.name in readings.TABLES

    def _our_name(self) -> str | None:
        """Which of our tables it is, if it is on the paper's data and with no setting changed."""
        rows = [run.record.table for run in self.runs.values()]
        comparable = OUR_TABLES if self.theirs else readings.TABLES
        return next((name for name in comparable if all(r and r.name == name and not r.changes for r in rows)), None)


class Results:
    """The runs under a folder: as `tables`, `sweeps` and `single_runs`."""

    def __init__(self, folder: Path) -> None:
        runs = runs_under(folder)
        if not runs:
            raise InputError(f"{folder} holds no runs: there is no run.json in it")
        tables = [Table(path.parent, runs) for path in sorted(folder.rglob("table.csv"))]
        self.tables = [table for table in tables if table.runs]
        self.sweeps = [
            path.parent for path in sorted(folder.rglob("summary.csv")) if sweep_jobs(path.parent) is not None
        ]
        gathered = {*(table.folder for table in tables), *self.sweeps}
        self.single_runs = [run for home, run in runs.items() if not gathered & set(home.parents)]

    @cached_property
    def spreads(self) -> dict[str, float]:
        """The deviation of Table 1's mAP over codebook seeds, at each preset that has enough."""
        found = {preset: seed_spread(table.repeats) for preset, table in self._by_preset("table1").items()}
        return {preset: spread for preset, spread in found.items() if spread is not None}

    def verdicts(self) -> dict[str, list[Verdict]]:
        """By heading."""
        tried = {name: table.runs for name in readings.TABLES if (table := self._by_preset(name).get(PRESETS[0]))}
        waf = {SETS[name]: self._by_preset(table) for name, table in WAF_TABLES.items()}
        first = {name: next(iter(ran.items())) for name, ran in waf.items() if ran}
        presets = " and ".join(sorted({preset for preset, _ in first.values()}))
        tables = {name: table.repeats for name, (_, table) in first.items()}
        judged = {
            "Trichet and O'Connor": self.on_table1(partial(on_purity, validated=tried.get(readings.PURITY))),
            f"Li et al. ({presets} preset)": list(on_pruning(tables)),
            CONTROLS: [*self.on_table1(on_causes), *on_pruning_controls(tables)],
        }
        spans = {claim: readings.span(tried.get(name, {}), *pairs) for claim, (name, pairs) in READ_AS.items()}
        return {
            heading: [each._replace(readings=spans.get(each.claim, "")) for each in claims]
            for heading, claims in judged.items()
            if any(each.verdict != NOT_RUN for each in claims)
        }

    def on_table1(self, judge: Callable[[Repeats, float], Iterator[Verdict]]) -> list[Verdict]:
        """A preset with too few seeds borrows the other's spread."""
        borrowed = max(self.spreads.values(), default=0)
        by_preset = [
            [_labelled(verdict, preset) for verdict in judge(table.repeats, self.spreads.get(preset, borrowed))]
            for preset, table in self._by_preset("table1").items()
        ]
        return [next((v for v in claim if v.verdict != NOT_RUN), claim[0]) for claim in zip(*by_preset, strict=True)]

    def _by_preset(self, paper_table: str) -> dict[str, Table]:
        own = {
            next(iter(table.runs.values())).settings["preset"]: table
            for table in self.tables
            if table.name == paper_table
        }
        return {preset: own[preset] for preset in PRESETS if preset in own}


def _labelled(verdict: Verdict, preset: str) -> Verdict:
    label = f" [{preset} preset]" if verdict.evidence and preset != PRESETS[0] else ""
    return verdict._replace(evidence=verdict.evidence + label)
