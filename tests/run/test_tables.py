"""Smoke tests of the four tables, on real images where they are at hand."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline.report.tables import published
from pipeline.scoring import average_precision, class_recalls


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
    ("table", "data", "runs"),
    [
        ("table1", "voc2007", 11),
        ("waf-table1", "caltech101", 25),
        ("waf-table2", "caltech101", 25),
        ("waf-table3", "voc2007", 5),
    ],
)
def test_every_run_scores_clearly_above_shuffled_labels(bovw, real_set, rng, table, data, runs):
    source = f"dataset.root={real_set(data)}" if real_set(data) else "dataset=demo"
    assert bovw("reproduce", table, "preset=smoke", source).status == 0
    assert not Path("results").exists()
    (folder,) = Path("outputs", table).iterdir()
    means = {row: float(line["ours"]) for (row, metric), line in cells(folder).items() if metric in ("mAP", "accuracy")}
    assert len(means) == runs
    assert not any(line["published"] for line in cells(folder).values())
    for row, mean in means.items():
        arrays = dict(np.load(folder / row / "scores.npz"))
        shuffled = [score(arrays, rng.permutation(len(arrays["images"]))) for _ in range(20)]
        assert mean == pytest.approx(score(arrays, slice(None)), abs=0.006)
        assert np.mean(shuffled) + 4 * np.std(shuffled) < mean < 100, row


def test_columns_fill_an_existing_table_but_are_always_computed(bovw, same_scores):
    bovw("demo", "experiment=km_hard", "output=table")
    assert cells("table")["km_vlad", "mAP"]["ours"] == ""
    shutil.copytree("table/km_hard", "alone")
    bovw("demo", "experiment=km_vlad", "output=table")
    assert {row for (row, _), line in cells("table").items() if line["ours"]} == {"km_hard", "km_vlad"}
    assert "not VOC" in Path("table/table.md").read_text()

    shutil.rmtree("cache")
    shutil.copy("table/km_vlad/scores.npz", "table/km_hard/scores.npz")
    bovw("demo", "experiment=km_hard,km_soft", "output=table")
    same_scores("alone", "table/km_hard")

    bovw("demo", "experiment=km_hard", "output=table", "seed=1")
    assert {row for (row, _), line in cells("table").items() if line["ours"]} == {"km_hard"}


def test_published_figures_are_found_by_row_and_metric():
    assert published("table1")["fisher", "mAP"] == 61.69
    assert published("waf-table1")["llc_2048/after", "size"] == 968
    assert published("waf-table3")["after", "sheep"] == 26.8
