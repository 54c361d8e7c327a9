import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster, mixture
from sklearn.datasets import make_blobs

from pipeline import parallel
from pipeline.arrays import normalise
from pipeline.codebooks import GaussianMixture, KMeans, PurityAgglomerative, PurityKMeans, Sampling, SparseDictionary
from pipeline.codebooks.base import purity
from pipeline.codebooks.kmeans import distinct_draw
from pipeline.codebooks.lasso import Lasso
from pipeline.errors import InputError
from pipeline.features import phow

every_learner = pytest.mark.parametrize(
    "learner",
    [
        KMeans(size=12),
        PurityKMeans(size=12),
        PurityAgglomerative(size=12),
        GaussianMixture(size=12),
        SparseDictionary(size=12, iterations=3),
    ],
    ids=lambda learner: learner.kind(),
)


@every_learner
def test_the_same_seed_gives_the_same_words_on_any_number_of_threads(learner, photo):
    rows, books = phow(photo, step=2)[1], []
    for count in (1, 3):
        with parallel.threads(count):
            books.append(learner.fit(rows, np.arange(len(rows)) % 3, seed=5))
    assert books[0].words.shape == (12, 128)
    assert books[0].counts.sum() == len(rows)
    np.testing.assert_array_equal(books[0].words, books[1].words)


@every_learner
@pytest.mark.parametrize("distinct", [1, 3, 60])
def test_identical_descriptors_far_from_the_origin_give_finite_words(learner, distinct, rng):
    rows = (1e5 + rng.normal(size=(distinct, 8)))[np.maximum(np.arange(300) - 300 + distinct, 0)]
    book = learner.fit(rows, np.arange(300) % 2)
    assert book.words.shape == (12, 8)
    assert np.isfinite(book.words).all()
    assert book.variances is None or (book.variances > 0).all()


@every_learner
def test_too_few_descriptors_name_the_setting(learner):
    with pytest.raises(InputError, match=r"codebook\.size=12"):
        learner.fit(np.ones((5, 4)), np.arange(5))


def test_kmeans_matches_scikit_learn_from_the_same_start(rng):
    rows = rng.normal(size=(2000, 6)).astype(np.float32)
    start = distinct_draw(rows, 20, np.random.default_rng(0))
    expected = cluster.KMeans(20, init=start, max_iter=7, tol=0).fit(rows).cluster_centers_
    np.testing.assert_allclose(KMeans(size=20, iterations=7).fit(rows).words, expected, atol=1e-4)


def test_purity_kmeans_moves_a_centre_to_its_majority_alone():
    assert PurityKMeans(size=1).fit([[10.0], [12.0], [50.0]], ["a", "a", "b"]).words.tolist() == [[11]]


def test_purity_is_a_mean_over_clusters_that_are_not_empty():
    assert purity(np.array([[3, 1], [0, 0], [0, 100]])) == 87.5


def test_mixture_matches_scikit_learn():
    rows = make_blobs([900, 400, 200], centers=[[0, 0], [9, 3], [-3, 12]], cluster_std=[2, 1, 1.5], random_state=0)[
        0
    ] * [1, 3]
    ours = GaussianMixture(size=3, tolerance=1e-7, variance_floor=1e-6, negligible=0).fit(rows, seed=1)
    theirs = mixture.GaussianMixture(
        3, covariance_type="diag", means_init=ours.words + 0.3, tol=1e-8, random_state=0
    ).fit(rows)
    for found, expected in (
        (ours.words, theirs.means_),
        (ours.variances, theirs.covariances_),
        (ours.priors, theirs.weights_),
    ):
        np.testing.assert_allclose(found, expected, rtol=5e-3, atol=5e-3)


def test_variances_are_floored_at_a_share_of_the_data(rng):
    rows = np.vstack([np.zeros((500, 3)), rng.normal(30, [1, 2, 9], (500, 3))])
    np.testing.assert_allclose(GaussianMixture(size=2).fit(rows).variances.min(0), 0.01 * rows.var(0), rtol=0.01)


@given(st.integers(1, 200), st.sampled_from([4, 20, 128]), st.sampled_from([0.005, 0.15, 2]), st.booleans())
def test_sparse_codes_meet_the_optimality_conditions(size, width, penalty, positive):
    rng = np.random.default_rng(size)
    atoms, signals = (normalise(rng.normal(positive, size=(n, width)), "l2").astype("f") for n in (size, 40))
    atoms[-1], signals[0], signals[1] = atoms[0], 0, atoms[0]
    codes = Lasso(atoms).solve(signals, penalty).toarray()
    slopes = (signals - codes.astype(float) @ atoms) @ atoms.T
    assert abs(slopes).max() <= penalty + 5e-5
    np.testing.assert_allclose(slopes[codes != 0], penalty * np.sign(codes[codes != 0]), atol=5e-5)


def test_dictionary_learning_finds_planted_atoms(rng):
    atoms = normalise(rng.normal(size=(10, 30)), "l2")
    rows = normalise((rng.random((3000, 10)) < 0.2) * rng.normal(size=(3000, 10)) @ atoms, "l2")
    assert abs(SparseDictionary(size=14, iterations=25).fit(rows, unit=1).words @ atoms.T).max(0).min() > 0.98


LABELS = np.array([[1, -1], [1, 1], [0, -1], [-1, -1], [1, 0], [-1, -1]])


def test_a_balanced_sample_gives_each_class_a_quota_from_images_that_hold_it(rng):
    assert Sampling(size=60, balanced=True).quotas(LABELS, None, rng).T.tolist() == [
        [10, 10, 0, 0, 10, 0],
        [0, 30, 0, 0, 0, 0],
    ]


def test_a_tailored_sample_is_half_its_class_and_skips_difficult_images(rng):
    assert Sampling(size=60).quotas(LABELS, 0, rng).T.tolist() == [[0, 0, 0, 15, 0, 15], [10, 10, 0, 0, 10, 0]]


def test_a_plain_sample_treats_all_images_alike(rng):
    assert Sampling(size=60).quotas(LABELS, None, rng).sum(1).tolist() == [10] * 6


def test_the_cluster_of_flat_patches_does_not_count_in_the_spread_of_sizes():
    rows = np.repeat([[0, 0], [90, 0], [0, 90]], [500, 10, 30], 0).astype(np.uint8)
    assert KMeans(size=3).fit(rows, seed=1).facts["size_spread"] == pytest.approx(50)
