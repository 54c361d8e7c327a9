"""Li et al.'s codebook pruning by word activation forces (WAF), and its controls."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.spatial.distance import pdist, squareform

from pipeline.arrays import Array
from pipeline.codebooks.base import Codebook, Learner, Sample
from pipeline.compiling import compiled
from pipeline.errors import InputError
from pipeline.stage import Stage

MAX_PRUNED_WORDS = 10_000  # forces are a square matrix
FAINT = 0.7  # a shorter word stands for patches too flat to be normalised; the others are about 0.8 long


class WafPruning(Stage):
    """Drops each word that is strongly tied to an earlier one (Li et al., algorithm 1).

    Parameters
    ----------
    criterion : the tie: the force of eq. 1, or the affinity of eq. 2.
    near, metric : thresh1, as a share of the mean squared or plain distance between words.
    threshold : thresh2.
    size : if given, `near` is moved until this many words remain.
    control : keep as many words as pruning would, but a random subset, or learned afresh. Or, of the words that
        it would drop, drop only the faint ones, or only the strong ones.
    """

    criterion: Literal["force", "affinity"] = "force"
    near: PositiveFloat = 0.2
    metric: Literal["squared", "plain"] = "squared"
    threshold: PositiveFloat = 0.1
    size: PositiveInt | None = None
    control: Literal["random", "fresh", "faint", "strong"] | None = None

    def apply(self, codebook: Codebook, sample: Sample, learner: Learner, seed: int, fewest: int = 2) -> Codebook:
        """The pruned codebook, or its control. `fewest` is the least number of words that the encoder can use."""
        words = codebook.words / codebook.unit
        displacers, faint = self.displacers(words), np.linalg.norm(words, axis=1) < FAINT
        if self.control in ("faint", "strong"):
            displacers = np.where(faint == (self.control == "faint"), displacers, np.arange(len(words)))
        kept = np.unique(displacers)
        if len(kept) < fewest:
            raise InputError(
                f"pruning.near={self.near} and pruning.threshold={self.threshold} leave {len(kept)} of {len(codebook)} "
                f"words, and at least {fewest} are needed: lower the first or raise the second"
            )
        if self.control == "fresh":
            return learner.model_copy(update={"size": len(kept)}).fit(
                sample.descriptors, sample.labels, seed, sample.unit
            )
        if self.control == "random":
            drawn = np.random.default_rng(seed).choice(len(codebook), len(kept), replace=False)
            return codebook.subset(np.sort(drawn)).measured(sample)
        dropped = np.setdiff1d(np.arange(len(codebook)), kept)
        facts = {"faint_words": float(faint.sum()), "faint_dropped": float(faint[dropped].sum())}
        pruned = replace(codebook.subset(kept), facts=facts).measured(sample)
        return replace(pruned, dropped=codebook.words[dropped], displacers=np.searchsorted(kept, displacers[dropped]))

    def kept(self, words: Array) -> Array:
        """Indices of the words that stay, given words on the scale of unit-length descriptors."""
        return np.unique(self.displacers(words))

    def displacers(self, words: Array) -> Array:
        """For each of those words (k, d), the index of the kept one that displaces it, or its own if it stays."""
        squared = squareform(pdist(words, "sqeuclidean")).astype(np.float32)
        if self.size is None:
            return self._displacers(squared, self.near)
        low, high, most = 0.0, 2.0, np.arange(len(words))
        fewer = self._displacers(squared, high)
        for _ in range(14):
            middle = (low + high) / 2
            found = self._displacers(squared, middle)
            if len(set(found)) >= self.size:
                low, most = middle, found
            else:
                high, fewer = middle, found
        # The size moves in steps. The surplus comes from the words that the next step would drop, last first.
        kept = np.unique(most)[np.argsort(~np.isin(np.unique(most), fewer), kind="stable")[: self.size]]
        return np.where(np.isin(most, kept), most, kept[squared[:, kept].argmin(1)])

    def _displacers(self, squared: Array, near: float) -> Array:
        """Algorithm 1: in order, keep each word whose tie to every kept word is under the threshold."""
        ties = forces(squared, near, self.metric)
        strong = (affinities(ties) if self.criterion == "affinity" else ties) >= self.threshold
        words = np.arange(len(squared))
        displacers = words.copy()
        for word in words:
            if displacers[word] == word:
                displacers[strong[word] & (words > word) & (displacers == words)] = word
        return displacers


def forces(squared: Array, near: float, metric: str = "squared") -> Array:
    """Eq. 1, (f_ij / f_i) (f_ij / f_j) / d_ij^2, from squared distances. A word exerts none on itself."""
    distances = squared if metric == "squared" else np.sqrt(squared)
    mean = distances.sum(dtype=np.float64) / max(squared.size - len(squared), 1)
    neighbours = (distances <= near * mean).astype(np.float32)
    own, shared = neighbours.sum(1), neighbours @ neighbours.T
    result = shared**2 / np.outer(own, own) / np.maximum(squared, 1e-12)
    np.fill_diagonal(result, 0)
    return result


@compiled
def affinities(forces: Array) -> Array:
    """Eq. 2. Forces are symmetric here, so its in-link and out-link factors are equal: the mean overlap of links."""
    overlap, shared = np.zeros(forces.shape, np.float32), np.zeros(forces.shape, np.float32)
    links = np.zeros(len(forces), np.float32)
    for k in range(len(forces)):
        for i in range(len(forces)):
            if forces[k, i] > 0:
                links[i] += 1
                for j in range(len(forces)):
                    overlap[i, j] += min(forces[k, i], forces[k, j]) / max(forces[k, i], forces[k, j])
                    shared[i, j] += forces[k, j] > 0
    for i in range(len(forces)):
        for j in range(len(forces)):
            overlap[i, j] /= max(links[i] + links[j] - shared[i, j], 1)
    return overlap
