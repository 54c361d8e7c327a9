"""`fit`, `predict`, `encode` and the model file."""

import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

from pipeline.images import Picture
from pipeline.models.file import load_classifier
from pipeline.records import Run
from pipeline.settings import Composer


def rows(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def model(bovw, textures):
    result = bovw("fit", textures, "model.bovw", "preset=smoke")
    assert "Held-out estimate: accuracy" in result.out
    assert "on 30 images" in result.out
    return Path("model.bovw")


def test_predict_does_the_rest_and_lists_bad_files(bovw, model, textures):
    shutil.rmtree("cache")
    shutil.move(textures, "moved")
    Path("moved/bad.jpg").write_text("<html>")
    cv2.imwrite("flat.png", np.zeros((80, 80), np.uint8))
    cv2.imwrite("dot.png", np.zeros((1, 1), np.uint8))
    result = bovw("predict", model, "moved", "absent.jpg", "flat.png", "dot.png")
    assert result.status == 1
    assert "bad.jpg" in result.err
    assert "absent.jpg" in result.err
    found = rows(result.out)
    assert [row["label"] for row in found[:30]] == ["brick"] * 10 + ["grass"] * 10 + ["gravel"] * 10
    assert np.isfinite([float(row["score"]) for row in found[30:]]).tolist() == [True, True]


def test_encode_writes_the_vectors_that_the_svms_read(bovw, model, textures):
    assert bovw("encode", model, textures / "grass", "--output", "out/v.npz").status == 0
    saved, loaded = np.load("out/v.npz"), load_classifier(model)
    expected = loaded.scores([Picture.of(str(path)) for path in saved["paths"]]) - loaded.calibration.offsets
    assert len(expected) == 10
    np.testing.assert_allclose(saved["vectors"] @ loaded.svms[0].weights.T + loaded.svms[0].bias, expected, atol=2e-4)


def test_a_multi_label_model_gives_a_row_for_each_label_found(bovw, textures):
    lines = [f"{path},{path.parent.name}{'|stone' * (path.parent.name != 'grass')}" for path in textures.glob("*/*")]
    Path("labels.csv").write_text("\n".join(["path,label", *lines]))
    assert "mAP" in bovw("fit", "labels.csv", "model.bovw").out
    found = rows(bovw("predict", "model.bovw", textures / "brick/0.png", textures / "grass/0.png").out)
    assert sorted(row["label"] for row in found) == ["brick", "grass", "stone"]


def test_class_names_stay_text(bovw, tiny, textures):
    for old, new in {"brick": "=1+1", "grass": "<b>", "gravel": "a_b&c"}.items():
        (textures / old).rename(textures / new)
    bovw("fit", textures, "model.bovw", "preset=smoke")
    assert {row["label"] for row in rows(bovw("predict", "model.bovw", textures).out)} == {"'=1+1", "<b>", "a_b&c"}
    Path("mine/table").mkdir(parents=True)
    Path("mine/table/one.yaml").write_text("rows: {km_hard: []}")
    bovw("reproduce", "one", "--config-dir", "mine", *tiny, "output=out")
    assert all("'=1+1" in Path(file).read_text() for file in ("out/table.csv", "out/km_hard/metrics.csv"))
    assert r"a\_b\&c" in Path("out/table.tex").read_text()
    bovw("report", "out")
    for page in ("out/table.md", "out/report.html"):
        assert "&lt;b&gt;" in Path(page).read_text()
        assert "<b>" not in Path(page).read_text()


def test_fit_never_replaces_a_file_that_is_no_model(bovw, textures):
    assert "not a model" in bovw("fit", textures, textures / "brick/0.png").err


def rewritten(model, change):
    arrays = dict(np.load(model))
    change(manifest := json.loads(arrays["manifest"].tobytes()))
    np.savez("changed.npz", **arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})
    return "changed.npz"


def test_damaged_newer_and_foreign_models_get_clear_errors(bovw, model, textures):
    assert "version 99" in bovw("predict", rewritten(model, lambda m: m.update(version=99)), textures).err
    assert (
        "--plugin this"
        in bovw(
            "predict",
            rewritten(model, lambda m: m["recipe"]["channels"][0]["encoder"].update(kind="this.Zen")),
            textures,
        ).err
    )
    whole = model.read_bytes()
    shape = whole.rindex(b"'shape': (") + 10
    flipped = whole[:shape] + bytes([whole[shape] ^ 1]) + whole[shape + 1 :]
    for content in (whole[:-100], b"", whole[:9000] + b"damage" + whole[9006:], flipped):
        model.write_bytes(content)
        assert "cut short, damaged" in bovw("predict", model, textures).err


def test_a_model_of_each_version_opens_and_gives_the_scores_it_always_gave():
    folder = Path(__file__).parent / "formats"
    for name, expected in json.loads((folder / "scores.json").read_text()).items():
        model = load_classifier(folder / name)
        assert model.classes == ["brick", "grass", "gravel"]
        np.testing.assert_allclose(model.scores([Picture.of(data.gravel()[:90, :90])])[0], expected, atol=0.01)


@pytest.mark.parametrize("version", [1, 2])
def test_a_record_of_each_version_opens_whole(bovw, version):
    folder = Path(__file__).parent / f"formats/run-v{version}"
    run, saved = Run(folder), json.loads((folder / "run.json").read_text())
    assert (saved["format_version"], run.value) == (version, saved["result"]["value"])
    assert run.learned("purity") == saved["learned"][0]["purity"]
    typed = ["dataset=folder", "preset=smoke", "codebook.size=16", "sample.size=2000"]
    assert run.matches(saved["data"]["fingerprint"], Composer().experiment(typed).resolved())
    assert bovw("report", folder, "--output", "page.html").status == 0
