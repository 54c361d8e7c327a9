"""The papers' tables: ours beside theirs."""

import csv
from importlib.resources import files
from pathlib import Path

from pipeline.files import as_text, csv_text, figure, write_text
from pipeline.report.grid import Grid
from pipeline.report.runs import Run

Cells = dict[tuple[str, str], float | None]  # by row and metric
Runs = dict[str, Run | None]  # by row; None if it was not run

PRESETS = {
    "paper": "at the paper's settings",
    "quick": "QUICK PRESET: reduced settings, so lower than the paper's",
    "smoke": "SMOKE PRESET: tiny settings",
}


def published(table: str) -> Cells:
    """As printed in the paper."""
    lines = list(csv.DictReader(files("pipeline.conf").joinpath(f"table/{table}.csv").read_text().splitlines()))
    if "method" not in lines[0]:
        return {
            (row, line["metric"]): float(line[row]) for line in lines for row in line if row != "metric" and line[row]
        }
    return {
        (f"{line['method']}_{line['size_before']}/{when}", metric): float(line[f"{metric}_{when}"])
        for line in lines
        for when in ("before", "after")
        for metric in ("size", "accuracy")
    }


def write_table(folder: Path, table: str, title: str, runs: Runs, comparable: bool) -> list[Grid]:
    """Write table.csv, table.md and table.tex. Published figures appear only beside the data that they are for."""
    theirs = published(table) if comparable else {}
    grids, ours = draw_table(title, runs, theirs)
    lines = [
        (row, as_text(name), figure(theirs.get((row, name))), figure(value)) for (row, name), value in ours.items()
    ]
    write_text(folder / "table.csv", csv_text([("row", "metric", "published", "ours"), *lines]))
    write_text(folder / "table.md", "\n".join(grid.markdown() for grid in grids))
    write_text(folder / "table.tex", "\n".join(grid.latex() for grid in grids))
    return grids


def draw_table(title: str, runs: Runs, theirs: Cells) -> tuple[list[Grid], Cells]:
    """The table in its paper's shape and a second one of details, with our figures."""
    done = next(run for run in runs.values() if run)
    by_method, pruning = any("/" in row for row in runs), "before" in {row.rpartition("/")[2] for row in runs}
    metrics = ["size", done.metric] if by_method else [*done.by_class, done.metric, "size" if pruning else "purity"]
    ours = {(row, metric): _figure_of(run, metric) for row, run in runs.items() for metric in metrics}
    caption = f"{title}, {_setting(done, bool(theirs))}." + " Ours, with the published figure in brackets." * bool(
        theirs
    )
    main = _by_method(caption, runs, ours, theirs) if by_method else _by_class(caption, runs, metrics, ours, theirs)
    return [main, _pruning_details(runs) if pruning else _column_details(runs)], ours


def _figure_of(run: Run | None, metric: str) -> float | None:
    if run is None:
        return None
    return ({"size": run.learned("words"), "purity": run.purity} | run.by_class | {run.metric: run.value}).get(metric)


def _setting(run: Run, comparable: bool) -> str:
    data, settings = run.record["data"], run.settings
    if data["name"] == "demo":
        where = "on the DEMO set of collages, which is not VOC"
    else:
        where = f"on {data['name']}" if data["whole_benchmark"] else f"on {data['images']} images, not the paper's data"
    scores = ", VALIDATION scores" * (settings["evaluate"] == "validation")
    return f"{where}{scores}, " + (
        PRESETS.get(settings["preset"], "") if comparable else f"preset {settings['preset']}"
    )


def _beside(ours: Cells, theirs: Cells, row: str, metric: str) -> str:
    decimals = 0 if metric == "size" else 2
    other = figure(theirs.get((row, metric)), decimals)
    return f"{figure(ours.get((row, metric)), decimals)} {other and f'({other})'}".strip()


def _by_class(caption: str, runs: Runs, metrics: list[str], ours: Cells, theirs: Cells) -> Grid:
    return Grid(
        caption, [["", *runs], *([metric, *(_beside(ours, theirs, row, metric) for row in runs)] for metric in metrics)]
    )


def _by_method(caption: str, runs: Runs, ours: Cells, theirs: Cells) -> Grid:
    metrics = dict.fromkeys(metric for _, metric in ours)
    columns = [(metric, when) for metric in metrics for when in ("before", "after")]
    methods = dict.fromkeys(row.partition("/")[0] for row in runs)
    body = [
        [method, *(_beside(ours, theirs, f"{method}/{when}", metric) for metric, when in columns)] for method in methods
    ]
    return Grid(caption, [["method", *(" ".join(column) for column in columns)], *body])


def _pruning_details(runs: Runs) -> Grid:
    rows = [["run", "splits", "words", "score", "deviation", "first split", "encoding ms", "vector length"]]
    for row, run in runs.items():
        if run:
            result = run.record["result"]
            scores = [figure(value) for value in (run.value, result["deviation"], result["splits"][0])]
            cost = figure(run.learned("encoding_ms")), figure(run.learned("vector_length"), 0)
            rows.append([row, str(len(result["splits"])), figure(run.learned("words"), 0), *scores, *cost])
    return Grid(
        "Controls and costs. random and fresh have as many words as pruning kept: a random subset, and a codebook "
        "trained afresh. published_size is pruned to the paper's size. Compare them on the first split, which all "
        "share. Encoding time is for one image on one core, from descriptors to vector.",
        rows,
    )


def _column_details(runs: Runs) -> Grid:
    rows = [["run", "C", "score", "difficult as negative", "purity", "purity by assignment", "shortlist agreement"]]
    for row, run in runs.items():
        if run:
            shortlist = run.record["learned"][0].get("shortlist")
            agreement = shortlist and 100 * min(shortlist["agreement_nearest"], shortlist["agreement_k_nearest"])
            strict = run.record["result"].get("with_difficult_as_negative")
            rows.append(
                [row, *map(figure, (run.learned("C"), run.value, strict, run.purity, run.learned("purity"), agreement))]
            )
    return Grid(
        "Details. Purity by assignment is after eq. 9 for agglomerative codebooks. Tailored purities have two labels, "
        "so start at 50. No agreement means exact search.",
        rows,
    )
