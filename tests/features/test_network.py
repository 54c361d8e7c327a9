"""On real weights, which are downloaded once."""

import json
import os
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from skimage import data

from pipeline import BagOfWordsClassifier
from pipeline.contract import check_stage
from pipeline.features import Network, network, weights
from pipeline.images import Picture, Reader, View

DINO, RESNET = "facebook/dinov2-small", "microsoft/resnet-50"


def needs_extra(test):
    absent = pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra `pretrained`")
    return pytest.mark.slow(absent(test))


def described(extractor, image):
    return extractor.pick(extractor.whole.describe([View(Picture.of(image), Reader())])[0])


@needs_extra
@pytest.mark.parametrize("model", [DINO, RESNET])
def test_descriptors_are_those_of_a_plain_call(model):
    import torch
    from transformers import AutoModel

    image, extractor = data.astronaut()[:224, 100:324], Network(model=model, precision="float32")
    pixels = torch.tensor((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        last = AutoModel.from_pretrained(extractor.files()[0].parent)(pixels).last_hidden_state[0].numpy()
    patches = last[1:] if model == DINO else last.reshape(2048, -1).T
    summary = last[0] if model == DINO else patches.mean(0)
    found, across = described(extractor, image), round(len(patches) ** 0.5)
    np.testing.assert_allclose(found.descriptors, patches, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(found.positions[1] * across, [1.5, 0.5], atol=1e-4)
    found = described(extractor.changed(tokens="summary"), image)
    np.testing.assert_allclose(found.descriptors[0, -len(summary) :], summary, rtol=2e-3, atol=2e-3)


@needs_extra
def test_any_shape_gives_about_as_many_patches_and_bfloat16_nearly_the_same(photo):
    small = Network(side=56, precision="float32")
    check_stage(small)
    for shape in ((1, 1), (3, 9000), (900, 300)):
        assert 12 <= len(described(small, np.zeros(shape)).frames) <= 20
    exact, halved = (described(each, photo).descriptors for each in (small, small.changed(precision="bfloat16")))
    assert 0 < np.linalg.norm(exact - halved) < 0.05 * np.linalg.norm(exact)


@needs_extra
def test_a_sweep_passes_each_image_through_once_and_its_model_refuses_other_weights(bovw, tiny, textures, monkeypatch):
    Path("copy").mkdir()
    for file in Network().files():
        shutil.copyfile(file, Path("copy", file.name))
    passes = []
    monkeypatch.setattr(
        network._Running, "run", lambda *given, run=network._Running.run: passes.append(1) or run(*given)
    )
    sweep = ["experiment=pretrained", "features.model=copy", "features.side=42", "projection.dimensions=16", "seed=0,1"]
    result = bovw("run", "-m", *tiny, *sweep, "save_model=true", "output=out")
    assert (result.status, len(passes)) == (0, 30)
    assert json.loads(Path("out/0/run.json").read_text())["result"]["value"] > 80

    classifier = BagOfWordsClassifier.load("out/0/model.bovw")
    heat = classifier.explain(np.hstack([data.grass()[:72, :88], data.brick()[:72, :88]]), "grass")
    assert heat[:, :88].mean() > heat[:, 88:].mean()
    with Path("copy/model.safetensors").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(bytes(4))
    assert "not what the model was trained with" in bovw("predict", "out/0/model.bovw", textures).err
    Path("copy/model.safetensors").rename("copy/pytorch_model.bin")
    assert "safetensors" in bovw("run", *tiny, *sweep[:-1]).err


@needs_extra
def test_a_folders_own_code_is_never_run(bovw, tiny):
    Path("net").mkdir()
    Path("net/config.json").write_text(
        json.dumps({"model_type": "odd", "auto_map": {"AutoConfig": "odd.C", "AutoModel": "odd.M"}})
    )
    Path("net/odd.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    Path("net/model.safetensors").touch()
    assert "cannot be loaded" in bovw("run", *tiny, "features=network", "features.model=net").err
    assert not Path("ran").exists()


@needs_extra
def test_with_no_network_and_no_copy_there_is_one_line(spawn, tiny):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{dead.getsockname()[1]}",
            "HF_HUB_CACHE": "empty",
            "no_proxy": "127.0.0.1",
        }
        message = spawn("run", *tiny, "features=network", env=os.environ | hub).communicate()[1]
    assert "could not be downloaded" in message.splitlines()[-1]
    assert "Traceback" not in message


def test_without_the_extra_the_message_gives_the_command_and_nothing_else_imports_it(bovw, monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    assert "pip install '.[pretrained]'" in bovw("run", "experiment=pretrained", "--show").err
    code = "import sys, pipeline.estimators; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
