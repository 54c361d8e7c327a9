import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline.encoders import Hard
from pipeline.errors import InputError
from pipeline.features import Reduction
from pipeline.images import Picture, Reader
from pipeline.models.file import load_classifier
from pipeline.run import learning, plan
from pipeline.settings import Composer
from pipeline.settings.composer import CONF


def test_a_run_writes_its_three_files(bovw, tiny):
    result = bovw("run", *tiny, "output=out")
    metrics = dict(csv.reader(Path("out/metrics.csv").read_text().splitlines()))
    record, arrays = json.loads(Path("out/run.json").read_text()), np.load("out/scores.npz")
    assert list(metrics) == ["metric", "brick", "grass", "gravel", "accuracy"]
    right = [
        name.split("/")[0] == arrays["classes"][p]
        for name, p in zip(arrays["images"], arrays["predicted"], strict=True)
    ]
    assert float(metrics["accuracy"]) == pytest.approx(100 * np.mean(right), abs=0.005)
    assert np.mean(right) > 0.6
    assert metrics["accuracy"] in result.out
    assert record["settings"]["codebook"]["size"] == 16
    assert {"seed", "versions", "commit", "hardware", "data", "seconds", "peak_memory_gb"} <= record.keys()


@pytest.mark.parametrize(
    "overrides",
    [
        "kernel=chi2 features=patch_sift encoder=soft",
        "kernel=exp_chi2 encoder=llc codebook=purity_agglomerative",
        "kernel=intersection encoder=sparse encoder.density=true pyramid=none",
        "experiment=fisher pruning=waf pruning.size=9 pruning.criterion=affinity sample.tailored=true",
        "experiment=km_vlad codebook=dictionary mirror=true colour=statistics projection.root=true",
        "search=shortlist search.min_words=8 experiment=km_soft",
        "svm.primal_above=0 experiment=super_vector",
        "experiment=best",
    ],
)
def test_stages_combine_freely_and_the_saved_model_gives_the_runs_scores(bovw, tiny, textures, overrides):
    rows = [f"{path.relative_to(textures)},{path.parent.name}" for path in sorted(textures.glob("*/*"))]
    (textures / "labels.csv").write_text(
        "\n".join(["path,label", *rows, *(row.replace(",grass", ",brick") for row in rows[10:14])])
    )
    assert (
        bovw(
            "run", *tiny, f"dataset.root={textures}/labels.csv", *overrides.split(), "save_model=true", "output=out"
        ).status
        == 0
    )
    shutil.rmtree("cache")
    model, arrays = load_classifier("out/model.bovw"), np.load("out/scores.npz")
    scores = model.scores([Picture(name, textures / name) for name in arrays["images"]])
    np.testing.assert_allclose(scores, arrays["scores"], atol=1e-4)
    assert json.loads(Path("out/run.json").read_text())["result"]["value"] > 60


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("codebook.sise=3", "did you mean codebook.size"),
        ("codebok.size=3", "did you mean codebook"),
        ("sed=3", "did you mean seed"),
        ("codebook.size=0", "codebook.size=0"),
        ("codebook.size=many", "codebook.size=many"),
        ("codebook.size=4,8", "-m"),
        ("workers=0", "workers=0"),
        ("svm.C=-1", "svm.C"),
        ("experiment=nonesuch", "km_hard"),
        ("evaluate=train", "validation"),
        ("encoder=fisher kernel=linear", "codebook=gmm"),
        ("encoder=vlad", "negative"),
        ("experiment=km_vlad encoder.density=true", "encoder.density"),
        ("pruning.size=4", "pruning=none"),
        ("pruning=waf pruning.size=17", "pruning.size=17"),
        ("projection.dimensions=200", "128"),
        ("experiment=best colour_dimensions=97", "colour_dimensions=97"),
        ("encoder=soft codebook.size=3", "neighbours"),
        ("name=a(b", "quoting"),
        ("encoder._target_=os.system", "not a stage"),
    ],
)
def test_bad_settings_get_one_line_before_any_image_is_read(bovw, tiny, monkeypatch, overrides, cause):
    monkeypatch.delattr(Reader, "decode")
    result = bovw("run", *tiny, *overrides.split())
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert cause in result.err


