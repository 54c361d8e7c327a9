"""What `projection.in_bytes` does to validation mAP, apart from the luck of a codebook."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pipeline.records import Run
from pipeline.run.cache import Cache
from pipeline.run.data import Datasets
from pipeline.run.experiments import run_experiments
from pipeline.run.jobs import Job
from pipeline.run.learning import learn_codebooks
from pipeline.run.workspace import Workspace
from pipeline.settings import Composer
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Table

SEEDS = (0, 1, 2)
VLAD = ["experiment=km_vlad", "dataset=voc2007", "evaluate=validation"]


def rounding(_: Material) -> list[Table]:
    table = Table(
        "km_vlad on VOC's validation images. The run in bytes takes the other's words, rounded.",
        ["seed", "floats", "bytes", "change in mAP"],
    )
    for seed in SEEDS:
        floats, rounded = _with_one_codebook([*VLAD, f"seed={seed}"])
        table.add(
            str(seed),
            *(f"{value:.2f} (C = {cost:g})" for value, cost in (floats, rounded)),
            f"{rounded[0] - floats[0]:+.2f}",
        )
    return [table]


def _with_one_codebook(overrides):
    """The score and the chosen C, in floats and then in bytes."""
    pair = [Composer().experiment([*overrides, f"projection.in_bytes={each}"]) for each in ("false", "true")]
    datasets = Datasets()
    with TemporaryDirectory() as folder, Workspace.open(pair[0].resources, Cache(Path(folder, "cache"))) as workspace:
        (split,) = datasets.splits(pair[0], workspace)
        jobs = [Job(each.recipe, each.svm, split, each.seed) for each in pair]
        learn_codebooks(jobs, workspace)
        keys = [job.codebooks[0].codebook_key for job in jobs]
        floats, rounded = map(workspace.cache.load, keys)
        words = np.rint(128 + floats.words * rounded.unit / floats.unit).clip(0, 255)
        workspace.cache.store(keys[1], replace(rounded, words=words))
        by_folder = {Path(folder, str(number)): each for number, each in enumerate(pair)}
        list(run_experiments(by_folder, workspace, datasets))
        return [(run.value, run.learned("C")) for run in map(Run, by_folder)]
