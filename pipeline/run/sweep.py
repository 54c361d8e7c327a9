"""Multiruns: one folder a job, and one summary."""

import logging
import shutil
from collections.abc import Sequence
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from uuid import uuid4

import pandas as pd
from filelock import FileLock
from omegaconf import DictConfig, read_write

from pipeline.errors import InputError, one_line
from pipeline.files import as_text, write_text
from pipeline.grouping import grouped
from pipeline.records import Run
from pipeline.records.guarding import require_own, require_own_run
from pipeline.run.data import Datasets
from pipeline.run.experiments import new_folder, run_experiments
from pipeline.run.workspace import Workspace
from pipeline.settings import Composer, Experiment
from pipeline.settings.overrides import name_of, swept

log = logging.getLogger(__name__)

MAX_JOBS = 10_000
COSTS = ("image_ms", "vector_length")  # recorded with time_encoding=true
Overrides = tuple[str, ...]


def sweep(overrides: Sequence[str], composer: Composer) -> tuple[pd.DataFrame, Path]:
    """Run every combination, and write summary.csv. A job that fails has its cause in the `error` column."""
    master = composer.master(
        [each for each in overrides if name_of(each).startswith("hydra") or name_of(each) == "sweep"]
    )
    from_file = [f"{name}={values}" for name, values in (master.hydra.sweeper.params or {}).items()]
    choices = {name_of(each): swept(each) for each in (*from_file, *overrides) if not name_of(each).startswith("hydra")}
    if prod(map(len, choices.values())) > MAX_JOBS:
        raise InputError(f"this sweep has more than {MAX_JOBS} jobs")
    jobs = list(product(*choices.values()))

    experiments, errors = {}, {}
    for number, job in enumerate(jobs):
        try:
            experiments[number] = composer.experiment(job)
        except InputError as error:
            errors[number] = str(error)
    if not experiments:
        raise InputError(errors[0])
    folder = Path(next(iter(experiments.values())).output or new_folder("sweep")).expanduser()
    require_own(folder, {"summary.csv": b"job,", "summary.png": None, "tradeoffs.png": None})
    for number, experiment in experiments.items():
        require_own_run(folder / str(number), experiment.save_model)
    if master.hydra.launcher._target_.endswith(".BasicLauncher"):
        errors |= _run_together(experiments, folder)
    else:
        errors |= _launch({number: jobs[number] for number in experiments}, folder, master, composer)

    varied = [name for name, values in choices.items() if len(values) > 1]
    summary = pd.DataFrame([_line(number, job, varied, folder, errors.get(number)) for number, job in enumerate(jobs)])
    summary = summary[[*summary.columns.drop("error"), "error"]]
    safe = summary.map(lambda cell: as_text(cell) if isinstance(cell, str) and not _is_number(cell) else cell)
    write_text(folder / "summary.csv", safe.to_csv(index=False, float_format="%.2f"))
    return summary, folder


def _run_together(experiments: dict[int, Experiment], folder: Path) -> dict[int, str]:
    """As one plan, which shares the most. If that fails, the rest go one by one to find whose fault it was."""
    datasets, errors = Datasets(), {}
    for resources, numbers in grouped(experiments, lambda number: experiments[number].resources).items():
        waiting = {folder / str(number): experiments[number] for number in numbers}
        with Workspace.open(resources) as workspace:
            try:
                for done in run_experiments(dict(waiting), workspace, datasets):
                    del waiting[done]
            except Exception as error:
                log.warning("A job failed (%s); running the rest one by one.", one_line(error))
            for output, experiment in waiting.items():
                try:
                    (_,) = run_experiments({output: experiment}, workspace, datasets)
                except Exception as error:
                    errors[int(output.name)] = one_line(error)
    return errors


def _launch(jobs: dict[int, Overrides], folder: Path, master: DictConfig, composer: Composer) -> dict[int, str]:
    """Through one of Hydra's launchers. Jobs then share stages through the cache.

    A launcher gives up on all jobs when one is killed, so each job leaves word of its start and its end in a file.
    """
    from hydra._internal.callbacks import Callbacks
    from hydra.core.plugins import Plugins
    from hydra.core.utils import setup_globals
    from hydra.types import HydraContext

    setup_globals()
    home = folder.absolute() / ".launcher"
    notes = home / uuid4().hex
    notes.mkdir(parents=True)
    with read_write(master.hydra):
        master.hydra.sweep.dir = str(home).replace("${", r"\${")

    def launch(numbers: list[int]) -> str:
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(composer.loader, Callbacks(master)),
            task_function=partial(_run_alone, folder.absolute(), notes, jobs, composer.config_dir),
            config=master,
        )
        try:
            launcher.launch([[f"+job={number}"] for number in numbers], 0)
        except Exception as error:
            return one_line(error)[:200]
        return "it gave no result"

    cause, errors = launch(list(jobs)), {}
    for number in jobs:
        note, start = notes / str(number), notes / f"{number}.running"
        # A job that is still running, as on a cluster, holds its lock. Those that died with another get a second go.
        with FileLock(start):
            ended = note.exists()
        if not ended and len(jobs) > 1:
            cause = launch([number])
        if error := note.read_text() if note.exists() else f"the job was killed or lost ({cause})":
            errors[number] = error
    shutil.rmtree(notes, ignore_errors=True)
    return errors


def _run_alone(
    folder: Path, notes: Path, jobs: dict[int, Overrides], config_dir: Path | None, config: DictConfig
) -> None:
    number = config.job
    with FileLock(notes / f"{number}.running"):
        try:
            error = _run_together({number: Composer(config_dir).experiment(jobs[number])}, folder).get(number, "")
        except Exception as failure:
            error = one_line(failure)
        write_text(notes / str(number), error)


def _line(number: int, job: Overrides, varied: list[str], folder: Path, error: str | None) -> dict[str, object]:
    values = {name_of(override): override.partition("=")[2] for override in job}
    line: dict[str, object] = {"job": number, **{name: values[name] for name in varied}, "error": error or ""}
    if error is None:
        run = Run(folder / str(number))
        line |= {"scores_on": run.settings["evaluate"], run.metric: run.value, "seconds": run.record.seconds["total"]}
        line |= {cost: round(value, 2) for cost in COSTS if (value := run.learned(cost)) is not None}
    return line


def _is_number(text: str) -> bool:
    return bool(pd.notna(pd.to_numeric(text, errors="coerce")))
