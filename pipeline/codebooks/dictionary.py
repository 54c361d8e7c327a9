"""A dictionary for sparse coding, learned in mini-batches (Mairal et al. 2009)."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from pipeline.arrays import normalise
from pipeline.codebooks.base import Codebook, Learner, Sample
from pipeline.codebooks.kmeans import distinct_draw
from pipeline.codebooks.lasso import Lasso

MEMORY = 0.6  # weight that earlier batches keep: their codes came from older atoms


class SparseDictionary(Learner):
    """Atoms D that minimise |x - D a|^2 / 2 + penalty |a|_1 over the sample (Mairal et al. 2009).

    Parameters
    ----------
    size : how many atoms.
    penalty : for descriptors of unit length.
    iterations, batch : steps, and the descriptors in each.
    """

    penalty: PositiveFloat = 0.15
    iterations: PositiveInt = 50
    batch: PositiveInt = 20_000

    def learn(self, sample: Sample, rng: np.random.Generator) -> Codebook:
        """Atoms (size, d), each as long as a normalised descriptor."""
        signals = sample.descriptors / np.float32(sample.unit)
        atoms = normalise(distinct_draw(signals, self.size, rng), "l2")
        usage, targets = np.zeros((self.size, self.size), np.float32), np.zeros_like(atoms)
        for _ in range(self.iterations):
            batch = signals[rng.choice(len(signals), min(self.batch, len(signals)), replace=False)]
            codes = Lasso(atoms).solve(batch, self.penalty)
            usage = MEMORY * usage + (codes.T @ codes).toarray()
            targets = MEMORY * targets + codes.T @ batch
            for k in range(self.size):
                if usage[k, k] > 1e-6:
                    best = atoms[k] + (targets[k] - usage[k] @ atoms) / usage[k, k]
                else:  # an unused atom starts again
                    best = batch[rng.integers(len(batch))]
                atoms[k] = best / (np.linalg.norm(best) or 1)
        return Codebook(atoms * sample.unit)
