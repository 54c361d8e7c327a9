"""Kernels. Each is a sum over a vector's entries, so a kernel matrix can be built a few columns at a time."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from pipeline.arrays import Array, Norm, normalise, signed_sqrt
from pipeline.classify.additive import additive_sums, additive_terms
from pipeline.classify.homogeneous import homogeneous_map
from pipeline.stage import Stage


class Kernel(Stage):
    """Compares two images' vectors. A subclass implements `features` or, if it has none, `sums`."""

    norm: ClassVar[Norm] = "l2"  # the normalisation under which a vector's kernel with itself is 1
    explicit: ClassVar[bool] = True  # whether `features` gives it as a dot product

    @property
    def preparation(self) -> "Norm | Kernel":
        """All that `prepare` depends on. Kernels that agree on it share their stored vectors."""
        return self.norm if type(self).prepare is Kernel.prepare else self

    @property
    def additive(self) -> "Kernel":
        """The kernel whose `sums` it uses. Kernels that agree on it share their matrix."""
        return self

    @property
    def is_additive(self) -> bool:
        """Whether it is its plain sum, and `terms` can split that by entries."""
        return type(self).finish is Kernel.finish and (self.explicit or type(self).terms is not Kernel.terms)

    def prepare(self, vectors: Array) -> Array:
        """Pooled vectors, as they are stored and compared."""
        return normalise(vectors, self.norm)

    def features(self, vectors: Array) -> Array:
        """Prepared vectors (n, d), or some of their columns, mapped entry by entry to (n, components, d)."""
        return vectors[:, None]

    def sums(self, left: Array, right: Array) -> Array:
        """The sum over these columns, for each pair of rows."""
        mapped = self.features(left).reshape(len(left), -1)
        return mapped @ (mapped if right is left else self.features(right).reshape(len(right), -1)).T

    def terms(self, vector: Array, others: Array, weights: Array) -> Array:
        """Each entry's term (d,) of a vector's kernel with others (n, d), summed over those with weights (n,)."""
        return (np.tensordot(weights, self.features(others), 1) * self.features(vector[None])[0]).sum(0)

    def bandwidth(self, sums: Array) -> float:
        """What `finish` needs to know of the training images' sums."""
        return 1.0

    def finish(self, sums: Array, bandwidth: float) -> Array:
        """The kernel matrix (n, m), from the sums over all columns."""
        return sums


class Linear(Kernel):
    """x . y"""


class Hellinger(Kernel):
    """The sum of sqrt(x y), extended to signed values."""

    def prepare(self, vectors: Array) -> Array:
        """Signed square roots, at unit length."""
        return super().prepare(signed_sqrt(vectors))


class Chi2Map(Kernel):
    """The chi-squared kernel by Vedaldi and Zisserman's homogeneous map, with three components and unit length.

    It is scikit-learn's `AdditiveChi2Sampler(sample_steps=2)` up to that scale, and several times faster.
    """

    norm: ClassVar[Norm] = "l1"
    interval: ClassVar[float] = 0.5

    def features(self, vectors: Array) -> Array:
        """(n, 3, d): sqrt(x) times 1, cos(L log x) and sin(L log x), each with its weight."""
        wave = 2 / float(np.cosh(np.pi * self.interval))
        constants = np.array([self.interval, (1 / (1 + wave)) ** 0.5, (wave / (1 + wave)) ** 0.5], np.float32)
        mapped = np.empty((len(vectors), 3, vectors.shape[1]), np.float32)
        for vector, own in zip(vectors, mapped, strict=True):  # LLVM vectorises a row, but not a matrix
            homogeneous_map(np.ascontiguousarray(vector, np.float32), *constants, own)
        return mapped


class Chi2(Kernel):
    """The sum of 2 x y / (x + y), exactly."""

    norm: ClassVar[Norm] = "l1"
    explicit: ClassVar[bool] = False

    def sums(self, left: Array, right: Array) -> Array:
        """(n, m), from histograms (n, d) and (m, d)."""
        return additive_sums(left, right, harmonic=True)

    def terms(self, vector: Array, others: Array, weights: Array) -> Array:
        """(d,)."""
        return additive_terms(vector, others, weights, True)


class ExponentialChi2(Chi2):
    """exp(-gamma D / mean D), where D, the sum of (x - y)^2 / (x + y), is 2 less twice the additive kernel.

    Parameters
    ----------
    gamma : relative to the training images' mean distance (Zhang et al. 2007).
    """

    gamma: PositiveFloat = 1.0

    @property
    def additive(self) -> Kernel:
        """The plain chi-squared kernel, whatever gamma is."""
        return Chi2()

    def bandwidth(self, sums: Array) -> float:
        """Half the mean distance."""
        return max(1 - float(sums.mean(dtype=np.float64)), 1e-6)

    def finish(self, sums: Array, bandwidth: float) -> Array:
        """(n, m): the exponential of the scaled distances."""
        return np.exp((sums - 1) * (self.gamma / bandwidth))


class Intersection(Kernel):
    """The sum of min(x, y)."""

    norm: ClassVar[Norm] = "l1"
    explicit: ClassVar[bool] = False

    def sums(self, left: Array, right: Array) -> Array:
        """(n, m), from histograms (n, d) and (m, d)."""
        return additive_sums(left, right, harmonic=False)

    def terms(self, vector: Array, others: Array, weights: Array) -> Array:
        """(d,)."""
        return additive_terms(vector, others, weights, False)
