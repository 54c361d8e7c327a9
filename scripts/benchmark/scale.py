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
from scripts.benchmark.measure import Table, duration, timed

SIDE = 128


def scale(_: Material) -> list[Table]:
    table = Table(
        f"km_hard, quick preset, C = 2.8, on distinct {SIDE}-pixel crops of Scene-15, half of them for training.",
        ["images", "time", "peak memory", "slowest stage"],
    )
    scenes = [picture.source for picture in Dataset(name="scene15").load().pictures]
    for count in (10_000, 100_000):
        with TemporaryDirectory() as folder:
            _write_crops(scenes, count, Path(folder, "images"))
            settings = [
                "dataset=folder",
                f"dataset.root={folder}/images",
                "preset=quick",
                "svm.C=2.8",
                f"output={folder}/run",
            ]
            command, environment = (
                [sys.executable, "-m", "pipeline", "run", *settings],
                os.environ | {"BOVW_CACHE": f"{folder}/cache"},
            )
            seconds = timed(
                lambda c=command, e=environment: subprocess.run(c, env=e, check=True, capture_output=True), 0
            )[0]
            record = Run(Path(folder, "run")).record
        print(record.seconds, file=sys.stderr)
        slowest = max(record.seconds.keys() - {"total"}, key=record.seconds.get)
        table.add(
            f"{count:,}",
            duration(seconds),
            f"{record.peak_memory_gb} GB",
            f"{slowest}, {duration(record.seconds[slowest])}",
        )
    return [table]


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
