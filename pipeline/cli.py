"""The `bovw` command. Each subcommand imports what it needs, so that start-up stays short."""

import importlib
import io
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from pipeline.errors import InputError, one_line
from pipeline.memory import reuse_freed_memory

log = logging.getLogger("pipeline")

TABLES = ("table1", "waf-table1", "waf-table2", "waf-table3")
DATA_SETS = ("voc2007", "caltech101", "scene15")


def main(arguments: Sequence[str] | None = None) -> int:
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # any path or label can be printed, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        options, rest = _parser().parse_known_args(arguments)
        if rest and (rest[0].startswith("-") or "overrides" not in options):
            raise InputError(f"unrecognised arguments: {' '.join(rest)}")
        options.overrides = [*getattr(options, "overrides", []), *rest]
        for module in getattr(options, "plugin", []):
            _import_plugin(module)
        reuse_freed_memory()
        options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `bovw predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError, MemoryError) as error:
        print(f"bovw: error: {error if isinstance(error, InputError) else one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bovw: interrupted; the same command will resume", file=sys.stderr)
        return 130
    return 0


def _run(options: Namespace) -> None:
    import yaml

    from pipeline.files import figure
    from pipeline.report.grid import Grid
    from pipeline.report.runs import Run
    from pipeline.run.config import Composer
    from pipeline.run.experiments import Library, new_folder, run_experiments

    if options.multirun:
        return _sweep(options)
    if any(override.startswith("sweep=") for override in options.overrides):
        raise InputError("sweep= needs `bovw run -m`")
    experiment = Composer(options.config_dir).experiment(options.overrides)
    if options.show:
        return print(yaml.safe_dump(experiment.settings(), sort_keys=False, default_flow_style=None), end="")
    folder = Path(experiment.output or new_folder(experiment.name)).expanduser()
    with experiment.resources.open() as workspace:
        list(run_experiments({folder: experiment}, workspace, Library()))
    run = Run(folder)
    rows = [[name, figure(value)] for name, value in (*run.by_class.items(), (run.metric, run.value))]
    _show(
        [Grid(f"{experiment.name} on {experiment.dataset.name}, {experiment.evaluate} scores", [["class", "%"], *rows])]
    )
    log.info("Written to %s", folder)


def _sweep(options: Namespace) -> None:
    from pipeline.run.config import Composer
    from pipeline.run.sweep import sweep

    summary, folder = sweep(options.overrides, Composer(options.config_dir))
    print(summary.drop(columns="error").to_string(index=False, float_format="{:.2f}".format, na_rep=""))
    log.info("Written to %s", folder)
    if failed := [f"job {job}: {error}" for job, error in summary["error"].items() if error]:
        raise InputError("\n  ".join([f"{len(failed)} of {len(summary)} jobs failed:", *failed]))


def _reproduce(options: Namespace) -> None:
    from pipeline.run.config import Composer
    from pipeline.run.reproduce import reproduce

    _show(reproduce(options.table, options.overrides, Composer(options.config_dir)))


def _demo(options: Namespace) -> None:
    options.table, options.overrides = "table1", ["dataset=demo", "preset=smoke", *options.overrides]
    _reproduce(options)


def _data(options: Namespace) -> None:
    from pipeline.datasets.benchmarks import BENCHMARKS, data_folder
    from pipeline.datasets.download import adopt, obtain, verify

    benchmark, folder = BENCHMARKS[options.name], data_folder(options.name)
    if options.source:
        adopt(benchmark, options.source, folder)
    obtain(benchmark, folder)
    verify(benchmark, folder, f"{folder} (move it away to get another)")
    print(f"{folder} holds {options.name}: {benchmark.images} images and their labels, verified.")


def _fit(options: Namespace) -> None:
    from pipeline.datasets.dataset import load_source
    from pipeline.model import require_replaceable
    from pipeline.report.estimate import describe_estimate
    from pipeline.run.config import Composer
    from pipeline.run.fitting import fit_with_estimate

    experiment = Composer(options.config_dir).experiment(["dataset=folder", "experiment=compact", *options.overrides])
    if "=" in options.model.name and not options.model.suffix == ".bovw":
        raise InputError(f"{options.model} looks like a setting: the order is `bovw fit SOURCE MODEL [OVERRIDE...]`")
    require_replaceable(options.model)
    collection = load_source(options.source)
    with experiment.resources.open() as workspace:
        model, estimate = fit_with_estimate(experiment.recipe, collection, experiment.seed, workspace)
    model.save(options.model)
    _show(
        describe_estimate(
            collection.classes, collection.labels[estimate.split.test], estimate.scores, collection.multilabel
        )
    )
    log.info("Saved %s, trained on all %d images.", options.model, len(collection.pictures))


def _predict(options: Namespace) -> None:
    from pipeline.applying import predict
    from pipeline.model import Model

    predict(Model.load(options.model), options.paths)


def _encode(options: Namespace) -> None:
    from pipeline.applying import encode
    from pipeline.model import Model

    if options.output.suffix != ".npz" or options.output.resolve() == options.model.resolve():
        raise InputError(f"--output must end in .npz, and not be the model; got {options.output}")
    encode(Model.load(options.model), options.paths, options.output)


def _report(options: Namespace) -> None:
    from pipeline.report.page import write_page

    output = options.output or options.folder / "report.html"
    write_page(options.folder, output)
    print(output)


def _cache(options: Namespace) -> None:
    from pipeline.report.grid import Grid
    from pipeline.run.cache import Cache

    cache = Cache.default()
    if options.clear and not cache.clear():
        raise InputError("a run is using the cache; clear it once that has ended")
    sizes = cache.sizes()
    rows = [[kind, f"{size / 1e6:.1f}"] for kind, size in (sizes | {"total": sum(sizes.values())}).items()]
    _show([Grid(f"The cache in {cache.root}", [["entries", "MB"], *rows])])


def _show(grids: Iterable[Any]) -> None:
    print("\n".join(grid.plain() for grid in grids), end="")


def _import_plugin(module: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"--plugin {module}: {error}") from None


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see `{self.prog} --help`)\n")


def _parser() -> ArgumentParser:
    parser = _Parser(prog="bovw", description="Bag-of-visual-words image classification.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[Namespace], None], summary: str) -> ArgumentParser:
        own = commands.add_parser(command.__name__.lstrip("_"), help=summary, description=summary)
        own.set_defaults(command=command)
        return own

    demo = add(_demo, "run all of Table 1 on the built-in set, offline")
    run = add(_run, "run one experiment, or a sweep")
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over values such as codebook.size=64,256")
    run.add_argument("--show", action="store_true", help="print every setting, and run nothing")
    reproduce = add(_reproduce, "regenerate a paper's table; experiment=A,B limits it to some columns")
    reproduce.add_argument("table", choices=TABLES)
    data = add(_data, "download a data set, or adopt a copy, and verify it")
    data.add_argument("name", choices=DATA_SETS)
    data.add_argument(
        "--from", dest="source", type=Path, metavar="PATH", help="a folder, an archive, or a folder of archives"
    )
    fit = add(_fit, "train on your own images, and save one model file")
    fit.add_argument("source", type=Path, metavar="SOURCE", help="class folders, VOC's layout, or a CSV label file")
    fit.add_argument("model", type=Path, metavar="MODEL", help="the file to write")
    predict = add(_predict, "classify images; writes path,label,score to standard output")
    encode = add(_encode, "write images' vectors to a NumPy archive")
    encode.add_argument("--output", type=Path, required=True, metavar="FILE.npz")
    report = add(_report, "draw one self-contained HTML page from saved runs")
    report.add_argument("folder", type=Path, nargs="?", default=Path("results"), help="default: results")
    report.add_argument("--output", type=Path, metavar="FILE.html", help="default: report.html in the folder")
    add(_cache, "show the cache's size").add_argument("--clear", action="store_true", help="empty it")

    for own in (demo, run, reproduce, fit):
        own.add_argument(
            "overrides", nargs="*", default=[], metavar="OVERRIDE", help="a setting, such as preset=quick or seed=1"
        )
        own.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with your own configuration groups")
    for own in (predict, encode):
        own.add_argument("model", type=Path, metavar="MODEL")
        own.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="images, or folders to search")
        own.add_argument(
            "--plugin", action="append", default=[], metavar="MODULE", help="import a module of your own stages"
        )
    return parser
