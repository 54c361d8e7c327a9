"""Sparse codes: the least 0.5 |x - code @ atoms|^2 + penalty |code|_1, by an active set on the Gram matrix."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pipeline import parallel, simd
from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined
from pipeline.simd import absolute, first_lane, full, load, maximum, store

WIDE, HALF = 128, 64
TOLERANCE = 1e-5  # of an optimality condition, relative to the largest correlation


class Lasso:
    """Finds the codes a of least |x - D a|^2 / 2 + penalty |a|_1, by an active set.

    Parameters
    ----------
    atoms : D, as (k, d).
    """

    def __init__(self, atoms: Array) -> None:
        self.size, self.width = atoms.shape
        self.atoms = simd.aligned((simd.padded(self.size, WIDE), self.width))
        self.atoms[: self.size] = atoms
        self.gram = simd.aligned((len(self.atoms), len(self.atoms)))
        np.matmul(self.atoms, self.atoms.T, out=self.gram)

    def solve(self, signals: Array, penalty: float) -> sparse.csr_array:
        """Codes (n, atoms) of float32 signals (n, d)."""
        most = min(self.size, self.width + 1)

        def of_block(span: slice) -> tuple[Array, Array, Array]:
            correlations = np.matmul(signals[span], self.atoms.T)
            signs, values, goal = np.empty((3, most))
            active = _Active(np.empty(most, np.int32), signs, values, goal, np.empty((most, most)))
            return _solve_all(correlations, self.gram, penalty, active, simd.aligned((len(self.gram),)))

        blocks = parallel.each(of_block, parallel.spans(len(signals), 256) or [slice(0)])
        values, atoms, counts = map(np.concatenate, zip(*blocks, strict=True))
        return sparse.csr_array((values, atoms, np.append(0, counts.cumsum())), shape=(len(signals), self.size))


class _Active(NamedTuple):
    atoms: Array
    signs: Array
    values: Array
    goal: Array  # the least squares solution with the signs held
    factor: Array  # Cholesky factor of the active atoms' Gram matrix, with its diagonal inverted


@compiled
def _solve_all(correlations: Array, gram: Array, penalty: float, active: _Active, slopes: Array) -> Any:
    most = len(active.atoms)
    values, atoms = np.empty(len(correlations) * most, np.float32), np.empty(len(correlations) * most, np.int32)
    counts, written = np.empty(len(correlations), np.int32), 0
    for n in range(len(correlations)):
        count, limit = 0, penalty
        for step in range(20 * most + 100):
            atom = _steepest(correlations, n, gram, active, count, slopes)
            if step == 0:
                limit += TOLERANCE * abs(slopes[atom])
            if abs(slopes[atom]) <= limit or count == most:
                break
            active.atoms[count], active.signs[count], active.values[count] = atom, np.sign(slopes[atom]), 0
            _factor_row(gram, active, count)
            count = _descend(correlations, n, gram, penalty, active, count + 1)
        for a in range(count):
            values[written + a], atoms[written + a] = active.values[a], active.atoms[a]
        counts[n] = count
        written += count
    return values[:written].copy(), atoms[:written].copy(), counts


@inlined
def _steepest(correlations: Array, n: int, gram: Array, active: _Active, count: int, slopes: Array) -> int:
    """Fill in each atom's correlation with the residual, and return the atom with the strongest."""
    size, tops = len(gram), full(0, HALF)
    for k in range(0, size, WIDE):
        slope = load(correlations, n * size + k, WIDE)
        for a in range(count):
            slope = slope - load(gram, active.atoms[a] * size + k, WIDE) * active.values[a]
        store(slopes, k, slope)
    for k in range(0, size, HALF):
        tops = maximum(tops, absolute(load(slopes, k, HALF)))
    top = simd.highest(tops)
    for k in range(0, size, HALF):
        hits = simd.lanes_at_most(top, absolute(load(slopes, k, HALF)))
        if hits:
            return k + first_lane(hits)
    return 0


@inlined
def _factor_row(gram: Array, active: _Active, row: int) -> None:
    factor = active.factor
    for column in range(row + 1):
        rest = np.float64(gram[active.atoms[row], active.atoms[column]])
        for j in range(column):
            rest -= factor[row, j] * factor[column, j]
        # A dependent atom gets a tiny pivot: the step is then long, and ends where another atom drops out.
        factor[row, column] = rest * factor[column, column] if column < row else 1 / np.sqrt(max(rest, 1e-9))


@inlined
def _descend(correlations: Array, n: int, gram: Array, penalty: float, active: _Active, count: int) -> int:
    """Move towards the best code with the present signs, dropping each atom that reaches zero. Returns the count."""
    atoms, signs, values, goal, factor = active
    while True:
        for a in range(count):
            rest = correlations[n, atoms[a]] - penalty * signs[a]
            for j in range(a):
                rest -= factor[a, j] * goal[j]
            goal[a] = rest * factor[a, a]
        for a in range(count - 1, -1, -1):
            goal[a] *= factor[a, a]
            for j in range(a):
                goal[j] -= factor[a, j] * goal[a]
        step, leaving = 1.0, -1
        for a in range(count):
            if goal[a] * signs[a] < 0 and values[a] / (values[a] - goal[a]) < step:
                step, leaving = values[a] / (values[a] - goal[a]), a
        for a in range(count):
            values[a] += step * (goal[a] - values[a])
        if leaving < 0:
            return count
        count -= 1
        for a in range(leaving, count):
            atoms[a], signs[a], values[a] = atoms[a + 1], signs[a + 1], values[a + 1]
            _factor_row(gram, active, a)
