"""The contract of a stage, for ours and for a user's."""

import ast
import importlib.util
import re
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import pipeline
from pipeline import BagOfWordsClassifier, BagOfWordsTransformer, classify, codebooks, encoders, features
from pipeline.classify import Kernel
from pipeline.codebooks import Codebook, Learner
from pipeline.contract import ContractError, check_stage
from pipeline.encoders import Encoder
from pipeline.errors import InputError
from pipeline.features import Extractor, Phow
from pipeline.images import Picture, Reader
from pipeline.models.encoding import Description
from pipeline.run import forecast, plan
from pipeline.stage import Stage

OURS = [
    kind
    for module in (features, codebooks, encoders, classify)
    for kind in (getattr(module, name) for name in module.__all__)
    if isinstance(kind, type) and issubclass(kind, Stage) and kind not in (Extractor, Learner, Encoder)
]


@pytest.mark.parametrize("kind", OURS)
def test_our_stages_keep_the_contract(kind):
    if kind.__name__ in ("Network", "Precomputed") or (
        kind is features.VlfeatPhow and not importlib.util.find_spec("cyvlfeat")
    ):
        pytest.skip("checked beside what it needs")
    required = "size" in kind.model_fields and kind.model_fields["size"].is_required()
    check_stage(kind(size=9) if required else kind())


class Votes(Encoder):
    searches = 3
    signed = False
    weights: list[float] = [3, 2, 1]  # noqa: RUF012

    def accumulate(self, patches, codebook):
        sums = np.zeros((patches.cell_count, len(codebook)))
        np.add.at(sums, (patches.cells[:, None], patches.nearest.indices), self.weights)
        return sums


class Filters(Extractor):
    """Patches of 4x4 pixels, times a matrix from a file."""

    weights: Path

    def load(self):
        return np.load(self.weights)

    def extract(self, image):
        ys, xs = np.mgrid[: max(image.shape[0] - 4, 0) : 4, : max(image.shape[1] - 4, 0) : 4].reshape(2, -1)
        patches = np.reshape([image[y : y + 4, x : x + 4] for y, x in zip(ys, xs, strict=True)], (-1, 16))
        return np.column_stack([xs, ys, np.ones(len(xs))]), patches @ self.loaded


class Forgetful(Votes):
    def accumulate(self, patches, codebook):
        return super().accumulate(patches, codebook) / max(len(patches.cells), 1) ** 0.5


class Scribbling(Votes):
    def accumulate(self, patches, codebook):
        patches.descriptors[:] = 0
        return super().accumulate(patches, codebook)


class Negative(Votes):
    weights: list[float] = [-1, 0, 0]  # noqa: RUF012


class Unseeded(Learner):
    def learn(self, sample, rng):
        return Codebook(np.random.default_rng().permutation(sample.descriptors)[: self.size])


class Peeking(Learner):
    def learn(self, sample, rng):
        return Codebook(sample.descriptors[np.argsort(sample.labels, kind="stable")[: self.size]])


class Secretive(Filters):
    def load(self):
        return np.load("secret.npy")


class Whole(Kernel):
    def features(self, vectors):
        return (vectors - vectors.mean(1, keepdims=True))[:, None]


class Transposed(Extractor):
    def extract(self, image):
        return np.zeros((5, 3)), np.zeros((8, 5))


class Infinite(Votes):
    weights: list[float] = [0, 0, 0]  # noqa: RUF012

    def finish(self, statistics, counts, codebook):
        return statistics + np.inf


@pytest.fixture
def weights():
    np.save("weights.npy", np.eye(16) - 1 / 16)
    np.save("secret.npy", np.eye(16))
    return Path("weights.npy")


def test_a_users_stages_keep_it(weights):
    check_stage(Votes())
    check_stage(Filters(weights=weights))


