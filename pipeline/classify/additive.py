"""The loop behind the exact chi-squared and intersection kernels."""

import numpy as np

from pipeline import parallel, simd
from pipeline.arrays import Array
from pipeline.compiling import compiled
from pipeline.simd import LANES, full, load, minimum, total

COLUMNS, ROWS = 1024, 64  # a block of the right side stays in the processor's cache
PAIR = 2 * LANES


def additive_sums(left: Array, right: Array, harmonic: bool) -> Array:
    """For each pair of rows of non-negative values up to 1, the sum of 2 x y / (x + y), or else of min(x, y)."""
    sums = np.zeros((len(left), len(right)), np.float32)
    for columns in parallel.spans(left.shape[1], 8 * COLUMNS):
        rows = _staged(left[:, columns], harmonic)
        others = rows if right is left else _staged(right[:, columns], harmonic)

        def add(block: slice, rows: Array = rows, others: Array = others) -> None:
            _add_block(rows, others, block.start, block.stop, right is left, harmonic, sums)

        parallel.for_each(add, parallel.spans(len(right), ROWS))
    return np.tril(sums) + np.tril(sums, -1).T if right is left else sums


def _staged(values: Array, harmonic: bool) -> Array:
    """Padded to whole vectors. For the harmonic mean, as 1 / (2 x), so that a term is 1 / (sum of two)."""
    staged = simd.aligned(
        (len(values), simd.padded(values.shape[1], PAIR) + LANES)
    )  # the odd stride spreads cache sets
    staged[:, : values.shape[1]] = values
    return np.divide(0.5, np.maximum(staged, 1e-18, out=staged), out=staged) if harmonic else staged


@compiled
def _add_block(left: Array, right: Array, first: int, last: int, lower: bool, harmonic: bool, sums: Array) -> None:
    stride = left.shape[1]
    for start in range(0, stride - LANES, COLUMNS):
        for i in range(first if lower else 0, len(left)):
            for j in range(first, min(last, i + 1) if lower else last):
                terms = full(0, LANES)
                for d in range(start, min(start + COLUMNS, stride - LANES), PAIR):
                    x, y = load(left, i * stride + d, LANES), load(right, j * stride + d, LANES)
                    u, v = load(left, i * stride + d + LANES, LANES), load(right, j * stride + d + LANES, LANES)
                    if harmonic:  # 1/p + 1/q with one division
                        p, q = x + y, u + v
                        terms = terms + (p + q) / (p * q)
                    else:
                        terms = terms + (minimum(x, y) + minimum(u, v))
                sums[i, j] += total(terms)


@compiled
def additive_terms(vector: Array, others: Array, weights: Array, harmonic: bool) -> Array:
    """The same terms, kept apart by entry (d,), and summed over the others (n, d) with weights (n,)."""
    terms = np.zeros(len(vector), np.float32)
    for row, weight in enumerate(weights):
        for d in range(len(vector) if weight else 0):
            x, y = vector[d], others[row, d]
            terms[d] += weight * (np.float32(2) * x * y / (x + y + np.float32(1e-30)) if harmonic else min(x, y))
    return terms
