import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from pipeline import BagOfWordsClassifier, BagOfWordsTransformer, parallel
from pipeline.codebooks import KMeans
from pipeline.encoders import Vlad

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


def test_stages_as_objects_and_their_keys_in_a_search(images):
    classifier = BagOfWordsClassifier(
        codebook=KMeans(size=6), encoder=Vlad(), colour="none", overrides=["preset=smoke"]
    )
    search = GridSearchCV(classifier, {"codebook__size": [5]}, cv=2).fit(*images)
    (channel,) = search.best_estimator_.embedder_.recipe.channels
    assert (channel.codebook, channel.encoder, channel.projection.root) == (KMeans(size=5), Vlad(), True)
    assert search.best_estimator_.codebook_.words.shape == (5, 64)
    assert classifier.codebook.size == 6


@pytest.mark.parametrize("experiment", ["compact", "km_soft"])
@pytest.mark.parametrize("labels", [[3, 20, 100], [True, False, False], [1.0, 2.0, 3.0]])
def test_load_restores_the_recipe_and_the_labels_so_that_a_refit_trains_the_same(images, experiment, labels):
    paths, y = images[0], np.repeat(labels, 10)
    fitted = BagOfWordsClassifier(experiment, 8, 3, ["preset=smoke", "sample.size=2000"], random_state=4).fit(paths, y)
    fitted.save("model.bovw")
    loaded = BagOfWordsClassifier.load("model.bovw")
    assert (loaded.predict(paths).dtype, loaded.score(paths, y)) == (y.dtype, fitted.score(paths, y))
    np.testing.assert_array_equal(clone(loaded).fit(paths, y).predict_proba(paths), fitted.predict_proba(paths))


def test_minus_one_and_one_come_back_as_they_were_given(images):
    y = np.array([[1, -1], [-1, 1], [1, 1]]).repeat(10, 0)
    BagOfWordsClassifier(**SMALL).fit(images[0], y).save("model.bovw")
    assert BagOfWordsClassifier.load("model.bovw").score(images[0], y) == 1


@pytest.mark.parametrize("experiment", ["compact", "km_hard", "pac_tailored_vlad"])
def test_the_transformer_saves_loads_and_names_its_features(bovw, images, experiment):
    fitted = BagOfWordsTransformer(experiment, **SMALL).set_output(transform="pandas").fit(*images)
    fitted.save("model.bovw")
    frame = fitted.transform(images[0][:2])
    assert frame.columns.is_unique
    assert frame.columns[-1].endswith(f"_word3_{frame.shape[1] - 1}")
    np.testing.assert_array_equal(BagOfWordsTransformer.load("model.bovw").transform(images[0][:2]), frame)
    assert "bovw encode" in bovw("predict", "model.bovw", images[0][0]).err


def test_random_state_and_n_jobs_follow_scikit_learn(images, monkeypatch):
    def words(state):
        return BagOfWordsTransformer(**SMALL, random_state=state).fit(images[0][:6]).codebook_.words.tobytes()

    assert words(np.random.RandomState(1)) == words(np.random.RandomState(1)) != words(np.int64(1))
    assert words(None) != words(None)
    monkeypatch.setattr(parallel, "cores", lambda: 8)
    assert [BagOfWordsTransformer(n_jobs=n)._workers for n in (-1, -2, -20, 3)] == [8, 7, 1, 3]


def test_one_image_in_place_of_a_list_is_refused(images, photo):
    fitted = BagOfWordsTransformer(**SMALL).fit(images[0][:6])
    for one in (photo, photo[..., 0], Image.fromarray(photo), images[0][0]):
        with pytest.raises(ValueError, match="list of images"):
            fitted.transform(one)


HOST = """
import logging, sys, warnings, cv2, numpy as np, threadpoolctl
from omegaconf import OmegaConf
from PIL import Image
import scipy.linalg, sklearn.svm

cv2.setNumThreads(3)
OmegaConf.register_new_resolver("step", lambda: "the host's")

def state():
    threads = sorted(str(pool["num_threads"]) for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
    resolvers = [OmegaConf.has_resolver(name) for name in ("words", "sample", "now", "hydra")]
    seeds = np.random.get_state()[1].tolist()
    return cv2.getNumThreads(), threads, resolvers, seeds, Image.MAX_IMAGE_PIXELS, logging.root.handlers[:]

before = state()
from pipeline import BagOfWordsClassifier
BagOfWordsClassifier(codebook_size=4).fit(sys.argv[1:], [0, 1] * 3).predict(sys.argv[1:])
assert state() == before
assert OmegaConf.create({"a": "${step:}"}).a == "the host's"
"""


def test_nothing_global_changes_in_the_host(images):
    done = subprocess.run([sys.executable, "-c", HOST, *images[0][:6]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
