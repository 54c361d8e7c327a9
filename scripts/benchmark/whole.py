"""Whole experiments, `fit` and `predict`, sweeps and engines, on all cores. Every run starts with an empty cache."""

import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np
from distributed import LocalCluster

from pipeline import BagOfWordsClassifier, parallel
from pipeline.cli import main
from pipeline.datasets.splits import given_split
from pipeline.records import Run
from scripts.benchmark import glued
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Comparisons, Table, duration, timed

SAMPLE, ITERATIONS, COST = 100_000, 10, 2.8
ON_THE_SUBSET = ["dataset.subset=true", f"sample.size={SAMPLE}", f"codebook.iterations={ITERATIONS}", f"svm.C={COST}"]


def run(*overrides):
    """Seconds and score of `bovw run`; for a sweep, the score of its first job."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, BOVW_CACHE=folder):
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as log:
            seconds, status = timed(lambda: main(["run", *overrides, f"output={folder}/run"]), 0)
        if status:
            raise RuntimeError(log.getvalue())
        return seconds, Run(Path(folder, "run", "0" if "-m" in overrides else "")).value


def _close(tolerance):
    return lambda ours, theirs: (abs(ours - theirs) <= tolerance, f"mAP {ours:.2f} against {theirs:.2f}")


def against_peers(material: Material) -> list[Table]:
    return [_against_peers(material)[0]]


def _against_peers(material):
    table = Comparisons(
        f"One experiment, folder to score: 298 VOC images, {SAMPLE:,} sampled descriptors, {ITERATIONS} steps."
    )
    split, ours = given_split(material.voc, 0), {}
    glued.spread(glued._phow, [picture.source for picture in material.voc.pictures[:4]])  # starts the peers' processes
    for name in ("km_hard", "fisher"):
        run("dataset=demo", "preset=smoke", f"experiment={name}")
        ours[name] = run(f"experiment={name}", *ON_THE_SUBSET)
        peers = timed(lambda name=name: glued.table1_column(name, split, SAMPLE, ITERATIONS, COST))
        table.compare(name, ours[name], {"peers": peers}, _close(4))  # two codebooks differ that much on so few images
    return table, ours["km_hard"]


def experiments(material: Material) -> list[Table]:
    table, usual = _against_peers(material)
    table.compare("second core, km_hard", usual, {"one core": run("workers=1", *ON_THE_SUBSET)}, _close(0))
    sweep = run("-m", *ON_THE_SUBSET[:-1], f"svm.C={COST},0.5,1,5,10")
    table.compare("sweep over 5 values of C", sweep, {"one run": usual}, _close(0))
    return [table]


def dask(_: Material) -> list[Table]:
    table = Comparisons("The Dask engine on the same cores, for km_hard as above.")
    run("dataset=demo", "preset=smoke")
    local = {"local": run(*ON_THE_SUBSET)}
    with LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        joined = ["engine=dask", f"engine.address='{cluster.scheduler_address}'"]
        run("dataset=demo", "preset=smoke", *joined)
        table.compare("on a running cluster", run(*joined, *ON_THE_SUBSET), local, _close(0))
    table.compare("starting a cluster of its own", run("engine=dask", *ON_THE_SUBSET), local, _close(0))
    return [table]


def own_images(material: Material) -> list[Table]:
    return [
        _fit_and_predict("small images", material, [picture.source for picture in material.caltech.pictures], 20, 30)
    ]


def photos(material: Material) -> list[Table]:
    with TemporaryDirectory() as folder:

        def enlarged(row):
            return _photo(material.caltech.pictures[row].source, Path(folder, f"{row}.jpg")) if row % 30 < 20 else None

        return [_fit_and_predict("12-megapixel photos", material, list(parallel.each(enlarged, range(360))), 10, 20)]


def _fit_and_predict(name, material, files, trained, used):
    """Of each class's 30 files, the first `trained` train, and the rest up to `used` test."""
    table = Comparisons(f"The default recipe through the estimator, on 12 classes of Caltech-101 as {name}.")
    files, labels, number = np.array(files), material.caltech.labels.argmax(1), np.arange(len(files)) % 30
    train, test = number < trained, (number >= trained) & (number < used)
    BagOfWordsClassifier().fit(files[::15], labels[::15]).predict(files[:2])
    glued.spread(glued._local_features, files[:4])
    fits, predictions = [], []
    for model in (BagOfWordsClassifier(), glued.Compact()):
        fitting = timed(partial(model.fit, files[train], labels[train]))[0]
        predicting, predicted = timed(partial(model.predict, files[test]))
        accuracy = 100 * np.mean(predicted == labels[test])
        fits.append((fitting, accuracy))
        predictions.append((predicting, accuracy))
    for what, (ours, theirs) in ((f"fit, {train.sum()}", fits), (f"predict, {test.sum()}", predictions)):
        table.compare(
            f"{what} images", ours, {"peers": theirs}, lambda a, b: (a >= b, f"accuracy {a:.1f} against {b:.1f}")
        )
    return table


def _photo(source, target):
    """Enlarged to 12 megapixels, with a sensor's grain so that the file has a photo's size."""
    image = cv2.imread(str(source))
    scale = (12e6 / image[..., 0].size) ** 0.5
    image = cv2.resize(image, None, fx=scale, fy=scale)
    grain = np.random.default_rng(0).integers(0, 9, (1, image.shape[1] + 997, 1), np.uint8).repeat(3, 2)
    cv2.imwrite(str(target), cv2.add(image, np.resize(grain, image.shape)), [cv2.IMWRITE_JPEG_QUALITY, 92])
    return target


def commands(material: Material) -> list[Table]:
    table = Table("Commands, with Python's start-up.", ["command", "time"])
    with TemporaryDirectory() as folder:

        def measure(name, *arguments, **environment):
            command, environment = (
                [sys.executable, "-m", "pipeline", *arguments],
                os.environ | {"BOVW_CACHE": f"{folder}/cache"} | environment,
            )
            table.add(
                name,
                duration(
                    timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True), 0)[0]
                ),
            )

        for picture in material.caltech.pictures:
            (link := Path(folder, "images", picture.name)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(picture.source.absolute())
        images, model = f"{folder}/images", f"{folder}/model.bovw"
        measure("bovw --help", "--help")
        measure(
            "bovw fit, 360 images, first run after installing",
            "fit",
            images,
            model,
            NUMBA_CACHE_DIR=f"{folder}/numba",
            BOVW_CACHE=f"{folder}/first",
        )
        measure("bovw fit, 360 images", "fit", images, model)
        measure("bovw fit, again from the cache", "fit", images, model)
        measure("bovw predict, 1 image", "predict", model, str(link))
        measure("bovw predict, 360 images", "predict", model, images)
        measure("bovw encode, 360 images", "encode", model, images, "--output", f"{folder}/vectors.npz")
    return [table]
