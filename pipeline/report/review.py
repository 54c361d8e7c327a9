"""The page that `bovw fit` writes, for checking a set: its mistakes, its doubtful labels and its groups."""

from pathlib import Path

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets import Collection
from pipeline.errors import InputError, some
from pipeline.grouping import grouped
from pipeline.models import Classifier
from pipeline.models.evidence import evidence
from pipeline.records import Run
from pipeline.report.estimate import describe_estimate
from pipeline.report.overlay import LEGEND, overlay, shown_pixels
from pipeline.report.page import Card, Section, jpeg, write_page
from pipeline.report.sections import add_run_plots
from pipeline.scoring.estimate import Estimate

SIDE, SMALL_SIDE, MANY = 160, 80, 1000  # thumbnails are smaller when there are many
SURE, UNLIKELY = 0.8, 0.1  # a label looks wrong if another is this probable, and it is this improbable
SHOWN_GROUPS, SHOWN_MEMBERS = 200, 6


def write_review(folder: Path, collection: Collection, model: Classifier, estimate: Estimate) -> None:
    """report.html, beside the run's files."""
    summary = Section("The estimate", collection.summary(), describe_estimate(collection.classes, estimate))
    add_run_plots(summary, Run(folder))
    review = _Review(collection, model, estimate)
    write_page(folder / "report.html", "bovw fit", [summary, review.doubtful(), review.mistakes(), review.groups()])


class _Review:
    def __init__(self, collection: Collection, model: Classifier, estimate: Estimate) -> None:
        self.collection, self.model, self.estimate = collection, model, estimate
        holds, lacks = estimate.labels > 0, estimate.labels < 0
        self.found = estimate.found
        self.rival = np.where(lacks, estimate.probabilities, 0).max(1)
        self.own = np.where(holds, estimate.probabilities, 1).min(1)
        wrong = np.flatnonzero(((self.found & lacks) | (~self.found & holds)).any(1))
        self.wrong = wrong[np.argsort((self.own - self.rival)[wrong], kind="stable")]
        self.cards = self._cards(self.wrong)

    def doubtful(self) -> Section:
        sure, unlikely = self.rival >= SURE, self.own <= UNLIKELY
        doubted = (
            (self.rival >= 1 - UNLIKELY) | (self.own <= UNLIKELY / 10) if self.estimate.multilabel else sure & unlikely
        )
        rows = self.wrong[doubted[self.wrong]]
        text = f"For {len(rows)} images, a model that had not seen them was sure of another label. Check these first."
        return Section("Labels that look wrong", text, cards=[self.cards[row] for row in rows])

    def mistakes(self) -> Section:
        text = f"All {len(self.wrong)} held-out mistakes, the most confident first. Beside each is its evidence "
        text += f"for the label that it was wrongly given, or else missed. {LEGEND}"
        return Section("Mistakes", text, cards=list(self.cards.values()))

    def groups(self) -> Section:
        assert self.collection.groups is not None
        found = grouped(range(len(self.collection)), self.collection.groups.__getitem__).values()
        groups = sorted((rows for rows in found if len(rows) > 1), key=len, reverse=True)

        def card(rows: list[int]) -> Card:
            names = some((self.collection.pictures[row].name for row in rows), SHOWN_MEMBERS)
            return Card(names, [jpeg(self._thumbnail(row, SMALL_SIDE)) for row in rows[:SHOWN_MEMBERS]])

        text = f"{len(groups)} groups of related images were each kept on one side of every split."
        if len(groups) > SHOWN_GROUPS:
            text += f" These are the {SHOWN_GROUPS} largest; `groups` in scores.npz has them all."
        return Section("Groups", text, cards=list(parallel.each(card, groups[:SHOWN_GROUPS])))

    def _cards(self, numbers: Array) -> dict[int, Card]:
        side, classes = SIDE if len(numbers) <= MANY else SMALL_SIDE, np.array(self.collection.classes)

        def card(number: int) -> Card:
            row, chances = self.estimate.rows[number], self.estimate.probabilities[number]
            given = ", ".join(classes[self.estimate.labels[number] > 0]) or "nothing"
            found = ", ".join(f"{classes[c]} ({chances[c]:.0%})" for c in np.flatnonzero(self.found[number]))
            caption = f"{self.collection.pictures[row].name}: labelled {given}, taken for {found or 'nothing'}"
            pixels = self._thumbnail(row, side)
            return Card(caption, [jpeg(each) for each in (pixels, *self._evidence(number, pixels))])

        return dict(zip(numbers, parallel.each(card, numbers), strict=True))

    def _evidence(self, number: int, pixels: Array) -> list[Array]:
        """For the best label that it was wrongly given or, if there is none, for the worst that it missed."""
        labels, scores = self.estimate.labels[number], self.estimate.scores[number]
        wrong = self.estimate.found[number] & (labels < 0)
        column = int(
            np.where(wrong, scores, -np.inf).argmax() if wrong.any() else np.where(labels > 0, scores, np.inf).argmin()
        )
        try:
            picture = self.collection.pictures[self.estimate.rows[number]]
            return [overlay(pixels, evidence(self.model, picture, column, float(scores[column])))]
        except InputError:  # its kernel is not additive, or its descriptors have no positions
            return []

    def _thumbnail(self, row: int, side: int) -> Array:
        return shown_pixels(self.model.embedder, self.collection.pictures[row], side)
