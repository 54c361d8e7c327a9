"""From an image to its vector: describe, project, assign, pool. Every command and estimator comes through here.

Several embeddings may be asked for at once. Each step then runs once for all those that agree up to it.
An image's vector never depends on the images beside it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array, normalise
from pipeline.codebooks import Codebook
from pipeline.encoders.base import Patches, find_nearest
from pipeline.errors import InputError
from pipeline.features import Extractor, Features
from pipeline.features.base import NO_POSITIONS
from pipeline.grouping import grouped
from pipeline.images import Picture, Reader, View
from pipeline.models.embedding import Embedding, Vocabulary
from pipeline.models.recipe import Channel, Recipe
from pipeline.search import Neighbours, TiledDescriptors


class Description(NamedTuple):
    """Which features of a picture are meant."""

    reader: Reader
    extractor: Extractor
    mirrored: bool = False


class FeatureStore(Protocol):
    """Keeps the features of extractors that ask for it."""

    def features(self, description: Description, views: Sequence[View]) -> list[Features]:
        """Those of each view, from the store or else from the extractor."""


class Use(NamedTuple):
    """One channel of one embedding, on the image or on its mirror image."""

    embedding: int
    position: int  # of the channel in its recipe
    mirrored: bool
    channel: Channel
    vocabulary: Vocabulary

    @property
    def description(self) -> Description:
        """The features that it needs."""
        return Description(self.vocabulary.reader, self.channel.features, self.mirrored)

    @property
    def key(self) -> tuple[int, int, bool]:
        """Tells it from the others."""
        return self.embedding, self.position, self.mirrored


Described = dict[Description, list[Features]]  # with a list over the pictures
Pooled = dict[tuple[int, int, bool], Array]  # by `Use.key`: (pictures, length)


def embed(
    pictures: Sequence[Picture], embeddings: Sequence[Embedding], store: FeatureStore | None = None
) -> list[Array]:
    """For each embedding, the pictures' vectors (pictures, length)."""
    batches = [encode(*batch, embeddings) for batch in _batches(pictures, uses_of(embeddings), store)]
    return [_joined(parts) for parts in zip(*batches, strict=True)]


def uses_of(embeddings: Sequence[Embedding]) -> list[Use]:
    """Every channel of every embedding, twice where the recipe mirrors."""
    return [
        Use(number, position, mirrored, channel, embedding.vocabularies[position])
        for number, embedding in enumerate(embeddings)
        for position, channel in enumerate(embedding.recipe.channels)
        for mirrored in ((False, True) if embedding.recipe.mirror else (False,))
    ]


def describe(
    pictures: Sequence[Picture], widths: dict[Description, int | None], store: FeatureStore | None = None
) -> Described:
    """Each picture's features under each description, checked against its width. A reader decodes a picture once."""
    views = {reader: [View(picture, reader) for picture in pictures] for reader, _, _ in widths}
    return describe_views(views, widths, store)


def describe_views(
    views: dict[Reader, list[View]], widths: dict[Description, int | None], store: FeatureStore | None = None
) -> Described:
    """As `describe`, from each reader's views of the pictures."""
    extracted: Described = {}
    described: Described = {}
    for description, width in widths.items():
        reader, extractor, mirrored = description
        seen = [view.mirrored() for view in views[reader]] if mirrored else views[reader]
        whole = Description(reader, extractor.whole, mirrored)
        if whole not in extracted:
            extracted[whole] = (
                store.features(whole, seen) if store and extractor.cached else extractor.whole.describe(seen)
            )
        described[description] = [extractor.part(*pair, width) for pair in zip(seen, extracted[whole], strict=True)]
    return described


def encode(pictures: Sequence[Picture], described: Described, embeddings: Sequence[Embedding]) -> list[Array]:
    """As `embed`, from features that are at hand."""
    pooled: Pooled = {}
    for (description, projection), uses in grouped(
        uses_of(embeddings), lambda use: (use.description, use.vocabulary.projection)
    ).items():
        features = described[description]
        for picture, each in zip(pictures, features, strict=True):
            if not each.placed and any(use.channel.pyramid.cell_count > 1 for use in uses):
                raise InputError(f"{picture}: {NO_POSITIONS}")
        projected = [projection.apply(each.descriptors, each.positions) for each in features]
        cells = {
            finest: [same[0].channel.pyramid.cells(each.positions) for each in features]
            for finest, same in grouped(uses, lambda use: use.channel.pyramid.finest).items()
        }
        for sharing, nearest in assign(projected, uses):
            pooled |= pool(pictures, projected, cells, nearest, sharing)
    return [combine(embedding.recipe, pooled, number, pictures) for number, embedding in enumerate(embeddings)]


