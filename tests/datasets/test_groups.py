import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.datasets import Collection
from pipeline.datasets.groups import with_groups
from pipeline.datasets.splits import fixed_split, folds
from pipeline.images import Picture


def collection(classes, groups=None):
    pictures = [Picture.of(np.full((2, 2), n / len(classes)), n) for n in range(len(classes))]
    labels = np.where(np.array(classes)[:, None] == np.arange(max(classes) + 1), 1, -1).astype(np.int8)
    return Collection(pictures, list("abcdefgh"[: labels.shape[1]]), labels, False, np.full(len(classes), ""), groups)


@given(st.lists(st.integers(0, 19), min_size=60, max_size=60), st.integers(2, 5), st.integers(0, 9))
def test_a_group_never_lies_on_both_sides(groups, count, seed):
    groups = np.array([*groups, *range(20, 32)])
    whole = collection(groups % 2, groups)
    fold = folds(whole, np.arange(len(groups)), count, seed)
    assert all(len(set(fold[groups == group])) == 1 for group in groups)
    assert set(fold) == set(range(count))
    split = fixed_split(whole, 3, seed)
    assert not set(groups[split.train]) & set(groups[split.test])


def test_one_long_chain_does_not_swallow_a_class(rng):
    steps = rng.normal(size=(210, 400))
    chain = np.array([steps[n : n + 10].sum(0) for n in range(200)])  # neighbours correlate at 0.9
    thumbnails = np.rint(8 * np.vstack([chain, 3 * rng.normal(size=(50, 400))])).astype(np.int8)
    sizes = np.bincount(with_groups(collection([0] * 200 + [1] * 50), thumbnails).groups)
    assert 10 < sizes.max() <= 100
    assert (sizes == 1).sum() >= 50


def test_blocks_find_the_same_pairs_as_one_matrix(rng, monkeypatch):
    thumbnails = np.rint(20 * rng.normal(size=(30, 400)).repeat(2, 0) + rng.normal(0, 9, (60, 400))).astype(np.int8)
    monkeypatch.setattr("pipeline.datasets.groups.BLOCK", 7)
    groups = with_groups(collection(np.arange(60) // 30), thumbnails).groups
    assert (groups[::2] == groups[1::2]).all()
    assert len(set(groups)) == 30


def test_identical_files_with_two_labels_are_named(bovw, tiny, textures):
    shutil.copy(textures / "brick/0.png", textures / "grass/copy.png")
    result = bovw("run", *tiny)
    assert result.status == 1
    assert "brick/0.png (brick) = " in result.err
    assert "grass/copy.png (grass)" in result.err
    assert bovw("run", *tiny, "dataset.conflicts=keep").status == 0


@pytest.mark.parametrize("settings", [[], ["dataset.train_per_class=6"], ["evaluate=validation"]])
def test_a_run_keeps_copies_and_retouched_copies_on_one_side(bovw, tiny, textures, settings):
    for path in list(textures.glob("*/*")):
        shutil.copy(path, path.with_name(f"{path.stem}-copy.png"))
        cv2.imwrite(str(path.with_name(f"{path.stem}-dim.png")), cv2.imread(str(path)) // 2)
    assert "near-duplicates: 90 images" in bovw("run", *tiny, *settings, "output=out").err
    arrays = np.load("out/scores.npz")

    def originals(names):
        return {(Path(name).parent, Path(name).name[0]) for name in names}

    trained = originals(arrays["train_images"][arrays["train_split"] == 0])
    assert not trained & originals(arrays["images"][arrays["split"] == 0])
