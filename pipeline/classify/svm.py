"""One-against-all SVMs with hinge loss, and their exact solution by libsvm."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.kernels import Kernel
from pipeline.stage import Stage


@dataclass(frozen=True, eq=False)
class Svms:
    """Trained SVMs.

    Parameters
    ----------
    weights : (SVMs, length) over the kernel's features, flattened; or, with `support`, over those vectors.
    bias : (SVMs,).
    support : (vectors, length), for a kernel that has no features.
    bandwidth : what such a kernel learned.
    """

    weights: Array
    bias: Array
    support: Array | None = None
    bandwidth: float = 1.0

    def __getitem__(self, rows: slice) -> "Svms":
        return Svms(self.weights[rows], self.bias[rows], self.support, self.bandwidth)

    def scores(self, vectors: Array, kernel: Kernel) -> Array:
        """(vectors, SVMs), from prepared vectors."""
        if self.support is None:
            inputs = kernel.features(vectors).reshape(len(vectors), -1)
        else:
            inputs = kernel.finish(kernel.sums(vectors, self.support), self.bandwidth)
        return inputs @ self.weights.T + self.bias

    def terms(self, vector: Array, kernel: Kernel, svm: int) -> Array:
        """What each entry of a prepared vector (d,) adds to one SVM's score. The kernel must be additive."""
        if self.support is None:
            return (self.weights[svm].reshape(-1, len(vector)) * kernel.features(vector[None])[0]).sum(0)
        return kernel.terms(vector, self.support, self.weights[svm])


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, Real | str) else value


class Svm(Stage):
    """How the SVMs are trained.

    Parameters
    ----------
    C : one value, or several to choose from on held-out training images.
    denoise : the share of the kernel's noise floor to take away; see `pipeline.classify.denoising`.
    primal_above : with more training images than this, no kernel matrix is built, and vectors stream from disk.
    epochs : passes over those vectors.
    in_bytes : store and multiply the training vectors as bytes; see `pipeline.classify.rounding`.
    """

    C: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_listed), Field(min_length=1)] = (10.0,)
    denoise: Annotated[float, Field(ge=0, lt=1)] = 0.0
    primal_above: Annotated[int, Field(ge=0, le=30_000)] = 15_000
    epochs: PositiveInt = 6
    in_bytes: bool = False


def solve_dual(gram: Array, labels: Array, costs: Sequence[float]) -> Svms:
    """An SVM for each C and, within it, each column of labels (1, -1, or 0 to ignore). Weights are over the images."""
    from sklearn import config_context
    from sklearn.svm import SVC

    weights = np.zeros((len(costs), labels.shape[1], len(gram)), np.float32)
    bias = np.zeros(weights.shape[:2], np.float32)
    whole = gram.astype(np.float64) if labels.all(0).any() else gram

    def solve(column: int) -> None:
        used = np.flatnonzero(labels[:, column])
        signs = labels[used, column]
        if len(set(signs)) < 2:
            bias[:, column] = signs[0] if len(signs) else -1
            return
        block = whole if len(used) == len(gram) else whole.take(used, 0).take(used, 1).astype(np.float64, copy=False)
        for row, cost in enumerate(costs):
            with config_context(assume_finite=True, skip_parameter_validation=True):
                svm = SVC(C=cost, kernel="precomputed", random_state=0).fit(block, signs)
            weights[row, column, used[svm.support_]], bias[row, column] = svm.dual_coef_[0], svm.intercept_[0]

    parallel.for_each(solve, range(labels.shape[1]))
    return Svms(weights.reshape(-1, len(gram)), bias.ravel())
