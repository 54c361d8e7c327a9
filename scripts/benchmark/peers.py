"""The same steps, as one would write them with other libraries."""

import cv2
import faiss
import numpy as np
from cyvlfeat.sift import dsift
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors


def phow(grey):
    """Frames (y, x, contrast) and descriptors."""
    parts = []
    for size in (4, 6, 8, 10):
        taps, margin = 2 * int(np.ceil(4 * size / 6)) + 1, int(1.5 * (10 - size))
        smoothed = cv2.GaussianBlur(grey, (taps, taps), size / 6, borderType=cv2.BORDER_REPLICATE)
        bounds = (margin, margin, grey.shape[0] - 1, grey.shape[1] - 1)
        frames, found = dsift(smoothed, 3, size, bounds, window_size=1.5, norm=True, fast=True)
        found[frames[:, 2] < 0.005] = 0
        parts.append((frames, found))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def opencv_sift(grey_bytes, frames):
    """OpenCV's bins are 1.5 times a keypoint's size. Returns the work to time, with the keypoints made beforehand."""
    points = [cv2.KeyPoint(float(x), float(y), float(size) / 1.5, 0) for x, y, size in frames]
    return lambda: cv2.SIFT_create().compute(grey_bytes, points)[1]


def sklearn_nearest(rows, words, k):
    if k == 1:
        indices, distances = (part[:, None] for part in pairwise_distances_argmin_min(rows, words))
    else:
        distances, indices = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(words).kneighbors(rows)
    return indices, distances**2


def faiss_nearest(rows, words, k):
    return faiss.knn(rows, words, k)[::-1]


def sklearn_kmeans(rows, size, iterations):
    return KMeans(size, init="random", n_init=1, max_iter=iterations, tol=0, random_state=0).fit(rows).cluster_centers_


def faiss_kmeans(rows, size, iterations):
    kmeans = faiss.Kmeans(
        rows.shape[1], size, niter=iterations, max_points_per_centroid=10**6, min_points_per_centroid=1
    )
    kmeans.train(rows)
    return kmeans.centroids


def sklearn_mixture(rows, size, iterations):
    floor = 0.01 * float(rows.var(0).min())
    options = {
        "max_iter": iterations,
        "tol": 0,
        "reg_covar": floor,
        "init_params": "random_from_data",
        "random_state": 0,
    }
    return GaussianMixture(size, covariance_type="diag", **options).fit(rows)


def sturdy_mixture(rows, size, iterations):
    """On the many identical descriptors of flat areas, float32 variances turn negative in training."""
    fitted = sklearn_mixture(rows.astype(np.float64), size, iterations)
    return as_sklearn(*(part.astype(np.float32) for part in (fitted.means_, fitted.covariances_, fitted.weights_)))


def as_sklearn(means, variances, priors):
    mixture = GaussianMixture(len(means), covariance_type="diag")
    mixture.means_, mixture.covariances_, mixture.weights_ = means, variances, priors
    mixture.precisions_cholesky_ = variances**-0.5
    return mixture


def _spread(indices, weights, size):
    return sparse.csr_array(
        (weights.ravel(), indices.ravel(), np.arange(0, indices.size + 1, indices.shape[1])), (len(indices), size)
    )


def vlad(rows, words):
    nearest = sklearn_nearest(rows, words, 1)[0]
    codes = _spread(nearest, np.ones(nearest.shape, np.float32), len(words))
    return (codes.T @ rows - codes.sum(0)[:, None] * words).ravel()


def super_vector(rows, words, sigma, s):
    nearest, distances = sklearn_nearest(rows, words, 5)
    weights = np.exp((distances[:, :1] - distances) / (2 * sigma**2)).astype(np.float32)
    codes = _spread(nearest, weights / weights.sum(1, keepdims=True), len(words))
    mass = codes.sum(0)[:, None]
    p = np.maximum(mass / len(rows), 1e-30)
    return np.hstack([(codes.T @ rows - mass * words) / len(rows) / np.sqrt(p), s * np.sqrt(p)]).ravel()


def llc(rows, words):
    nearest = sklearn_nearest(rows, words, 5)[0]
    shifted = words[nearest] - rows[:, None]
    systems = shifted @ shifted.transpose(0, 2, 1)
    systems += 1e-4 * np.trace(systems, axis1=1, axis2=2)[:, None, None] * np.eye(5, dtype=np.float32)
    weights = np.linalg.solve(systems, np.ones((len(rows), 5, 1), np.float32))[..., 0]
    pooled = np.zeros(len(words), np.float32)
    np.maximum.at(pooled, nearest.ravel(), (weights / weights.sum(1, keepdims=True)).ravel())
    return pooled
