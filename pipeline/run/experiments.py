"""Running experiments together, and writing each one's folder as soon as it is done."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from uuid import uuid4

from pipeline.errors import InputError
from pipeline.records.guarding import require_own_run
from pipeline.records.record import TableRow
from pipeline.records.writing import Tested, Timing, record_of, write_run
from pipeline.run.data import Datasets
from pipeline.run.jobs import Job
from pipeline.run.outcome import Outcome
from pipeline.run.plan import run_jobs
from pipeline.run.workspace import Workspace
from pipeline.settings import Experiment


def new_folder(label: str) -> Path:
    """A place under outputs/ that holds no earlier result."""
    return Path("outputs", f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{label}_{uuid4().hex[:4]}")


def run_experiments(
    experiments: Mapping[Path, Experiment],
    workspace: Workspace,
    datasets: Datasets,
    rows: Mapping[Path, TableRow] | None = None,
) -> Iterator[Path]:
    """Takes each experiment by its output folder, and yields each folder once it is written.

    `rows` says which row of a table each folder is.
    """
    start, workspace.seconds, rows = time.perf_counter(), {}, rows or {}
    for folder, experiment in experiments.items():
        require_own_run(folder, experiment.save_model, folder in rows)
    waiting = {folder: _jobs_by_split(experiment, workspace, datasets) for folder, experiment in experiments.items()}
    for due in run_jobs([job for splits in waiting.values() for jobs in splits for job in jobs], workspace):
        for folder, splits in list(waiting.items()):
            if any(job.scores_key in due for jobs in splits for job in jobs):
                continue
            experiment, tested, model = experiments[folder], [], None
            for jobs in waiting.pop(folder):
                outcome = Outcome(jobs, workspace.cache)
                tested.append(Tested(outcome.split, outcome.scores, outcome.learned(experiment.time_encoding)))
                model = outcome.classifier if experiment.save_model else None
            timing = Timing(workspace.seconds | {"total": time.perf_counter() - start}, len(experiments))
            write_run(folder, record_of(experiment, tested, timing, rows.get(folder)), tested, model)
            yield folder


def _jobs_by_split(experiment: Experiment, workspace: Workspace, datasets: Datasets) -> list[list[Job]]:
    splits = datasets.splits(experiment, workspace)
    if experiment.save_model and len(splits) > 1:
        raise InputError("save_model=true needs a single split")
    # Each split has a codebook seed of its own, as far from the run's as its own is from the first split's.
    return [
        Job.all_for(experiment.recipe, experiment.svm, split, experiment.seed + split.seed - experiment.split_seed)
        for split in splits
    ]
