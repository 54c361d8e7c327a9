"""scikit-learn estimators over images. X is a list of paths or image arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets import Collection, Picture
from pipeline.errors import InputError
from pipeline.model import Model, feature_vector
from pipeline.run.cache import Cache
from pipeline.run.checking import check_images
from pipeline.run.config import Composer, Experiment
from pipeline.run.fitting import fit, whole
from pipeline.run.jobs import Job
from pipeline.run.learning import learn_codebooks, load_embeddings
from pipeline.run.workspace import Workspace


class _BagOfWords(BaseEstimator):
    def __init__(
        self,
        experiment: str = "compact",
        codebook_size: int | None = None,
        overrides: Sequence[str] = (),
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.experiment = experiment
        self.codebook_size = codebook_size
        self.overrides = overrides
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.string = False, True, True
        return tags

    @contextmanager
    def _training(self, extra: dict[str, object]) -> Iterator[tuple[Experiment, Workspace]]:
        """An estimator leaves nothing on disk, so its cache is temporary."""
        if isinstance(self.overrides, str):
            raise InputError(f"overrides must be a list, such as [{self.overrides!r}]")
        named = {"codebook.size": self.codebook_size, "seed": self.random_state, "workers": self._workers} | extra
        given = [f"{name}={value}" for name, value in named.items() if value is not None]
        experiment = _experiment(("dataset=folder", f"experiment={self.experiment}", *given, *self.overrides))
        with (
            TemporaryDirectory(prefix="bovw-") as folder,
            experiment.resources.open(Cache(Path(folder)), True) as workspace,
        ):
            yield experiment, workspace

    @property
    def _workers(self) -> int | None:
        return self.n_jobs if self.n_jobs is None or self.n_jobs > 0 else None

    def _rows(self, function: Callable[[Picture], Array], images: Any) -> Array:
        with parallel.threads(self._workers):
            return np.stack(list(parallel.each(function, _pictures(images))))


class BagOfWordsClassifier(ClassifierMixin, _BagOfWords):
    """Classifies images. `y` holds a label for each, or for several labels an image, a 0/1 matrix.

    Parameters
    ----------
    experiment : the name of a recipe, as for `bovw run`.
    codebook_size, C : if given, they replace the recipe's.
    overrides : any other settings, such as ``["encoder=vlad", "mirror=true"]``.
    random_state : the seed.
    n_jobs : threads; every core by default.
    """

    def __init__(
        self,
        experiment: str = "compact",
        codebook_size: int | None = None,
        C: float | None = None,
        overrides: Sequence[str] = (),
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(experiment, codebook_size, overrides, random_state, n_jobs)
        self.C = C

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: ArrayLike) -> Self:
        collection, classes = _labelled(_pictures(X), y)
        with self._training({"svm.C": self.C}) as (experiment, workspace):
            self.model_ = fit(experiment.recipe, [whole(collection, experiment.seed)], workspace)[0].model
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Array:
        """SVM scores (images, classes); for two exclusive classes, one score an image, positive for the second."""
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 and not self.model_.multilabel else scores

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return self.model_.found(scores).astype(int) if self.model_.multilabel else self.classes_[scores.argmax(1)]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `bovw predict` also reads."""
        check_is_fitted(self)
        self.model_.save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A fitted classifier from a model file. Its classes are strings."""
        classifier = cls()
        classifier.model_ = Model.load(path)
        classifier.classes_ = np.array(classifier.model_.classes)
        return classifier

    def _scores(self, images: Any) -> Array:
        check_is_fitted(self)
        return self._rows(self.model_.scores, images)


class BagOfWordsTransformer(TransformerMixin, _BagOfWords):
    """Turns images into vectors for a linear model. `y` is needed only by codebooks that use labels.

    Its parameters are those of `BagOfWordsClassifier`, without `C`.
    """

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        pictures = _pictures(X)
        with self._training({}) as (experiment, workspace):
            recipe = experiment.recipe
            if not (recipe.codebook.needs_labels or recipe.sample.balanced or recipe.sample.tailored):
                collection = Collection(
                    pictures, [], np.empty((len(pictures), 0), np.int8), True, np.full(len(pictures), "")
                )
            elif y is None:
                raise InputError(f"the codebook of experiment={self.experiment} needs labels: pass y")
            else:
                collection = _labelled(pictures, y)[0]
            jobs = Job.all_for(recipe, whole(collection, experiment.seed))
            check_images(jobs, workspace)
            learn_codebooks(jobs, workspace)
            self.embeddings_ = load_embeddings(jobs, workspace.cache)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._rows(lambda picture: feature_vector(picture, self.embeddings_), X)


@lru_cache(maxsize=64)
def _experiment(overrides: tuple[str, ...]) -> Experiment:
    return Composer().experiment(overrides)


def _pictures(images: Any) -> list[Picture]:
    if isinstance(images, str | PathLike):
        raise InputError(f"X must be a list of images, such as [{str(images)!r}]")
    if getattr(images, "shape", ())[1:] == (1,):  # a table's one column of paths
        images = np.asarray(images)[:, 0]
    if not (pictures := [Picture.of(image, position) for position, image in enumerate(images)]):
        raise InputError("X holds no images")
    return pictures


def _labelled(pictures: list[Picture], y: Any) -> tuple[Collection, Array]:
    kind, parts = type_of_target(y, "y"), np.full(len(pictures), "")
    if kind == "multilabel-indicator":
        holds = np.asarray(y.toarray() if hasattr(y, "toarray") else y) > 0
        classes = np.arange(holds.shape[1])
    elif kind in ("binary", "multiclass"):
        classes, indices = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        holds = indices[:, None] == np.arange(len(classes))
    else:
        raise InputError(f"Unknown label type: y must hold a class for each image, or a 0/1 matrix; it is {kind}")
    if len(holds) != len(pictures):
        raise InputError(f"X has {len(pictures)} images, but y has {len(holds)} labels")
    labels = np.where(holds, 1, -1).astype(np.int8)
    return Collection(pictures, [str(name) for name in classes], labels, kind == "multilabel-indicator", parts), classes
