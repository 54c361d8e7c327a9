"""Smoke tests of the four tables, on real images where they are at hand."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline.datasets import Source
from pipeline.datasets.benchmarks import BENCHMARKS, Benchmark
from pipeline.papers.layout import Layout
from pipeline.records import Run
from pipeline.scoring import average_precision, class_recalls
from pipeline.settings import composer

SMALL = ["preset.step=10", "preset.words=0.02", "preset.sample=0.005"]


def cells(folder):
    lines = csv.DictReader(Path(folder, "table.csv").read_text().splitlines())
    return {(line["row"], line["metric"]): line for line in lines}


def score(arrays, order):
    if "scores" in arrays:
        return 100 * np.mean(
            [average_precision(*pair) for pair in zip(arrays["labels"][order].T, arrays["scores"].T, strict=True)]
        )
    return 100 * class_recalls(arrays["truth"][order], arrays["predicted"], len(arrays["classes"])).mean()


@pytest.mark.parametrize(
    ("table", "data", "rows", "runs"),
    [
        ("table1", "voc2007", ["svm.C=2.8"], 11),
        ("waf-table1", "caltech101", ["experiment=vq_2048,scspm_1024", "time_encoding=false"], 10),
        ("waf-table2", "caltech101", ["experiment=llc_400"], 5),
        ("waf-table3", "voc2007", ["time_encoding=false"], 5),
    ],
)
def test_every_run_scores_clearly_above_shuffled_labels(bovw, real_set, rng, table, data, rows, runs):
    source = f"dataset.root={real_set(data)}" if real_set(data) else "dataset=demo"
    small = ["preset=smoke", "preset.step=10", "preset.words=0.025", "preset.sample=0.002"]
    assert bovw("reproduce", table, *small, source, *rows).status == 0
    assert not Path("results").exists()
    (folder,) = Path("outputs", table).iterdir()
    filled = [(cell, line) for cell, line in cells(folder).items() if line["ours"]]
    means = {row: float(line["ours"]) for (row, metric), line in filled if metric in ("mAP", "accuracy")}
    assert len(means) == runs
    assert not any(line["published"] for line in cells(folder).values())
    for row, mean in means.items():
        arrays = dict(np.load(folder / row / "scores.npz"))
        shuffled = [score(arrays, rng.permutation(len(arrays["images"]))) for _ in range(20)]
        assert mean == pytest.approx(score(arrays, slice(None)), abs=0.006)
        assert np.mean(shuffled) + 4 * np.std(shuffled) < mean < 100, row


def test_columns_fill_an_existing_table_but_are_always_computed(bovw, small_demo, same_scores):
    bovw("demo", *SMALL, "experiment=km_hard", "output=table")
    assert cells("table")["km_vlad", "mAP"]["ours"] == ""
    shutil.copytree("table/km_hard", "alone")
    bovw("demo", *SMALL, "experiment=km_vlad", "output=table")
    assert {row for (row, _), line in cells("table").items() if line["ours"]} == {"km_hard", "km_vlad"}
    assert "not VOC" in Path("table/table.md").read_text()

    shutil.rmtree("cache")
    shutil.copy("table/km_vlad/scores.npz", "table/km_hard/scores.npz")
    bovw("demo", *SMALL, "experiment=km_hard,km_soft", "output=table")
    same_scores("alone", "table/km_hard")

    bovw("demo", *SMALL, "experiment=km_hard", "output=table", "seed=1")
    assert {row for (row, _), line in cells("table").items() if line["ours"]} == {"km_hard"}


def test_published_figures_are_found_by_row_and_metric():
    assert Layout.read("table1").published["fisher", "mAP"] == 61.69
    assert Layout.read("waf-table1").published["llc_2048/after", "size"] == 968
    assert Layout.read("waf-table3").published["after", "sheep"] == 26.8


def test_a_table_with_no_rows_of_its_own_repeats_another_under_its_overrides():
    layout = Layout.read("readings-waf-scene15")
    assert layout.rows == Layout.read("readings-waf-caltech101").rows
    assert composer.Composer().experiment([*layout.overrides, *layout.rows["after"]]).dataset.name == "scene15"


@pytest.fixture(scope="module")
def small_paper(tmp_path_factory):
    """One copy for all tests, since composed settings are remembered by their folder."""
    conf = shutil.copytree(composer.CONF, tmp_path_factory.mktemp("small") / "conf")
    (conf / "preset/paper.yaml").write_text(
        "{name: paper, words: 0.04, sample: 0.01, step: 2, splits: 1, subset: false, train_per_class: 5}"
    )
    return conf


@pytest.fixture
def as_scene15(textures, small_paper, monkeypatch):
    """Make the textures stand in for the whole benchmark, and the smoke preset for the paper's."""
    true = Source().read(textures)
    monkeypatch.setitem(
        BENCHMARKS, "scene15", Benchmark("scene15", 30, 3, true.fingerprint, true.label_fingerprint, ())
    )
    monkeypatch.setattr(composer, "CONF", small_paper)
    return ["waf-table2", f"dataset.root={textures}", "experiment=vq_400/before"]


