"""Running a paper's table."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import xxhash
import yaml

from pipeline.errors import InputError
from pipeline.report.grid import Grid
from pipeline.report.runs import Run
from pipeline.report.tables import write_table
from pipeline.run.config import Composer, Experiment
from pipeline.run.experiments import Library, run_experiments
from pipeline.run.records import is_whole_benchmark

log = logging.getLogger(__name__)

# Settings that leave a table what the paper's name says it is.
INCIDENTAL = {"preset", "workers", "engine", "disk_gb", "output", "dataset.root"}


def reproduce(table: str, overrides: Sequence[str], composer: Composer) -> list[Grid]:
    """Compute every row, or those that `experiment=a,b` names, and draw them with the rows already in the folder."""
    layout = yaml.safe_load(files("pipeline.conf").joinpath(f"table/{table}.yaml").read_text())
    names = [o.partition("=")[2].strip("[]").split(",") for o in overrides if o.startswith("experiment=")]
    overrides = [override for override in overrides if not override.startswith("experiment=")]
    experiments = {
        row: composer.experiment([*layout["overrides"], *own, *overrides]) for row, own in _rows(layout).items()
    }
    wanted = _chosen(experiments, names[-1]) if names else list(experiments)

    first, library = experiments[wanted[0]], Library()
    collection, paper = library.collection(first.dataset), composer.experiment(layout["overrides"])
    same_data = first.dataset.name == paper.dataset.name and is_whole_benchmark(first.dataset, collection)
    comparable = same_data and first.evaluate == "test"
    changes = sorted(o for o in overrides if not {o.partition("=")[0], o.partition(".")[0]} & INCIDENTAL)
    folder = Path(first.output or _default_folder(table, first, comparable, changes)).expanduser()

    runs: dict[str, Run | None] = {
        row: None if row in wanted else _earlier(folder / row, experiment, collection.fingerprint)
        for row, experiment in experiments.items()
    }
    with first.resources.open() as workspace:
        for done in run_experiments({folder / row: experiments[row] for row in wanted}, workspace, library):
            row = done.relative_to(folder).as_posix()
            runs[row] = run = Run(done)
            log.info("%s: %s %.2f", row, run.metric, run.value)
    grids = write_table(
        folder, table, layout["title"] + ", with changed settings" * bool(changes and comparable), runs, comparable
    )
    log.info("Written to %s", folder)
    return grids


def _rows(layout: dict[str, Any]) -> dict[str, list[str]]:
    if "variants" not in layout:
        return dict(layout["rows"])
    return {
        f"{row}/{variant}": [*own, *(override.replace("<kept>", str(layout["kept"][row])) for override in more)]
        for row, own in layout["rows"].items()
        for variant, more in layout["variants"].items()
    }


def _chosen(experiments: dict[str, Experiment], names: list[str]) -> list[str]:
    aliases = {row: {row, row.partition("/")[0], experiment.name} for row, experiment in experiments.items()}
    if unknown := set(names).difference(*aliases.values()):
        known = ", ".join(dict.fromkeys(row.partition("/")[0] for row in experiments))
        raise InputError(f"this table has no {unknown.pop()!r}; choose from: {known}")
    return [row for row in experiments if aliases[row] & set(names)]


def _default_folder(table: str, experiment: Experiment, comparable: bool, changes: list[str]) -> Path:
    """Only the paper's own data and settings may write to results/."""
    if comparable and not changes:
        return Path("results", table, experiment.preset)
    changed = [change for change in changes if not change.startswith("dataset=")] + [experiment.dataset.root or ""]
    mark = f"-{xxhash.xxh32_hexdigest(' '.join(changed).encode(errors='replace'))}" if any(changed) else ""
    return Path("outputs", table, f"{experiment.dataset.name}-{experiment.preset}{mark}")


def _earlier(folder: Path, experiment: Experiment, fingerprint: str) -> Run | None:
    """A run already in the folder, if it is of these images and settings."""
    run = Run(folder)
    return run if (folder / "run.json").exists() and run.matches(fingerprint, experiment.settings()) else None
