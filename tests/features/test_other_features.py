import numpy as np
import pytest
from scipy import signal
from sklearn.decomposition import PCA

from pipeline.features import ColourStatistics, MultiscaleSift, PatchSift, Reduction
from pipeline.images import as_pixels


def test_patch_sift_matches_the_plain_formula(photo):
    grey = as_pixels(photo)
    grey[:, :60] *= 0.02  # faint patches, which are not normalised
    bell = np.exp(-(np.arange(-2, 3)[:, None] ** 2 + np.arange(-2, 3) ** 2) / (2 * 0.8**2))
    dy, dx = (signal.convolve2d(grey, 2 * slope / abs(slope).sum(), "same") for slope in np.gradient(bell))
    planes = (
        np.hypot(dx, dy)[..., None]
        * np.maximum(np.cos(np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4), 0) ** 9
    )
    weights = np.maximum(1 - abs(np.arange(16) - np.array([1.5, 5.5, 9.5, 13.5])[:, None]) / 4, 0)
    frames, descriptors = PatchSift().extract(grey)
    assert len(frames) == 17 * 24
    for (x, y), found in zip((frames[:, :2] - 7.5).astype(int), descriptors, strict=True):
        expected = np.einsum("ix,jy,yxo->ijo", weights, weights, planes[y : y + 16, x : x + 16]).ravel()
        if np.linalg.norm(expected) >= 1:
            expected = np.minimum(expected / np.linalg.norm(expected), 0.2)
            expected /= np.linalg.norm(expected)
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert 0.1 < (np.linalg.norm(descriptors, axis=1) < 0.99).mean() < 0.9


def test_multiscale_sift_finds_an_enlarged_images_descriptors_two_scales_on(photo):
    grey = as_pixels(photo)
    frames, descriptors = MultiscaleSift(scales=1).extract(grey)
    large_frames, large = MultiscaleSift(scales=3).extract(np.kron(grey, np.ones((2, 2), np.float32)))
    assert np.unique(large_frames[:, 2]) == pytest.approx([4, 4 * 2**0.5, 8])
    coarse = large_frames[:, 2] > 7
    np.testing.assert_allclose(large_frames[coarse, :2], 2 * frames[:, :2] + 0.5)
    np.testing.assert_allclose(large[coarse].astype(int), descriptors, atol=1)


def test_multiscale_sift_is_vlfeats_dense_sift_without_smoothing(photo):
    dsift = pytest.importorskip("cyvlfeat.sift").dsift
    frames, descriptors = MultiscaleSift(step=3, size=5, scales=1).extract(as_pixels(photo))
    places, expected = dsift(as_pixels(photo), 3, 5, window_size=1.5, norm=True, fast=True)
    expected[places[:, 2] < 0.005] = 0
    np.testing.assert_allclose(frames[:, 1::-1], places[:, :2])
    np.testing.assert_allclose(descriptors.astype(int), expected, atol=1)


def test_colour_statistics_are_bin_means_and_deviations(photo):
    pixels = as_pixels(photo, colour=True)
    frames, descriptors = ColourStatistics(step=10, sizes=(5,)).extract(pixels)
    x, y = (frames[30, :2] - 9.5).astype(int)
    bins = pixels[y : y + 20, x : x + 20].reshape(4, 5, 4, 5, 3)
    np.testing.assert_allclose(7 * descriptors[30], np.dstack([bins.mean((1, 3)), bins.std((1, 3))]).ravel(), atol=1e-3)


@pytest.mark.parametrize("extractor", [PatchSift(), ColourStatistics(), MultiscaleSift()])
def test_an_image_smaller_than_a_patch_has_no_descriptors(extractor, photo):
    assert extractor.extract(as_pixels(photo[:9, :90], extractor.colour))[1].shape == (0, extractor.width)


@pytest.mark.parametrize("whiten", [False, True])
def test_pca_matches_scikit_learn_far_from_the_origin(rng, whiten):
    rows = (rng.normal(size=(3000, 12)) * np.arange(1, 13) + 1e4).astype(np.float32)
    projected = Reduction(dimensions=5, whiten=whiten).fit(rows, 1).apply(rows, None)
    np.testing.assert_allclose(
        projected, PCA(5, whiten=whiten, svd_solver="full").fit_transform(rows.astype(float)), atol=0.02
    )


@pytest.mark.parametrize("distinct", [1, 2])
def test_whitening_identical_descriptors_is_finite(rng, distinct):
    rows = np.tile(rng.integers(0, 255, (distinct, 16), np.uint8), (50, 1))
    assert np.isfinite(Reduction(dimensions=8, whiten=True).fit(rows, 512).apply(rows + 1, None)).all()


def test_root_sift_and_positions():
    rows, positions = np.array([[1, 3, 0], [0, 0, 0]], np.uint8), np.array([[0.25, 1], [0.5, 0.5]])
    found = Reduction(root=True, positions=2).fit(rows, 512).apply(rows, positions)
    np.testing.assert_allclose(found, [[0.5, 0.75**0.5, 0, -0.5, 1], [0, 0, 0, 0, 0]], atol=1e-6)
