import os
import shutil
from pathlib import Path

import pipeline


def test_an_install_that_cannot_be_written_to_runs_from_another_folder(spawn, tiny):
    site = Path("site").absolute()
    package = shutil.copytree(
        Path(pipeline.__file__).parent, site / "pipeline", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()  # a file in the folder's place stops root too, which permissions do not
    before = sorted(site.rglob("*"))
    process = spawn(
        "run", *tiny, env=os.environ | {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(Path("home").absolute())}
    )
    assert "accuracy" in process.communicate()[0]
    assert sorted(site.rglob("*")) == before
