"""How time and memory grow with the number of images."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from pipeline.datasets import Dataset
from pipeline.records import Run
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Table, duration

SIDE = 128


def scale(_: Material) -> list[Table]:
    table = Table(
        f"km_hard, quick preset, C = 2.8, on distinct {SIDE}-pixel crops of Scene-15, half of them for training.",
        ["images", "time", "peak memory", "slowest stage"],
    )
    for count in (10_000, 100_000):
        seconds, record = _on_crops(
            count, "run", "dataset=folder", "dataset.root={}/images", "preset=quick", "svm.C=2.8"
        )
        slowest = max(record.seconds.keys() - {"total"}, key=record.seconds.get)
        table.add(
            f"{count:,}",
            duration(seconds),
            f"{record.peak_memory_gb} GB",
            f"{slowest}, {duration(record.seconds[slowest])}",
        )
    return [table]


def fit_scale(_: Material) -> list[Table]:
    table = Table(
        f"`bovw fit` on distinct {SIDE}-pixel crops of Scene-15.",
        ["images", "time", "training the SVMs", "peak memory"],
    )
    for count in (1500, 15_000):
        seconds, record = _on_crops(count, "fit", "{}/images", "{}/model.bovw")
        table.add(f"{count:,}", duration(seconds), duration(record.seconds["train"]), f"{record.peak_memory_gb} GB")
    return [table]


def _on_crops(count, *arguments):
    """The seconds and the record of a command. `{}` in an argument is the folder that holds `images`."""
    scenes = [picture.source for picture in Dataset(name="scene15").load().pictures]
    with TemporaryDirectory() as folder:
        _write_crops(scenes[:: -(-len(scenes) // count)], count, Path(folder, "images"))
        command = [sys.executable, "-m", "pipeline", *(each.format(folder) for each in (*arguments, "output={}/run"))]
        subprocess.run(command, env=os.environ | {"BOVW_CACHE": f"{folder}/cache"}, check=True, capture_output=True)
        record = Run(Path(folder, "run")).record
    print(record.seconds, file=sys.stderr)
    return record.seconds["total"], record


def _write_crops(scenes, count, root):
    for number, source in enumerate(scenes):
        image = cv2.imread(str(source), cv2.IMREAD_GRAYSCALE)
        room = np.array(image.shape) - SIDE
        places = np.random.default_rng(number).choice(
            room.prod(), len(range(number, count, len(scenes))), replace=False
        )
        (root / source.parent.name).mkdir(parents=True, exist_ok=True)
        for y, x in zip(*np.unravel_index(places, room), strict=True):
            cv2.imwrite(
                str(root / source.parent.name / f"{source.stem}-{y}-{x}.jpg"), image[y : y + SIDE, x : x + SIDE]
            )
