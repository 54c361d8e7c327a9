"""`features=precomputed` and `features=keypoints`."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import BagOfWordsClassifier
from pipeline.codebooks import Sampling
from pipeline.features import Keypoints, Precomputed, phow
from pipeline.images import Picture, Reader, View

OWN = ["features=precomputed", "features.folder=found"]
FORMS = {
    "plain": lambda frames, rows: {"anything": rows},
    "map": lambda frames, rows: {"descriptors": rows.reshape(len(set(frames[:, 1])), -1, 128)},
    "framed": lambda frames, rows: {"frames": frames, "descriptors": rows},
}


def sift(path):
    return phow(cv2.imread(str(path), 0), 4, (4,))


def save(textures, form):
    for path in textures.glob("*/*"):
        Path("found", path.parent.name).mkdir(parents=True, exist_ok=True)
        np.savez(Path("found", path.parent.name, path.stem), **FORMS[form](*sift(path)))


@pytest.mark.parametrize(("form", "pyramid"), [("plain", "none"), ("map", "none"), ("framed", "strips")])
def test_saved_descriptors_score_as_those_that_the_pipeline_computes(bovw, tiny, textures, same_scores, form, pyramid):
    save(textures, form)
    common = [*tiny, f"pyramid={pyramid}", "sample.size=20000"]
    bovw("run", *common, "features.step=4", "features.sizes=[4]", "output=computed")
    assert bovw("run", *common, *OWN, "save_model=true", "output=saved").status == 0
    same_scores("computed", "saved")
    assert "brick" in bovw("predict", "saved/model.bovw", textures / "brick/3.png").out.split(",")[-2]


def test_a_maps_entries_lie_where_they_stand():
    (found,) = Precomputed().describe([View(Picture.of(np.zeros((2, 4, 9))), Reader())])
    np.testing.assert_allclose(found.positions[[0, 1, 7]], [[1 / 8, 1 / 4], [3 / 8, 1 / 4], [7 / 8, 3 / 4]])


def test_a_changed_file_is_never_answered_from_the_cache(bovw, tiny, textures):
    save(textures, "framed")
    bovw("run", *tiny, *OWN, "output=before")
    before = np.load("before/scores.npz")
    np.savez(
        Path("found", before["images"][0]).with_suffix(".npz"), **FORMS["framed"](*sift(textures / "gravel/0.png"))
    )
    bovw("run", *tiny, *OWN, "output=after")
    assert (np.load("after/scores.npz")["predicted"] != before["predicted"]).nonzero()[0].tolist() == [0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no"),
        ({"a": np.ones((3, 3, 64))}, "one width"),
        ({"a": np.full((3, 3, 128), np.nan)}, "NaN"),
        ({"a": np.ones((9, 128))}, "pyramid=none"),
        ({"descriptors": np.ones((2, 128)), "frames": [[1, 1], [500, 2]]}, "outside the image"),
        ({"a": np.array([{}])}, "other than arrays of numbers"),
    ],
)
def test_a_bad_file_is_named_before_the_work(bovw, textures, content, cause):
    save(textures, "map")
    Path("found/grass/4.npz").unlink()
    if content:
        np.savez("found/grass/4.npz", **content)
    message = bovw("fit", textures, "m.bovw", *OWN).err
    assert cause in message
    assert "grass/4" in message
    assert not Path("cache/samples").exists()


@pytest.mark.parametrize(
    "form",
    [lambda pair: pair, lambda pair: pair[1] / np.float64(9) - 3, lambda pair: FORMS["map"](*pair)["descriptors"]],
)
def test_estimators_take_descriptors_in_place_of_images(textures, form):
    paths = sorted(textures.glob("*/*"))
    X, y = [form(sift(path)) for path in paths], [path.parent.name for path in paths]
    classifier = BagOfWordsClassifier(codebook_size=8, overrides=["features=precomputed", "pyramid=none"]).fit(
        X[::2], y[::2]
    )
    classifier.save("m.bovw")
    assert len(classifier.embedder_.recipe.channels) == 1
    assert BagOfWordsClassifier.load("m.bovw").score(X[1::2], y[1::2]) > 0.9
    with pytest.raises(ValueError, match=r"image 0.*width is 128"):
        classifier.predict([np.ones((5, 7))])


def test_keypoints_are_opencvs(photo):
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    points, descriptors = cv2.SIFT.create().detectAndCompute(grey, None)
    frames, found = Keypoints().extract(grey / np.float32(255))
    expected = {(*np.float32(point.pt), *row) for point, row in zip(points, descriptors, strict=True)}
    assert {(*frame[:2], *row) for frame, row in zip(frames, found, strict=True)} == expected


@given(st.lists(st.integers(0, 50), min_size=1, max_size=20), st.integers(1, 400), st.sampled_from([None, 2]))
def test_other_images_make_up_the_share_of_one_with_few_descriptors(counts, size, images):
    labels, rng = np.ones((len(counts), 1)), np.random.default_rng(0)
    quotas = Sampling(size=size, images=images).quotas(labels, None, rng, np.array(counts)).sum(1)
    assert quotas.sum() == min(size, sum(counts))
    assert (quotas <= counts).all()


def test_images_with_no_keypoints_train_and_get_a_prediction(bovw, textures):
    for number in range(8):
        cv2.imwrite(str(textures / f"brick/{number}.png"), np.full((72, 88), 9 * number, np.uint8))
    assert (
        bovw(
            "fit", textures, "m.bovw", "features=keypoints", "colour=none", "codebook.size=4", "sample.size=600"
        ).status
        == 0
    )
    assert ",brick," in bovw("predict", "m.bovw", textures / "brick/0.png").out
    assert BagOfWordsClassifier.load("m.bovw").codebook_.counts.sum() == 600
