"""How far a claim's gain depends on the reading of its paper, from the validation runs of the `readings-*` tables."""

from collections.abc import Mapping

from pipeline.files import figure
from pipeline.records import Run
from pipeline.report.grid import Grid

PURITY = "readings-purity"
PRUNING = {"VOC 2007": "readings-waf", "Caltech-101": "readings-waf-caltech101", "Scene-15": "readings-waf-scene15"}
TABLES = (PURITY, *PRUNING.values(), "readings-fisher")
DEFAULT = "default"


def by_reading(runs: Mapping[str, Run], experiment: str) -> dict[str, Run]:
    """An experiment's runs, whose rows are named EXPERIMENT or EXPERIMENT.READING."""
    return {row.partition(".")[2] or DEFAULT: run for row, run in runs.items() if row.partition(".")[0] == experiment}


def gains(runs: Mapping[str, Run], first: str, second: str) -> dict[str, float]:
    """Second less first, under each reading of the second. One that does not touch the first leaves it its default."""
    before, after = by_reading(runs, first), by_reading(runs, second)
    if DEFAULT not in before:
        return {}
    return {reading: run.value - before.get(reading, before[DEFAULT]).value for reading, run in after.items()}


def span(runs: Mapping[str, Run], *pairs: tuple[str, str]) -> str:
    """The least and the greatest of those gains, over all these pairs, if there are several readings."""
    found = [each for pair in pairs for each in gains(runs, *pair).items()]
    count, values = len(dict(found)), [gain for _, gain in found]
    return f"{min(values):+.2f} to {max(values):+.2f}, in {count} readings" if count > 1 else ""


def readings_grid(runs: Mapping[str, Run]) -> Grid:
    """Each run's score, beside that of its experiment's default."""
    rows = [["experiment", "reading", "score", "against the default", "words", "purity", "purity by assignment"]]
    for experiment in dict.fromkeys(row.partition(".")[0] for row in runs):
        own = by_reading(runs, experiment)
        for reading, run in own.items():
            change = f"{run.value - own[DEFAULT].value:+.2f}" if DEFAULT in own.keys() - {reading} else ""
            learned = figure(run.learned("words"), 0), figure(run.purity), figure(run.learned("purity"))
            rows.append([experiment, reading.replace("_", " "), figure(run.value), change, *learned])
    return Grid("On validation images, with one seed and one change at a time.", rows)
