"""Gathering runs into methods: those that differ only in their seed are one."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.grouping import distinct, grouped
from pipeline.records import Run
from pipeline.records.run import as_override, differences

SEEDS = frozenset({"seed", "dataset.split_seed"})
Methods = dict[str, list[Run]]  # by name, in the order of first appearance


def runs_in(folder: Path) -> Iterator[Run]:
    """At any depth. Of a sweep, only the jobs that its summary gives a score: other folders are an earlier sweep's."""
    if (folder / "run.json").exists():
        yield Run(folder)
    elif (jobs := sweep_jobs(folder)) is not None:
        yield from (Run(folder / job) for job in jobs)
    else:
        for inner in sorted(
            folder.iterdir(), key=lambda path: path.name.zfill(9) if path.name.isdigit() else path.name
        ):
            if (
                inner.is_dir()
                and not inner.name.startswith(".")
                and inner.resolve() not in (folder.resolve(), *folder.resolve().parents)
            ):
                yield from runs_in(inner)


def sweep_jobs(folder: Path) -> list[str] | None:
    """The jobs that ended well; None if the folder is no sweep's."""
    if not (folder / "summary.csv").exists():
        return None
    with (folder / "summary.csv").open(newline="", encoding="utf-8-sig", errors="replace") as file:
        lines = csv.DictReader(file)
        if not {"job", "error"} <= set(lines.fieldnames or ()):
            return None
        return [line["job"] for line in lines if not line["error"] and (folder / line["job"] / "run.json").exists()]


def methods_in(folders: Sequence[Path]) -> Methods:
    """Each named by the settings that tell it from the others. A run that is there twice counts once."""
    methods: list[list[Run]] = []
    for folder in folders:
        if not (runs := list(runs_in(folder))):
            raise InputError(f"{folder} holds no runs: there is no run.json in it")
        for run in runs:
            same = (each for each in methods if run.matches(each[0].record.data.fingerprint, each[0].settings, SEEDS))
            if (method := next(same, None)) is None:
                methods.append(method := [])
            method.append(run)
    require_comparable([runs[0] for runs in methods])
    names = _names([runs[0].settings for runs in methods])
    return {name: sorted(distinct(runs, _seeds), key=_seeds) for name, runs in zip(names, methods, strict=True)}


def require_comparable(runs: Sequence[Run]) -> None:
    """Refuse runs whose scores do not answer the same question."""
    facts = {
        "are on different images": lambda run: (
            f"{run.record.data.images} of {run.record.data.name}, {run.record.data.fingerprint[:8]}"
        ),
        "score different parts of the images": lambda run: run.settings["evaluate"],
        "have different metrics": lambda run: f"{run.metric}, {run.settings['ap']}",
        "have different classes": lambda run: f"{len(run.arrays['classes'])} classes",
    }
    for what, fact in facts.items():
        if len(kinds := grouped(runs, fact)) > 1:
            both = " and ".join(f"{same[0].folder} ({kind})" for kind, same in list(kinds.items())[:2])
            raise InputError(f"{both} {what}, so they cannot be compared: give each kind its own comparison")


def _seeds(run: Run) -> tuple[int, int]:
    split_seed = run.settings["dataset"]["split_seed"]
    return run.record.seed, run.record.seed if split_seed is None else split_seed


def _names(settings: list[dict[str, Any]]) -> list[str]:
    """The experiment, if those differ, and then what differs among the methods of the same experiment."""
    names = []
    for own in settings:
        varied: dict[str, Any] = {}
        for other in settings:
            if other["name"] == own["name"]:
                varied |= differences(other, own, SEEDS)
        if "preset" in varied and len({(s["name"], s["preset"]) for s in settings}) == len(settings):
            varied = {"preset": own["preset"]}  # which explains the rest
        words = [as_override(name, varied[name]) for name in sorted(varied, key=lambda name: _place(own, name))]
        one_experiment = all(other["name"] == own["name"] for other in settings)
        names.append(" ".join(words if one_experiment and words else [own["name"], *words]))
    return [
        name if names.count(name) == 1 else f"{name} ({names[: n + 1].count(name)})" for n, name in enumerate(names)
    ]


def _place(settings: dict[str, Any], name: str) -> tuple[int, str]:
    return [*settings, name.partition(".")[0]].index(name.partition(".")[0]), name
