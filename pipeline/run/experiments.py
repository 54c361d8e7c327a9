"""Running experiments together, and writing each one's folder as soon as it is done."""

import time
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from pipeline.datasets import Collection, Dataset, Split
from pipeline.errors import InputError
from pipeline.run.config import Experiment
from pipeline.run.jobs import Job
from pipeline.run.outcome import Outcome
from pipeline.run.plan import run_jobs
from pipeline.run.records import write_run
from pipeline.run.workspace import Workspace


class Library:
    """Loads and splits each data set once."""

    def __init__(self) -> None:
        self._collections: dict[tuple[object, ...], Collection] = {}
        self._splits: dict[tuple[Dataset, int, str], list[Split]] = {}

    def collection(self, dataset: Dataset) -> Collection:
        source = dataset.name, dataset.root, dataset.subset
        if source not in self._collections:
            self._collections[source] = dataset.load()
        return self._collections[source]

    def splits(self, experiment: Experiment) -> list[Split]:
        dataset, seed, evaluate = rule = experiment.dataset, experiment.seed, experiment.evaluate
        if rule not in self._splits:
            self._splits[rule] = dataset.split(self.collection(dataset), seed, evaluate)
        return self._splits[rule]


def new_folder(label: str) -> Path:
    """A place under outputs/ that holds no earlier result."""
    return Path("outputs", f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{label}_{uuid4().hex[:4]}")


def run_experiments(experiments: dict[Path, Experiment], workspace: Workspace, library: Library) -> Iterator[Path]:
    """Takes each experiment by its output folder, and yields each folder once it is written."""
    start, workspace.seconds = time.perf_counter(), {}
    for folder, experiment in experiments.items():
        if experiment.save_model and len(library.splits(experiment)) > 1:
            raise InputError("save_model=true needs a single split")
        folder.mkdir(parents=True, exist_ok=True)  # an output that cannot be written should fail before the long work
    waiting = {
        folder: [Job.all_for(e.recipe, split) for split in library.splits(e)] for folder, e in experiments.items()
    }
    for due in run_jobs([job for splits in waiting.values() for jobs in splits for job in jobs], workspace):
        for folder, splits in list(waiting.items()):
            if not any(job.scores_key in due for jobs in splits for job in jobs):
                outcomes = [Outcome(jobs, workspace.cache) for jobs in waiting.pop(folder)]
                seconds = workspace.seconds | {"total": time.perf_counter() - start}
                write_run(folder, experiments[folder], outcomes, seconds, len(experiments))
                yield folder
