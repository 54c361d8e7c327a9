"""Whole experiments glued from peers, with an image a process on every core."""

import cv2
import numpy as np
from joblib import Parallel, delayed
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from pipeline.classify.denoising import denoised
from pipeline.features import ColourStatistics
from pipeline.scoring import average_precision
from scripts.benchmark import peers

_STEP, _SIZE, _SCALES, _AREA = 2, 4, 7, 60_000


def spread(function, items, *arguments):
    return Parallel(-1)(delayed(function)(item, *arguments) for item in items)


def _phow(path):
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32) / 255
    if len(grey) > 480:
        grey = cv2.resize(grey, None, fx=480 / len(grey), fy=480 / len(grey), interpolation=cv2.INTER_AREA)
    frames, descriptors = peers.phow(grey)
    y, x = ((frames[:, axis] + 0.5) / grey.shape[axis] for axis in range(2))
    return (y * 6).astype(np.uint8) * 2 + (x * 2).astype(np.uint8), descriptors


def _regions(cells):
    """From sums on a 6x2 grid to the whole, three strips and four quarters."""
    grid = cells.reshape(6, 2, -1)
    return np.vstack([grid.sum((0, 1)), grid.reshape(3, 4, -1).sum(1), grid.reshape(2, 3, 2, -1).sum(1).reshape(4, -1)])


def _histogram(image, words):
    cells, descriptors = image
    nearest = peers.faiss_nearest(descriptors.astype(np.float32), words, 1)[0][:, 0]
    counts = np.bincount(cells.astype(int) * len(words) + nearest, minlength=12 * len(words))
    return normalize(_regions(counts).astype(np.float32), "l1").ravel()


def _fisher(image, pca, mixture):
    cells, descriptors = image
    rows, sums = pca.transform(descriptors.astype(np.float32)), np.zeros((12, 2 * mixture.means_.size), np.float32)
    for cell in np.unique(cells):
        sums[cell] = fisher_vector(rows[cells == cell], mixture)[mixture.n_components :] * (cells == cell).sum()
    vector = normalize(_regions(sums)).ravel()
    return np.sign(vector) * np.sqrt(abs(vector))


def table1_column(name, split, sample_size, iterations, cost):
    """mAP. Descriptors are kept in memory, which spares the peers the second pass that all of VOC would need."""
    collection, rng = split.collection, np.random.default_rng(0)
    images = spread(_phow, [picture.source for picture in collection.pictures])
    sample = np.concatenate(
        [rng.choice(images[row][1], sample_size // len(split.train)) for row in split.train]
    ).astype(np.float32)
    if name == "km_hard":
        histograms = np.array(spread(_histogram, images, peers.faiss_kmeans(sample, 4000, iterations)))
        vectors = AdditiveChi2Sampler(sample_steps=2).fit_transform(histograms)
    else:
        pca = PCA(80).fit(sample)
        vectors = np.array(spread(_fisher, images, pca, peers.sturdy_mixture(pca.transform(sample), 256, iterations)))
    vectors = normalize(vectors)
    gram, scores = vectors @ vectors[split.train].T, []
    for labels in collection.labels.T:
        used = labels[split.train] != 0
        svm = SVC(C=cost, kernel="precomputed").fit(gram[split.train][used][:, used], labels[split.train][used])
        scores.append(average_precision(labels[split.test], svm.decision_function(gram[split.test][:, used])))
    return 100 * np.nanmean(scores)


def _multiscale_sift(grey):
    """Descriptors, and their positions as shares of the width and height."""
    descriptors, positions = [], []
    for factor in 0.5 ** (np.arange(_SCALES) / 2):
        scaled = cv2.resize(grey, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        ys, xs = (np.arange(1.5 * _SIZE, length - 1.5 * _SIZE, _STEP) for length in scaled.shape)
        if len(frames := np.array([(x, y, _SIZE) for y in ys for x in xs], np.float32)):
            descriptors.append(peers.opencv_sift(scaled, frames)())
            positions.append(frames[:, :2] / np.float32(scaled.shape[::-1]))
    return np.concatenate(descriptors), np.concatenate(positions)


def _local_features(path):
    """RootSIFT and colour statistics, each with its positions. No peer has the latter, so they get ours."""
    image = cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_8 if path.stat().st_size > 500_000 else cv2.IMREAD_COLOR)
    scale = min((_AREA / image[..., 0].size) ** 0.5, 1)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    sift, positions = _multiscale_sift(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    places, colours = ColourStatistics(step=4, sizes=(4, 8)).extract(image / np.float32(255))
    return [(np.sqrt(normalize(sift, "l1")), positions), (colours, places[:, :2] / np.float32(image.shape[1::-1]))]


def _reduced(features, pca):
    return np.hstack([pca.transform(features[0]), (features[1] - 0.5) / 4])


def _compact_vector(image, learned):
    parts = []
    for features, (pca, mixture) in zip(
        image if isinstance(image, list) else _local_features(image), learned, strict=True
    ):
        rows, quarter = _reduced(features, pca), (features[1] >= 0.5) @ [1, 2]
        sums = np.array(
            [
                fisher_vector(rows[quarter == q], mixture)[mixture.n_components :] * (quarter == q).sum()
                for q in range(4)
            ]
        )
        blocks = np.vstack([sums.sum(0), sums]).reshape(-1, rows.shape[1])
        parts.append(normalize(np.sign(blocks) * np.sqrt(abs(blocks))).ravel())
    return normalize([np.append(parts[0], 0.5 * parts[1])])[0]


class Compact:
    """The recipe of `bovw fit`, from OpenCV, scikit-image and scikit-learn."""

    def fit(self, paths, labels):
        images, rng, self.learned = spread(_local_features, paths), np.random.default_rng(0), []
        for channel in zip(*images, strict=True):
            chosen = rng.permutation(sum(len(descriptors) for descriptors, _ in channel))[:60_000]
            sample = [np.concatenate(part)[chosen] for part in zip(*channel, strict=True)]
            pca = PCA(62).fit(sample[0])
            self.learned.append((pca, peers.sturdy_mixture(_reduced(sample, pca), 128, 15)))
        self.vectors = np.array(spread(_compact_vector, images, self.learned))
        self.classes, gram = np.unique(labels), denoised(self.vectors @ self.vectors.T, 0.7)
        self.svms = [SVC(C=10, kernel="precomputed").fit(gram, labels == name) for name in self.classes]
        return self

    def predict(self, paths):
        gram = np.array(spread(_compact_vector, paths, self.learned)) @ self.vectors.T
        return self.classes[np.argmax([svm.decision_function(gram) for svm in self.svms], 0)]
