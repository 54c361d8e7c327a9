"""Multiruns: one folder a job, and one summary."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, read_write

from pipeline.errors import InputError, one_line
from pipeline.files import as_text, write_text
from pipeline.report.plots import save, sweep_plot
from pipeline.report.runs import Run
from pipeline.run.config import Composer, Experiment, hydra_form, swept
from pipeline.run.experiments import Library, new_folder, run_experiments

log = logging.getLogger(__name__)

MAX_JOBS = 10_000
COSTS = ("image_ms", "vector_length")  # recorded with time_encoding=true


def sweep(overrides: Sequence[str], composer: Composer) -> tuple[pd.DataFrame, Path]:
    """Run every combination. A job that fails has its cause in the summary's `error` column."""
    choices = {override.partition("=")[0]: swept(override) for override in overrides}
    own = [values[0] for name, values in choices.items() if name.startswith("hydra") or name in ("sweep", "output")]
    master = composer.compose(own, RunMode.MULTIRUN)
    from_file = {name: swept(f"{name}={values}") for name, values in (master.hydra.sweeper.params or {}).items()}
    choices = {name: values for name, values in (from_file | choices).items() if not name.startswith("hydra")}
    if pd.Series(map(len, choices.values()), dtype=float).prod() > MAX_JOBS:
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
    folder = Path(str(master.output)).expanduser() if master.output is not None else new_folder("sweep")
    if master.hydra.launcher._target_.endswith(".BasicLauncher"):
        errors |= _run_together(experiments, folder)
    else:
        errors |= _launch({number: jobs[number] for number in experiments}, folder, master, composer)

    varied = [name for name, values in choices.items() if len(values) > 1]
    summary = pd.DataFrame([_line(number, job, varied, folder, errors.get(number)) for number, job in enumerate(jobs)])
    summary = summary[[*summary.columns.drop("error"), "error"]]
    safe = summary.map(lambda cell: as_text(cell) if isinstance(cell, str) and not _is_number(cell) else cell)
    write_text(folder / "summary.csv", safe.to_csv(index=False, float_format="%.2f"))
    if len(errors) < len(jobs):
        save(sweep_plot(summary), folder / "summary.png")
    return summary, folder


def _run_together(experiments: dict[int, Experiment], folder: Path) -> dict[int, str]:
    """As one plan, which shares the most. If that fails, the rest go one by one to find whose fault it was."""
    library, errors = Library(), {}
    for resources in dict.fromkeys(experiment.resources for experiment in experiments.values()):
        waiting = {folder / str(number): each for number, each in experiments.items() if each.resources == resources}
        with resources.open() as workspace:
            try:
                for done in run_experiments(dict(waiting), workspace, library):
                    del waiting[done]
            except Exception as error:
                log.warning("A job failed (%s); running the rest one by one.", one_line(error))
            for output, experiment in waiting.items():
                try:
                    list(run_experiments({output: experiment}, workspace, library))
                except Exception as error:
                    errors[int(output.name)] = one_line(error)
    return errors


def _launch(jobs: dict[int, tuple[str, ...]], folder: Path, master: DictConfig, composer: Composer) -> dict[int, str]:
    """Through one of Hydra's launchers. Jobs then share stages through the cache."""
    with read_write(master.hydra):
        master.hydra.sweep.dir = str(folder.absolute() / ".launcher").replace("${", r"\${")
    context = HydraContext(composer.loader, Callbacks(master))
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=context, task_function=partial(_run_alone, folder.absolute(), list(jobs), composer), config=master
    )
    returns = launcher.launch([[hydra_form(override) for override in job] for job in jobs.values()], 0)
    return {number: result.return_value for number, result in zip(jobs, returns, strict=True) if result.return_value}


def _run_alone(folder: Path, numbers: list[int], composer: Composer, _: DictConfig) -> str | None:
    hydra = HydraConfig.get()
    number = numbers[hydra.job.num]
    try:
        return _run_together({number: composer.experiment(hydra.overrides.task)}, folder).get(number)
    except Exception as error:
        return one_line(error)


def _line(number: int, job: tuple[str, ...], varied: list[str], folder: Path, error: str | None) -> dict[str, object]:
    values = dict(override.partition("=")[::2] for override in job)
    line: dict[str, object] = {
        "job": number,
        **{name.lstrip("+"): values[name] for name in varied},
        "error": error or "",
    }
    if error is None:
        run = Run(folder / str(number))
        seconds = run.record["seconds"]["total"]
        line |= {"scores_on": run.settings["evaluate"], run.metric: run.value, "seconds": seconds}
        line |= {cost: round(value, 2) for cost in COSTS if (value := run.learned(cost)) is not None}
    return line


def _is_number(text: str) -> bool:
    return bool(pd.notna(pd.to_numeric(text, errors="coerce")))
