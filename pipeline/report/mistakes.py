"""A run's most confident mistakes, if its images are still where it found them."""

from collections.abc import Iterator

import numpy as np

from pipeline.datasets import Dataset
from pipeline.errors import InputError
from pipeline.files import shown
from pipeline.images import Reader
from pipeline.records import Run
from pipeline.report.page import Card, jpeg
from pipeline.stage import restore

SHOWN = 12


def worst_mistakes(run: Run) -> Iterator[Card]:
    """Each with its thumbnail."""
    arrays = run.arrays
    if "scores" in arrays:
        wrong = np.where(arrays["labels"] < 0, arrays["scores"], -np.inf)
        predicted, margins = wrong.argmax(1), wrong.max(1)
    else:
        predicted, margins = arrays["predicted"], arrays.get("margin", arrays["predicted"] != arrays["truth"])
    try:
        dataset: Dataset = restore(run.settings["dataset"])
        reader: Reader = restore(run.settings["image"]).changed(side=200)
        pictures = {shown(picture.name): picture for picture in dataset.read(dataset.path).pictures}
        for row in np.argsort(-margins.astype(float), kind="stable")[:SHOWN]:
            if margins[row] > 0 and (name := shown(str(arrays["images"][row]))) in pictures:
                caption = f"{name}, taken for {arrays['classes'][predicted[row]]}"
                yield Card(caption, [jpeg(pictures[name].pixels(reader, colour=True))])
    except (InputError, OSError):  # the images have moved, and the rest of the report does not need them
        return
