"""`experiment=pretrained` beside the script that one would write instead: the same network, with a linear probe."""

from functools import partial

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import BagOfWordsClassifier
from pipeline.features import Network
from pipeline.settings import Composer
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Comparisons, Table, timed

BATCH, MEAN, DEVIATION = 16, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class LinearProbe:
    """In float32, in batches, on torch's own threads."""

    def __init__(self, extractor: Network):
        from transformers import AutoModel

        self.network, self.side = AutoModel.from_pretrained(extractor.files()[0].parent).eval(), extractor.side

    def features(self, paths):
        import torch

        rows = []
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB").resize((self.side,) * 2) for path in paths[start : start + BATCH]]
            pixels = torch.from_numpy((np.array(images) / 255 - MEAN) / DEVIATION).float().permute(0, 3, 1, 2)
            with torch.inference_mode():
                tokens = self.network(pixels).last_hidden_state
            rows.append(torch.hstack([tokens[:, 0], tokens[:, 1:].mean(1)]).numpy())
        return np.concatenate(rows)

    def fit(self, paths, labels):
        self.model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(self.features(paths), labels)
        return self

    def predict(self, paths):
        return self.model.predict(self.features(paths))


def pretrained(material: Material) -> list[Table]:
    table = Comparisons("`experiment=pretrained` through the estimator, on 12 classes of Caltech-101.")
    files, labels = np.array([each.source for each in material.caltech.pictures]), material.caltech.labels.argmax(1)
    train, extractor = np.arange(len(files)) % 30 < 20, Composer().experiment(["experiment=pretrained"]).features

    def measure(model):
        model.fit(files[::15], labels[::15]).predict(files[:2])  # loads and compiles
        fitting = timed(partial(model.fit, files[train], labels[train]))[0]
        predicting, predicted = timed(partial(model.predict, files[~train]))
        return [(seconds, 100 * np.mean(predicted == labels[~train])) for seconds in (fitting, predicting)]

    def agreement(ours, theirs):
        return ours >= theirs - 2, f"accuracy {ours:.1f} against {theirs:.1f}"

    plain = measure(LinearProbe(extractor))
    for precision in ("bfloat16", "float32") if extractor.loaded.halved else ("float32",):
        own = measure(BagOfWordsClassifier(experiment="pretrained", overrides=[f"features.precision={precision}"]))
        for what, ours, theirs in zip((f"fit, {train.sum()}", f"predict, {(~train).sum()}"), own, plain, strict=True):
            table.compare(f"{what} images, {precision}", ours, {"linear probe": theirs}, agreement)
    return [table]
