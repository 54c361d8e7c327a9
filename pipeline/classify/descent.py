"""Many SVMs at once, by dual coordinate descent (Hsieh et al. 2008) on a block of images at a time.

The one solver reads a kernel matrix, for the many SVMs of a cross-validation, or vectors that stream from disk.
It works on centred vectors, on which it converges faster, and finds the unpenalised bias by the method of multipliers.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.svm import Svms
from pipeline.compiling import compiled

BLOCK = 256  # images
TOLERANCE = 0.02  # of a margin
MOST_SWEEPS, SVMS_A_TASK, COLUMN_SPANS = 40, 128, 8


class _Products(Protocol):
    """The kernel products that descent needs. It holds w, the sum over the images of their coefficient times x."""

    def block(self, rows: slice) -> tuple[Array, Array, Array]:
        """These images' products: with each other (b, b), with the centre (b,), and with each SVM's w (SVMs, b)."""

    def add(self, rows: slice, changes: Array) -> None:
        """Add to the coefficients (SVMs, b) of the block that was asked for last."""


def solve_matrix(gram: Array, signs: Array, costs: Array) -> Svms:
    """SVMs with weights over the images.

    Parameters
    ----------
    gram : the kernel matrix (n, n).
    signs : (SVMs, n): 1, -1, or 0 for an image that an SVM does not train on.
    costs : (SVMs,) each one's C.
    """
    means = gram.mean(1)

    def solve(span: slice) -> tuple[Array, Array]:
        products = _MatrixProducts(gram, means, span.stop - span.start)
        descent = _Descent(signs[span], costs[span], float(means.mean()))
        for _ in range(MOST_SWEEPS):
            if descent.sweep(products, parallel.spans(len(gram), BLOCK), passes=2) < TOLERANCE:
                break
        return products.coefficients - descent.total[:, None] / len(gram), descent.bias

    weights, bias = zip(*parallel.each(solve, parallel.spans(len(signs), SVMS_A_TASK)), strict=True)
    return Svms(np.concatenate(weights).astype(np.float32), np.concatenate(bias))


def solve_stream(
    features: Callable[[slice], Array], signs: Array, costs: Array, epochs: int, lowered: float = 0.0
) -> Svms:
    """As `solve_matrix`, with weights over the features. The answer is the mean of the later epochs' states.

    Parameters
    ----------
    features : gives those of some images (b, d). The images must be in a random order.
    epochs : passes over them.
    lowered : what denoising takes from each image's kernel with itself.
    """
    products = _StreamProducts(features, len(signs), signs.shape[1])
    descent = _Descent(signs, costs, float(products.centre @ products.centre), lowered)
    weights, bias, states = np.zeros_like(products.weights), np.zeros(len(signs)), 0
    blocks = parallel.spans(signs.shape[1], BLOCK)
    for epoch in range(epochs):
        for few in parallel.spans(len(blocks), -(-len(blocks) // 8)):
            descent.sweep(products, blocks[few], passes=4, whole=few.stop == len(blocks))
            if epoch >= epochs // 2:
                weights += products.weights - np.outer(descent.total.astype(np.float32), products.centre)
                bias, states = bias + descent.bias, states + 1
    weights /= states
    return Svms(weights, (bias / states).astype(np.float32))


class _Descent:
    """With c the centre and a the signed coefficients, an image's score is (x - c) . (w - c sum(a)) + offset."""

    def __init__(self, signs: Array, costs: Array, centre_squared: float, lowered: float = 0.0) -> None:
        self.signs, self.costs = signs, costs.astype(np.float32)
        self.centre_squared, self.lowered = centre_squared, lowered
        self.coefficients = np.zeros(signs.shape, np.float32)
        self.total, self.along_centre = np.zeros(len(signs)), np.zeros(len(signs))  # sum(a), and w . c
        # An SVM that sees one sign alone has nothing to learn, and always gives that sign.
        has_positives, has_negatives = (signs > 0).any(1), (signs < 0).any(1)
        self.offset = np.where(has_positives, np.where(has_negatives, 0.0, 1.0), -1.0)
        self.penalty, self.rng = 0.0, np.random.default_rng(0)  # on sum(a), which must come to zero

    @property
    def bias(self) -> Array:
        """Of the weights w - c sum(a) on uncentred vectors."""
        return (self.offset - self.along_centre + self.centre_squared * self.total).astype(np.float32)

    def sweep(self, products: _Products, blocks: list[slice], passes: int, whole: bool = True) -> float:
        """Improve each block in turn. Returns the largest violation of a margin that was met."""
        worst = 0.0
        for number in self.rng.permutation(len(blocks)):
            rows = blocks[number]
            gram, with_centre, scores = products.block(rows)
            gram = gram - with_centre - with_centre[:, None] + np.float32(self.centre_squared)
            self.penalty = self.penalty or max(0.1 * float(gram.diagonal().mean()), 1e-6)
            gram += np.float32(self.penalty)
            gram[np.diag_indices(len(gram))] -= self.lowered
            before = self.coefficients[:, rows].copy()
            scores = scores + (self.bias + self.penalty * self.total)[:, None] - np.outer(self.total, with_centre)
            scores = np.ascontiguousarray(scores - self.lowered * before, np.float32)
            after, order = before.copy(), np.concatenate([self.rng.permutation(len(gram)) for _ in range(passes)])
            signs = np.ascontiguousarray(self.signs[:, rows])
            worst = max(worst, _improve(gram, order, signs, self.costs, scores, after))
            self.coefficients[:, rows], changes = after, after - before
            self.total += changes.sum(1, np.float64)
            self.along_centre += changes @ with_centre
            products.add(rows, changes)
        if whole:
            self.offset += self.penalty * self.total
        return worst


