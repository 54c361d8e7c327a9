import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.svm import SVC

from pipeline.arrays import normalise
from pipeline.classify import Chi2, Chi2Map, ExponentialChi2, Hellinger, Intersection, Linear, denoising
from pipeline.classify.denoising import denoised
from pipeline.classify.descent import solve_matrix, solve_stream
from pipeline.classify.svm import solve_dual


def histograms(count, width):
    counts = np.random.default_rng(count).poisson(0.7, (count, width)).astype(np.float32)
    counts[:, 0] += 1
    return normalise(counts, "l1")


@given(st.integers(1, 70), st.sampled_from([1, 33, 1100, 9000]), st.booleans())
def test_exact_kernels_match_their_formulas(count, width, symmetric):
    left = histograms(count, width)
    right = left if symmetric else histograms(5, width)
    np.testing.assert_allclose(
        Chi2().sums(left, right), 1 + additive_chi2_kernel(left.astype(float), right) / 2, atol=1e-5
    )
    np.testing.assert_allclose(Intersection().sums(left, right), np.minimum(left[:, None], right).sum(2), atol=1e-5)
    np.testing.assert_allclose(
        Hellinger().sums(Hellinger().prepare(left), Hellinger().prepare(right)),
        np.sqrt(left) @ np.sqrt(right).T,
        atol=1e-4,
    )


def test_exponential_chi2_scales_by_the_mean_distance():
    rows, kernel = histograms(20, 50), ExponentialChi2(gamma=2)
    sums = kernel.sums(rows, rows)
    expected = chi2_kernel(rows, gamma=2 / -additive_chi2_kernel(rows).mean())
    np.testing.assert_allclose(kernel.finish(sums, kernel.bandwidth(sums)), expected, atol=1e-5)


def test_the_kernel_map_is_scikit_learns_at_unit_length():
    rows = histograms(20, 50)
    expected = normalise(AdditiveChi2Sampler(sample_steps=2).fit_transform(rows), "l2")
    np.testing.assert_allclose(Chi2Map().features(rows).reshape(20, -1), expected, atol=1e-6)


@given(st.lists(st.floats(2.0**-100, 2.0**100, width=32), min_size=1, max_size=40))
def test_the_kernel_map_has_the_right_phase_at_any_magnitude(values):
    level, cosine, sine = Chi2Map().features(np.array([values]))[0]
    weight = (2 / np.cosh(np.pi / 2)) ** 0.5
    np.testing.assert_allclose((cosine + 1j * sine) / level, weight * np.array(values) ** 0.5j, atol=1e-5)


@pytest.fixture
def problem(rng):
    rows = normalise(rng.normal(0.5, size=(300, 20)), "l2").astype(np.float32)
    labels = np.where(rows[:, :2] + rng.normal(0, 0.1, (300, 2)) > 0.2, 1, -1).astype(np.int8)
    labels[::5, 1] = 0
    return rows, labels


def test_dual_svms_match_scikit_learn_and_ignore_difficult_images(problem):
    rows, labels = problem
    machine = solve_dual(rows @ rows.T, labels, [0.5, 5])
    scores = (rows @ rows.T @ machine.weights.T + machine.bias).T
    for found, (cost, signs) in zip(scores, ((cost, signs) for cost in (0.5, 5) for signs in labels.T), strict=True):
        expected = SVC(C=cost, kernel="linear").fit(rows[signs != 0], signs[signs != 0]).decision_function(rows)
        np.testing.assert_allclose(found, expected, atol=0.01)


def test_denoising_takes_its_share_of_what_noise_adds_to_the_diagonal(problem):
    signal = problem[0] @ problem[0].T
    np.testing.assert_allclose(denoised(signal + 0.5 * np.eye(300), 0.8), signal + 0.1 * np.eye(300), atol=1e-4)


@given(st.integers(2, 120), st.integers(0, 5), st.floats(0, 0.99))
def test_a_denoised_matrix_is_still_a_kernel_with_duplicate_images(count, duplicates, share):
    rows = histograms(count, 1100)[np.arange(count + duplicates) % count]
    gram = Linear().sums(*[Hellinger().prepare(rows)] * 2)
    cleaned = denoised(gram, share)
    assert np.linalg.eigvalsh(cleaned).min() > -1e-4 and np.linalg.eigvalsh(gram - cleaned).min() > -1e-4


def test_a_large_matrix_is_denoised_as_a_small_one_is(rng, monkeypatch):
    rows = normalise(rng.normal(size=(600, 10)) @ rng.normal(size=(10, 20_000)) + rng.normal(0, 3, (600, 20_000)), "l2")
    gram = rows @ rows.T
    exact = denoised(gram, 0.7)
    monkeypatch.setattr(denoising, "EXACT_IMAGES", 300)
    monkeypatch.setattr(denoising, "SAMPLED_IMAGES", 300)
    assert np.trace(gram - denoised(gram, 0.7)) == pytest.approx(np.trace(gram - exact), rel=0.1)


@pytest.mark.parametrize("cost", [0.5, 5])
def test_descent_reaches_libsvms_solution_on_a_matrix_and_on_a_stream(problem, cost):
    rows, labels = problem
    gram, signs, costs = rows @ rows.T, np.ascontiguousarray(labels.T), np.full(2, cost)
    exact, matrix = solve_dual(gram, labels, [cost]), solve_matrix(gram, signs, costs)
    stream = solve_stream(rows.__getitem__, signs, costs, epochs=30)
    expected = gram @ exact.weights.T + exact.bias
    assert abs(gram @ matrix.weights.T + matrix.bias - expected).mean() < 0.03
    assert abs(stream.scores(rows, Linear()) - expected).mean() < 0.03
