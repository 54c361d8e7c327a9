from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import norm
from sklearn.decomposition import sparse_encode

from pipeline.arrays import normalise
from pipeline.codebooks import Codebook
from pipeline.encoders import Fisher, Hard, Llc, Patches, Pyramid, Soft, SparseCoding, SuperVector, Vlad
from pipeline.encoders.base import find_nearest
from pipeline.errors import InputError

RNG = np.random.default_rng(0)
ROWS = RNG.normal(100, 30, (150, 19)).astype(np.float32).repeat(RNG.integers(1, 4, 150), 0)
WORDS = RNG.normal(100, 20, (9, 19)).astype(np.float32)
BOOK = Codebook(WORDS, 512, None, RNG.uniform(500, 1500, (9, 19)), RNG.dirichlet(np.full(9, 4)), RNG.integers(1, 99, 9))
SQUARED = cdist(ROWS, WORDS, "sqeuclidean")
RESIDUALS = ROWS[:, None].astype(float) - WORDS
ENCODERS = [
    Hard(),
    Hard(density=True),
    Soft(pooling="max"),
    Llc(),
    SparseCoding(),
    Vlad(),
    SuperVector(),
    Fisher(),
    Fisher(intra=True),
]


def soft_codes(sigma, k, costs=SQUARED):
    return softmax(np.where(costs <= np.sort(costs)[:, k - 1 : k], -costs / (2 * sigma**2), -np.inf), 1)


def close(found, expected):
    np.testing.assert_allclose(found, np.ravel(expected), rtol=1e-3, atol=2e-4 * abs(expected).max())


def test_hard_and_density():
    counts = np.bincount(SQUARED.argmin(1), minlength=9)
    close(Hard().encode(ROWS, BOOK), counts)
    close(Hard(density=True).encode(ROWS, BOOK), counts / np.sqrt(9 * BOOK.counts / BOOK.counts.sum()))


def test_soft_with_plain_and_radius_weighted_distances():
    scales = np.linspace(0.8, 1.3, 9, dtype=np.float32)
    close(Soft().encode(ROWS, BOOK), soft_codes(45, 5).sum(0))
    close(Soft().encode(ROWS, replace(BOOK, scales=scales)), soft_codes(45, 5, SQUARED * scales).sum(0))
    close(Soft().encode(ROWS / 512, Codebook(WORDS / 512, unit=1)), soft_codes(45, 5).sum(0))


def test_llc():
    codes = np.zeros(SQUARED.shape)
    for code, residuals, nearest in zip(codes, RESIDUALS, np.argsort(SQUARED)[:, :5], strict=True):
        system = residuals[nearest] @ residuals[nearest].T
        code[nearest] = np.linalg.solve(system + 1e-4 * np.trace(system) * np.eye(5), np.ones(5))
    codes /= codes.sum(1, keepdims=True)
    close(Llc().encode(ROWS, BOOK), codes.max(0))
    close(Llc(pooling="sum").encode(ROWS, BOOK), codes.sum(0))


def test_sparse_coding_matches_scikit_learn():
    codes = sparse_encode(
        ROWS.astype(float) / 512, normalise(WORDS.astype(float), "l2"), algorithm="lasso_lars", alpha=0.15
    )
    close(SparseCoding().encode(ROWS, BOOK), abs(codes).max(0))


def test_vlad():
    sums = np.einsum("nk,nkd->kd", np.eye(9)[SQUARED.argmin(1)], RESIDUALS)
    close(Vlad(intra=False).encode(ROWS, BOOK), sums)
    close(Vlad().encode(ROWS, BOOK), np.sign(sums) * np.sqrt(abs(sums) / abs(sums).sum(1, keepdims=True)))


def test_super_vector():
    weights = soft_codes(70, 5)
    root = np.sqrt(weights.mean(0))[:, None]
    expected = np.hstack([np.einsum("nk,nkd->kd", weights, RESIDUALS) / len(ROWS) / root, 256 * root])
    close(SuperVector(sigma=70, mass=0.5).encode(ROWS, BOOK), expected)


def test_fisher():
    z = RESIDUALS / np.sqrt(BOOK.variances)
    posteriors = softmax(np.log(BOOK.priors) + (norm.logpdf(z) - np.log(BOOK.variances) / 2).sum(2), 1)[..., None]
    expected = (
        np.stack([(posteriors * z).mean(0), (posteriors * (z**2 - 1)).mean(0) / 2**0.5]) / np.sqrt(BOOK.priors)[:, None]
    )
    close(Fisher(negligible=0).encode(ROWS, BOOK), expected)
    close(Fisher().encode(ROWS, BOOK), expected)
    roots = np.sign(expected) * abs(expected) ** 0.5
    close(Fisher(negligible=0, root=True).encode(ROWS, BOOK), roots)
    close(Fisher(negligible=0, intra=True).encode(ROWS, BOOK), roots / np.linalg.norm(roots, axis=2, keepdims=True))


def test_fisher_matches_vlfeat():
    fisher = pytest.importorskip("cyvlfeat.fisher").fisher
    close(Fisher().encode(ROWS, BOOK), fisher(ROWS, WORDS, BOOK.variances.astype("f"), BOOK.priors.astype("f")))


@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
class TestEveryEncoder:
    def test_no_descriptors_a_far_one_or_a_word_itself_give_finite_vectors(self, encoder):
        assert not encoder.encode(ROWS[:0], BOOK).any()
        for rows in (ROWS[:1] * 1e6, WORDS[:1], ROWS[:1] * 0):
            assert np.isfinite(encoder.encode(rows, BOOK)).all()

    def test_float64_is_as_float32_and_transposed_words_are_refused(self, encoder):
        np.testing.assert_array_equal(encoder.encode(ROWS.astype(float), BOOK), encoder.encode(ROWS, BOOK))
        with pytest.raises(InputError, match=r"19\).*\(19, 9\)"):
            encoder.encode(ROWS, WORDS.T)

    @given(seed=st.integers(0, 99), width=st.sampled_from([0.4, 1]))
    def test_each_region_of_a_pyramid_is_the_encoding_of_its_descriptors(self, encoder, seed, width):
        x, y = (positions := np.random.default_rng(seed).random((len(ROWS), 2)) * [width, 1]).T
        pyramid = Pyramid(grids=((1, 1), (3, 1), (2, 2)), weights=(1, 2, 3), norm="l2")
        patches = Patches(ROWS, pyramid.cells(positions), 12, find_nearest(ROWS, BOOK, encoder.searches))
        regions = [
            (1, y < 1),
            *((2, y * 3 // 1 == s) for s in range(3)),
            *((3, y * 2 // 1 * 2 + x * 2 // 1 == q) for q in range(4)),
        ]
        expected = np.array(
            [weight * normalise(encoder.encode(ROWS[inside], BOOK), "l2") for weight, inside in regions]
        )
        np.testing.assert_allclose(pyramid.pool(encoder, patches, BOOK), expected.ravel(), atol=2e-3)
