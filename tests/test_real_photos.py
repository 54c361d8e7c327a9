"""The default recipe on twelve classes of Caltech-101. One model serves, since it is slow to fit."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline import BagOfWordsClassifier
from pipeline.images import Picture, Reader
from scripts import faithfulness


@pytest.mark.slow
def test_the_defaults_get_85_percent_right_and_their_evidence_is_faithful(bovw, real_set, rng):
    if real_set("caltech101") is None or real_set("caltech101").name != "caltech101-mini":
        pytest.skip("needs the 12-class subset of Caltech-101")
    for folder in real_set("caltech101").iterdir():
        for number, path in enumerate(sorted(folder.iterdir())):
            (target := Path("train" if number < 20 else "new", folder.name)).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / path.name)
    assert "confusions" in bovw("fit", "train", "model.bovw").out
    found = list(csv.DictReader(bovw("predict", "model.bovw", "new").out.splitlines()))
    assert len(found) == 120
    assert np.mean([Path(row["path"]).parent.name == row["label"] for row in found]) >= 0.85

    classifier, paths = BagOfWordsClassifier.load("model.bovw"), sorted(Path("new").glob("*/*"))[::5]
    images = [Picture.of(path).pixels(Reader(side=300), colour=True).clip(0, 1) for path in paths]
    assert faithfulness.covering_wins(classifier, images, rng) >= 0.9
    assert faithfulness.halves_right(classifier, images, [path.parent.name for path in paths], rng) >= 0.9
