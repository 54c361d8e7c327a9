"""A run's most confident mistakes, if its images are still where it found them."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from pipeline.datasets import Reader
from pipeline.datasets.benchmarks import data_folder
from pipeline.datasets.dataset import load_source
from pipeline.errors import InputError
from pipeline.report.runs import Run

SHOWN = 12


def worst_mistakes(run: Run) -> Iterator[tuple[str, bytes]]:
    """Captions and JPEG thumbnails."""
    arrays, dataset = run.arrays, run.settings["dataset"]
    if "scores" in arrays:
        wrong = np.where(arrays["labels"] < 0, arrays["scores"], -np.inf)
        predicted, margins = wrong.argmax(1), wrong.max(1)
    else:
        predicted, margins = arrays["predicted"], arrays.get("margin", arrays["predicted"] != arrays["truth"])
    try:
        collection = load_source(Path(dataset["root"] or data_folder(dataset["name"])).expanduser())
        pictures = {picture.name: picture for picture in collection.pictures}
        for row in np.argsort(-margins.astype(float), kind="stable")[:SHOWN]:
            if margins[row] > 0 and (name := str(arrays["images"][row])) in pictures:
                pixels = pictures[name].pixels(Reader(side=200), colour=True)
                thumbnail = cv2.imencode(".jpg", np.rint(pixels[..., ::-1] * 255).astype(np.uint8))[1].tobytes()
                yield f"{name}, taken for {arrays['classes'][predicted[row]]}", thumbnail
    except (InputError, OSError):  # the images have moved, and the rest of the report does not need them
        return
