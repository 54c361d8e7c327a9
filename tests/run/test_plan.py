"""What a plan chooses, shares and keeps."""

import json
import os
import resource
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.svm import SVC

from pipeline import BagOfWordsClassifier, BagOfWordsTransformer, parallel
from pipeline.codebooks import KMeans
from pipeline.datasets import Dataset
from pipeline.records import Run
from pipeline.run import plan
from pipeline.run.cache import Cache, size_of


def learned(folder="out"):
    return json.loads(Path(folder, "run.json").read_text())["learned"][0]


@pytest.mark.parametrize("more", [[], ["svm.primal_above=0"], ["experiment=km_vlad", "sample.tailored=true"]])
def test_the_c_that_does_best_on_held_out_images_is_chosen(bovw, small_demo, more):
    bovw(
        "run",
        "dataset=demo",
        "preset=smoke",
        "features.step=12",
        "codebook.size=16",
        "sample.size=3000",
        "svm.C=[0.001,30,0.002]",
        *more,
        "output=out",
    )
    merits = learned()["held_out_by_C"]
    assert merits[str(learned()["C"])] == max(merits.values()) > min(merits.values())


@pytest.mark.parametrize("primal_above", [100, 0])
def test_the_svms_are_those_of_the_denoised_kernel(textures, primal_above):
    paths, labels = sorted(textures.glob("gr*/*")), np.arange(20) % 2
    overrides = ["preset=smoke", f"svm.primal_above={primal_above}", "svm.epochs=60"]
    classifier = BagOfWordsClassifier(overrides=overrides, calibrate=False).fit(paths, labels)
    vectors = BagOfWordsTransformer(overrides=overrides[:1]).fit_transform(paths)
    gram = vectors @ vectors.T

    def expected(share):
        lowered = gram - share * np.linalg.eigvalsh(gram)[0] * np.eye(20)
        return SVC(C=10, kernel="precomputed", tol=1e-5).fit(lowered, labels).decision_function(gram)

    assert (
        abs(classifier.decision_function(paths) - expected(0.7)).max()
        < 0.1
        < abs(expected(0) - expected(0.7)).max() / 3
    )


@pytest.fixture
def peak(monkeypatch):
    """The most bytes of vectors and kernel matrices that were on disk at once."""
    sizes, store = [0], Cache.store

    def watched(cache, key, value):
        store(cache, key, value)
        sizes.append(size_of(cache.root / "vectors"))

    monkeypatch.setattr(Cache, "store", watched)
    return lambda: max(sizes)


def test_vectors_never_pass_the_disk_budget_within_a_sweep(bovw, tiny, peak):
    assert bovw("run", "-m", *tiny, "seed=range(8)", "disk_gb=0.00003").status == 0
    assert 15_000 < peak() <= 31_000  # a job takes 8.6 kB, and files have headers


def test_earlier_runs_vectors_make_room_oldest_first(bovw, tiny, peak):
    folders = []
    for seed in range(4):
        assert bovw("run", *tiny, f"seed={seed}", "disk_gb=0.00004").status == 0
        folders += set(Path("cache/vectors").iterdir()) - set(folders)
    assert peak() <= 41_000
    assert [folder.exists() for folder in folders] == [False, False, True, True]


def test_a_sweep_over_a_kernels_gamma_encodes_each_image_once(bovw, tiny, monkeypatch):
    counts = []
    monkeypatch.setattr(
        plan, "embed", lambda *given, embed=plan.embed: counts.append(len(given[0]) * len(given[1])) or embed(*given)
    )
    assert bovw("run", "-m", *tiny, "kernel=exp_chi2", "kernel.gamma=0.5,1,2", "output=out").status == 0
    assert sum(counts) == 30
    assert len({np.load(f"out/{job}/scores.npz")["margin"].tobytes() for job in range(3)}) == 3


def test_a_test_pass_resumes_though_its_vectors_are_not_kept(bovw, small_demo, monkeypatch, same_scores):
    run = "run dataset=demo preset=smoke features.step=12 codebook.size=16 sample.size=2000 workers=1 disk_gb=1e-6"
    scored, score = [], plan._score

    def watched(*given):
        if len(scored) == 2:
            scored.append(None)
            raise KeyboardInterrupt
        scored.append(tuple(picture.name for picture in given[-1].pictures))
        return score(*given)

    monkeypatch.setattr(plan, "_score", watched)
    assert bovw(*run.split(), "svm.C=1", "output=resumed").status != 0
    with Cache.default().using(f"vectors/{folder.name}" for folder in Path("cache/vectors").iterdir()):
        assert bovw(*run.split(), "svm.C=0.01", "output=other").status == 0
    before, scored[3:] = scored[:2], []
    assert bovw(*run.split(), "svm.C=1", "output=resumed").status == 0
    assert scored[3:]
    assert not set(before) & set(scored[3:])
    assert size_of(Path("cache/vectors")) == 0

    monkeypatch.setenv("BOVW_CACHE", "empty")
    for folder, cost in (("resumed", 1), ("other", 0.01)):
        bovw(*run.split(), f"svm.C={cost}", "disk_gb=1", "output=expected")
        same_scores(folder, "expected")


