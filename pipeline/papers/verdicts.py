"""A computed verdict on each claim of the two papers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.papers.layout import Layout
from pipeline.papers.readings import PRUNING, PURITY
from pipeline.papers.repeats import BySeed, Repeats
from pipeline.records import Run
from pipeline.report.comparison import NOISE
from pipeline.report.resampling import Resampler
from pipeline.scoring.intervals import Difference, Replicates, difference

Pair = tuple[BySeed, BySeed]  # a baseline, and what is set against it

HOLDS, FAILS, NOT_RUN = "holds", "does not hold", "not run"
FACTOR = 1.5  # a stated amount holds if ours is within this factor of it
NO_LOSS = -0.5  # points; accuracy "holds" if its interval lies above this
ACCURACY = "Accuracy holds or rises ({})"

# Each claims that the second experiment beats the first.
STEPS = (
    ("Purity k-means adds to mAP", "km_hard", "pkm_hard"),
    ("Density correction adds to mAP", "pkm_hard", "pkm_hard_density"),
    ("Tailoring adds to mAP", "pkm_hard_density", "pkm_tailored_hard_density"),
    ("Agglomerative clustering adds to mAP", "pkm_tailored_hard_density", "pac_tailored_hard_density"),
)
CAUSES = (
    ("Balancing the sample adds to plain k-means", "km_hard", "km_balanced_hard"),
    ("Density correction adds to plain k-means", "km_hard", "km_hard_density"),
    ("Tailoring adds to plain k-means", "km_hard_density", "km_tailored_hard_density"),
    ("Purity k-means beats k-means on the same sample", "km_balanced_hard", "pkm_hard"),
    ("Purity k-means beats k-means when both are tailored", "km_tailored_hard_density", "pkm_tailored_hard_density"),
    ("Agglomerative clustering beats purity k-means with one codebook", "pkm_hard_density", "pac_hard_density"),
)
SYSTEMS = (
    ("hard", 2.55, "km_hard", "pac_tailored_hard_density"),
    ("soft", 1.48, "km_soft", "pac_tailored_soft_density"),
    ("VLAD", 1.23, "km_vlad", "pac_tailored_vlad"),
)


# The table and the pairs of experiments that try a claim's readings. One codebook stands in for the tailored ones.
READ_AS = {
    **{claim: (PURITY, [(first, second)]) for claim, first, second in (*STEPS[:2], CAUSES[-1])},
    STEPS[-1][0]: (PURITY, [("pkm_hard_density", "pac_hard_density")]),
    **{
        ACCURACY.format(name): (table, [("before", "after"), ("vq_before", "vq_after")])
        for name, table in PRUNING.items()
    },
}


class Verdict(NamedTuple):
    """On one claim. `gain` is ours, if the claim is of one, and `published` is that in the paper's table.

    `readings` is the gain's range over the readings of the paper, on validation.
    """

    claim: str
    verdict: str
    evidence: str = ""
    gain: Difference | None = None
    published: float | None = None
    readings: str = ""


def judged(gain: Difference, floor: float = 0, needed: float = 0) -> str:
    """A gain fails if its interval lies under `needed`, and otherwise holds if it lies above `floor`."""
    if gain.high < needed:
        return FAILS
    return HOLDS if gain.low > floor else NOISE


def mean_gain(pairs: list[Pair], spread: float = 0) -> Difference:
    """Second less first, averaged over the pairs, on the seeds and splits that all sides have."""
    sides = [side for pair in pairs for side in pair]
    seeds = sorted(set.intersection(*map(set, sides)))
    runs = [side[seed] for side in sides for seed in seeds]
    resampler, splits = Resampler(runs), min(len(run.record.result.splits) for run in runs)
    scores = [resampler.replicates([side[seed] for seed in seeds], splits) for side in sides]
    return difference(Replicates.mean(scores[::2]), Replicates.mean(scores[1::2]), spread)


def on_purity(runs: Repeats, spread: float, validated: Mapping[str, Run] | None = None) -> Iterator[Verdict]:
    """Trichet and O'Connor's claims, from Table 1. `spread` is the deviation of mAP over codebook seeds.

    A codebook's purity and sizes need no test images, so `validated` runs give those of experiments that `runs` lacks.
    """
    theirs = Layout.read("table1").published

    def figure(row: str, name: str) -> float | None:
        own = runs.get(row, {}).values() or [run for each, run in (validated or {}).items() if each == row]
        values = [value for run in own if (value := run.learned(name)) is not None]
        return float(np.mean(values)) if values else None

    def beside_published(claim: str, first: str, second: str, needed: float = 0) -> Verdict:
        before, after = (theirs[row, "mAP"] or 0 for row in (first, second))
        return _beats(claim, _over_seeds(runs, first, second, spread), needed)._replace(published=after - before)

    steps = [beside_published(*step) for step in STEPS]
    yield from steps
    for name, claimed, first, second in SYSTEMS:
        yield beside_published(f"The full system adds {claimed} mAP ({name})", first, second, claimed)

    # Purities compare only on the same samples and labels, which of the paper's steps only the last keeps.
    _, first, second = STEPS[-1]
    if found := steps[-1].gain:
        rise = (figure(second, "cluster_purity") or 0) - (figure(first, "purity") or 0)
        along = found if rise > 0 else Difference(-found.value, -found.high, -found.low)
        yield Verdict("Purity rises with mAP", judged(along), f"purity {rise:+.1f} with mAP {found}")
    else:
        yield Verdict("Purity rises with mAP", NOT_RUN)

    for row, kind, claimed in (
        ("pac_hard_density", "one codebook", 11),
        ("pac_tailored_hard_density", "tailored codebooks", 6),
    ):
        before, after = figure(row, "cluster_purity"), figure(row, "purity")
        yield _amount(
            f"Eq. 9 loses {claimed}% of purity with {kind}", claimed, before and after and before - after, "points"
        )
    for kind, claimed, row, name in (
        ("k-means", 113, "km_hard", "size_spread"),
        ("agglomerative clustering", 800, "pac_hard_density", "cluster_size_spread"),
    ):
        unit = "% (deviation over mean, without the cluster of flat patches)"
        yield _amount(f"Cluster sizes vary by {claimed}% under {kind}", claimed, figure(row, name), unit)


def on_causes(runs: Repeats, spread: float) -> Iterator[Verdict]:
    """Our controls, each of which changes one thing."""
    for claim, first, second in CAUSES:
        yield _beats(claim, _over_seeds(runs, first, second, spread))


def on_pruning(tables: Mapping[str, Repeats]) -> Iterator[Verdict]:
    """Li et al.'s claims, from their tables by data set."""
    pairs = {name: found for name, runs in tables.items() if (found := _pairs(runs, "before", "after"))}
    if not (every := [pair for found in pairs.values() for pair in found]):
        return
    kmeans = [pair for pair in every if _codebook(pair)[0] == "KMeans"] or every
    kept, time, length = (
        np.array([_ratio(pair, name) for pair in kmeans]) for name in ("words", "encoding_ms", "vector_length")
    )
    yield Verdict(
        "Pruning about halves a codebook",
        HOLDS if 0.4 <= kept.mean() <= 0.6 else FAILS,
        f"keeps {_span(kept)} of k-means words",
    )
    for name, found in pairs.items():
        change = mean_gain(found)
        yield Verdict(ACCURACY.format(name), judged(change, NO_LOSS), str(change))
    yield Verdict(
        "It at least halves processing time",
        HOLDS if time.max() <= 0.5 else FAILS,
        f"encoding takes {_span(time)} as long",
    )
    yield Verdict("It cuts memory", HOLDS if length.max() < 1 else FAILS, f"vectors are {_span(length)} as long")

    larger, sparser = [], []
    for found in pairs.values():
        shares = {_codebook(pair): _ratio(pair, "words") for pair in found}
        sizes = sorted(size or 0 for kind, size in shares if kind == "KMeans")
        larger += [(shares["KMeans", sizes[-1]], shares["KMeans", sizes[0]])] if len(sizes) > 1 else []
        sparser += [
            (shares["KMeans", size], share)
            for (kind, size), share in shares.items()
            if kind != "KMeans" and size in sizes
        ]
    for claim, compared in (
        ("Larger codebooks are more redundant", larger),
        ("k-means is more redundant than a sparse dictionary", sparser),
    ):
        verdict = NOT_RUN if not compared else HOLDS if all(less < more for less, more in compared) else FAILS
        yield Verdict(claim, verdict, "; ".join(f"keeps {less:.0%} against {more:.0%}" for less, more in compared))


