"""SVMs on top of an embedder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.classify import Svm, Svms
from pipeline.classify.calibration import Calibration
from pipeline.images import Picture
from pipeline.models.embedder import Embedder
from pipeline.models.encoding import embed


@dataclass(frozen=True, eq=False)
class Classifier:
    """Scores images for each class.

    Parameters
    ----------
    embedder : gives the vectors.
    svm : the settings with which the SVMs were trained.
    svms : for each of the embedder's embeddings, those that read it.
    classes, multilabel : the classes' names, and whether an image may have any number of them.
    calibration : offsets, probabilities and thresholds.
    label_values : as an estimator was given them: each class's label or, with `multilabel`, those for no and yes.
    """

    embedder: Embedder
    svm: Svm
    svms: list[Svms]
    classes: list[str]
    multilabel: bool
    calibration: Calibration
    label_values: Array | None = None

    def scores(self, pictures: Sequence[Picture]) -> Array:
        """(pictures, classes): each SVM's margin, plus its class's offset."""
        kernel, vectors = self.embedder.recipe.kernel, embed(pictures, self.embedder.embeddings)
        margins = [svms.scores(own, kernel) for svms, own in zip(self.svms, vectors, strict=True)]
        return np.hstack(margins) + self.calibration.offsets

    def found(self, scores: Array) -> Array:
        """Marks the predicted classes in scores (..., classes)."""
        return self.calibration.found(scores, self.multilabel)

    def probabilities(self, scores: Array) -> Array:
        """Of each class, from scores (..., classes)."""
        return self.calibration.probabilities(scores, self.multilabel)