@compiled
def _improve(gram: Array, order: Array, signs: Array, costs: Array, scores: Array, coefficients: Array) -> float:
    """For each SVM, move each image's coefficient to where its margin is 1, within 0 to C."""
    worst = np.float32(0)
    for svm in range(len(signs)):
        for i in order:
            sign, curvature = np.float32(signs[svm, i]), max(gram[i, i], np.float32(1e-9))
            held = sign * coefficients[svm, i]
            wanted = held + (np.float32(1) - sign * scores[svm, i]) / curvature
            change = sign * (min(max(wanted, np.float32(0)), costs[svm]) - held)
            if change:
                worst = max(worst, abs(change) * curvature)
                coefficients[svm, i] += change
                for j in range(len(gram)):
                    scores[svm, j] += change * gram[i, j]
    return float(worst)


class _MatrixProducts:
    def __init__(self, gram: Array, means: Array, svms: int) -> None:
        self.gram, self.means, self.coefficients = gram, means, np.zeros((svms, len(gram)), np.float32)

    def block(self, rows: slice) -> tuple[Array, Array, Array]:
        return self.gram[rows, rows], self.means[rows], self.coefficients @ self.gram[rows].T

    def add(self, rows: slice, changes: Array) -> None:
        self.coefficients[:, rows] += changes


class _StreamProducts:
    """Each product is cut into the same spans of columns, however many threads share them."""

    def __init__(self, features: Callable[[slice], Array], svms: int, images: int) -> None:
        self.features, self.current = features, features(slice(0, min(BLOCK, images)))
        self.centre = self.current.mean(0)  # any point near the mean will do
        self.weights = np.zeros((svms, len(self.centre)), np.float32)
        self.spans = parallel.spans(len(self.centre), max(-(-len(self.centre) // COLUMN_SPANS), 4096))
        self.known: dict[int, tuple[Array, Array]] = {}

    def block(self, rows: slice) -> tuple[Array, Array, Array]:
        self.current = self.features(rows)
        if rows.start not in self.known:
            self.known[rows.start] = self._times_block(self.current), self._times_block(self.centre[None])[0]
        return *self.known[rows.start], self._times_block(self.weights)

    def add(self, rows: slice, changes: Array) -> None:
        def add_span(span: slice) -> None:
            self.weights[:, span] += changes @ self.current[:, span]

        parallel.for_each(add_span, self.spans)

    def _times_block(self, left: Array) -> Array:
        return np.sum(list(parallel.each(lambda span: left[:, span] @ self.current[:, span].T, self.spans)), 0)