def test_too_few_descriptors_or_words_name_the_setting(bovw, tiny):
    assert "chi2_map" in bovw("run", *tiny, "kernel=chi2", "svm.primal_above=5").err
    assert "codebook.size=1900" in bovw("run", *tiny, "features.step=40", "codebook.size=1900").err
    assert (
        "pruning.threshold=0.001" in bovw("run", *tiny, "pruning=waf", "pruning.near=9", "pruning.threshold=0.001").err
    )


def test_every_unreadable_image_is_listed(bovw, tiny, textures):
    (textures / "brick/empty.jpg").touch()
    (textures / "grass/page.jpg").write_text("<html>")
    (textures / "grass/gone.jpg").symlink_to("nowhere")
    (textures / "brick/0.png").unlink()
    (textures / "brick/0.png").symlink_to("nowhere")
    result = bovw("run", *tiny)
    assert result.status == 1
    assert all(name in result.err for name in ("empty.jpg", "page.jpg", "gone.jpg", "brick/0.png"))


def test_workers_location_and_disk_budget_change_no_score(bovw, tiny, textures, monkeypatch, same_scores):
    common = [*tiny, "experiment=pac_tailored_vlad"]
    bovw("run", *common, "workers=1", "output=one")
    odd = shutil.copytree(textures, Path("café (1),a=b", "猫 ${x} 'y'"))
    monkeypatch.setenv("BOVW_CACHE", "other")
    assert bovw("run", *common, f"dataset.root={odd}", "workers=3", "disk_gb=0.0001", "output=two (2)").status == 0
    same_scores("one", "two (2)")
    assert not list(Path("other/vectors").iterdir())


def test_nothing_is_learned_from_test_images(bovw, tiny, textures):
    for path in textures.glob("*/*"):
        (folder := Path("set", "train" if path.stem < "6" else "test", path.parent.name)).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(path, folder)
    for name in ("before", "after"):
        bovw("run", *tiny, "dataset.root=set", "experiment=pkm_hard_density", "save_model=true", f"output={name}")
        shutil.rmtree("cache")
        for number, path in enumerate(list(Path("set/test").glob("*/*"))[::2]):
            path.rename(f"set/test/brick/{name}{number}.png")
    before, after = np.load("before/model.bovw"), np.load("after/model.bovw")
    assert all(np.array_equal(before[name], after[name]) for name in before.files)


def test_only_a_changed_image_label_or_setting_is_recomputed(bovw, tiny, textures, monkeypatch):
    passes = []
    monkeypatch.setattr(plan, "embed", lambda *given, embed=plan.embed: passes.append(1) or embed(*given))

    def encodes(*overrides):
        passes.clear()
        assert bovw("run", *tiny, *overrides).status == 0
        return bool(passes)

    assert [encodes(), encodes(), encodes("svm.C=3"), encodes("workers=1")] == [True, False, False, False]
    assert all(map(encodes, ["seed=1", "image.side=70", "pyramid.norm=l2", "features.step=7", "codebook.iterations=2"]))
    (textures / "brick/0.png").rename(textures / "grass/moved.png")
    assert encodes()
    (textures / "brick/1.png").write_bytes((textures / "brick/1.png").read_bytes() + b"\0")
    assert encodes()


def test_a_disk_too_small_stops_the_run_at_once(bovw, tiny, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, 1000))
    monkeypatch.delattr(learning, "draw_samples")
    assert "BOVW_CACHE" in bovw("run", *tiny).err


def test_a_class_without_test_positives_is_left_out_of_the_mean(bovw, tiny, textures):
    rows = [
        f"{p},{p.parent.name}|any{p.stem > '2'},{'test' if p.stem in '09' and 'gravel' not in str(p) else 'train'}"
        for p in textures.glob("*/*")
    ]
    Path("labels.csv").write_text("\n".join(["path,label,split", *rows]))
    assert "'gravel' has no test positives" in bovw("run", *tiny, "dataset.root=labels.csv", "output=out").err
    *values, mean = (value for _, value in list(csv.reader(Path("out/metrics.csv").read_text().splitlines()))[1:])
    assert values[-1] == ""
    assert float(mean) == pytest.approx(np.mean([float(value) for value in values[:-1]]), abs=0.01)


