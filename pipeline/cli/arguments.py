"""The commands and their arguments."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pipeline.errors import InputError

DATA_SETS = ("voc2007", "caltech101", "scene15")


def parse(arguments: Sequence[str] | None) -> Namespace:
    """The options, with the `module` and `command` that take them. Overrides may stand anywhere."""
    options, rest = _parser().parse_known_args(arguments)
    if rest and (rest[0].startswith("-") or "overrides" not in options):
        raise InputError(f"unrecognised arguments: {' '.join(rest)}")
    options.overrides = [*getattr(options, "overrides", []), *rest]
    return options


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see `{self.prog} --help`)\n")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


def _parser() -> ArgumentParser:
    parser = _Parser(prog="bovw", description="Bag-of-visual-words image classification.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(module: str, command: str, summary: str) -> ArgumentParser:
        own = commands.add_parser(command, help=summary, description=summary)
        own.set_defaults(module=module, command=command)
        return own

    demo = add("running", "demo", "run all of Table 1 on the built-in set, offline")
    run = add("running", "run", "run one experiment, or a sweep")
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over values such as codebook.size=64,256")
    run.add_argument("--show", action="store_true", help="print every setting, and run nothing")
    reproduce = add("running", "reproduce", "regenerate a table; experiment=A,B limits it to some columns")
    reproduce.add_argument("table", metavar="TABLE", help="table1, waf-table1 to waf-table3, or one in --config-dir")
    data = add("storage", "data", "download a data set, or adopt a copy, and verify it")
    data.add_argument("name", choices=DATA_SETS)
    data.add_argument(
        "--from", dest="source", type=Path, metavar="PATH", help="a folder, an archive, or a folder of archives"
    )

    fit = add("fitting", "fit", "train on your own images, and save one model file")
    fit.add_argument("source", type=Path, metavar="SOURCE", help="class folders, VOC's layout, or a label file")
    fit.add_argument("model", type=Path, metavar="MODEL", help="the file to write")
    predict = add("applying", "predict", "classify images; writes path,label,score to standard output")
    predict.add_argument("--top", type=_count, metavar="K", help="a row for each of the K best labels")
    predict.add_argument("--probability", action="store_true", help="add a column of probabilities")
    predict.add_argument("--reject", action="store_true", help="leave the label of an unfamiliar image empty")
    encode = add("applying", "encode", "write images' vectors to a NumPy archive")
    encode.add_argument("--output", type=Path, required=True, metavar="FILE.npz")
    explain = add("showing", "explain", "draw where each image's evidence lies: orange for the label, blue against")
    explain.add_argument("--output", type=Path, required=True, metavar="DIR")
    explain.add_argument("--label", metavar="NAME", help="default: each image's predicted one")
    words = add("showing", "words", "draw one page of what a model's words look like")
    words.add_argument("--output", type=Path, required=True, metavar="FILE.html")

    compare = add("reporting", "compare", "compare the methods in some runs and sweeps, over their seeds")
    compare.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    compare.add_argument("--output", type=Path, required=True, metavar="DIR")
    compare.add_argument("--baseline", metavar="NAME", help="default: the first method")
    report = add("reporting", "report", "draw one self-contained HTML page from saved runs")
    report.add_argument("folder", type=Path, nargs="?", default=Path("results"), help="default: results")
    report.add_argument("--output", type=Path, metavar="FILE.html", help="default: report.html in the folder")
    add("storage", "cache", "show the cache's size").add_argument("--clear", action="store_true", help="empty it")

    for own in (predict, encode, explain, words):
        own.add_argument("model", type=Path, metavar="MODEL")
        if own is words:
            own.add_argument("source", type=Path, metavar="SOURCE", help="the images to take patches from, as for fit")
        else:
            own.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="images, or folders to search")
        own.add_argument("--workers", type=_count, metavar="N", help="threads; default: every core")
        own.add_argument(
            "--plugin", action="append", default=[], metavar="MODULE", help="import a module of your own stages"
        )
    for own in (demo, run, reproduce, fit):
        own.add_argument(
            "overrides", nargs="*", default=[], metavar="OVERRIDE", help="a setting, such as preset=quick or seed=1"
        )
        own.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with your own configuration groups")
    return parser
