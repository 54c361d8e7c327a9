"""The tables' runs and their controls, each over its codebook seeds."""

from collections.abc import Iterable, Mapping

import numpy as np

from pipeline.files import figure
from pipeline.records import Run
from pipeline.report.grid import Grid

Repeats = dict[str, dict[int, Run]]  # by experiment and seed

CONTROLS = ("km_balanced_hard", "km_hard_density", "km_tailored_hard_density", "pac_hard_density")
FEWEST_SEEDS = 3
ROUNDING = {"svm.in_bytes", "projection.in_bytes"}  # a run with or without these is of the same method
FREE_IN_A_REPEAT = ROUNDING | {"seed", "search"}
FREE_IN_A_CONTROL = FREE_IN_A_REPEAT | {"name", "sample.balanced", "sample.tailored", "encoder.density"}


def repeats(table: Mapping[str, Run], every: Iterable[Run]) -> Repeats:
    """The table's runs, and all others that repeat a column or are a control for its `km_hard`."""
    found: Repeats = {name: {} for name in (*table, *CONTROLS)}
    for run in (*table.values(), *every):
        name = run.settings["name"]
        if not (model := table.get("km_hard" if name in CONTROLS else name)):
            continue
        settings, free = model.settings, FREE_IN_A_REPEAT
        if name in CONTROLS:  # which may have the first column's learner of its kind, at this one's size
            own, kind = settings["codebook"], run.settings["codebook"]["kind"]
            learners = (own, *(each.settings["codebook"] for each in table.values()))
            learner = next((each for each in learners if each["kind"] == kind), own)
            settings = settings | {"codebook": learner | {"size": own["size"]}}
            free = FREE_IN_A_CONTROL
        if run.matches(model.record.data.fingerprint, settings, free):
            found[name].setdefault(run.record.seed, run)
    return {name: runs for name, runs in found.items() if runs}


def by_seed(run: Run, every: Iterable[Run]) -> dict[int, Run]:
    """A run, with all others that repeat it."""
    same = (each for each in every if each.matches(run.record.data.fingerprint, run.settings, {"seed"}))
    return {each.record.seed: each for each in (*same, run)}


def seed_spread(found: Repeats) -> float | None:
    """The deviation of mAP over seeds, pooled over the experiments that have enough of them."""
    variances = [np.var(_values(runs), ddof=1) for runs in found.values() if len(runs) >= FEWEST_SEEDS]
    return float(np.sqrt(np.mean(variances))) if variances else None


def seeds_grid(found: Repeats) -> Grid:
    """Each experiment's score by seed."""
    seeds = sorted({seed for runs in found.values() for seed in runs})
    rows = [["run", *(f"seed {seed}" for seed in seeds), "mean", "deviation"]]
    for name, runs in found.items():
        each = [runs[seed].value if seed in runs else None for seed in seeds]
        deviation = float(np.std(_values(runs), ddof=1)) if len(runs) >= FEWEST_SEEDS else None
        rows.append([name, *map(figure, (*each, float(np.mean(_values(runs))), deviation))])
    return Grid("mAP by codebook seed, with our controls.", rows)


def _values(runs: dict[int, Run]) -> list[float]:
    return [run.value for run in runs.values()]