@pytest.mark.parametrize(
    ("stage", "rule"),
    [
        (Forgetful(), "sum of its cells|own descriptors"),
        (Scribbling(), "change its inputs"),
        (Negative(), "negative"),
        (Unseeded(size=4), "same finite output"),
        (Peeking(size=4), "needs_labels"),
        (Secretive(weights="weights.npy"), "secret.npy"),
        (Transposed(), "frames of shape"),
        (Whole(), "sum over"),
    ],
)
def test_a_broken_rule_is_named(weights, stage, rule):
    with pytest.raises(ContractError, match=f"{type(stage).__name__}.*({rule})"):
        check_stage(stage)


@pytest.fixture
def images(textures):
    paths = sorted(textures.glob("*/*"))
    return paths, [path.parent.name for path in paths]


def small(kind=BagOfWordsClassifier, **stages):
    return kind("km_hard", 8, overrides=["preset=smoke", "sample.size=2000"], **stages)


def test_plain_class_attributes_and_list_fields_work_with_a_histogram_kernel(images):
    small(encoder=Votes(weights=[4, 1, 1])).fit(*images).save("m.bovw")
    loaded = BagOfWordsClassifier.load("m.bovw")
    assert (loaded.encoder, loaded.kernel.norm) == (Votes(weights=[4, 1, 1]), "l1")
    assert loaded.score(*images) > 0.6


@pytest.mark.parametrize(("name", "stage"), [("features", Transposed()), ("encoder", Infinite())])
def test_wrong_output_names_the_stage_and_the_image(images, name, stage):
    with pytest.raises(InputError, match=rf"textures/\w+/\d\.png: .*{type(stage).__name__}"):
        small(**{name: stage}).fit(*images)


def test_a_file_that_a_stage_reads_is_part_of_its_key_and_of_its_model(bovw, tiny, weights, textures):
    def purity(output):
        stage = [f"features._target_={__name__}.Filters", "features.weights=weights.npy"]
        assert bovw("run", *tiny, *stage, "save_model=true", f"output={output}").status == 0
        return np.load(f"{output}/scores.npz")["margin"]

    before = purity("before")
    assert bovw("predict", "before/model.bovw", textures).status == 0
    np.save(weights, np.eye(16)[:, :2])
    assert not np.array_equal(before, purity("after"))
    assert "weights.npy, which is missing or not what" in bovw("predict", "before/model.bovw", textures).err


def test_a_model_refuses_another_version_of_its_stage(images, monkeypatch):
    small(BagOfWordsTransformer, encoder=Votes()).fit(images[0]).save("m.bovw")
    monkeypatch.setattr(Votes, "version", 2)
    with pytest.raises(InputError, match=r"version 1 of .*Votes"):
        BagOfWordsTransformer.load("m.bovw")


class Batched(features.Phow):
    batch: ClassVar[int] = 4
    cached: ClassVar[bool] = True

    def extract_batch(self, views):
        with Path("described.log").open("a") as log:
            print(len(views), file=log)
        return super().extract_batch(views)


def test_a_costly_extractor_gets_batches_and_sees_an_image_once_in_a_sweep(bovw, tiny):
    sweep = [f"features._target_={__name__}.Batched", "encoder=hard,soft", "seed=0,1", "workers=1"]
    assert bovw("run", "-m", *tiny, *sweep).status == 0
    sizes = np.loadtxt("described.log")
    assert (sizes.sum(), sizes.max()) == (30, 4)


def test_the_forecast_leaves_out_descriptors_that_are_kept(bovw, tiny, monkeypatch):
    monkeypatch.setattr(plan, "LONG_RUN", 0)
    monkeypatch.setattr(forecast, "_time", lambda work: (60, work()))  # a minute a trial

    def minutes(seed):
        said = bovw("run", *tiny, f"features._target_={__name__}.Batched", "dataset.split_seed=0", "workers=1", seed)
        return int(re.search(r"take about (\d+) min", said.err)[1])

    assert minutes("seed=0") - minutes("seed=1") == pytest.approx(29, abs=1)  # of 30 images, a trial keeps one


