"""How many descriptors each training image gives to a codebook's sample, and under which label."""

import numpy as np
from pydantic import PositiveInt

from pipeline.arrays import Array
from pipeline.stage import Stage


class Sampling(Stage):
    """How a codebook's sample is drawn from the training images.

    Parameters
    ----------
    size : how many descriptors.
    images : draw each label's share from at most this many images.
    balanced : give each class an equal share.
    tailored : one codebook a class, half from that class and half from images without it (Trichet and O'Connor).
    """

    size: PositiveInt
    images: PositiveInt | None = None
    balanced: bool = False
    tailored: bool = False

    def plain(self) -> "Sampling":
        """The same, without regard to labels."""
        return self.model_copy(update={"balanced": False, "tailored": False})

    def quotas(self, labels: Array, target: int | None, rng: np.random.Generator, counts: Array | None = None) -> Array:
        """The descriptors to draw (images, sample labels).

        Parameters
        ----------
        labels : (images, classes) of 1, -1 and 0.
        target : a tailored codebook's class.
        counts : (images,) how many each has, if some may have too few.
        """
        if target is not None:
            return self._shared(np.stack([labels[:, target] < 0, labels[:, target] > 0], 1), rng, counts)
        if self.balanced:
            return self._shared(labels > 0, rng, counts)
        # Every image gives alike. Its label, one of its classes or a last one for none, serves only to report purity.
        lots = np.column_stack([(labels > 0) * (1 + rng.random(labels.shape)), np.ones(len(labels))])
        return (lots == lots.max(1, keepdims=True)) * self._shared(np.ones((len(labels), 1), bool), rng, counts)

    def _shared(self, holds: Array, rng: np.random.Generator, counts: Array | None) -> Array:
        quotas = np.zeros(holds.shape, np.int32)
        present = np.flatnonzero(holds.any(0))
        for label, share in zip(present, _evenly(self.size, len(present)), strict=True):
            images = rng.permutation(np.flatnonzero(holds[:, label]))
            if counts is None:
                quotas[images[: self.images], label] = _evenly(share, len(images[: self.images]))
            else:
                left = counts[images] - quotas[images].sum(1)
                enough = max(self.images or len(images), int(np.searchsorted(left.cumsum(), share)) + 1)
                quotas[images[:enough], label] = _evenly_within(share, left[:enough])
        return quotas


def _evenly(total: int, parts: int) -> Array:
    return total // parts + (np.arange(parts) < total % parts)


def _evenly_within(total: int, limits: Array) -> Array:
    """What a part cannot take goes to the others."""
    shares = np.zeros(len(limits), int)
    for done, part in enumerate(np.argsort(limits, kind="stable")):
        shares[part] = min(limits[part], total // (len(limits) - done))
        total -= shares[part]
    return shares
