import os
from pathlib import Path

import pandas as pd
import pytest

COUNTING = """
import os

from pipeline.codebooks import KMeans

class Counting(KMeans):
    def learn(self, sample, rng):
        with open("learned.log", "a") as log:
            print(self.size, file=log)
        if self.size == 13:
            raise RuntimeError("unlucky")
        if self.size == 9:
            os.kill(os.getpid(), 9)
        return super().learn(sample, rng)
"""


@pytest.mark.parametrize(
    "launcher", ["basic", *(pytest.param(name, marks=pytest.mark.slow) for name in ("joblib", "submitit_local"))]
)
def test_jobs_share_stages_and_survive_each_others_faults(spawn, bovw, tiny, same_scores, launcher):
    Path("counting.py").write_text(COUNTING)
    sweep = ["codebook._target_=counting.Counting", "codebook.size=16,13,0", "svm.C=1,10", f"hydra/launcher={launcher}"]
    process = spawn("run", "-m", *tiny, *sweep, "output=out", env=os.environ | {"PYTHONPATH": str(Path.cwd())})
    printed, message = process.communicate()
    assert process.returncode == 1
    assert "job 3: RuntimeError: unlucky" in message
    assert "job 4: codebook.size=0" in message
    assert len(printed.splitlines()) == 7
    summary = pd.read_csv("out/summary.csv")
    assert list(summary) == ["job", "codebook.size", "svm.C", "scores_on", "accuracy", "seconds", "error"]
    assert summary["accuracy"].notna().tolist() == summary["error"].isna().tolist() == [True] * 2 + [False] * 4
    assert Path("learned.log").read_text().split().count("16") == 1
    assert Path("out/summary.png").read_bytes().startswith(b"\x89PNG")
    bovw("run", *tiny, "svm.C=10", "output=alone")
    same_scores("alone", "out/1")


@pytest.mark.parametrize(
    ("name", "jobs"), [("size_by_encoder", 12), ("purity_weight", 5), ("pruning_threshold", 5), ("ingredients", 10)]
)
@pytest.mark.slow
def test_the_shipped_sweeps_select_on_validation(bovw, textures, name, jobs):
    assert (
        bovw(
            "run",
            "-m",
            f"sweep={name}",
            "dataset=folder",
            f"dataset.root={textures}",
            "preset=smoke",
            "dataset.folds=2",
            "output=out",
        ).status
        == 0
    )
    assert pd.read_csv("out/summary.csv")["scores_on"].tolist() == ["validation"] * jobs


@pytest.mark.slow
def test_a_launchers_killed_job_is_named_in_the_summary(spawn, tiny):
    Path("counting.py").write_text(COUNTING)
    sweep = [
        "codebook._target_=counting.Counting",
        "codebook.size=9,16",
        "hydra/launcher=joblib",
        "hydra.launcher.n_jobs=2",
    ]
    process = spawn("run", "-m", *tiny, *sweep, "output=out", env=os.environ | {"PYTHONPATH": str(Path.cwd())})
    assert "job 0: the job was killed" in process.communicate()[1]
    assert pd.read_csv("out/summary.csv")["accuracy"].notna().tolist() == [False, True]
