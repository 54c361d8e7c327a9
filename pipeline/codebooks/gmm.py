"""A mixture of diagonal Gaussians, by expectation maximisation."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.codebooks.base import Codebook, Learner, Sample
from pipeline.codebooks.kmeans import KMeans, cluster_means
from pipeline.codebooks.posteriors import NEGLIGIBLE, Moments, moments

CHUNK = 16_384


class GaussianMixture(Learner):
    """Diagonal Gaussians, by expectation maximisation from k-means (Dempster et al. 1977).

    Parameters
    ----------
    size : how many Gaussians.
    iterations : the most steps.
    tolerance : stop when a step adds less to the mean log-likelihood.
    variance_floor : as a share of the data's variance in each dimension.
    negligible : posteriors under this share of a descriptor's largest are dropped.
    """

    iterations: PositiveInt = 100
    tolerance: NonNegativeFloat = 1e-3
    variance_floor: PositiveFloat = 0.01
    negligible: Annotated[float, Field(ge=0, lt=1)] = NEGLIGIBLE

    gives_mixture: ClassVar[bool] = True

    def learn(self, sample: Sample, rng: np.random.Generator) -> Codebook:
        """Means and variances (size, d), and priors (size,)."""
        descriptors = sample.descriptors.astype(np.float32, copy=False)
        start = KMeans(size=self.size, iterations=10).learn(sample, rng)
        clusters = start.index.search(sample.descriptors).indices[:, 0]
        within, counts = cluster_means(np.square(descriptors - start.words[clusters]), clusters, self.size)
        spread = np.average(within, 0, counts) + np.average(
            np.square(start.words - np.average(start.words, 0, counts)), 0, counts
        )
        floor = self.variance_floor * np.maximum(spread, 1e-8 * spread.max() or 1)
        mixture = Codebook(start.words, variances=np.maximum(within, floor), priors=(counts + 1) / (counts + 1).sum())

        likelihood = -np.inf
        for _ in range(self.iterations):
            mass, first, second, total = self._expect(descriptors, mixture)
            shift, square = (moment / np.maximum(mass, 1e-10)[:, None] for moment in (first, second))
            assert mixture.variances is not None
            mixture = Codebook(
                mixture.words + shift * np.sqrt(mixture.variances),
                variances=np.maximum((square - shift**2) * mixture.variances, floor),
                priors=(mass + 1e-3) / (mass + 1e-3).sum(),
            )
            previous, likelihood = likelihood, total / len(descriptors)
            if abs(likelihood - previous) < self.tolerance:
                break
        return mixture

    def _expect(self, descriptors: Array, mixture: Codebook) -> Moments:
        def of_chunk(span: slice) -> Moments:
            return moments(descriptors[span], np.zeros(span.stop - span.start, np.int32), 1, mixture, self.negligible)

        mass, first, second, likelihood = zip(
            *parallel.each(of_chunk, parallel.spans(len(descriptors), CHUNK)), strict=True
        )
        summed = (np.concatenate(parts).sum(0, np.float64) for parts in (mass, first, second))
        return Moments(*summed, sum(likelihood))  # type: ignore[call-arg]