def test_the_forecast_counts_a_codebook_that_a_control_learns_afresh(bovw, tiny, monkeypatch):
    monkeypatch.setattr(plan, "LONG_RUN", 0)
    monkeypatch.setattr(forecast._Trials, "learning", lambda *_: 6000)

    def minutes(*settings):
        return int(re.search(r"take about (\d+) min", bovw("run", *tiny, "workers=1", *settings).err)[1])

    assert minutes() == 100
    assert [minutes("pruning=waf", f"pruning.control={each}") for each in ("random", "fresh")] == [5, 100]


def test_the_forecast_tries_a_pass_whole_so_that_shared_work_counts_once(bovw, tiny, monkeypatch):
    tried = []
    monkeypatch.setattr(plan, "LONG_RUN", 0)
    monkeypatch.setattr(forecast, "encode", lambda _, __, embeddings: tried.append(embeddings))
    shortlist = ["search=shortlist", "search.min_words=1", "projection=pca", "projection.dimensions=8"]
    assert bovw("run", "-m", *tiny, *shortlist, "codebook.size=8,16", "encoder=hard,soft").status == 0
    vocabularies = [each.vocabularies[0] for each in tried[0]]
    assert [len(set(part)) for part in zip(*vocabularies, strict=True)] == [1, 1, 2]
    assert len(vocabularies) == 4


def test_the_forecast_is_not_misled_by_a_tiny_or_a_flat_image(rng):
    images = [rng.integers(0, 256, (side, side), np.uint8) for side in (8, 70, 110, 48, 64)]
    images[1][:, 10:] = 0  # the one whose size is nearest the mean
    pictures = list(map(Picture.of, images))
    assert forecast.typical_pictures(pictures, Description(Reader(), Phow())) == [pictures[4]]


def test_a_forecast_from_several_pictures_is_that_from_one_if_they_cost_the_same(bovw, tiny, monkeypatch):
    def minutes(pictures_a_trial):
        monkeypatch.setattr(forecast, "PICTURES_A_TRIAL", pictures_a_trial)
        tried = min(1 + 15 // pictures_a_trial, forecast.MOST_TRIED)
        monkeypatch.setattr(forecast, "_time", lambda work: (60 * tried, work()))
        monkeypatch.setenv("BOVW_CACHE", f"cache{tried}")
        return int(re.search(r"take about (\d+) min", bovw("run", *tiny, "workers=1").err)[1])

    monkeypatch.setattr(plan, "LONG_RUN", 0)
    assert minutes(1) == minutes(500) > 60


STAGES = ["features", "search", "codebooks", "encoders", "classify", "scoring"]
LAYERS = [
    "images",
    "datasets",
    *STAGES,
    "models",
    "contract",
    "settings",
    "records",
    "run",
    "report",
    "papers",
    "estimators",
    "plotting",
    "cli",
]
SOURCES = sorted(Path(pipeline.__file__).parent.rglob("*.py"))


def test_each_folder_imports_only_from_those_before_it():
    root, wrong = Path(pipeline.__file__).parent, []
    for path in SOURCES:
        own = path.relative_to(root).parts[0].removesuffix(".py")
        allowed = LAYERS[: LAYERS.index(own) + 1] if own in LAYERS else []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pipeline.") and not own.startswith("__"):
                wrong += [(path.name, node.module)] * (node.module.split(".")[1] in set(LAYERS) - set(allowed))
    assert not wrong


def test_every_public_class_and_function_has_a_docstring():
    definitions = [(path, node) for path in SOURCES for node in ast.parse(path.read_text()).body]
    public = [(path, node) for path, node in definitions if not getattr(node, "name", "_").startswith("_")]
    assert not [f"{path.name}: {node.name}" for path, node in public if not ast.get_docstring(node)]
