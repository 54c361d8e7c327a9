"""Real images and descriptors to measure on: the smoke subsets of VOC 2007 and Caltech-101."""

from functools import cached_property

import numpy as np

from pipeline.codebooks import GaussianMixture, KMeans, SparseDictionary
from pipeline.datasets import Dataset
from pipeline.features import PatchSift, Reduction, phow
from pipeline.images import Reader

SAMPLED = 250  # images; the other 48 stay unseen


class Material:
    def __init__(self) -> None:
        self.voc = Dataset(name="voc2007", subset=True).load()
        self.greys = [picture.pixels(Reader(rows=480)) for picture in self.voc.pictures]
        self.grey = next(grey for grey in self.greys[::-1] if grey.shape == (375, 500))

    @cached_property
    def caltech(self):
        return Dataset(name="caltech101", subset=True).load()

    @cached_property
    def descriptors(self):
        return phow(self.grey)[1]

    @cached_property
    def unseen(self):
        return np.concatenate([phow(grey)[1][::7] for grey in self.greys[SAMPLED:]])

    @cached_property
    def sample(self):
        rng, found = np.random.default_rng(0), (phow(grey)[1] for grey in self.greys[:SAMPLED])
        return np.concatenate([rows[np.sort(rng.choice(len(rows), 4000, replace=False))] for rows in found])

    @cached_property
    def labels(self):
        return self.voc.labels[:SAMPLED].argmax(1).repeat(4000)

    @cached_property
    def codebook(self):
        return KMeans(size=4000, iterations=3).fit(self.sample[::10])

    @cached_property
    def projection(self):
        return Reduction(dimensions=80).fit(self.sample[::10].copy(), 512)

    @cached_property
    def projected(self):
        return self.projection.apply(self.sample[::10].copy(), None)

    @cached_property
    def mixture(self):
        return GaussianMixture(size=256, iterations=10).fit(self.projected)

    @cached_property
    def patches(self):
        return np.concatenate([PatchSift().extract(grey)[1][::3] for grey in self.greys[:70]])

    @cached_property
    def dictionary(self):
        return SparseDictionary(size=1024, iterations=10, batch=10_000).fit(self.patches[:-10_000], unit=1)
