"""`experiment=pretrained` beside a linear probe of the same network at the same resolution, on validation images.

Usage: python scripts/probe.py SOURCE... [OVERRIDE...]. A source is a benchmark's name, or anything that `bovw fit`
takes. It prints Markdown. No test image is scored.

The probe is a logistic regression on the class token and the patches' mean. It gets the C that does best on the very
images that are scored, which flatters it; the recipe chooses its C on training images.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from pipeline import parallel
from pipeline.datasets.benchmarks import BENCHMARKS
from pipeline.errors import InputError
from pipeline.images import View
from pipeline.models.encoding import Description
from pipeline.process import tune_process
from pipeline.records import Run
from pipeline.report.grid import Grid
from pipeline.run.data import Datasets
from pipeline.run.experiments import new_folder, run_experiments
from pipeline.run.features import StoredFeatures, folder_of
from pipeline.run.workspace import Workspace
from pipeline.scoring.metric import mean_score
from pipeline.settings import Composer

COSTS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3)


def probe_inputs(experiment, split, workspace):
    """(images, 2 d), of the training and of the scored images. The recipe's run has left their tokens in the cache."""
    reader = experiment.image.fitted(split.collection.levels[split.train])
    description = Description(reader, experiment.features.whole)
    store = StoredFeatures(workspace.cache, {description: folder_of(description)})

    def one(row):
        (features,) = store.features(description, [View(split.collection.pictures[row], reader)])
        return np.append(features.descriptors[-1], experiment.features.pick(features).descriptors.mean(0))

    return [np.array(list(parallel.each(one, rows))) for rows in (split.train, split.test)]


def probe_scores(train, test, split):
    """The mAP or accuracy of each C."""
    scaler, collection = StandardScaler().fit(train), split.collection
    train, test = scaler.transform(train), scaler.transform(test)

    def score(cost):
        model = LogisticRegression(C=cost, max_iter=1000)
        if collection.multilabel:
            columns = [model.fit(train[s != 0], s[s != 0]).decision_function(test) for s in split.labels.T]
            scores = np.transpose(columns)
        else:
            scores = model.set_params(class_weight="balanced").fit(train, split.labels.argmax(1)).predict_proba(test)
        return mean_score(collection.labels[split.test], scores, collection.multilabel)

    return list(parallel.each(score, COSTS))


def measure(source, overrides, folder):
    """The scores of the probe, of the recipe without its codebooks, and of the whole recipe."""
    data = [f"dataset={source}"] if source in BENCHMARKS else ["dataset=folder", f"dataset.root={source}"]
    whole = Composer().experiment(["experiment=pretrained", "evaluate=validation", *data, *overrides])
    summary = whole.changed(name="summary", channels={}, **whole.channels["summary"])
    experiments, datasets = {folder / "summary": summary, folder / "pretrained": whole}, Datasets()
    with Workspace.open(whole.resources) as workspace:
        list(run_experiments(experiments, workspace, datasets))
        splits = datasets.splits(whole, workspace)
        probed = [probe_scores(*probe_inputs(whole, split, workspace), split) for split in splits]
    return [np.mean(probed, 0).max(), *(Run(home).value for home in experiments)]


if __name__ == "__main__":
    tune_process()
    sources, overrides = ([each for each in sys.argv[1:] if ("=" in each) == kind] for kind in (False, True))
    folder, rows, savings = new_folder("probe"), [], []
    for source in sources:
        try:
            probe, summary, recipe = measure(source, overrides, folder / Path(source).stem)
        except InputError as error:
            sys.exit(f"{source}: {error}")
        savings.append(100 * (recipe - probe) / (100 - probe) if probe < 100 else np.nan)
        rows.append([Path(source).stem, f"{probe:.2f}", f"{summary:.2f}", f"{recipe:.2f}", f"{savings[-1]:.0f}%"])
    header = ["set", "linear probe", "the class tokens' channel alone", "pretrained", "fewer errors than the probe"]
    caption = f"On validation: {np.nanmean(savings):.0f}% fewer errors on average. The runs are in {folder}."
    print(Grid(caption, [header, *rows]).markdown())
