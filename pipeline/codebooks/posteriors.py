"""Posterior-weighted moments of a Gaussian mixture: the E step, and the body of a Fisher vector."""

from typing import NamedTuple

import numpy as np

from pipeline import simd
from pipeline.arrays import Array
from pipeline.codebooks.base import Codebook
from pipeline.compiling import compiled, inlined
from pipeline.errors import InputError
from pipeline.simd import LANES, first_lane, full, load, maximum, squared_distance, store

NEGLIGIBLE = 1e-4  # posteriors below this share of a descriptor's largest are dropped
BLOCK, TILE = 480, 64
HUGE = np.finfo(np.float32).max


class Moments(NamedTuple):
    """Sums over each cell's descriptors, with q a posterior and z = (x - mean) / deviation."""

    mass: Array  # q: (cells, k)
    first: Array  # q z: (cells, k, d)
    second: Array  # q z^2
    log_likelihood: float


class _Tables(NamedTuple):
    """With y = x - centre, log(prior * density) = [y, y^2] @ slopes + intercepts. Padded to whole vectors."""

    centre: Array
    slopes: Array
    intercepts: Array
    means: Array  # less the centre
    precisions: Array  # 1 / deviation


def moments(descriptors: Array, cells: Array, cell_count: int, mixture: Codebook, negligible: float) -> Moments:
    """The posterior-weighted sums of each cell.

    Parameters
    ----------
    descriptors, cells : (n, d), and each one's cell (n,), from 0 to `cell_count`.
    mixture : a codebook with variances and priors.
    negligible : posteriors under this share of a descriptor's largest are dropped.
    """
    tables = mixture.derived(_tables)
    size, width = mixture.words.shape
    mass = np.zeros((cell_count, size))
    sums = simd.aligned((cell_count, size, 2, tables.means.shape[1]))
    powers = simd.aligned((BLOCK + LANES, len(tables.slopes)))  # spare rows take vector reads past the last one
    scratch = powers, simd.aligned((BLOCK, len(tables.intercepts)))
    margin = np.log(negligible) if negligible else -HUGE
    log_likelihood = _accumulate(descriptors, cells, tables, margin, scratch, mass, sums)
    return Moments(mass.astype(np.float32), sums[:, :, 0, :width], sums[:, :, 1, :width], log_likelihood)


def _tables(mixture: Codebook) -> _Tables:
    if mixture.variances is None or mixture.priors is None:
        raise InputError("Fisher vectors need a Gaussian mixture as their codebook")
    size, width = mixture.words.shape
    centre = np.average(mixture.words, 0, mixture.priors).astype(np.float32)
    means, variances = mixture.words - centre, mixture.variances.astype(np.float64)
    slopes = simd.aligned((2 * width, simd.padded(size, TILE)))
    slopes[:, :size] = np.hstack([means / variances, -0.5 / variances]).T
    intercepts = np.full(slopes.shape[1], -np.inf, np.float32)
    intercepts[:size] = np.log(mixture.priors) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(1)
    padded = simd.aligned((2, size, simd.padded(width)))
    padded[:, :, :width] = means, variances**-0.5
    return _Tables(centre, slopes, intercepts, *padded)


@compiled
def _accumulate(
    descriptors: Array,
    cells: Array,
    tables: _Tables,
    margin: float,
    scratch: tuple[Array, Array],
    mass: Array,
    sums: Array,
) -> float:
    powers, logs = scratch
    width = descriptors.shape[1]
    rows, copies = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.float32)
    chosen, weights = np.empty(logs.shape[1], np.int64), np.empty(logs.shape[1], np.float32)
    log_likelihood, n = 0.0, 0
    while n < len(descriptors):
        count = 0
        while n < len(descriptors) and count < BLOCK:
            if count and cells[n] == cells[n - 1] and squared_distance(descriptors, n, descriptors, n - 1) == 0:
                copies[count - 1] += 1  # flat areas give runs of equal descriptors
            else:
                rows[count], copies[count] = n, 1
                for d in range(width):
                    powers[count, d] = descriptors[n, d] - tables.centre[d]
                for d in range(width):
                    powers[count, np.uint64(width + d)] = powers[count, d] ** 2
                count += 1
            n += 1
        np.dot(powers[:count], tables.slopes, logs[:count])
        for r in range(count):
            kept, top = _likely(logs, r, tables.intercepts, margin, chosen)
            whole = np.float32(0)
            for j in range(kept):
                weights[j] = np.exp(logs[r, chosen[j]] - top)
                whole += weights[j]
            log_likelihood += copies[r] * (top + np.log(whole))
            for j in range(kept):
                _add_moments(powers, r, tables, cells[rows[r]], chosen[j], weights[j] * copies[r] / whole, mass, sums)
    return log_likelihood


@inlined
def _likely(logs: Array, r: int, intercepts: Array, margin: float, chosen: Array) -> tuple[int, float]:
    """List the Gaussians within the margin of the likeliest; return their number and its log density."""
    size, tops, kept = logs.shape[1], full(-HUGE, TILE), 0
    for k in range(0, size, TILE):
        values = load(logs, r * size + k, TILE) + load(intercepts, k, TILE)
        store(logs, r * size + k, values)
        tops = maximum(values, tops)
    top = simd.highest(tops)
    for k in range(0, size, TILE):
        hits = simd.lanes_at_most(max(top + margin, -HUGE), load(logs, r * size + k, TILE))
        while hits:
            chosen[kept] = k + first_lane(hits)
            hits &= hits - 1
            kept += 1
    return kept, top


@inlined
def _add_moments(powers: Array, r: int, tables: _Tables, cell: int, k: int, q: float, mass: Array, sums: Array) -> None:
    mass[cell, k] += q
    width = tables.means.shape[1]
    at = (cell * mass.shape[1] + k) * 2 * width
    for d in range(0, width, LANES):
        gap = load(powers, r * powers.shape[1] + d, LANES) - load(tables.means, k * width + d, LANES)
        z = gap * load(tables.precisions, k * width + d, LANES)
        store(sums, at + d, load(sums, at + d, LANES) + z * q)
        store(sums, at + width + d, load(sums, at + width + d, LANES) + z * q * z)
