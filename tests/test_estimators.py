import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from pipeline import BagOfWordsClassifier, BagOfWordsTransformer

SMALL = {"codebook_size": 4, "overrides": ["sample.size=3000"]}


@pytest.fixture
def images(textures):
    paths = sorted(textures.glob("*/*"))
    return paths, [path.parent.name for path in paths]


@pytest.mark.parametrize("kind", [BagOfWordsClassifier, BagOfWordsTransformer])
def test_parameter_conventions(kind):
    for check in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "parameters_default_constructible",
    ):
        getattr(estimator_checks, f"check_{check}")(kind.__name__, kind())
    assert clone(kind(**SMALL)).get_params() == kind(**SMALL).get_params()


def test_grid_search_with_string_labels(images):
    search = GridSearchCV(BagOfWordsClassifier(**SMALL), {"C": [1, 10]}, cv=2).fit(*images)
    assert search.best_score_ > 0.8
    assert search.predict(images[0][:1]).tolist() == ["brick"]


@pytest.mark.parametrize("experiment", ["compact", "pkm_hard"])
def test_the_transformer_in_a_pipeline(images, experiment):
    steps = make_pipeline(BagOfWordsTransformer(experiment, 16, ["sample.size=3000"]), LinearSVC(C=10))
    assert cross_val_score(steps, *images, cv=2).mean() > 0.8


def test_arrays_paths_pickles_and_model_files_agree(images):
    paths, labels = images
    arrays = np.array([np.asarray(Image.open(path)) for path in paths])
    fitted = BagOfWordsClassifier(**SMALL).fit(arrays, labels)
    fitted.save("model.bovw")
    reordered = BagOfWordsClassifier(**SMALL, n_jobs=1).fit(list(arrays[::-1]), labels[::-1])
    for other in (fitted, reordered, pickle.loads(pickle.dumps(fitted)), BagOfWordsClassifier.load("model.bovw")):
        np.testing.assert_array_equal(other.decision_function(paths), fitted.decision_function(arrays))


def test_two_classes_give_one_score_and_keep_their_type(images):
    fitted = BagOfWordsClassifier(**SMALL).fit(images[0][:20], [10] * 10 + [2] * 10)
    assert fitted.predict(images[0][:20:10]).tolist() == [10, 2]
    assert np.sign(fitted.decision_function(images[0][:20:10])).tolist() == [1, -1]


def test_several_labels(images):
    y = np.array([[1, 0], [0, 1], [1, 1]]).repeat(10, 0)
    np.testing.assert_array_equal(BagOfWordsClassifier(**SMALL).fit(images[0], y).predict(images[0]), y)


def test_mistakes_name_their_cause(images):
    paths, labels = images
    with pytest.raises(NotFittedError):
        BagOfWordsClassifier().predict(paths)
    for x, y, cause in [
        (paths, labels[1:], "29 labels"),
        (paths[:5], labels[:5], "two classes"),
        ([*paths[1:], np.full((50, 50), 200.0)], labels, "image 29.*255"),
    ]:
        with pytest.raises(ValueError, match=cause):
            BagOfWordsClassifier(**SMALL).fit(x, y)
