"""From vectors to scores: kernels and one-against-all SVMs."""

from pipeline.classify.kernels import Chi2, Chi2Map, ExponentialChi2, Hellinger, Intersection, Kernel, Linear
from pipeline.classify.svm import Svm, Svms

__all__ = ["Chi2", "Chi2Map", "ExponentialChi2", "Hellinger", "Intersection", "Kernel", "Linear", "Svm", "Svms"]
