"""The estimate and the predictions of `bovw fit`."""

import csv
import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

from pipeline import BagOfWordsClassifier
from pipeline.codebooks import PurityKMeans
from pipeline.models.file import load_classifier

SMALL = ["preset=smoke"]


def estimate(result):
    return [float(x) for x in re.search(r"(?:accuracy|mAP) (\S+)% \(95% interval (\S+) to (\S+);", result.out).groups()]


def rows(result):
    return list(csv.DictReader(result.out.splitlines()))


def write_shots(rng, exposures=(0.6, 0.8, 1)):
    """Several exposures of each of 24 pictures, under labels that mean nothing."""
    lines = ["path,label,group"]
    for group in range(24):
        picture = cv2.resize(rng.random((14, 14)), (80, 80), interpolation=cv2.INTER_CUBIC).clip(0, 1)
        Path("shots", str(group % 2)).mkdir(parents=True, exist_ok=True)
        for gain in exposures:
            cv2.imwrite(name := f"shots/{group % 2}/{group}-{gain}.png", np.uint8(255 * gain * picture))
            lines.append(f"{name},{group % 2},{group}")
    Path("shots.csv").write_text("\n".join(lines))


def test_related_images_do_not_flatter_the_estimate(bovw, rng):
    write_shots(rng)
    found = bovw("fit", "shots", "m.bovw", *SMALL)
    assert "near-duplicates: 72 images form 24 groups" in found.err
    given = bovw("fit", "shots.csv", "m.bovw", *SMALL, "dataset.near_duplicates=false")
    for result in (found, given):
        value, low, high = estimate(result)
        assert value < 75
        assert high - low > 30  # that of 24 images, not of 72
    assert estimate(bovw("fit", "shots", "m.bovw", *SMALL, "dataset.near_duplicates=false"))[0] > 90

    paths, labels, groups = np.loadtxt("shots.csv", str, delimiter=",", skiprows=1).T
    classifier = BagOfWordsClassifier(overrides=[*SMALL, "dataset.near_duplicates=false"])
    assert classifier.fit(paths, labels, groups=groups).estimate_.value == pytest.approx(estimate(given)[0], abs=0.05)


