import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from hypothesis import settings
from skimage import data

from pipeline.cli import main
from pipeline.datasets import demo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

FULL_SETS = Path(os.environ.get("BOVW_DATA") or "data").absolute()
SMALL_SETS = Path(os.environ.get("BOVW_SMALL_SETS") or "data").absolute()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test touches the user's cache, data or working folder."""
    monkeypatch.setenv("BOVW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BOVW_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_set():
    """The small copy of a benchmark or else the full one, if either is at hand."""
    return lambda name: next((path for path in (SMALL_SETS / f"{name}-mini", FULL_SETS / name) if path.is_dir()), None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def photo():
    return data.astronaut()[40:190, 130:330].copy()


def write_textures(root, count=10):
    rng = np.random.default_rng(1)
    for name in ("brick", "grass", "gravel"):
        (root / name).mkdir(parents=True)
        texture = getattr(data, name)()
        for number, (y, x) in enumerate(rng.integers(0, 400, (count, 2))):
            cv2.imwrite(str(root / name / f"{number}.png"), texture[y : y + 72, x : x + 88])
    return root


@pytest.fixture
def textures(tmp_path):
    """Three class folders of ten small images."""
    return write_textures(tmp_path / "textures")


@pytest.fixture
def tiny(textures):
    """Overrides for a run of a fraction of a second."""
    return ["dataset=folder", f"dataset.root={textures}", "preset=smoke", "codebook.size=16", "sample.size=2000"]


@pytest.fixture
def small_demo(monkeypatch):
    """A quarter of the demo's collages, for tests of what is done with them and not of how well."""
    monkeypatch.setattr(demo, "PARTS", demo.PARTS[::4])


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def bovw(capfd):
    def run(*arguments):
        capfd.readouterr()
        return Result(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start Python as a process of its own. Whatever is still running at the end is killed."""
    started = []

    def start(*arguments, module="pipeline", **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def same_scores():
    def check(first, second):
        with np.load(Path(first, "scores.npz")) as one, np.load(Path(second, "scores.npz")) as other:
            assert one.files == other.files
            for name in one.files:
                np.testing.assert_array_equal(one[name], other[name])

    return check
