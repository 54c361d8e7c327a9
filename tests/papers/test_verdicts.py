import json
import re
import shutil
from pathlib import Path

import pytest

from pipeline.codebooks import PurityAgglomerative
from pipeline.papers import readings
from pipeline.papers.charts import class_deviations
from pipeline.papers.repeats import repeats, seed_spread
from pipeline.papers.results import Results
from pipeline.papers.verdicts import (
    FAILS,
    HOLDS,
    NOISE,
    NOT_RUN,
    judged,
    mean_gain,
    on_causes,
    on_pruning,
    on_pruning_controls,
    on_purity,
)
from pipeline.records import Run
from pipeline.scoring.intervals import Difference

RESULTS = Path(__file__).parents[2] / "results"


def test_verdicts_follow_the_interval():
    assert [judged(Difference(0, *ends)) for ends in ((0.1, 1), (-0.1, 1), (-1, -0.1))] == [HOLDS, NOISE, FAILS]
    assert judged(Difference(1, 0.5, 1.5), needed=2.55) == FAILS


def test_each_verdict_on_pruning_turns_with_the_evidence():
    before, after = (Run(RESULTS / "waf-table3/paper" / row) for row in ("before", "after"))

    def verdicts(first, second):
        tables = {"VOC": repeats({"before": first, "random": first, "after": second}, [])}
        return {v.claim: v.verdict for v in (*on_pruning(tables), *on_pruning_controls(tables))}

    real, turned = verdicts(before, after), verdicts(after, before)
    for claim in ("Accuracy holds or rises (VOC)", "Pruning beats a random subset of its size (VOC)"):
        assert (real[claim], turned[claim]) == (FAILS, HOLDS)
    assert (real["It cuts memory"], turned["It cuts memory"]) == (HOLDS, FAILS)

    shutil.copytree(after.folder, "halved")
    record = json.loads(Path("halved/run.json").read_text())
    record["learned"][0] |= {"words": 512, "encoding_ms": 0.4 * before.learned("encoding_ms")}
    Path("halved/run.json").write_text(json.dumps(record))
    for claim in ("Pruning about halves a codebook", "It at least halves processing time"):
        assert (verdicts(before, Run(Path("halved")))[claim], turned[claim]) == (HOLDS, FAILS)


def altered(source, folder, seed=0, gained=0, **settings):
    """A copy of a committed run, as if it had other settings or scored otherwise."""
    shutil.copytree(RESULTS / "table1/quick" / source, folder)
    record = json.loads(Path(folder, "run.json").read_text())
    record["seed"] = record["settings"]["seed"] = seed
    record["result"]["value"] += gained
    record["result"]["splits"][0] += gained
    for name, value in settings.items():
        record["settings"][name] = record["settings"][name] | value if isinstance(value, dict) else value
    Path(folder, "run.json").write_text(json.dumps(record))
    return Run(Path(folder))


def test_only_runs_that_differ_in_their_seed_are_repeats():
    table = {"km_hard": altered("km_hard", "0")}
    others = [
        altered("km_hard", "1", 1, gained=1, workers=7),
        altered("km_hard", "2", 2, gained=2),
        altered("km_hard", "larger", 3, codebook={"size": 9}),
        altered("km_hard", "denoised", 5, svm={"denoise": 0.9}),
        altered("km_hard", "validated", 4, evaluate="validation"),
        altered("km_hard", "control", name="km_hard_density", encoder={"density": True}),
        altered("km_hard", "no control", name="km_balanced_hard", features={"step": 1}),
    ]
    found = repeats(table, others)
    assert {name: list(runs) for name, runs in found.items()} == {"km_hard": [0, 1, 2], "km_hard_density": [0]}
    assert seed_spread(found) == pytest.approx(1)
    assert seed_spread(repeats(table, others[1:])) is None
    assert [v.verdict for v in on_causes(found, 0)][:3] == [NOT_RUN, NOISE, NOT_RUN]


def test_more_seeds_narrow_an_interval():
    hard, fisher = (Run(RESULTS / "table1/quick" / row) for row in ("km_hard", "fisher"))

    def verdict(seeds):
        runs = {"km_hard": dict.fromkeys(range(seeds), hard), "pkm_hard": dict.fromkeys(range(seeds), fisher)}
        return next(on_purity(runs, spread=(fisher.value - hard.value) / 2)).verdict

    assert (verdict(1), verdict(3)) == (NOISE, HOLDS)


def test_differences_are_paired():
    hard, fisher = (Run(RESULTS / "table1/quick" / row) for row in ("km_hard", "fisher"))
    assert mean_gain([({0: hard}, {0: hard})]) == Difference(0, 0, 0)
    found = mean_gain([({0: hard}, {0: fisher})])
    assert 0 < found.low < fisher.value - hard.value < found.high


