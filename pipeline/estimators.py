"""scikit-learn's interface: a classifier and a transformer over lists of images."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify import Kernel, Svm
from pipeline.codebooks import Codebook, Learner, Sampling, WafPruning
from pipeline.datasets import Collection
from pipeline.datasets.groups import without_conflicts
from pipeline.datasets.in_memory import labelled, pictures_of
from pipeline.encoders import Encoder, Pyramid
from pipeline.errors import InputError
from pipeline.features import Extractor, Reduction
from pipeline.features.precomputed import as_one_array
from pipeline.images import Picture, Reader
from pipeline.models import Embedder, Recipe
from pipeline.models.evidence import Evidence, column_of, evidence
from pipeline.models.file import load_classifier, load_embedder, save
from pipeline.run.cache import Cache
from pipeline.run.data import prepared
from pipeline.run.fitting import UNUSED_SETTINGS, fit_classifier, fit_embedder
from pipeline.run.workspace import Workspace
from pipeline.search import ShortlistSearch
from pipeline.settings import Composer, Experiment
from pipeline.settings.experiment import CHANNEL_STAGES, settings_of
from pipeline.settings.overrides import name_of, refuse_unused
from pipeline.stage import Stage

Seed = int | np.random.RandomState | None
Off = Literal["none"]
AS_OBJECTS = (*CHANNEL_STAGES, "weight", "colour", "channels", "mirror", "kernel", "svm")


class _BagOfWords(BaseEstimator):
    embedder_: Embedder

    def __init__(
        self,
        experiment: str = "compact",
        codebook_size: int | None = None,
        overrides: Sequence[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = None,
        *,
        image: Reader | None = None,
        features: Extractor | None = None,
        projection: Reduction | None = None,
        sample: Sampling | None = None,
        codebook: Learner | None = None,
        pruning: WafPruning | Off | None = None,
        search: ShortlistSearch | Off | None = None,
        encoder: Encoder | None = None,
        pyramid: Pyramid | None = None,
        weight: float | None = None,
        colour: Extractor | Off | None = None,
        channels: Mapping[str, Mapping[str, Any]] | None = None,
        mirror: bool | None = None,
        kernel: Kernel | None = None,
    ) -> None:
        self.experiment, self.codebook_size, self.overrides = experiment, codebook_size, overrides
        self.random_state, self.n_jobs = random_state, n_jobs
        self.image, self.features, self.projection, self.sample = image, features, projection, sample
        self.codebook, self.pruning, self.search = codebook, pruning, search
        self.encoder, self.pyramid, self.weight = encoder, pyramid, weight
        self.colour, self.channels, self.mirror, self.kernel = colour, channels, mirror, kernel

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.string = False, True, True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """As in scikit-learn. `deep` adds the keys of the stages that were given, such as `codebook__size`."""
        own = super().get_params(deep=False)
        stages = {name: value for name, value in own.items() if deep and isinstance(value, Stage)}
        return own | {f"{name}__{key}": value for name, stage in stages.items() for key, value in stage}

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Stages cannot change, so a key such as `codebook__size` makes a changed copy."""
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        for name, value in params.items():
            group, nested, key = name.partition("__")
            if nested:
                if not isinstance(stage := self.get_params(deep=False).get(group), Stage):
                    raise InputError(
                        f"{name} needs {group} to be given as an object; or use overrides=['{group}.{key}=...']"
                    )
                setattr(self, group, stage.changed(**{key: value}))
        return self

    @property
    def codebook_(self) -> Codebook:
        """The first channel's or, with tailored codebooks, the first class's. `embedder_` has them all."""
        check_is_fitted(self)
        return self.embedder_.embeddings[0].vocabularies[0].codebook

    @classmethod
    def _with_recipe(cls, embedder: Embedder, **others: Any) -> Self:
        settings: Any = {
            name: "none" if value is None else value for name, value in settings_of(embedder.recipe).items()
        }
        estimator = cls(random_state=embedder.seed, **settings, **others)
        estimator.embedder_ = embedder
        return estimator

    def _experiment(self, keys: dict[str, Any]) -> Experiment:
        if isinstance(self.overrides, str):
            raise InputError(f"overrides must be a list, such as [{self.overrides!r}]")
        refuse_unused(self.overrides, (*UNUSED_SETTINGS, "output"), "an estimator")
        objects = {}
        for name in AS_OBJECTS:
            if (value := getattr(self, name, None)) is not None:
                if name in map(name_of, self.overrides):
                    raise InputError(f"{name} is given both as a parameter and in overrides: leave one out")
                objects[name] = None if value == "none" else value
        seed = self.random_state
        keys = keys | {"codebook.size": self.codebook_size, "workers": self._workers}
        keys["seed"] = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1))
        objects |= {name: value for name, value in keys.items() if value is not None}
        return Composer().experiment(["dataset=folder", f"experiment={self.experiment}", *self.overrides], objects)

    @property
    def _workers(self) -> int | None:
        if self.n_jobs == 0:
            raise InputError("n_jobs=0 has no meaning: give a number of threads, or -1 for every core")
        return self.n_jobs if self.n_jobs is None or self.n_jobs > 0 else max(parallel.cores() + 1 + self.n_jobs, 1)

    def _rows(self, function: Callable[[Sequence[Picture]], Array], images: Any) -> Array:
        rows = []
        with parallel.threads(self._workers):
            for row in self.embedder_.each(function, _pictures(images, self.embedder_.recipe)):
                if isinstance(row, InputError):
                    raise row
                rows.append(row)
        return np.stack(rows)


