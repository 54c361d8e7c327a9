"""One-against-all SVMs with hinge loss: libsvm on a kernel matrix or, for many images, averaged SGD on a stream."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from scipy.linalg import eigh

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.kernels import Kernel
from pipeline.stage import Stage

Batches = Callable[[np.random.Generator], Iterator[tuple[Array, Array]]]
FLOOR_QUANTILE = 0.02  # not the least eigenvalue, since each duplicate image makes one zero


@dataclass(frozen=True, eq=False)
class Machine:
    """Trained SVMs, one a row of `weights`."""

    weights: Array  # over the kernel's features, flattened; or, with `support`, over those vectors
    bias: Array
    support: Array | None = None
    bandwidth: float = 1.0

    def scores(self, vectors: Array, kernel: Kernel) -> Array:
        """(vectors, SVMs), from prepared vectors."""
        if self.support is None:
            inputs = kernel.features(vectors).reshape(len(vectors), -1)
        else:
            inputs = kernel.finish(kernel.sums(vectors, self.support), self.bandwidth)
        return inputs @ self.weights.T + self.bias


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, int | float | str) else value


class Svm(Stage):
    C: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_listed), Field(min_length=1)] = (10.0,)
    """One value, or several to choose from on held-out training images."""
    denoise: Annotated[float, Field(ge=0, lt=1)] = 0.0  # see `denoised`; the primal solver has no matrix to clean
    primal_above: Annotated[int, Field(ge=0, le=30_000)] = 15_000  # training images; the kernel matrix is their square
    epochs: PositiveInt = 6  # of the primal solver


def denoised(gram: Array, share: float) -> Array:
    """The training images' kernel matrix, less a share of the floor under its eigenvalues.

    Long vectors are mostly noise, which adds to the diagonal alone. That acts as a regulariser which no C can undo.
    """
    if not share:
        return gram
    lowest, directions = eigh(gram, subset_by_index=(0, int(FLOOR_QUANTILE * len(gram))))
    floor = lowest[-1]
    cleaned = gram + (directions * (share * (floor - lowest))) @ directions.T  # these lose less, and stay positive
    cleaned[np.diag_indices(len(gram))] -= share * floor
    return cleaned


def solve_dual(gram: Array, labels: Array, costs: Sequence[float]) -> Machine:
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

    list(parallel.each(solve, range(labels.shape[1])))
    return Machine(weights.reshape(-1, len(gram)), bias.ravel())


def solve_primal(batches: Batches, labels: Array, costs: Sequence[float], epochs: int, seed: int) -> Machine:
    """As `solve_dual`, with weights over features. `batches` yields, shuffled, rows of `labels` and their features."""
    rng = np.random.default_rng(seed)
    # Unit vectors share a large mean, which slows SGD. Removing it changes only the bias.
    mean = np.float32(sum(features.sum(0, np.float64) / len(labels) for _, features in batches(rng)))
    descents = [_Descent(cost, signs, mean.size) for cost in costs for signs in labels.T]
    for epoch in range(epochs):
        for rows, features in batches(rng):
            step = partial(_Descent.step, rows=rows, features=features - mean, epoch=epoch, count=epoch >= epochs // 2)
            list(parallel.each(step, descents))
    means = np.array([descent.total / max(descent.steps, 1) for descent in descents], np.float32)
    return Machine(means[:, :-1].copy(), means[:, -1] - means[:, :-1] @ mean)


class _Descent:
    """One SVM by stochastic gradient descent. Its answer is the mean of its later states."""

    def __init__(self, cost: float, signs: Array, width: int) -> None:
        from sklearn.linear_model import SGDClassifier

        penalty = 1 / (cost * (np.count_nonzero(signs) or 1))
        self.solver = SGDClassifier(alpha=penalty, learning_rate="constant", shuffle=False, random_state=0)
        self.cost, self.signs, self.total, self.steps = cost, signs, np.zeros(width + 1), 0

    def step(self, rows: Array, features: Array, epoch: int, count: bool) -> None:
        from sklearn import config_context

        if (signs := self.signs[rows]).any():
            self.solver.eta0 = min(self.cost, 1.0) / (1 + epoch)
            with config_context(assume_finite=True, skip_parameter_validation=True):
                self.solver.partial_fit(features, np.where(signs > 0, 1, -1), [-1, 1], np.abs(signs))
            if count:
                self.total += np.append(self.solver.coef_, self.solver.intercept_)
                self.steps += 1
