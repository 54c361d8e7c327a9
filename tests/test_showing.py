"""Evidence, the page of words, and the plots."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from pipeline import BagOfWordsClassifier, plotting
from pipeline.encoders import Encoder
from pipeline.images import Picture
from pipeline.models.evidence import evidence
from scripts import faithfulness

SMALL = ["preset=smoke", "sample.size=3000", "codebook.size=16"]
GRASS_ABOVE_BRICK = np.vstack([data.grass()[:70, :120], data.brick()[:70, :120]])


@pytest.fixture
def images(textures):
    paths = sorted(textures.glob("*/*"))
    return paths, [path.parent.name for path in paths]


class Turned(Encoder):
    """Its vector has another shape and order than its statistics."""

    signed = False

    def accumulate(self, patches, codebook):
        counts = np.zeros((patches.cell_count, len(codebook), 2))
        np.add.at(counts, (patches.cells, patches.nearest.indices[:, 0]), 1)
        return counts

    def finish(self, statistics, counts, codebook):
        return np.sqrt(statistics[:, ::-1, 0])


@pytest.mark.parametrize(
    "settings",
    [
        "mirror=true",
        "experiment=km_hard",
        "experiment=km_soft kernel=intersection",
        "experiment=llc kernel=chi2 features.step=4",
        "experiment=scspm features.step=4",
        "experiment=super_vector",
        "experiment=fisher",
        "experiment=pac_tailored_vlad",
        f"experiment=km_hard encoder._target_={__name__}.Turned",
    ],
)
def test_each_labels_evidence_lies_on_its_own_texture(images, settings):
    overrides = [*SMALL, "pyramid=none", "svm.C=10", *settings.split()]
    classifier = BagOfWordsClassifier(overrides=overrides, calibrate=False).fit(*images)
    for image, axis in ((GRASS_ABOVE_BRICK, 0), (np.hstack([data.grass()[:90, :70], data.brick()[:90, :70]]), 1)):
        for label, sign in (("grass", 1), ("brick", -1)):
            heat = classifier.explain(image, label)
            first, second = np.split(heat, 2, axis)
            assert heat.shape == image.shape
            assert sign * (first.mean() - second.mean()) > 0.2 * abs(heat).mean()
    found, scores = classifier.evidence(GRASS_ABOVE_BRICK), classifier.decision_function([GRASS_ABOVE_BRICK])[0]
    assert (found.column, found.score) == (scores.argmax(), pytest.approx(scores.max(), abs=2e-3))


def test_the_measure_of_faithfulness_tells_evidence_from_its_opposite(textures, monkeypatch):
    monkeypatch.setattr(faithfulness, "PER_CLASS", 7)
    settings = [*SMALL, "experiment=km_hard", "pyramid=none", "svm.C=10"]
    covering, halves = faithfulness.measure(textures, settings)
    explain = BagOfWordsClassifier.explain
    monkeypatch.setattr(BagOfWordsClassifier, "explain", lambda *given: -explain(*given))
    turned_covering, turned_halves = faithfulness.measure(textures, settings)
    assert covering > 0.5 > turned_covering
    assert halves > 0.5 > turned_halves


@pytest.mark.parametrize("kernel", ["chi2_map", "chi2"])
def test_a_histograms_evidence_adds_up_to_its_score_even_a_held_out_one(images, kernel, monkeypatch):
    monkeypatch.setattr("pipeline.models.evidence.STABILISER", 0)
    model = BagOfWordsClassifier("km_hard", overrides=[*SMALL, f"kernel={kernel}"], calibrate=False).fit(*images).model_
    for score in (None, -3):
        found = evidence(model, Picture.of(images[0][0]), 1, score)
        assert found.coarse.mean() == pytest.approx(found.score - model.svms[0].bias[1], abs=0.02)


@pytest.mark.parametrize("upright", ["true", "false"])
def test_the_map_lies_over_the_upright_image(images, upright):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(GRASS_ABOVE_BRICK)).save("turned.png", exif=exif)
    heat = (
        BagOfWordsClassifier(overrides=[*SMALL, f"image.upright={upright}"]).fit(*images).explain("turned.png", "grass")
    )
    assert heat.shape == GRASS_ABOVE_BRICK.shape
    assert heat[:70].mean() > heat[70:].mean()


def test_explain_draws_a_picture_for_each_image_and_refuses_in_a_line(bovw, textures):
    bovw("fit", textures, "m.bovw", *SMALL)
    Path("bad.jpg").touch()
    result = bovw("explain", "m.bovw", textures / "brick/0.png", "bad.jpg", textures / "grass/0.png", "--output", "out")
    rows = list(csv.DictReader(result.out.splitlines()))
    assert (result.status, [row["label"] for row in rows]) == (1, ["brick", "grass"])
    for row in rows:
        red, _, blue = np.asarray(Image.open(row["picture"])).mean((0, 1))
        assert red > blue
    assert len(list(Path("out").iterdir())) == 2
    assert "brick, grass, gravel" in bovw("explain", "m.bovw", textures, "--output", "out", "--label", "sand").err
    assert bovw("fit", textures, "m.bovw", *SMALL, "experiment=km_hard", "kernel=exp_chi2", "output=page").status == 0
    refusal = bovw("explain", "m.bovw", textures, "--output", "out").err
    assert (refusal.count("\n"), "not additive" in refusal) == (1, True)


def test_the_page_of_words_shows_each_word_each_class_and_what_was_dropped(bovw, textures):
    (textures / "brick").rename(textures / "<b>")
    bovw("fit", textures, "m.bovw", *SMALL, "experiment=vq", "features.step=4", "pruning=waf", "pruning.size=10")
    assert bovw("words", "m.bovw", textures, "--output", "words.html").status == 0
    page = Path("words.html").read_text()
    classes, kept, dropped = re.split("<h2[^>]*>", page)[2:]
    assert [part.count("<figure>") for part in (classes, kept, dropped)] == [3, 10, 6]
    assert sum(map(float, re.findall(r"word \d+: ([\d.]+)%", kept))) == pytest.approx(100, abs=0.1)
    for word in re.findall(r"&lt;b&gt;: main words (\d+)", classes):
        assert re.search(rf"word {word}: [\d.]+%; purity \d+% \(&lt;b&gt;\)", kept)
    assert "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(#|[^;"]*)', page)) == {"#", "data:image/jpeg"}
    assert bovw("words", "m.bovw", textures / "grass", "--output", "words.html").status == 0
    Path("mine.html").write_text("mine")
    assert "not written by bovw" in bovw("words", "m.bovw", textures, "--output", "mine.html").err


def test_the_plots_show_what_they_say(images):
    classifier, image = BagOfWordsClassifier(overrides=SMALL).fit(*images), images[0][0]
    count = len(classifier.embedder_.recipe.channels[0].features.extract(np.zeros((72, 88), np.float32))[0])
    assert sum(bool(axes.images) for axes in plotting.plot_words(classifier, images[0], 5).axes) == 5
    assert plotting.plot_histogram(classifier, image).axes[1].patches[0].get_data().values.sum() == count
    quarters = plotting.plot_pyramid(classifier, image).axes[3].child_axes
    assert (len(quarters), sum(axes.patches[0].get_data().values.sum() for axes in quarters)) == (4, count)
    assert 0 < len(plotting.plot_assignments(classifier, image, channel=1).axes[0].collections[0].get_offsets()) < count
    assert plotting.plot_evidence(classifier, image).axes[1].get_title().startswith("brick")
    for given in ((), images):
        shown = plotting.plot_confusions(classifier, *given).axes[0].images[0].get_array()
        assert shown.argmax(1).tolist() == [0, 1, 2]