def assign(projected: list[Array], uses: list[Use]) -> Iterator[tuple[list[Use], list[Neighbours]]]:
    """For each codebook: the uses that share it, and each picture's nearest words, as many as any of them needs."""
    descriptors, ends = _joined(projected), np.cumsum([len(each) for each in projected])
    for same_clusters in grouped(uses, lambda use: use.vocabulary.codebook.derived(_clusters)).values():
        tiled = None
        for codebook, sharing in grouped(same_clusters, lambda use: use.vocabulary.codebook).items():
            k = max(use.channel.encoder.searches for use in sharing)
            if k and tiled is None:
                tiled = TiledDescriptors(descriptors, codebook.coarse_index)
            indices, distances = (np.split(part, ends[:-1]) for part in find_nearest(descriptors, codebook, k, tiled))
            yield sharing, [Neighbours(*pair) for pair in zip(indices, distances, strict=True)]


def pool(
    pictures: Sequence[Picture],
    projected: list[Array],
    cells: dict[tuple[int, int], list[Array]],
    nearest: list[Neighbours],
    uses: list[Use],
) -> Pooled:
    """The pyramids' vectors, for uses that share a codebook. `cells` are those of each finest grid."""
    pooled: Pooled = {}
    for (encoder, pyramid), sharing in grouped(uses, lambda use: (use.channel.encoder, use.channel.pyramid)).items():
        vectors = []
        for picture, descriptors, own_cells, words in zip(
            pictures, projected, cells[pyramid.finest], nearest, strict=True
        ):
            patches = Patches(descriptors, own_cells, pyramid.cell_count, words.first(encoder.searches))
            with picture.named_in_errors():
                vectors.append(pyramid.pool(encoder, patches, sharing[0].vocabulary.codebook)[None])
        pooled |= dict.fromkeys((use.key for use in sharing), _joined(vectors))
    return pooled


def combine(recipe: Recipe, pooled: Pooled, number: int, pictures: Sequence[Picture]) -> Array:
    """Normalise embedding `number`'s pooled vectors, average the mirror image's in, and join the channels."""
    kernel, parts = recipe.kernel, []
    for position, channel in enumerate(recipe.channels):
        part = kernel.prepare(pooled[number, position, False])
        if recipe.mirror:
            part = normalise(part + kernel.prepare(pooled[number, position, True]), kernel.norm)
        parts.append(part if channel.weight == 1 or len(recipe.channels) == 1 else channel.weight * part)
    vectors = normalise(np.hstack(parts), kernel.norm) if len(parts) > 1 else parts[0]
    if not kernel.is_built_in() and not (finite := np.isfinite(vectors).all(1)).all():
        raise InputError(f"{pictures[int(finite.argmin())]}: the kernel {kernel.kind()} gave NaN or infinity")
    return vectors


def _batches(
    pictures: Sequence[Picture], uses: list[Use], store: FeatureStore | None
) -> Iterator[tuple[Sequence[Picture], Described]]:
    """As few pictures at a time as the extractors and the search allow, so that descriptors stay in cache."""
    widths: dict[Description, int | None] = {use.description: use.vocabulary.width for use in uses}
    wanted = max((lists.batch for use in uses if (lists := use.vocabulary.codebook.shortlist)), default=0)
    start, waiting = 0, Described()
    for span in parallel.spans(len(pictures), max(use.channel.features.batch for use in uses)):
        for description, found in describe(pictures[span], widths, store).items():
            waiting.setdefault(description, []).extend(found)
        held = sum(len(each.frames) for each in waiting[uses[0].description])
        left = held * (len(pictures) - span.stop) / (span.stop - start)  # a small remainder would fill no tiles
        if span.stop == len(pictures) or (held >= wanted and left >= wanted / 2):
            yield pictures[start : span.stop], waiting
            start, waiting = span.stop, Described()


def _joined(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _clusters(codebook: Codebook) -> bytes:
    """Shortlists with equal coarse clusters share the sorting of descriptors into them."""
    return b"" if codebook.shortlist is None else codebook.shortlist.centres.tobytes()
