"""Running a table: a paper's, or a user's."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xxhash

from pipeline.errors import InputError, some
from pipeline.papers.layout import OUR_TABLES, Layout
from pipeline.papers.repeats import ROUNDING, Repeats, repeats
from pipeline.papers.results import runs_under
from pipeline.papers.tables import FILES, Runs, write_table
from pipeline.records import Run
from pipeline.records.guarding import require_own
from pipeline.records.record import TableRow
from pipeline.records.run import as_override, differences
from pipeline.report.grid import Grid
from pipeline.run.data import Datasets
from pipeline.run.experiments import run_experiments
from pipeline.run.workspace import Workspace
from pipeline.settings import Composer, Experiment
from pipeline.settings.composer import CONF
from pipeline.settings.overrides import name_of, refuse_unused

log = logging.getLogger(__name__)

RESULTS = Path("results")


def reproduce(table: str, overrides: Sequence[str], composer: Composer) -> list[Grid]:
    """Compute every row, or those that `experiment=a,b` names, and draw them with the rows already in the folder."""
    layout = Layout.read(table, composer.config_dir)
    names = [each.partition("=")[2].strip("[]").split(",") for each in overrides if name_of(each) == "experiment"]
    overrides = [each for each in overrides if name_of(each) != "experiment"]
    experiments = {row: composer.experiment([*layout.overrides, *own, *overrides]) for row, own in layout.rows.items()}
    wanted = _chosen(experiments, names[-1]) if names else list(experiments)
    first, datasets = experiments[wanted[0]], Datasets()
    if first.evaluate == "test":
        refuse_unused(overrides, ["dataset.folds"], "test scores: add evaluate=validation")

    changes = _changes(layout, experiments, composer)
    collection = datasets.listed(first.dataset)
    same_data = first.dataset.name in ("folder", "demo") or first.dataset.is_whole_benchmark(collection)
    comparable = same_data and not {"dataset.name", "evaluate"} & changes[wanted[0]].keys()
    # A benchmark's own file accounts for a few settings, so on another set only what was typed is named.
    if "dataset.name" in changes[wanted[0]]:
        on_this_set = replace(layout, overrides=[*layout.overrides, f"dataset={first.dataset.name}"])
        changes = _changes(on_this_set, experiments, composer)
    home = RESULTS / layout.name / first.preset
    folder = _folder(layout, home, first, comparable, changes)
    require_own(folder, FILES)

    rows = {
        row: TableRow(name=table, row=row, changes=[as_override(*c) for c in changes[row].items()]) for row in wanted
    }
    homes = [folder, RESULTS / layout.extends / first.preset] if layout.extends else [folder]
    runs = {row: None if row in wanted else _earlier(homes, row, each, datasets) for row, each in experiments.items()}
    with Workspace.open(first.resources) as workspace:
        by_folder = {folder / row: experiments[row] for row in wanted}
        for done in run_experiments(by_folder, workspace, datasets, {folder / row: rows[row] for row in wanted}):
            row = done.relative_to(folder).as_posix()
            runs[row] = run = Run(done)
            log.info("%s: %s %.2f", row, run.metric, run.value)
    further = _further_seeds(runs) if folder == home else {}
    grids = write_table(folder, layout.title, runs, layout.published if comparable else {}, further)
    log.info("Written to %s", folder)
    return grids


def _further_seeds(runs: Runs) -> Repeats:
    """From what `make controls` has saved."""
    saved = list(runs_under(RESULTS / "controls").values())
    return repeats({row: run for row, run in runs.items() if run}, saved)


def _chosen(experiments: dict[str, Experiment], names: list[str]) -> list[str]:
    """A name is a row's or, failing that, that of some rows' experiment."""
    chosen = set()
    for name in names:
        rows = [row for row in experiments if name in (row, row.partition("/")[0])]
        rows = rows or [row for row, experiment in experiments.items() if experiment.name == name]
        if not rows:
            known = ", ".join(dict.fromkeys(row.partition("/")[0] for row in experiments))
            raise InputError(f"this table has no {name!r}; choose from: {known}")
        chosen.update(rows)
    return [row for row in experiments if row in chosen]


def _changes(layout: Layout, experiments: dict[str, Experiment], composer: Composer) -> dict[str, dict[str, Any]]:
    """How each row's settings depart from the table's own at that preset. Ours come from our files alone."""
    clean, changes = Composer() if layout.is_ours else composer, {}
    for row, experiment in experiments.items():
        preset = experiment.preset if experiment.preset in clean.loader.get_group_options("preset") else "paper"
        own = clean.experiment([*layout.overrides, *layout.rows[row], f"preset={preset}"])
        changes[row] = differences(own.resolved(), experiment.resolved())
    return changes


def _folder(
    layout: Layout, home: Path, first: Experiment, comparable: bool, changes: dict[str, dict[str, Any]]
) -> Path:
    """Only a paper's table, on its data and with its settings, may write to our results."""
    changed = list(dict.fromkeys(as_override(*change) for own in changes.values() for change in own.items()))
    is_the_papers = layout.is_ours and comparable and not changed
    if first.output:
        folder = Path(first.output).expanduser()
        ours = [(results / table).resolve() for results in (RESULTS, CONF.parent / RESULTS) for table in OUR_TABLES]
        inside = any(folder.resolve().is_relative_to(table) for table in ours)
        if inside and not (is_the_papers and folder.resolve().parts[-2:] == home.parts[-2:]):
            why = f"changes {some(changed)}" if changed else "is another table, preset or data set"
            raise InputError(
                f"{folder} is for a paper's table at its own settings, and this {why}: choose another output"
            )
        return folder
    if is_the_papers:
        return home
    marks = " ".join([*sorted(changed), first.dataset.root or ""]).strip()
    mark = f"-{xxhash.xxh32_hexdigest(marks.encode(errors='replace'))}" if marks else ""
    return Path("outputs", layout.name, f"{first.dataset.name}-{first.preset}{mark}")


def _earlier(homes: list[Path], row: str, experiment: Experiment, datasets: Datasets) -> Run | None:
    """A run that is already there, if it is of these images and settings."""
    for run in (Run(home / row) for home in homes if (home / row / "run.json").exists()):
        if run.matches(datasets.listed(experiment.dataset).fingerprint, experiment.resolved(), ROUNDING):
            return run
    return None
