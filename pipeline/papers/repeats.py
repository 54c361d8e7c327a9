"""The tables' runs and their controls, each over its codebook seeds."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pipeline.files import figure
from pipeline.records import Run
from pipeline.report.grid import Grid

BySeed = dict[int, Run]  # a table's own run comes first
Repeats = dict[str, BySeed]  # by experiment

CONTROLS = ("km_balanced_hard", "km_hard_density", "km_tailored_hard_density", "pac_hard_density")
FEWEST_SEEDS = 3
ROUNDING = {"svm.in_bytes", "projection.in_bytes"}  # a run with or without these is of the same method
FREE_IN_A_REPEAT = ROUNDING | {"seed", "search"}
FREE_IN_A_CONTROL = FREE_IN_A_REPEAT | {"name", "sample.balanced", "sample.tailored", "encoder.density"}


def repeats(table: Mapping[str, Run], every: Sequence[Run]) -> Repeats:
    """The table's runs, and all others that repeat a column or are a control for its `km_hard`."""
    found = {name: _by_seed(run, every) for name, run in table.items()}
    controls = (run for run in every if run.settings["name"] in CONTROLS and _is_a_control(run, table))
    for run in sorted(controls, key=lambda run: CONTROLS.index(run.settings["name"])):
        found.setdefault(run.settings["name"], {}).setdefault(run.record.seed, run)
    return found


def _by_seed(run: Run, every: Iterable[Run]) -> BySeed:
    """A run, with the first of the others that repeats it for each further seed."""
    found = {run.record.seed: run}
    for each in every:
        if each.matches(run.record.data.fingerprint, run.settings, FREE_IN_A_REPEAT):
            found.setdefault(each.record.seed, each)
    return found


def _is_a_control(run: Run, table: Mapping[str, Run]) -> bool:
    """It may have the first column's learner of its kind, at the size of `km_hard`'s."""
    if not (model := table.get("km_hard")):
        return False
    own, kind = model.settings["codebook"], run.settings["codebook"]["kind"]
    learners = (own, *(each.settings["codebook"] for each in table.values()))
    learner = next((each for each in learners if each["kind"] == kind), own)
    settings = model.settings | {"codebook": learner | {"size": own["size"]}}
    return run.matches(model.record.data.fingerprint, settings, FREE_IN_A_CONTROL)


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
    return Grid("Scores by seed, with any controls of ours.", rows)


def _values(runs: BySeed) -> list[float]:
    return [run.value for run in runs.values()]
