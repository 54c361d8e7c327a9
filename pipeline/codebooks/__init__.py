"""From a sample of descriptors to visual words."""

from pipeline.codebooks.agglomerative import PurityAgglomerative
from pipeline.codebooks.base import Codebook, Learner
from pipeline.codebooks.dictionary import SparseDictionary
from pipeline.codebooks.gmm import GaussianMixture
from pipeline.codebooks.kmeans import KMeans, PurityKMeans
from pipeline.codebooks.pruning import WafPruning
from pipeline.codebooks.sampling import Sampling

__all__ = [
    "Codebook",
    "GaussianMixture",
    "KMeans",
    "Learner",
    "PurityAgglomerative",
    "PurityKMeans",
    "Sampling",
    "SparseDictionary",
    "WafPruning",
]
