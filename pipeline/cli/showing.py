"""`bovw explain` and `words`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.cli.applying import Inputs, path_cell
from pipeline.datasets import Collection, Source
from pipeline.datasets.listing import images_in, subfolders
from pipeline.files import as_text, csv_text, replacing
from pipeline.images import Picture
from pipeline.models.evidence import Evidence, column_of, evidence, require_explainable
from pipeline.models.file import load, load_classifier
from pipeline.report.overlay import overlay, shown_pixels

SIDE = 640


def explain(options: Namespace) -> None:
    """Write NAME-evidence.png for each image, and list them as CSV."""
    model, inputs, stems = load_classifier(options.model), Inputs(options.paths, options.workers), Counter[str]()
    require_explainable(model)
    column = None if options.label is None else column_of(model, options.label)
    options.output.mkdir(parents=True, exist_ok=True)

    def drawn(pictures: Sequence[Picture]) -> list[tuple[Evidence, Array]]:
        found = [evidence(model, picture, column) for picture in pictures]
        pairs = zip(pictures, found, strict=True)
        return [(each, _png(overlay(shown_pixels(model.embedder, picture, SIDE), each))) for picture, each in pairs]

    print("path,label,score,picture")
    for picture, (found, png) in inputs.results(model.embedder, drawn, "explain"):
        stem = Path(picture.name).stem[:50]
        stems[stem.casefold()] += 1
        file = options.output / f"{stem}-evidence{stems[stem.casefold()] if stems[stem.casefold()] > 1 else ''}.png"
        with replacing(file, durable=False) as opened:
            opened.write(png.tobytes())
        row = path_cell(picture.name), as_text(model.classes[found.column]), f"{found.score:.4f}", path_cell(str(file))
        sys.stdout.write(csv_text([row]))
    inputs.raise_faults()


def words(options: Namespace) -> None:
    """Write the page of a model's words."""
    from pipeline.report.page import require_page
    from pipeline.report.words import write_words

    model, source = load(options.model), options.source
    require_page(options.output)
    if source.is_dir() and not subfolders(source) and images_in(source) and not list(source.glob("*.csv")):
        collection = Collection.unlabelled([Picture.of(path) for path in images_in(source)])
    else:
        collection = Source().read(source)
    with parallel.threads(options.workers):
        write_words(options.output, model, collection)
    print(options.output)


def _png(pixels: Array) -> Array:
    return cv2.imencode(".png", cv2.convertScaleAbs(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), alpha=255))[1]