def on_pruning_controls(tables: Mapping[str, Repeats]) -> Iterator[Verdict]:
    """Whether it matters which words go, from the same runs as `on_pruning`."""
    for row, control in (("random", "a random subset"), ("fresh", "a fresh codebook")):
        for name, runs in tables.items():
            if controls := _pairs(runs, row, "after"):
                yield _beats(f"Pruning beats {control} of its size ({name})", mean_gain(controls))


def _over_seeds(runs: Repeats, first: str, second: str, spread: float) -> Difference | None:
    before, after = runs.get(first, {}), runs.get(second, {})
    return mean_gain([(before, after)], spread) if before.keys() & after.keys() else None


def _beats(claim: str, found: Difference | None, claimed: float = 0) -> Verdict:
    return Verdict(claim, judged(found, 0, claimed), str(found), found) if found else Verdict(claim, NOT_RUN)


def _amount(claim: str, claimed: float, found: float | None, unit: str) -> Verdict:
    if found is None:
        return Verdict(claim, NOT_RUN)
    return Verdict(
        claim,
        HOLDS if claimed / FACTOR <= found <= claimed * FACTOR else FAILS,
        f"{found:.1f} {unit}".replace(" %", "%"),
    )


def _pairs(runs: Repeats, first: str, second: str) -> list[Pair]:
    methods = [row.removesuffix(first) for row in runs if row.endswith(first)]
    return [(runs[method + first], runs[method + second]) for method in methods if method + second in runs]


def _in_the_table(runs: BySeed) -> Run:
    return next(iter(runs.values()))


def _codebook(pair: Pair) -> tuple[str, float | None]:
    """Its kind and size before pruning."""
    before = _in_the_table(pair[0])
    return before.settings["codebook"]["kind"], before.learned("words")


def _ratio(pair: Pair, name: str) -> float:
    before, after = (_in_the_table(side).learned(name) or np.nan for side in pair)
    return after / before


def _span(shares: Array) -> str:
    return f"{shares.min():.0%} to {shares.max():.0%}"
