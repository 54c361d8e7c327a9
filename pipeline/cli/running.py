"""`bovw run`, `reproduce` and `demo`."""

import logging
from argparse import Namespace
from pathlib import Path

import yaml

from pipeline.errors import InputError
from pipeline.files import figure
from pipeline.records import Run
from pipeline.report.grid import Grid, show
from pipeline.run.data import Datasets
from pipeline.run.experiments import new_folder, run_experiments
from pipeline.run.workspace import Workspace
from pipeline.settings import Composer
from pipeline.settings.overrides import refuse_unused

log = logging.getLogger(__name__)

OF_SWEEPS = ("sweep", "hydra")


def run(options: Namespace) -> None:
    """One experiment or, with -m, a sweep."""
    if options.multirun:
        return _sweep(options)
    refuse_unused(options.overrides, OF_SWEEPS, "a single run: use `bovw run -m`")
    experiment = Composer(options.config_dir).experiment(options.overrides)
    if experiment.evaluate == "test":
        refuse_unused(options.overrides, ["dataset.folds"], "test scores: add evaluate=validation")
    if options.show:
        return print(yaml.safe_dump(experiment.resolved(), sort_keys=False, default_flow_style=None), end="")
    folder = Path(experiment.output or new_folder(experiment.name)).expanduser()
    with Workspace.open(experiment.resources) as workspace:
        (done,) = map(Run, run_experiments({folder: experiment}, workspace, Datasets()))
    rows = [[name, figure(value)] for name, value in (*done.by_class.items(), (done.metric, done.value))]
    caption = f"{experiment.name} on {experiment.dataset.name}, {experiment.evaluate} scores"
    show([Grid(caption, [["class", "%"], *rows])])
    log.info("Written to %s", folder)


def reproduce(options: Namespace) -> None:
    """One table."""
    from pipeline.papers.reproduce import reproduce

    refuse_unused(options.overrides, OF_SWEEPS, "a table")
    show(reproduce(options.table, options.overrides, Composer(options.config_dir)))


def demo(options: Namespace) -> None:
    """Table 1 on the built-in set."""
    options.table, options.overrides = "table1", ["dataset=demo", "preset=smoke", *options.overrides]
    reproduce(options)


def _sweep(options: Namespace) -> None:
    from pipeline.report.plots import save
    from pipeline.report.sweeps import sweep_plots
    from pipeline.run.sweep import sweep

    if options.show:
        raise InputError("--show prints the settings of one run: leave out -m, and give each setting one value")
    summary, folder = sweep(options.overrides, Composer(options.config_dir))
    for name, drawn in sweep_plots(summary).items():
        save(drawn, folder / f"{name}.png")
    print(summary.drop(columns="error").to_string(index=False, float_format="{:.2f}".format, na_rep=""))
    log.info("Written to %s", folder)
    if failed := [f"job {job}: {error}" for job, error in summary["error"].items() if error]:
        raise InputError("\n  ".join([f"{len(failed)} of {len(summary)} jobs failed:", *failed]))
