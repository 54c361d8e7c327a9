import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.report.sweeps import Means, unbeaten

RESULTS = Path(__file__).parents[2] / "results"


def test_seeds_are_one_method_named_by_what_varies(bovw, tiny):
    bovw("run", "-m", *tiny, "codebook.size=2,32", "seed=0,1,2", "output=sweep")
    shutil.copytree("sweep/0", "again")
    result = bovw("compare", "sweep", "again", "--output", "out", "--baseline", "codebook.size=32")
    table, jobs = (
        pd.read_csv("out/comparison.csv"),
        pd.read_csv("sweep/summary.csv").groupby("codebook.size")["accuracy"],
    )
    assert list(table) == ["method", "runs", "mean", "deviation", "difference", "low", "high"]
    assert table[["method", "runs"]].to_numpy().tolist() == [["codebook.size=2", 3], ["codebook.size=32", 3]]
    np.testing.assert_allclose(table[["mean", "deviation"]], jobs.agg(["mean", "std"]), atol=0.011)
    assert table["low"][0] < table["difference"][0] == pytest.approx(-np.diff(table["mean"])[0], abs=0.011)
    assert "baseline" in result.out
    assert Path("out/comparison.pdf").read_bytes().startswith(b"%PDF")
    assert "codebook.size=32" in bovw("compare", "sweep", "--output", "out", "--baseline", "nonesuch").err

    means = Means(pd.read_csv("sweep/summary.csv"))
    np.testing.assert_allclose(means.plot().axes[0].lines[0].get_ydata().astype(float), jobs.mean())


def test_a_real_gain_is_told_from_noise_and_a_slight_one_is_not(bovw):
    rows = [RESULTS / "table1/quick" / row for row in ("km_hard", "fisher", "pkm_hard")]
    lines = bovw("compare", *rows, "--output", "out").out.splitlines()
    assert "counts only the images" in lines[0]
    assert [line.split("  ")[-1].strip() for line in lines[3:]] == ["baseline", "better", "cannot be told from noise"]


def test_runs_on_different_images_are_never_paired_in_silence(bovw, tiny, textures):
    bovw("run", *tiny, "output=a")
    bovw("run", *tiny, "encoder=soft", "seed=1", "output=b")
    assert "different splits" in bovw("compare", "a", "b", "--output", "out").out
    bovw("run", *tiny, "evaluate=validation", "output=c")
    assert "different parts" in bovw("compare", "a", "c", "--output", "out").err
    (textures / "brick/0.png").unlink()
    bovw("run", *tiny, "output=d")
    assert "different images" in bovw("compare", "a", "d", "--output", "out").err


def test_names_stay_text_and_the_latex_compiles(bovw):
    for row, name in {"km_hard": "=a_b&c 50%", "fisher": "[<b>]#"}.items():
        shutil.copytree(RESULTS / "table1/quick" / row, row)
        record = json.loads(Path(row, "run.json").read_text())
        record["settings"]["name"] = name
        Path(row, "run.json").write_text(json.dumps(record))
    bovw("compare", "km_hard", "fisher", "--output", "out")
    assert "'=a_b&c" in Path("out/comparison.csv").read_text()
    assert "<b>" not in Path("out/comparison.md").read_text()
    assert r"=a\_b\&c 50\% &" in Path("out/comparison.tex").read_text()
    if shutil.which("pdflatex"):
        paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{out/comparison}\end{document}"
        subprocess.run(["pdflatex", "-halt-on-error", paper], check=True, capture_output=True)


def test_a_sweep_marks_the_settings_that_nothing_beats_on_both(bovw, tiny):
    costs, scores = np.array([1, 2, 2, 3, 4, 1]), np.array([50, 60, 55, 60, 70, 50])
    assert unbeaten(costs, scores).tolist() == [True, True, False, False, True, True]
    bovw("run", "-m", *tiny, "codebook.size=2,16", "time_encoding=true", "output=out")
    assert Path("out/tradeoffs.png").exists()
