"""What happens to descriptors before the codebook: RootSIFT, PCA, whitening, and appended positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.compiling import compiled
from pipeline.errors import InputError
from pipeline.stage import Stage

UNCLIPPED = 0.9999  # the share of the sample's numbers that bytes must hold


@dataclass(frozen=True, eq=False)
class Projection:
    """A fitted `Reduction`.

    Parameters
    ----------
    unit : the length of a normalised descriptor, after it.
    root, positions, in_bytes : as in the `Reduction`.
    mean, axes : (d,) and (d, dimensions), of the PCA.
    """

    unit: float
    root: bool = False
    positions: float = 0.0
    mean: Array | None = None
    axes: Array | None = None
    in_bytes: bool = False

    def input_width(self, output_width: int) -> int:
        """The length of the descriptors that it was fitted on."""
        return output_width - 2 * bool(self.positions) if self.axes is None else len(self.axes)

    def apply(self, descriptors: Array, positions: Array) -> Array:
        """`positions` are (x, y) as shares of the image's width and height."""
        if not self.root and not self.positions and self.axes is None:
            return descriptors
        width = descriptors.shape[1] if self.axes is None else self.axes.shape[1]
        mean = np.zeros(descriptors.shape[1], np.float32) if self.mean is None else self.mean
        result = np.empty((len(descriptors), width + 2 * bool(self.positions)), np.float32)
        for span in parallel.spans(len(descriptors), 1024):
            centred = _centred(descriptors[span], mean, self.root)
            if self.axes is None:
                result[span, :width] = centred
            else:
                np.matmul(centred, self.axes, out=result[span, :width])
        if self.positions:
            result[:, width:] = (positions - np.float32(0.5)) * np.float32(self.positions * self.unit)
        return _as_bytes(result) if self.in_bytes else result


class Reduction(Stage):
    """What happens to descriptors before the codebook, in this order.

    Parameters
    ----------
    root : RootSIFT (Arandjelovic and Zisserman 2012): the signed root of the L1-normalised descriptor.
    dimensions : how many principal components to keep; all, unrotated, if unset.
    whiten : give each of those unit variance.
    positions : weight of the appended x and y (Sanchez et al. 2012).
    in_bytes : round a PCA's output to bytes, centred on 128, which are searched faster.
    """

    root: bool = False
    dimensions: PositiveInt | None = None
    whiten: bool = False
    positions: NonNegativeFloat = 0.0
    in_bytes: bool = False

    def model_post_init(self, _: Any) -> None:
        if self.whiten and self.dimensions is None:
            raise InputError("whitening needs PCA: set projection.dimensions")

    def width(self, given: int) -> int:
        """Of its output, for descriptors of `given` numbers."""
        return (self.dimensions or given) + 2 * bool(self.positions)

    def fit(self, descriptors: Array, unit: float) -> Projection:
        """From descriptors (n, d) whose length, when normalised, is `unit`."""
        unit = 1.0 if self.root else unit
        if self.dimensions is None:
            return Projection(unit, self.root, self.positions)
        if descriptors.shape[1] < self.dimensions:
            raise InputError(f"projection.dimensions={self.dimensions} is past the descriptor's {descriptors.shape[1]}")
        if len(descriptors) <= self.dimensions:
            raise InputError(f"projection.dimensions={self.dimensions} needs more than {len(descriptors)} descriptors")
        from sklearn.decomposition import PCA

        # Centring first keeps float32 covariances accurate far from the origin.
        centred = _centred(descriptors, np.zeros(descriptors.shape[1], np.float32), self.root)
        mean = centred.mean(0, np.float64).astype(np.float32)
        centred -= mean
        with np.errstate(invalid="ignore"):  # identical descriptors have no variance to explain
            pca = PCA(self.dimensions, svd_solver="covariance_eigh").fit(centred)
        axes = pca.components_.T
        if self.whiten:
            variances = pca.explained_variance_
            axes = axes / np.sqrt(np.maximum(variances, 1e-6 * variances[0] or 1))
            unit = float(np.sqrt(self.dimensions))
        if self.in_bytes:
            reach = np.quantile(np.abs(centred[:: 1 + len(centred) // 50_000] @ axes), UNCLIPPED) or 1
            axes, unit = axes * (127 / reach), float(unit * 127 / reach)
        return Projection(unit, self.root, self.positions, mean, np.ascontiguousarray(axes, np.float32), self.in_bytes)


@compiled
def _as_bytes(values: Array) -> Array:
    result = np.empty(values.shape, np.uint8)
    for n in range(len(values)):
        for d in range(values.shape[1]):
            result[n, d] = np.int32(min(max(values[n, d] + np.float32(128.5), np.float32(0)), np.float32(255)))
    return result


@compiled
def _centred(descriptors: Array, mean: Array, root: bool) -> Array:
    result = np.empty(descriptors.shape, np.float32)
    for n in range(len(descriptors)):
        if root:
            mass = 0
            for d in range(len(mean)):
                mass += abs(descriptors[n, d])
            scale = np.float32(1 / mass if mass > 0 else 0)
            for d in range(len(mean)):
                height = np.sqrt(abs(descriptors[n, d]) * scale)
                result[n, d] = (-height if descriptors[n, d] < 0 else height) - mean[d]
        else:
            for d in range(len(mean)):
                result[n, d] = descriptors[n, d] - mean[d]
    return result
