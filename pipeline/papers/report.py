"""One page of all the runs, tables and sweeps in a folder. It opens with the verdicts that they support."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pipeline.papers import charts, verdicts
from pipeline.papers.readings import readings_grid
from pipeline.papers.results import CONTROLS, SETS, Results, Table
from pipeline.papers.tables import draw_table
from pipeline.records import Run
from pipeline.report import charts as general
from pipeline.report.comparison import NOISE
from pipeline.report.grid import Grid
from pipeline.report.methods import runs_in
from pipeline.report.page import Section, require_page, write_page
from pipeline.report.sections import run_section, sweep_section, sweep_title

CURVES = ("km_hard", "pac_tailored_hard_density", "fisher", "before", "after")
SIZES = ("km_hard", "pkm_hard", "pac_tailored_hard_density")
OPENINGS = {verdicts.HOLDS: "We confirm that", NOISE: "We cannot tell whether", verdicts.FAILS: "We do not find that"}
READINGS = (
    "Each verdict is from test runs of our default reading of the paper. Where other readings were tried, on "
    "validation images and with one codebook, their range stands beside it."
)


def write_report(folder: Path, output: Path) -> None:
    """Draw what `folder` holds, at any depth."""
    results = Results(folder)
    require_page(output)
    tables = sorted(results.tables, key=lambda table: table.tries_readings)
    sections = [(table.folder, _table(_title(table.title, table.runs.values()), table)) for table in tables]
    for run in results.single_runs:  # the committed results/ must never hold a data set's images
        heading = _title(f"The recipe {run.settings['name']}", [run])
        sections.append((run.folder, run_section(heading, run, "results" not in run.folder.resolve().parts)))
    for home in results.sweeps:
        runs = list(runs_in(home))
        sections.append((home, sweep_section(_title(sweep_title(home, runs), runs), home)))
    titles = Counter(section.title for _, section in sections)
    for home, section in sections:
        section.title += f" ({home.name})" if titles[section.title] > 1 else ""
        section.text = f"From the folder {home.relative_to(folder).as_posix()}." if home != folder else ""
    write_page(output, "bovw report", [section for _, section in sections], _verdicts(results))


def _title(what: str, runs: Iterable[Run]) -> str:
    """With the data, and with what sets the runs apart from the papers' own."""
    settings = [run.settings for run in runs]
    sets = {SETS.get(each["dataset"]["name"]) or Path(each["dataset"]["root"] or "").stem for each in settings} - {""}
    parts = [what, *(f"on {name}" for name in sorted(sets))]
    parts += ["with a network's descriptors"] * any(each["features"]["kind"] == "Network" for each in settings)
    parts += [f"at the {preset} preset" for preset in sorted({each["preset"] for each in settings} - {"paper"})]
    return ", ".join(parts)


def _verdicts(results: Results) -> list[Section]:
    sections, judged = [], results.verdicts()
    for heading, claims in judged.items():
        rows = [["claim", "verdict", "evidence"], *([each.claim, each.verdict, each.evidence] for each in claims)]
        if any(each.readings for each in claims):
            spans = ["over the readings, on validation", *(each.readings for each in claims)]
            rows = [[*row, span] for row, span in zip(rows, spans, strict=True)]
        title = heading if heading == CONTROLS else f"What reproduces: {heading}"
        sections.append(Section(title, grids=[Grid("", rows, prose=True)]))
        if any(each.gain and each.published for each in claims):
            sections[-1].plot("Our gains beside the published ones", charts.gains(claims))
    if not sections:
        return []
    spreads = ", ".join(f"{spread:.2f} at the {preset} preset" for preset, spread in results.spreads.items())
    rules = (
        "Brackets are 95% intervals that count the test images and the seeds, as those of `bovw compare` do. "
        + (
            f"Where a column of Table 1 has one seed, the others' deviation over seeds stands in: {spreads}. "
            if spreads
            else ""
        )
        + "Otherwise, an interval from one seed leaves out the luck of the codebook. "
        "A gain holds if its interval lies above zero, and does not hold if it lies below the gain claimed. "
        f"Accuracy after pruning holds if its interval lies above {verdicts.NO_LOSS}, and does not if it lies below "
        "zero. “About halves” means keeping 40% to 60% on average. Other stated amounts hold within a factor of "
        f"{verdicts.FACTOR}."
    )
    answers = [*(_answer(heading, claims) for heading, claims in judged.items() if heading != CONTROLS), READINGS]
    return [
        Section("In short", grids=[Grid(answer, []) for answer in answers]),
        *sections,
        Section("How claims are judged", rules),
    ]


def _answer(heading: str, claims: list[verdicts.Verdict]) -> str:
    sentences = [f"{heading}."]
    for verdict, opening in OPENINGS.items():
        if own := [each.claim[0].lower() + each.claim[1:] for each in claims if each.verdict == verdict]:
            sentences.append(f"{opening} {'; '.join(own)}.")
    return " ".join(sentences)


def _table(title: str, table: Table) -> Section:
    runs, theirs = table.runs, table.theirs
    if table.tries_readings:
        return Section(title, grids=[readings_grid(runs)])
    section = Section(title, grids=draw_table("Scores", dict(runs), theirs, table.repeats)[0])
    first = next(iter(runs.values()))
    section.plot("Scores", charts.against_published(runs, theirs))
    if any(row.endswith("before") for row in runs):
        section.plot("Score against codebook size, with the controls", charts.score_against_size(runs))
    else:
        section.plot("Purity against score", charts.purity_against_score(runs))
        chosen = {row: runs[row] for row in SIZES if row in runs}
        section.plot("Cluster sizes, by assignment", charts.cluster_sizes(chosen or runs))
    if table.name == "table1" and len(runs) > len(charts.QUOTED):
        section.plot("How closely our classes follow the published ones", charts.class_agreement(runs, theirs))
    if first.metric == "mAP":
        section.plot("By class", general.by_class(runs))
        chosen = {row: runs[row] for row in CURVES if row in runs}
        section.plot("Precision against recall", general.precision_against_recall(chosen or runs))
    else:
        best = max(runs, key=lambda row: runs[row].value)
        drawn = general.confusions(runs[best].arrays["confusion"], runs[best].arrays["classes"])
        section.plot(f"Confusions of the best run, {best}", drawn)
    return section
