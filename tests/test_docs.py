"""The manual's examples, run as they are written."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def photos(textures):
    for name in ("photos", "new-photos"):
        shutil.copytree(textures, name)


def test_the_api_examples():
    for example in blocks("api.md", "python"):
        exec(example, {})
    assert Path("model.bovw").exists()


@pytest.mark.parametrize("page", ["own-images.md", "settings.md", "sweeps.md", "extending.md"])
def test_the_commands(bovw, monkeypatch, page):
    Path("my_stages.py").write_text(blocks("extending.md", "python")[0])
    Path("my_conf/encoder").mkdir(parents=True)
    Path("my_conf/encoder/closeness.yaml").write_text(blocks("extending.md", "yaml")[0])
    monkeypatch.syspath_prepend(Path.cwd())
    commands = [shlex.split(line)[1:] for line in "".join(blocks(page, "sh")).splitlines() if line.startswith("bovw ")]
    assert commands
    for command in commands:
        result = bovw(*command)
        assert result.status == 0, result.err
    sys.modules.pop("my_stages", None)


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
