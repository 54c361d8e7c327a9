"""The page of a model's words."""

from pathlib import Path

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets import Collection
from pipeline.errors import InputError
from pipeline.images import Picture
from pipeline.models import Classifier, Embedder
from pipeline.models.encoding import describe, encode, uses_of
from pipeline.models.words import Sighting, Words, sighting
from pipeline.progress import progress
from pipeline.report.page import Card, Section, jpeg, write_page

MOST_IMAGES, MOST_CARDS, FOR_A_CLASS = 500, 5000, 5


def write_words(output: Path, model: Classifier | Embedder, collection: Collection) -> None:
    """Each channel's words as the collection's images show them, with those that speak most for each class."""
    collection = _sampled(collection)
    embedder = model if isinstance(model, Embedder) else model.embedder
    page = _Page(embedder, None if isinstance(model, Embedder) else model, collection)
    text = (
        f"Each word is shown by the patches nearest to it in {len(collection)} images, each from another image. Its "
        "share is of all their descriptors, and its purity is the share of its own that its commonest class gives. "
        "Where a channel sees no colour, its patches are grey, with their contrast evened out."
    )
    sections = [*page.for_classes(), *(section for words in page.channels for section in page.of_channel(words))]
    write_page(output, "bovw words", sections, [Section("How to read this page", text)])


def _sampled(collection: Collection) -> Collection:
    """The same share of each class, and at least one image of it."""
    order = np.argsort(collection.digests, kind="stable")
    firsts = [order[column[order] > 0][:1] for column in collection.labels.T]
    return collection.subset(np.unique(np.concatenate([order[:MOST_IMAGES], *firsts])))


class _Page:
    def __init__(self, embedder: Embedder, model: Classifier | None, collection: Collection) -> None:
        self.embedder, self.collection, self.holds = embedder, collection, collection.labels > 0
        self.model = model if model and embedder.recipe.kernel.is_additive else None
        self.every_use = uses_of(embedder.embeddings)
        self.uses = [use for use in self.every_use if not use.mirrored]
        self.layout, pictures = embedder.layout(), collection.pictures
        self.means = [np.zeros((2, len(collection.classes), len(use.vocabulary.codebook))) for use in self.uses]
        sightings = []
        for row, (seen, terms) in enumerate(progress(parallel.each(self._look, pictures), "words", len(pictures))):
            sightings.append(seen)
            for means, of_use in zip(self.means, terms, strict=True):  # over each class's images, and over the others
                for side, members in enumerate((self.holds, ~self.holds)):
                    means[side] += of_use * (members[row] / np.maximum(members.sum(0), 1))[:, None]
        placed = {
            n: seen
            for n, seen in enumerate(zip(*sightings, strict=True))
            if any(np.isfinite(s.distances).any() for s in seen)
        }
        if not placed:
            raise InputError("these images give no descriptors with positions, so there are no patches to show")
        self.sightings = list(placed.values())
        self.channels = [Words.of(self.uses[number], pictures, seen) for number, seen in placed.items()]
        # A word that counts against a class leads too where it is rare, but only by its absence.
        self.leads = [(own - others) * (own > 0) for own, others in (self.means[number] for number in placed)]

    def _look(self, picture: Picture) -> tuple[list[Sighting], list[Array]]:
        """For each use: its sighting, and what each word adds to each class's score (classes, k), or else its share."""
        described = describe([picture], {use.description: use.vocabulary.width for use in self.every_use})
        seen = [sighting(use, described[use.description][0]) for use in self.uses]
        shares = [each.counts / max(each.counts.sum(), 1) for each in seen]
        if not self.model or (self.layout.word < 0).any():
            return seen, shares
        vectors, tailored = encode([picture], described, self.embedder.embeddings), len(self.model.svms) > 1
        added = [np.zeros((len(self.collection.classes), len(each))) for each in shares]
        for column, name in enumerate(self.collection.classes):
            if name in self.model.classes:
                known = self.model.classes.index(name)
                number = known if tailored else 0
                terms = self.model.svms[number].terms(vectors[number][0], self.embedder.recipe.kernel, known - number)
                entries = np.flatnonzero(self.layout.embedding == number)[: len(terms)]
                for use, sums in zip(self.uses, added, strict=True):
                    if use.embedding == number:
                        own = self.layout.channel[entries] == use.position
                        sums[column] = np.bincount(self.layout.word[entries[own]], terms[own], sums.shape[1])
        return seen, added

    def for_classes(self) -> list[Section]:
        cards = []
        for column, name in enumerate(self.collection.classes):
            members = np.flatnonzero(self.holds[:, column])
            for words, leads, seen in zip(self.channels, self.leads, self.sightings, strict=True):
                shown = np.isfinite([seen[row].distances[: leads.shape[1]] for row in members]).any(0)
                lead = leads[column] * shown
                if best := [word for word in np.argsort(-lead, kind="stable")[:FOR_A_CLASS] if lead[word] > 0]:
                    pictures = [self.collection.pictures[row] for row in members]
                    own = Words.of(words.use, pictures, [seen[row].only(best) for row in members])
                    caption = f"{name}: {self._name(words)} words {', '.join(map(str, best))}"
                    strips = [
                        np.pad(own.strip(place), ((0, 3), (0, 0), (0, 0)), constant_values=1)
                        for place in range(len(best))
                    ]
                    cards.append(Card(caption, [jpeg(np.vstack(strips))]))
        how = "add most to the class's score in its own images" if self.model else "its images use most"
        text = f"A row a word: those that {how}, beyond what they do in other images. The patches are the class's own."
        return [Section("The words that speak most for each class", text, cards=cards)] if cards else []

    def of_channel(self, words: Words) -> list[Section]:
        codebook, counts, most = words.use.vocabulary.codebook, words.counts.sum(0), MOST_CARDS // len(self.channels)
        by_class, cards = self.holds.T @ words.counts, []
        for word in np.argsort(-counts, kind="stable")[:most]:
            caption = f"word {word}: {counts[word] / counts.sum():.2%}"
            if counts[word] and len(by_class):
                top = by_class[:, word].argmax()
                caption += f"; purity {by_class[top, word] / counts[word]:.0%} ({self.collection.classes[top]})"
            cards.append(Card(caption, [jpeg(words.strip(word))]))
        text = f"{len(cards)} of its {len(codebook)} words, the most frequent first."
        sections = [Section(f"The {self._name(words)} codebook", text, cards=cards)]
        if codebook.displacers is not None:
            pairs = [
                Card(
                    f"dropped (left), and word {kept}, which displaced it",
                    [jpeg(words.strip(each)) for each in (len(codebook) + number, kept)],
                )
                for number, kept in enumerate(codebook.displacers[:most])
            ]
            text = f"{len(pairs)} of the {len(codebook.displacers)} words that pruning dropped."
            sections.append(Section(f"Dropped from the {self._name(words)} codebook", text, cards=pairs))
        return sections

    def _name(self, words: Words) -> str:
        tailored = len(self.embedder.embeddings) > 1
        return (
            f"{words.use.channel.name} (tailored, number {words.use.embedding})" if tailored else words.use.channel.name
        )