class BagOfWordsClassifier(ClassifierMixin, _BagOfWords):
    """Classifies images, with the model that `bovw fit` would train.

    Parameters
    ----------
    experiment : the recipe that gives whatever the other parameters leave unset, as for `bovw run`.
    codebook_size, C : if given, they replace the recipe's.
    overrides : any other settings, such as ``["encoder=vlad", "features.step=4"]``.
    random_state : an int, a `RandomState`, or None for NumPy's global one.
    n_jobs : threads. None and -1 mean every core, and -2 all but one.
    image, features, projection, sample, codebook, encoder, pyramid, kernel, svm : stages, as objects.
    pruning, search, colour : the same, or "none" to leave the recipe's out.
    weight, channels, mirror : the first channel's weight; further channels' stages, by name; whether to mirror.
    calibrate : whether to cross-validate, which gives the offsets, the probabilities and `estimate_`.

    Attributes
    ----------
    classes_ : the labels, in the order of the scores' columns.
    estimate_ : the held-out figure, with its `value` and `interval` in percent. None after `load`.
    codebook_, embedder_, model_ : the first codebook; all that gives the vectors; the whole classifier.

    Examples
    --------
    >>> classifier = BagOfWordsClassifier(codebook=KMeans(size=64), encoder=Vlad()).fit(paths, labels)
    >>> classifier.predict(new_paths)
    """

    def __init__(
        self,
        experiment: str = "compact",
        codebook_size: int | None = None,
        C: float | None = None,
        overrides: Sequence[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = None,
        *,
        image: Reader | None = None,
        features: Extractor | None = None,
        projection: Reduction | None = None,
        sample: Sampling | None = None,
        codebook: Learner | None = None,
        pruning: WafPruning | Off | None = None,
        search: ShortlistSearch | Off | None = None,
        encoder: Encoder | None = None,
        pyramid: Pyramid | None = None,
        weight: float | None = None,
        colour: Extractor | Off | None = None,
        channels: Mapping[str, Mapping[str, Any]] | None = None,
        mirror: bool | None = None,
        kernel: Kernel | None = None,
        svm: Svm | None = None,
        calibrate: bool = True,
    ) -> None:
        shared = {name: value for name, value in locals().items() if name in _BagOfWords._get_param_names()}
        super().__init__(**shared)
        self.C, self.svm, self.calibrate = C, svm, calibrate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on all the images.

        Parameters
        ----------
        X : n images: paths, arrays or Pillow images; or, with `features=Precomputed()`, their descriptors.
        y : (n,) a label for each; or (n, classes) of 0 and 1, or of -1 and 1, for any number of labels.
        groups : (n,) equal for related images, which the cross-validation keeps on one side.
        """
        experiment = self._experiment({"svm.C": self.C})
        collection, classes, values = labelled(_pictures(X, experiment.recipe), y, groups)
        if experiment.dataset.conflicts == "drop":
            collection = without_conflicts(collection)
            for note in collection.notes:
                warnings.warn(note, stacklevel=2)
        with _temporary_workspace(experiment) as workspace:
            collection = prepared(collection, experiment, workspace)
            fitted = fit_classifier(experiment, collection, workspace, self.calibrate)
        self.model_, self.estimate_ = replace(fitted.classifier, label_values=values), fitted.estimate
        self.classes_, self.embedder_ = classes, self.model_.embedder
        return self

    def decision_function(self, X: Any) -> Array:
        """Scores (n, classes): margins plus offsets. Two exclusive classes give (n,), positive for the second."""
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 and not self.model_.multilabel else scores

    def predict(self, X: Any) -> Array:
        """Labels (n,) or, for several labels an image, a matrix (n, classes) in the coding of `y`."""
        scores = self._scores(X)
        if not self.model_.multilabel:
            return self.classes_[scores.argmax(1)]
        found, values = self.model_.found(scores).astype(int), self.model_.label_values
        return found if values is None else values[found]

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: Any) -> Array:
        """Probabilities (n, classes). Exclusive classes are taken as equally likely beforehand, and sum to 1."""
        scores = self._scores(X)
        return self.model_.probabilities(scores)

    def explain(self, image: Any, label: Any = None) -> Array:
        """Floats (rows, columns) over the upright image. Positive values speak for the label.

        Parameters
        ----------
        image : a path, an array or a Pillow image.
        label : one of `classes_`. If unset, that with the best score.
        """
        return self.evidence(image, label).resized()

    def evidence(self, image: Any, label: Any = None) -> Evidence:
        """As `explain`, as a small map with its class and score."""
        check_is_fitted(self)
        known = self.classes_.tolist()
        column = None if label is None else known.index(label) if label in known else column_of(self.model_, str(label))
        with parallel.threads(self._workers):
            return evidence(self.model_, _pictures([image], self.embedder_.recipe)[0], column)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `bovw predict` also reads."""
        check_is_fitted(self)
        save(self.model_, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A fitted classifier from a model file. Its parameters are the file's recipe, so a refit trains the same."""
        model = load_classifier(path)
        classifier = cls._with_recipe(model.embedder, svm=model.svm, calibrate=model.calibration.slope is not None)
        classifier.model_, classifier.estimate_ = model, None
        if model.label_values is None:
            classifier.classes_ = np.array(model.classes)
        else:
            classifier.classes_ = np.arange(len(model.classes)) if model.multilabel else model.label_values
        return classifier

    def _scores(self, images: Any) -> Array:
        check_is_fitted(self)
        return self._rows(self.model_.scores, images)


class BagOfWordsTransformer(TransformerMixin, _BagOfWords):
    """Turns images into vectors for a linear model.

    Parameters
    ----------
    Those of `BagOfWordsClassifier`, without `C`, `svm` and `calibrate`.

    Attributes
    ----------
    codebook_, embedder_ : the first codebook; all that gives the vectors.

    Examples
    --------
    >>> vectors = BagOfWordsTransformer(experiment="km_vlad", codebook_size=64).fit_transform(paths)
    """

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn the codebooks from n images. `y` is needed only by those that use labels."""
        experiment = self._experiment({"dataset.near_duplicates": False})
        refuse_unused(self.overrides, ["svm"], "a transformer")
        pictures = _pictures(X, experiment.recipe)
        if experiment.recipe.uses_labels and y is None:
            raise InputError("this codebook needs labels: pass y")
        collection = labelled(pictures, y)[0] if experiment.recipe.uses_labels else Collection.unlabelled(pictures)
        with _temporary_workspace(experiment) as workspace:
            self.embedder_ = fit_embedder(experiment, prepared(collection, experiment, workspace), workspace)
        return self

    def transform(self, X: Any) -> Array:
        """Vectors (n, length), float32. Their dot products are the kernel, where it has such vectors."""
        check_is_fitted(self)
        return self._rows(self.embedder_.vectors, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names (length,) such as `main_region0_word12_837`: the channel, region and word, and the entry's place."""
        check_is_fitted(self)
        channels, layout = [channel.name for channel in self.embedder_.recipe.channels], self.embedder_.layout()
        entries = enumerate(zip(layout.channel.tolist(), layout.region.tolist(), layout.word.tolist(), strict=True))
        return np.array([f"{channels[c]}_region{region}_word{word}_{n}" for n, (c, region, word) in entries], object)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which `bovw encode` also reads."""
        check_is_fitted(self)
        save(self.embedder_, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A fitted transformer from any model file, a classifier's too. Its parameters are the file's recipe."""
        return cls._with_recipe(load_embedder(path))


def _pictures(images: Any, recipe: Recipe) -> list[Picture]:
    return pictures_of(images, None if recipe.takes_pixels else as_one_array)


@contextmanager
def _temporary_workspace(experiment: Experiment) -> Iterator[Workspace]:
    """An estimator leaves nothing on disk."""
    with (
        TemporaryDirectory(prefix="bovw-") as folder,
        Workspace.open(experiment.resources, Cache(Path(folder)), quiet=True) as workspace,
    ):
        yield workspace
