"""The manual's examples, run as they are written."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def photos(textures):
    for name in ("photos", "new-photos"):
        shutil.copytree(textures, name)


def test_the_api_examples():
    names = {}
    for example in blocks("api.md", "python") + blocks("descriptors.md", "python"):
        exec(example, names)
    assert Path("model.bovw").exists()


@pytest.mark.parametrize(
    "page", ["own-images.md", "settings.md", "sweeps.md", pytest.param("extending.md", marks=pytest.mark.slow)]
)
def test_the_commands(bovw, small_demo, monkeypatch, page):
    Path("my_stages.py").write_text(blocks("extending.md", "python")[0])
    for name, text in zip(("encoder/closeness", "table/mine"), blocks("extending.md", "yaml"), strict=True):
        Path("my_conf", name).parent.mkdir(parents=True)
        Path("my_conf", f"{name}.yaml").write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    for example in blocks(page, "python")[1:]:
        exec(example, {})
    commands = [shlex.split(line)[1:] for line in "".join(blocks(page, "sh")).splitlines() if line.startswith("bovw ")]
    assert commands
    for command in commands:
        result = bovw(*command)
        assert result.status == 0, result.err
    sys.modules.pop("my_stages", None)
    if page == "extending.md":
        assert "encoder=Closeness & 3 &" in Path("comparison/comparison.tex").read_text()


@pytest.mark.slow
def test_the_tutorial_runs_and_is_committed_without_outputs(capsys):
    cells = [cell for cell in json.loads((ROOT / "docs/tutorial.ipynb").read_text())["cells"] if "outputs" in cell]
    assert not any(cell["outputs"] for cell in cells)
    matplotlib.use("agg")
    names = {}
    for cell in cells:
        exec("".join(cell["source"]), names)
    assert names["purer"].facts["purity"] > names["codebook"].facts["purity"]
    assert float(re.search(r"mAP ([\d.]+) where", capsys.readouterr().out)[1]) > 70


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings], (
                    f"{page.name}: {name}#{anchor}"
                )
