"""`bovw fit`."""

import logging
import time
from argparse import Namespace
from pathlib import Path

from pipeline.errors import InputError
from pipeline.models.file import require_replaceable, save
from pipeline.records.guarding import require_own, require_own_run
from pipeline.records.writing import Timing
from pipeline.report.estimate import describe_estimate
from pipeline.report.grid import show
from pipeline.run.data import Datasets
from pipeline.run.fitting import UNUSED_SETTINGS, describe_validation, fit_classifier, write_estimate
from pipeline.run.workspace import Workspace
from pipeline.settings import Composer, Experiment
from pipeline.settings.overrides import refuse_unused

log = logging.getLogger(__name__)


def fit(options: Namespace) -> None:
    """Train on all the images, save the model, and print how it should do on new ones."""
    start, experiment = time.perf_counter(), _experiment(options)
    require_replaceable(options.model)
    folder = Path(experiment.output).expanduser() if experiment.output else None
    if folder:
        require_own(folder, {"report.html": b"bovw report"})
        require_own_run(folder, saves_model=options.model.resolve() == (folder / "model.bovw").resolve())
    with Workspace.open(experiment.resources) as workspace:
        collection = Datasets().collection(experiment, workspace)
        log.info("%s", describe_validation(experiment, collection))
        fitted = fit_classifier(experiment, collection, workspace)
        assert fitted.estimate  # or `describe_validation` would have refused
        save(fitted.classifier, options.model)
        show(describe_estimate(collection.classes, fitted.estimate))
        log.info("Saved %s, trained on all %d images.", options.model, len(collection))
        if folder:
            from pipeline.report.review import write_review

            timing = Timing(workspace.seconds | {"total": time.perf_counter() - start})
            write_estimate(folder, experiment, fitted, timing)
            write_review(folder, collection, fitted.classifier, fitted.estimate)
            log.info("Written to %s", folder)


def _experiment(options: Namespace) -> Experiment:
    if "=" in options.model.name and options.model.suffix != ".bovw":
        raise InputError(f"{options.model} looks like a setting: the order is `bovw fit SOURCE MODEL [OVERRIDE...]`")
    refuse_unused(options.overrides, UNUSED_SETTINGS, "`bovw fit`, which cross-validates on all of SOURCE")
    overrides = ["dataset=folder", "experiment=compact", *options.overrides]
    experiment = Composer(options.config_dir).experiment(overrides)
    if experiment.dataset.name != "folder":
        raise InputError(f"dataset={experiment.dataset.name} has no effect on `bovw fit`, which reads SOURCE")
    return experiment.changed(dataset=experiment.dataset.changed(root=str(options.source)))
