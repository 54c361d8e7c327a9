from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from skimage import data

from pipeline import parallel
from pipeline.codebooks import KMeans
from pipeline.encoders.base import find_nearest
from pipeline.errors import InputError
from pipeline.features import phow
from pipeline.search import Index, ShortlistSearch, TiledDescriptors, index, nearest_words


def by_formula(rows, words, k, scales=1):
    costs = cdist(rows, words, "sqeuclidean").astype(np.float32) * scales
    indices = np.argsort(costs, kind="stable")[:, :k]
    return indices, np.take_along_axis(costs, indices, 1)


@given(
    st.integers(0, 200),
    st.integers(1, 300),
    st.sampled_from([1, 3, 16, 128, 130, 256]),
    st.integers(1, 20),
    st.sampled_from([2, 256]),
    st.booleans(),
)
def test_bytes_are_exact_with_ties_to_the_earlier_word(count, size, width, k, levels, scaled):
    rng, k = np.random.default_rng(count), min(k, size)
    rows, words = (rng.integers(0, levels, (n, width), np.uint8) * np.uint8(255 // (levels - 1)) for n in (count, size))
    rows = rows.repeat(rng.integers(1, 3, count), 0)
    scales = rng.uniform(0.5, 2, size).astype(np.float32) if scaled else np.ones(size, np.float32)
    found = Index(words, scales).search(rows, k)
    np.testing.assert_array_equal(found, by_formula(rows, words, k, scales))


@given(
    st.integers(1, 300),
    st.sampled_from([2, 17, 80, 300]),
    st.integers(1, 8),
    st.sampled_from([0, 1e4]),
    st.sampled_from([0, 1e3]),
)
def test_floats_are_exact_far_from_the_origin_and_in_far_apart_clumps(size, width, k, offset, gap):
    rng, k = np.random.default_rng(size), min(k, size)
    rows, words = (
        (rng.normal(size=(n, width)) + offset + gap * rng.integers(0, 2, (n, 1))).astype("f") for n in (100, size)
    )
    rows[0] = words[-1]
    indices, distances = nearest_words(rows, words, k)
    expected = by_formula(rows, words, k)[1]
    np.testing.assert_allclose(distances, expected, rtol=1e-4)
    np.testing.assert_allclose(np.square(rows[:, None] - words[indices].astype(float)).sum(2), expected, rtol=1e-5)


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("kind", ["sift", "saturated", "spread"])
def test_ruling_words_out_by_their_sketches_changes_nothing(photo, rng, monkeypatch, k, kind):
    monkeypatch.setattr(index, "BOUNDED_WORDS", 200)
    monkeypatch.setattr(index, "BOUNDED_DESCRIPTORS", 200)
    rows = phow(photo, step=5)[1]
    if kind == "saturated":  # with many ties, sketches that clip, and distances that rounding could hide
        rows = (rng.integers(0, 2, (3000, 4)).repeat(32, 1) * 254 + (rng.random((3000, 128)) < 0.02)).astype(np.uint8)
    if kind == "spread":  # every component of a sketch is large, so sums in 16 bits overflow
        rows = (rng.integers(0, 2, (3000, 32)).repeat(4, 1) * 255).astype(np.uint8)
    tiled = TiledDescriptors(rows)
    for size in (601, 400):  # the second index meets the first one's sketches
        words = rows[rng.integers(len(rows), size=size)]
        np.testing.assert_array_equal(Index(words).search(rows, k, tiled), by_formula(rows, words, k))
    assert len(tiled.counts) > 1
    np.testing.assert_array_equal(Index(words[:50]).search(rows, k, tiled), by_formula(rows, words[:50], k))


def test_dtype_and_thread_count_change_nothing(photo):
    rows = phow(photo)[1]
    with parallel.threads(1):
        expected = nearest_words(rows, rows[::4] + 0.25, 3)
    with parallel.threads(3):
        np.testing.assert_array_equal(nearest_words(np.asfortranarray(rows, float), rows[::4] + 0.25, 3), expected)


@pytest.mark.parametrize(
    ("rows", "words", "k", "cause"),
    [
        (np.ones((5, 128)), np.ones((128, 40)), 1, r"\(5, 128\).*\(128, 40\)"),
        (np.ones((5, 2)), np.ones((3, 2)), 4, "k must"),
        (np.full((5, 2), np.nan), np.ones((3, 2)), 1, "NaN"),
        (np.ones(5), np.ones((3, 5)), 1, "2-D"),
    ],
)
def test_bad_input_names_its_cause(rows, words, k, cause):
    with pytest.raises(InputError, match=cause):
        nearest_words(rows, words, k)


@pytest.mark.parametrize(("k", "weighted"), [(1, False), (5, False), (5, True)])
def test_a_shortlist_keeps_its_agreement_on_unseen_descriptors(rng, k, weighted):
    rows = rng.permutation(phow(data.camera())[1])
    seen, unseen = rows[:-10_000], rows[-10_000:]
    book = KMeans(size=400, iterations=3).fit(seen[::4])
    book = replace(book, scales=rng.uniform(0.9, 1.1, 400).astype(np.float32) if weighted else None)
    shortlist = ShortlistSearch(neighbours=k).fit(book.index, KMeans(size=64, iterations=3).fit(seen[::5]).words, seen)
    exact, found = (find_nearest(unseen, each, k).indices for each in (book, replace(book, shortlist=shortlist)))
    assert 0.978 < (exact[:, :, None] == found[:, None]).any(2).mean() < 1
    assert shortlist.candidates < 100