@pytest.mark.parametrize(
    ("change", "named"),
    [("preset.words=0.05", "codebook.size=20"), ("seed=1", "seed=1"), ("encoder=soft", "vq_400 with encoder=Soft")],
)
def test_only_the_papers_settings_are_written_to_results(bovw, as_scene15, change, named):
    assert bovw("reproduce", *as_scene15, "workers=1", "seed=0").status == 0
    before = {path: path.read_bytes() for path in Path("results").rglob("*.*")}
    assert b"at the paper's settings" in before[Path("results/waf-table2/paper/table.md")]

    printed = bovw("reproduce", *as_scene15, change).out
    assert named in printed
    assert "CHANGED" in printed
    assert "paper's settings" not in printed
    assert "choose another output" in bovw("reproduce", *as_scene15, change, "output=results/waf-table2/paper").err
    assert bovw("run", "dataset=demo", "output=results/waf-table2/paper/vq_400/before").status == 1
    assert before == {path: path.read_bytes() for path in Path("results").rglob("*.*")}


def test_a_papers_table_shows_its_further_seeds(bovw, as_scene15):
    layout = Layout.read("waf-table2")
    same = [*layout.overrides, *layout.rows["vq_400/before"], as_scene15[1]]
    bovw("run", "-m", *same, "seed=1,2", "output=results/controls/seeds")
    bovw("run", *same, "seed=3", "encoder=soft", "output=results/controls/another")
    assert bovw("reproduce", *as_scene15).status == 0
    folders = ("waf-table2/paper/vq_400/before", "controls/seeds/0", "controls/seeds/1")
    scores = [Run(Path("results", folder)).value for folder in folders]
    line = " | ".join(f"{value:.2f}" for value in (*scores, np.mean(scores), np.std(scores, ddof=1)))
    assert f"| vq_400/before | {line} |" in Path("results/waf-table2/paper/table.md").read_text()


def test_a_users_own_table_with_and_without_published_figures(bovw, textures):
    Path("mine/table").mkdir(parents=True)
    shared = f"[dataset=folder, dataset.root={textures}, preset=smoke, sample.size=2000]"
    Path("mine/table/sizes.yaml").write_text(
        f"overrides: {shared}\nrows: {{few: [codebook.size=2], many: [codebook.size=16]}}"
    )
    assert "(" not in bovw("reproduce", "sizes", "--config-dir", "mine").out.splitlines()[-9]
    Path("mine/table/sizes.csv").write_text("metric,many\naccuracy,12.5\n")
    assert "(12.50)" in bovw("reproduce", "sizes", "--config-dir", "mine").out
    assert not Path("results").exists()
    Path("mine/table/sizes.yaml").write_text("rows: {../up: []}")
    assert "cannot name a row" in bovw("reproduce", "sizes", "--config-dir", "mine").err


def test_a_user_adds_a_row_to_ours_and_sees_the_committed_ones_beside_it(bovw, as_scene15):
    bovw("reproduce", *as_scene15)
    Path("mine/table").mkdir(parents=True)
    Path("mine/table/more.yaml").write_text("extends: waf-table2\nrows: {soft: [experiment=vq, encoder=soft]}")
    assert bovw("reproduce", "more", as_scene15[1], "experiment=soft", "--config-dir", "mine").status == 0
    (folder,) = Path("outputs/more").iterdir()
    assert {row for (row, _), line in cells(folder).items() if line["ours"]} == {"vq_400/before", "soft"}
    assert cells(folder)["vq_400/before", "accuracy"]["published"]
    assert [path.name for path in Path("results").iterdir()] == ["waf-table2"]
