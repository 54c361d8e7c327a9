from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import BagOfWordsClassifier
from pipeline.classify.rounding import BLOCK, compressed, expanded, rounded_products
from pipeline.features import Reduction
from pipeline.records import Run


def uneven(count, width, seed=0):
    """Each block of each vector has a size of its own, and the first vector is zero."""
    rng = np.random.default_rng(seed)
    sizes = (10 ** rng.uniform(-3, 0, (count, -(-width // BLOCK)))).repeat(BLOCK, 1)[:, :width]
    return (rng.uniform(-1, 1, (count, width)) * sizes * (np.arange(count) > 0)[:, None]).astype(np.float32), sizes


@given(st.integers(2, 9), st.integers(1, 900), st.data())
def test_any_columns_come_back_within_a_step_of_their_block(count, width, data):
    vectors, sizes = uneven(count, width)
    start = data.draw(st.integers(0, width - 1))
    span = slice(start, data.draw(st.integers(start + 1, width)))
    back = expanded(compressed(vectors), span)
    assert (abs(back - vectors[:, span]) <= sizes[:, span] / 126).all() and not back[0].any()


def test_small_counts_survive_beside_a_large_one():
    counts = np.array([[5000, 0, 1, 2, 3]], np.float32)
    np.testing.assert_allclose(expanded(compressed(counts), slice(0, 5)), counts, rtol=0.45)


@pytest.mark.parametrize(("count", "widths"), [(3, [5]), (200, [300, 256]), (401, [2500])])
def test_products_are_those_of_the_rounded_blocks(count, widths):
    parts = [uneven(count, width, width)[0] for width in widths]
    blocks = [
        part[:, start : start + BLOCK].astype(float) for part in parts for start in range(0, part.shape[1], BLOCK)
    ]
    steps = [abs(block).max(1, keepdims=True) / 127 + 1e-300 for block in blocks]
    rounded = np.hstack([np.rint(block / step) * step for block, step in zip(blocks, steps, strict=True)])
    lengths = np.linalg.norm(rounded, axis=1)
    assert (abs(rounded_products(parts, count) - rounded @ rounded.T) <= 1e-3 * np.outer(lengths, lengths)).all()


@pytest.mark.parametrize("more", [[], ["svm.primal_above=0"], ["kernel=chi2"], ["experiment=km_vlad"]])
def test_a_run_in_bytes_scores_as_in_floats(bovw, tiny, more):
    bovw("run", "-m", *tiny, *more, "svm.C=1", "svm.in_bytes=false,true", "output=out")
    floats, rounded = (Run(folder).arrays["margin"] for folder in sorted(Path("out").glob("*/")))
    assert 0 < abs(floats - rounded).max() < 0.03


def test_projected_bytes_keep_distances_in_proportion_to_the_unit():
    rng = np.random.default_rng(0)
    descriptors, positions = (
        rng.normal(size=(5000, 12)).astype(np.float32) * np.arange(1, 13, dtype="f"),
        rng.random((5000, 2)),
    )
    gaps = []
    for in_bytes in (False, True):
        projection = Reduction(dimensions=8, whiten=True, positions=0.5, in_bytes=in_bytes).fit(descriptors, 1)
        projected = projection.apply(descriptors, positions)
        gaps.append(np.linalg.norm(np.diff(projected.astype(float), axis=0), axis=1) / projection.unit)
    assert projected.dtype == np.uint8 and np.quantile(abs(gaps[0] - gaps[1]), 0.99) < 0.02


def test_a_model_of_projected_bytes_saves_and_loads(textures):
    paths = sorted(textures.glob("gr*/*"))
    overrides = ["experiment=km_vlad", "preset=smoke", "projection.in_bytes=true", "svm.in_bytes=true"]
    fitted = BagOfWordsClassifier(overrides=overrides).fit(paths, [path.parent.name for path in paths])
    fitted.save("model.bovw")
    assert np.array_equal(
        BagOfWordsClassifier.load("model.bovw").decision_function(paths), fitted.decision_function(paths)
    )
