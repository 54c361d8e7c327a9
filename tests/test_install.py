import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_a_wheel_carries_every_file_and_runs_where_nothing_can_be_written(spawn, tiny):
    for name in ("pipeline", "conf"):
        shutil.copytree(ROOT / name, Path("source", name), ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    wanted = {path.relative_to("source/pipeline") for path in Path("source/pipeline").rglob("*.*")}
    wanted |= {path.relative_to("source") for path in Path("source/conf").rglob("*.*")}
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, "./source"], check=True)
    site = Path("site").absolute()
    assert {path.relative_to(site / "pipeline") for path in (site / "pipeline").rglob("*.*")} == wanted

    (site / "pipeline/conf/experiment/vq.yaml").rename(site / "pipeline/conf/experiment/installed.yaml")
    for module in list(site.rglob("__init__.py")):
        module.with_name("__pycache__").touch()  # a file in the folder's place stops root too, which permissions do not
    Path("home").touch()
    before, home = sorted(site.rglob("*")), str(Path("home").absolute())
    quick_to_compile = {"NUMBA_OPT": "0"}
    process = spawn(
        "run",
        *tiny,
        "experiment=installed",
        env=os.environ | {"PYTHONPATH": str(site), "HOME": home, "XDG_CACHE_HOME": home} | quick_to_compile,
    )
    printed, message = process.communicate()
    assert "accuracy" in printed, message
    assert sorted(site.rglob("*")) == before


OUTER = """
from pipeline.compiling import compiled
from pipeline.inner import number

@compiled
def outer():
    return number()
"""


@pytest.mark.parametrize("damage", [False, True])
def test_compiled_code_follows_a_change_to_what_it_inlines_and_survives_a_damaged_cache(damage):
    Path("pipeline").mkdir()
    for name in ("__init__.py", "compiling.py", "files.py"):
        shutil.copy(ROOT / "pipeline" / name, "pipeline")
    Path("pipeline/outer.py").write_text(OUTER)

    def run(number):
        Path("pipeline/inner.py").write_text(
            f"from pipeline.compiling import inlined\nnumber = inlined(lambda: {number})"
        )
        command = [sys.executable, "-B", "-c", "from pipeline.outer import outer; print(outer())"]
        return int(
            subprocess.run(
                command, capture_output=True, check=True, env=os.environ | {"NUMBA_CACHE_DIR": "code"}
            ).stdout
        )

    assert run(1) == 1
    (entry,) = Path("code").rglob("*.nbc")
    if damage:
        entry.write_bytes(entry.read_bytes()[:200])
    assert run(1 if damage else 2) == (1 if damage else 2)