def test_test_images_with_a_near_duplicate_in_training_are_counted_and_left_out(bovw, textures):
    for path in textures.glob("*/*"):
        (folder := Path("set", "train" if path.stem < "6" else "test", path.parent.name)).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(path, folder)
    for number in (0, 1):
        cv2.imwrite(f"set/test/grass/dim{number}.png", cv2.imread(f"set/train/grass/{number}.png") // 2)
    result = bovw("fit", "set", "m.bovw", *SMALL, "output=out")
    assert "Left out of it: 2 test images" in result.err
    assert "on 12 images of the source's own test part. 2 more" in result.out
    assert not any("dim" in name for name in np.load("out/scores.npz")["images"])


SEEN = []


class Watching(PurityKMeans):
    def learn(self, sample, rng):
        SEEN.append(len(sample.descriptors))
        return super().learn(sample, rng)


@pytest.mark.parametrize("stages", [{}, {"codebook": Watching(size=8), "experiment": "pkm_hard"}])
def test_a_held_out_folds_labels_reach_nothing_that_scores_it(textures, monkeypatch, stages):
    paths = sorted(textures.glob("*/*"))
    labels, in_first_fold = np.arange(30) // 10, np.arange(30) % 3 == 0
    monkeypatch.setattr("pipeline.run.fitting.folds", lambda _, rows, count, seed: rows % 3)

    def held_out_scores(y):
        overrides = [*SMALL, "dataset.folds=3", "svm.C=[1,10]", "sample.size=2000"]
        return BagOfWordsClassifier(overrides=overrides, **stages).fit(paths, y).estimate_.scores

    before, after = held_out_scores(labels), held_out_scores(np.where(in_first_fold, (labels + 1) % 3, labels))
    np.testing.assert_allclose(after[in_first_fold], before[in_first_fold], atol=1e-4)
    assert abs(after - before)[~in_first_fold].max() > 0.1


def crops(rng, name, count, noise=45):
    texture, corners = getattr(data, name)(), rng.integers(0, 470, (count, 2))
    return [
        np.clip(texture[y : y + 36, x : x + 36] + rng.normal(0, noise, (36, 36)), 0, 255).astype("u1")
        for y, x in corners
    ]


def test_a_small_class_is_predicted(rng):
    images, labels = crops(rng, "grass", 200) + crops(rng, "gravel", 10), [0] * 200 + [1] * 10
    new = crops(rng, "gravel", 60)
    plain, level = (BagOfWordsClassifier(codebook_size=16, calibrate=on).fit(images, labels) for on in (False, True))
    assert plain.predict(new).mean() < 0.2
    assert level.predict(new).mean() > 0.6
    assert level.predict(crops(rng, "grass", 60)).mean() < 0.4
    assert not hasattr(plain, "predict_proba")


def test_a_class_of_two_images_trains_and_one_of_one_is_named(bovw, textures):
    for number in range(2, 10):
        (textures / f"brick/{number}.png").rename(f"{number}.png")
    assert bovw("fit", textures, "m.bovw", *SMALL).status == 0
    assert rows(bovw("predict", "m.bovw", textures / "brick/0.png"))[0]["label"] == "brick"
    (textures / "brick/1.png").unlink()
    assert "'brick' has 1 distinct image" in bovw("fit", textures, "m.bovw", *SMALL).err


@pytest.mark.parametrize("several", [False, True])
def test_the_command_and_the_estimator_give_the_same_model(bovw, textures, several):
    paths = sorted(textures.glob("*/*"))
    y = np.eye(3, dtype=int).repeat(10, 0) | several * np.eye(3, dtype=int)[np.arange(30) % 2]
    names = np.array(["a", "b", "c"])
    Path("labels.csv").write_text(
        "\n".join(["path,label", *(f"{p},{'|'.join(names[row > 0])}" for p, row in zip(paths, y, strict=True))])
    )
    bovw("fit", "labels.csv", "m.bovw", *SMALL)
    fitted, loaded = (
        BagOfWordsClassifier(overrides=SMALL).fit(paths, y if several else y.argmax(1)),
        BagOfWordsClassifier.load("m.bovw"),
    )
    np.testing.assert_array_equal(fitted.predict_proba(paths), loaded.predict_proba(paths))
    threshold = loaded.model_.calibration.threshold
    assert fitted.model_.calibration.threshold == threshold
    assert (threshold != 0) == several
    if several:
        np.testing.assert_array_equal(loaded.predict(paths), loaded.decision_function(paths) > threshold)


def test_top_probability_and_reject(bovw, textures):
    bovw("fit", textures, "m.bovw", *SMALL)
    cv2.imwrite("cat.png", data.chelsea()[100:172, 100:188])
    top = rows(bovw("predict", "m.bovw", textures / "grass/0.png", "--top", "9", "--probability", "--workers", "1"))
    assert [len(top), top[0]["label"]] == [3, "grass"]
    assert sum(float(row["probability"]) for row in top) == pytest.approx(1, abs=1e-3)
    assert [row["score"] for row in top] == sorted((row["score"] for row in top), key=float, reverse=True)
    labels = [row["label"] for row in rows(bovw("predict", "m.bovw", textures, "cat.png", "--reject"))]
    assert (all(labels[:-1]), labels[-1]) == (True, "")
    old = Path(__file__).parent / "formats/fisher-v1.bovw"
    assert "bovw fit" in bovw("predict", old, "cat.png", "--probability").err


def test_the_page_shows_every_mistake_the_wrong_label_and_the_groups(bovw, textures):
    (textures / "brick/0.png").rename(textures / "grass/<i>really brick.png")
    shutil.copy(textures / "gravel/1.png", textures / "gravel/twin.png")
    result = bovw("fit", textures, "out/model.bovw", *SMALL, "output=out")
    page, arrays = Path("out/report.html").read_text(), np.load("out/scores.npz")
    doubtful, mistakes, groups = re.split("<h2[^>]*>", page)[2:]
    assert ("&lt;i&gt;really brick" in doubtful, doubtful.count("<figure>")) == (True, 1)
    assert mistakes.count("<figure>") == (arrays["truth"] != arrays["predicted"]).sum() > 0
    assert "gravel/twin.png" in groups
    record = json.loads(Path("out/run.json").read_text())["result"]
    assert estimate(result) == pytest.approx([record["value"], *record["interval"]], abs=0.051)
    assert load_classifier("out/model.bovw").classes == ["brick", "grass", "gravel"]


@pytest.mark.parametrize(
    "setting",
    [
        "dataset.splits=5",
        "dataset=voc2007",
        "evaluate=validation",
        "save_model=true",
        "ap=area",
        "dataset.separator=space",
    ],
)
def test_a_setting_that_fit_does_not_use_is_refused(bovw, textures, setting):
    assert "no effect" in bovw("fit", textures, "m.bovw", setting).err


@pytest.mark.parametrize(
    "picture", [lambda rng: rng.integers(0, 255, (5, 5)), lambda rng: np.full((60, 60), rng.integers(255))]
)
def test_images_that_give_no_descriptors_give_an_error_and_no_model(bovw, textures, rng, picture):
    for path in textures.glob("*/*"):
        cv2.imwrite(str(path), picture(rng).astype(np.uint8))
    assert "no descriptors" in bovw("fit", textures, "m.bovw", *SMALL, "dataset.conflicts=keep").err
    assert not Path("m.bovw").exists()


def test_the_estimate_is_that_of_the_c_that_does_best(rng):
    images, labels = crops(rng, "grass", 30, 0) + crops(rng, "brick", 12, 0), [0] * 30 + [1] * 12

    def held_out_scores(costs):
        overrides = [*SMALL, "dataset.folds=3", f"svm.C={costs}"]
        return BagOfWordsClassifier(overrides=overrides).fit(images, labels).estimate_.scores

    np.testing.assert_allclose(held_out_scores("[0.001,100]"), held_out_scores("100"), atol=0.02)
