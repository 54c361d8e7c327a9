"""One-against-all SVMs with hinge loss: libsvm on a kernel matrix or, for many images, averaged SGD on a stream."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.kernels import Kernel
from pipeline.stage import Stage

Batches = Callable[[np.random.Generator], Iterator[tuple[Array, Array]]]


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
    primal_above: Annotated[int, Field(ge=0, le=30_000)] = 15_000  # training images; the kernel matrix is their square
    epochs: PositiveInt = 20  # of the primal solver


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
    from sklearn import config_context
    from sklearn.linear_model import SGDClassifier

    rng = np.random.default_rng(seed)
    # Unit vectors share a large mean, which slows SGD. Removing it changes only the bias.
    mean = (sum(features.sum(0, np.float64) for _, features in batches(rng)) / len(labels)).astype(np.float32)
    solvers = []
    for cost in costs:
        for column in labels.T:
            count = max(np.count_nonzero(column), 1)
            solver = SGDClassifier(alpha=1 / (cost * count), learning_rate="constant", shuffle=False, random_state=seed)
            solvers.append((solver, cost, column))
    weights, bias, averaged = np.zeros((len(solvers), len(mean)), np.float32), np.zeros(len(solvers), np.float32), 0

    for epoch in range(epochs):
        for rows, features in batches(rng):
            centred, averaging = features - mean, epoch >= epochs // 2
            averaged += averaging

            def step(number: int, rows: Array = rows, centred: Array = centred, epoch: int = epoch) -> None:
                solver, cost, column = solvers[number]
                solver.eta0 = min(cost, 1.0) / (1 + epoch)
                with config_context(assume_finite=True, skip_parameter_validation=True):
                    signs = column[rows]
                    if signs.any():
                        solver.partial_fit(centred, np.where(signs > 0, 1, -1), [-1, 1], np.abs(signs))

            list(parallel.each(step, range(len(solvers))))
            for number, (solver, _, _) in enumerate(solvers):
                if averaging and hasattr(solver, "coef_"):
                    weights[number] += solver.coef_[0]
                    bias[number] += solver.intercept_[0]
    return Machine(weights / averaged, (bias - weights @ mean) / averaged)