def test_a_gain_counts_the_seeds_that_both_sides_have():
    def seeded(source, seed, gained=0):
        return altered(source, f"{source}{seed}", seed, gained)

    table = {name: seeded(name, 0) for name in ("km_hard", "fisher")}
    others = [seeded("km_hard", 1, gained=2), seeded("fisher", 1), seeded("fisher", 2, gained=9)]
    alone, repeated = (mean_gain([tuple(repeats(table, each).values())]) for each in ([], others))
    assert (alone.seeds, repeated.seeds) == (1, 2)
    assert repeated.value == pytest.approx(alone.value - 1)


def test_the_committed_table_finds_its_repeats_and_controls():
    (table,) = (each for each in Results(RESULTS).tables if each.folder == RESULTS / "table1/paper")
    assert sorted(table.repeats["pkm_hard"]) == [0, 1, 2]
    assert sorted(table.repeats["pac_hard_density"]) == [0, 1, 2]
    plain = altered(table.repeats["pac_hard_density"][0].folder, "plain", codebook={"metric": "plain"})
    assert "pac_hard_density" not in repeats(table.runs, [plain])


def test_the_committed_results_give_a_self_contained_page_with_verdicts(bovw):
    for name in ("table1/paper", "readings-purity", "waf-table3", "choices/super_vector"):
        shutil.copytree(RESULTS / name, Path("some", name))
    for name in ("readings-waf", "readings-waf-scene15"):  # their rows have the same names
        shutil.copytree(RESULTS / name, Path("some", name))
    assert bovw("report", "some", "--output", "page.html").status == 0
    page = Path("page.html").read_text()
    assert page.index("Tailoring adds to mAP") < page.index("Pruning about halves") < page.index("<nav>")
    assert re.findall("<h2.*>(.*)</h2>", page)[0] == "In short"
    assert "We confirm that density correction adds to mAP; the full system adds 1.48" in page
    assert re.search(r"<td>Agglomerative clustering adds to mAP</td>.*in 10 readings</td></tr>", page)
    assert re.search(r"rises \(VOC 2007\)</td>.*<td>-2.00 to \+0.86, in 3 readings</td></tr>", page)
    assert re.search(r"<td>Eq. 9 loses 11% of purity with one codebook</td><td>(does not )?hold", page)
    assert "Table 3 of Li et al., on VOC 2007</h2>\n<p>From the folder waf-table3/paper." in page
    assert "super_vector, by encoder.sigma and encoder.mass, on VOC 2007, at the quick preset" in page
    assert "<td>54.96<small>(53.42)</small></td>" in page
    assert set(re.findall(r'(?:src|href)="(#|[^;"]*)', page)) == {"#", "data:image/svg+xml"}


def test_a_users_run_shows_its_worst_mistakes_while_the_images_are_at_hand(bovw, tiny, textures):
    bovw("run", *tiny, "codebook.size=2", "output=out")
    arrays = Run(Path("out")).arrays
    bovw("report", "out")
    assert (
        Path("out/report.html").read_text().count("data:image/jpeg")
        == (arrays["truth"] != arrays["predicted"]).sum()
        > 0
    )
    textures.rename("moved")
    assert bovw("report", "out").status == 0
    assert "image/jpeg" not in Path("out/report.html").read_text()


def test_a_reading_is_set_against_the_baseline_under_the_same_reading():
    scores = {"base": 0, "base.sample": 2, "new": 1, "new.sample": 1.5, "new.metric": 4, "newer": 9}
    runs = {row: altered("km_hard", row, gained=score) for row, score in scores.items()}
    assert readings.gains(runs, "base", "new") == pytest.approx({"default": 1, "sample": -0.5, "metric": 4})
    assert readings.span(runs, ("base", "new")) == "-0.50 to +4.00, in 3 readings"
    assert readings.span(runs, ("base", "new"), ("base", "newer")) == "-0.50 to +9.00, in 3 readings"
    assert readings.span(runs, ("base", "newer")) == readings.span(runs, ("absent", "new")) == ""


def test_classes_that_are_all_shifted_alike_agree_with_the_published_ones():
    run = Run(RESULTS / "table1/quick/km_hard")
    theirs = {("shifted", name): value + 3 for name, value in run.by_class.items()}
    theirs |= {("other", name): value + 2 * (-1) ** n for n, (name, value) in enumerate(run.by_class.items())}
    found = class_deviations({"shifted": run, "other": run, "unpublished": run}, theirs)
    assert found == pytest.approx({"shifted": 0, "other": 2 * (20 / 19) ** 0.5}, abs=1e-9)


def test_agglomerative_runs_of_version_1_keep_their_plain_distance():
    saved = json.loads((RESULTS.parent / "tests/formats/run-v1/run.json").read_text())
    saved["settings"]["codebook"] = {"kind": "PurityAgglomerative", "size": 8}
    Path("run.json").write_text(json.dumps(saved))
    assert Run(Path()).settings["codebook"]["metric"] == "plain" != PurityAgglomerative(size=8).metric