def test_each_column_has_the_papers_settings():
    composer = Composer()
    for name, expected in {
        "km_hard": "KMeans 4000 Hard Chi2Map",
        "km_soft": "KMeans 4000 Soft Chi2Map",
        "pkm_hard": "PurityKMeans 4000 Hard Chi2Map balanced",
        "pkm_hard_density": "PurityKMeans 4000 Hard Chi2Map balanced density",
        "pkm_tailored_hard_density": "PurityKMeans 4000 Hard Chi2Map balanced tailored density",
        "pac_tailored_hard_density": "PurityAgglomerative 4000 Hard Chi2Map balanced tailored density",
        "pac_tailored_soft_density": "PurityAgglomerative 4000 Soft Chi2Map balanced tailored density",
        "super_vector": "KMeans 1024 SuperVector Linear",
        "fisher": "GaussianMixture 256 Fisher Hellinger",
        "km_vlad": "KMeans 256 Vlad Linear whiten",
        "pac_tailored_vlad": "PurityAgglomerative 256 Vlad Linear balanced tailored whiten",
    }.items():
        r = composer.experiment([f"experiment={name}"])
        flags = [
            flag
            for stage in (r.sample, r.encoder, r.projection)
            for flag, value in stage
            if value is True and flag != "intra"
        ]
        assert [r.codebook.kind(), str(r.codebook.size), r.encoder.kind(), r.kernel.kind(), *flags] == expected.split()
        assert (r.sample.size, r.features.step, r.image.rows, r.search) == (1_000_000, 3, 480, None)


@pytest.mark.parametrize("experiment", ["compact", "best", "llc", "vq"])
def test_choosing_a_pyramid_replaces_the_experiments_own(experiment):
    assert Composer().experiment([f"experiment={experiment}", "pyramid=none"]).pyramid.grids == ((1, 1),)


@pytest.mark.parametrize("experiment", ["compact", "best"])
def test_a_chosen_stage_keeps_only_the_experiments_keys_that_it_has(experiment):
    def recipe(*overrides):
        return Composer().experiment([f"experiment={experiment}", "dataset=caltech101", *overrides])

    assert recipe("colour=none").colour is None
    assert recipe("projection=none").projection == Reduction()
    assert recipe("projection=none", "projection.root=true").projection == Reduction(root=True)
    assert recipe("features=patch_sift").features.kind() == "PatchSift"
    assert recipe("encoder=hard").encoder == recipe("encoder._target_=pipeline.encoders.Hard").encoder == Hard()
    assert recipe("codebook=kmeans", "encoder=vlad").codebook.size == recipe().codebook.size
    with pytest.raises(InputError, match=r"no setting encoder\.intra"):
        recipe("encoder=hard", "encoder.intra=true")
    with pytest.raises(InputError, match="no effect"):
        recipe("colour=none", "colour.step=3")


def test_each_ingredient_of_best_can_be_left_out():
    names = [path.stem for path in (CONF / "without").iterdir()]
    recipes = {name: Composer().experiment(["experiment=best", f"without={name}"]) for name in names}
    assert len({(each.recipe, each.svm) for each in recipes.values()}) == len(names) == 10
    assert recipes["nothing"] == Composer().experiment(["experiment=best"])


def test_stored_vectors_and_kernels_stay_within_the_disk_budget(bovw, tiny):
    """Short vectors, so that the kernel matrices are most of it."""
    sweep = ["codebook.size=2", "pyramid=none", "seed=range(8)", "disk_gb=0.000006"]
    assert bovw("run", "-m", *tiny, *sweep).status == 0
    assert not list(Path("cache/vectors").iterdir())


def test_help_loads_nothing_heavy():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pipeline", "--help"], capture_output=True, text=True
    )
    assert "reproduce" in loaded.stdout
    assert not any(name in loaded.stderr for name in ("numba", "sklearn", "numpy"))