def test_split_seed_fixes_the_split_while_seed_varies_the_codebook(bovw, tiny):
    bovw("run", "-m", *tiny, "dataset.split_seed=null,5", "seed=0,1", "output=out")
    tested = [tuple(np.load(f"out/{job}/scores.npz")["images"]) for job in range(4)]
    assert (tested[0] != tested[1], tested[2] == tested[3]) == (True, True)
    assert learned("out/2")["purity"] != learned("out/3")["purity"]


def test_a_third_channel_has_its_own_stages_and_weight(bovw, tiny):
    extra = ["channels.patches.features=patch_sift", "channels.patches.codebook.size=5", "channels.patches.weight=0.25"]
    assert bovw("run", *tiny, "experiment=compact", *extra, "save_model=true", "output=out").status == 0
    assert {name: facts["words"] for name, facts in learned()["further_channels"].items()} == {
        "colour": 16,
        "patches": 5,
    }
    transformer = BagOfWordsTransformer.load("out/model.bovw")
    (vector,), layout = transformer.transform(["textures/brick/0.png"]), transformer.embedder_.layout()
    lengths = np.sqrt(np.bincount(layout.channel, vector**2))
    np.testing.assert_allclose(lengths / lengths[0], [1, 0.5, 0.25], rtol=1e-4)


def test_an_images_vector_does_not_depend_on_its_batch(bovw):
    settings = "codebook=gmm encoder=vlad kernel=hellinger pyramid=none mirror=true projection=whiten"
    settings += " codebook.size=17 sample.size=2000 features.step=12"
    assert bovw("run", "dataset=demo", *settings.split(), "save_model=true", "output=out").status == 0
    arrays, pictures = np.load("out/scores.npz"), {p.name: p for p in Dataset(name="demo").load().pictures}
    scores = BagOfWordsClassifier.load("out/model.bovw").decision_function(
        [pictures[n].source for n in arrays["images"]]
    )
    np.testing.assert_allclose(scores, arrays["scores"], atol=1e-4)


@pytest.mark.parametrize("name", ["metrics.csv", "run.json", "scores.npz", "model.bovw"])
def test_a_strangers_file_in_the_output_is_refused_before_the_work(bovw, tiny, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert name in bovw("run", *tiny, "output=out").err
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]
    assert not Path("cache/samples").exists()


def test_an_earlier_runs_model_is_replaced_only_by_a_new_one(bovw, tiny):
    statuses = [bovw("run", *tiny, f"save_model={on}", "output=out").status for on in ("true", "false", "true")]
    assert statuses == [0, 1, 0]


@pytest.mark.slow
def test_a_wide_sweep_needs_few_open_files(spawn, tiny):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    process = spawn(
        "run", "-m", *tiny, "codebook.size=range(2,47)", "svm.C=1", "codebook.iterations=1", preexec_fn=limit
    )
    assert process.wait() == 0, process.stderr.read()


def test_threads_follow_a_containers_quota(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    assert parallel.thread_count() == 1


def test_a_class_name_that_is_not_utf8_is_shown(bovw, tiny, textures):
    (textures / "brick").rename(textures / os.fsdecode(b"caf\xe9"))
    assert [bovw("run", *tiny, "output=out").status, bovw("report", "out").status] == [0, 0]
    assert r"caf\xe9" in Path("out/metrics.csv").read_text()


def test_with_mirroring_an_image_and_its_mirror_image_have_one_vector(textures, photo):
    def gap(mirror):
        transformer = BagOfWordsTransformer(codebook_size=4, overrides=["preset=smoke", f"mirror={mirror}"])
        return np.linalg.norm(np.subtract(*transformer.fit([photo]).transform([small, small[:, ::-1]])))

    small = photo[:80, :100]
    assert gap(True) < 1e-3 < 0.5 < gap(False)


def test_the_range_of_deep_images_comes_from_the_training_images_alone(bovw, textures):
    for file in sorted(textures.glob("*/*")):
        part, gain = ("test", 6) if file.stem < "3" else ("train", 4)
        Path("deep", part, file.parent.name).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"deep/{part}/{file.parent.name}/{file.name}", cv2.imread(str(file), 0).astype("u2") * gain)
    settings = ["dataset=folder", "dataset.root=deep", "preset=smoke", "codebook.size=8", "sample.size=2000"]
    assert bovw("run", *settings, "save_model=true", "output=out").status == 0
    (embedding,) = BagOfWordsTransformer.load("out/model.bovw").embedder_.embeddings
    assert embedding.vocabularies[0].reader.learned_range == (0, 1023)


EDITED = """
from pipeline.encoders import Hard

class Mine(Hard):
    def finish(self, statistics, counts, codebook):
        return {}
"""


@pytest.mark.slow
def test_an_edit_to_a_users_stage_meets_no_stale_entry(spawn, tiny):
    for folder, result in (("before", "statistics"), ("after", "statistics * 0 + 1")):
        Path("mine.py").write_text(EDITED.format(result))
        spawn("run", *tiny, "encoder._target_=mine.Mine", f"output={folder}").communicate()
    assert Run(Path("before")).value > 50 > Run(Path("after")).value


def test_each_split_has_a_codebook_seed_of_its_own(bovw, tiny, monkeypatch):
    seeds, fit = [], KMeans.fit
    monkeypatch.setattr(KMeans, "fit", lambda *given: seeds.append(given[3]) or fit(*given))
    assert bovw("run", *tiny, "dataset.train_per_class=4", "dataset.splits=3", "seed=7").status == 0
    assert sorted(seeds) == [7, 1007, 2007]
