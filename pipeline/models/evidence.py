"""Where in an image the evidence for a label lies.

An additive kernel's score is a sum over the vector's entries. Each entry's term is handed back to the cells of a fine
grid, in proportion to what each put into that entry: relevance propagation, as in Lapuschkin et al. (2016).
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.arrays import Array
from pipeline.encoders.base import Patches, find_nearest
from pipeline.errors import InputError, some
from pipeline.features import Features
from pipeline.features.precomputed import holds_descriptors
from pipeline.images import Picture, View
from pipeline.images.decoded import upright
from pipeline.models.classifier import Classifier
from pipeline.models.encoding import Use, combine, describe_views, uses_of

STATISTICS = 1_600_000  # numbers over all the cells of a channel; this sets how fine their grid is
COARSEST, FINEST, MAP = 10, 24, 48  # cells across
STABILISER = 0.1  # of an entry's typical size: one whose parts nearly cancel must not magnify them


class Evidence(NamedTuple):
    """For one image and one class.

    Parameters
    ----------
    column, score : the class, and the image's score for it.
    coarse : (48, 48) over the upright image. Positive speaks for the class; its mean is about the score less the bias.
    size : the upright image's rows and columns.
    """

    column: int
    score: float
    coarse: Array
    size: tuple[int, int]

    def resized(self, size: Sequence[int] | None = None) -> Array:
        """The map with these rows and columns, or with the image's."""
        rows, columns = size or self.size
        return cv2.resize(self.coarse, (columns, rows), interpolation=cv2.INTER_LINEAR)


class _Cells(NamedTuple):
    """One use's statistics on the fine grid."""

    use: Use
    features: Features
    cells: Array  # (descriptors,)
    statistics: Array  # (cells, ...)
    members: Array  # (regions, cells)
    across: int


def require_explainable(model: Classifier) -> None:
    """Refuse a model whose score is no sum over its vector's entries."""
    if not (kernel := model.embedder.recipe.kernel).is_additive:
        raise InputError(
            f"the {kernel.kind()} kernel is not additive, so its evidence has no place: train with another"
        )


def column_of(model: Classifier, label: str) -> int:
    """Of the class with this name."""
    if label not in model.classes:
        raise InputError(f"the model has no label {label!r}; it has: {some(model.classes, 20)}")
    return model.classes.index(label)


def evidence(model: Classifier, picture: Picture, column: int | None = None, score: float | None = None) -> Evidence:
    """The evidence for a class, or for the predicted one.

    For a training image, give its held-out `score`: its own pull on the SVM is then taken out first.
    """
    require_explainable(model)
    tailored, recipe = len(model.svms) > 1, model.embedder.recipe
    if column is None and tailored:
        column = int(model.scores([picture]).argmax())
    number = (column or 0) if tailored else 0
    uses = uses_of([model.embedder.embeddings[number]])
    views = {reader: [View(picture, reader)] for reader in {use.vocabulary.reader for use in uses}}
    described = describe_views(views, {use.description: use.vocabulary.width for use in uses})
    with picture.named_in_errors():
        fine = [_on_a_fine_grid(use, described[use.description][0]) for use in uses]
        pooled = {each.use.key: _pooled(each)[None] for each in fine}
        if any(len(each.cells) for each in fine) and not any(each.features.is_local for each in fine):
            raise InputError("its descriptors have no positions, so their evidence has no place")
    (vector,), svms = combine(recipe, pooled, 0, [picture]), model.svms[number]
    scores = svms.scores(vector[None], recipe.kernel)[0] + model.calibration.offsets[number : number + len(svms.bias)]
    column = int(scores.argmax()) if column is None else column
    terms, own = svms.terms(vector, recipe.kernel, column - number), float(scores[column - number])
    if score is not None:
        itself = recipe.kernel.terms(vector, vector[None], np.ones(1, np.float32))
        terms = terms + itself * ((score - own) / max(itself.sum(), 1e-9))

    coarse, start = np.zeros((MAP, MAP), np.float32), 0
    for position in range(len(recipe.channels)):
        span = slice(start, start := start + pooled[0, position, False].size)
        sides = [each for each in fine if each.use.position == position]
        if sides[0].features.is_local:
            coarse += _handed_back(terms[span] * np.sign(vector[span]), sides)
    coarse, size = _over_the_upright_image(
        coarse, views[uses[0].vocabulary.reader][0], fine[0].features, recipe.takes_pixels
    )
    return Evidence(column, own if score is None else score, coarse, size)


def _on_a_fine_grid(use: Use, features: Features) -> _Cells:
    (_, projection, codebook), encoder, pyramid = use.vocabulary, use.channel.encoder, use.channel.pyramid
    descriptors = projection.apply(features.descriptors, features.positions)
    length = len(encoder.entry_words(*codebook.words.shape))
    across = int(np.clip(min(STATISTICS / length, len(descriptors)) ** 0.5, COARSEST, FINEST))
    rows, columns = (count * max(round(across / count), 1) for count in pyramid.finest)
    places = (features.positions[:, ::-1] * [rows, columns]).astype(np.int32)
    cells = places[:, 0] * np.int32(columns) + places[:, 1]
    patches = Patches(descriptors, cells, rows * columns, find_nearest(descriptors, codebook, encoder.searches))
    statistics = encoder.checked(encoder.accumulate(patches, codebook), "accumulate", rows * columns)
    return _Cells(use, features, cells, statistics, pyramid.members_of((rows, columns)), across)


def _pooled(fine: _Cells) -> Array:
    pyramid, encoder = fine.use.channel.pyramid, fine.use.channel.encoder
    regions = pyramid.merged(encoder, fine.statistics, fine.cells, fine.members)
    return pyramid.finish(encoder, *regions, fine.use.vocabulary.codebook).ravel()


def _handed_back(terms: Array, sides: list[_Cells]) -> Array:
    """One channel's map, from its entries' terms, each times its entry's sign. `sides` are the image and its mirror."""
    encoder, codebook = sides[0].use.channel.encoder, sides[0].use.vocabulary.codebook
    parts = [encoder.parts_of_entries(side.statistics, codebook) for side in sides]
    flat = [each.reshape(len(each), -1) for each in parts]
    by_side = [side.members.astype(np.float32) @ each for side, each in zip(sides, flat, strict=True)]
    totals = abs(np.sum(by_side, 0)).reshape(-1, *parts[0].shape[1:])
    gains = terms.reshape(totals.shape) / (totals + STABILISER * totals.mean(-1, keepdims=True) + np.float32(1e-20))
    coarse = np.zeros((MAP, MAP), np.float32)
    for side, each in zip(sides, flat, strict=True):
        by_cell = ((gains.reshape(len(gains), -1) @ each.T) * side.members).sum(0)
        shares = (by_cell / np.maximum(np.bincount(side.cells, minlength=len(by_cell)), 1))[side.cells]
        x, y = (side.features.positions * MAP).astype(int).T
        placed = np.bincount(y * MAP + (MAP - 1 - x if side.use.mirrored else x), shares, MAP**2).reshape(MAP, MAP)
        spacing = MAP / min(side.across, max(len(shares), 1) ** 0.5)
        coarse += cv2.GaussianBlur(placed * MAP**2, (0, 0), 0.6 * spacing, borderType=cv2.BORDER_REFLECT)
    return coarse


def _over_the_upright_image(
    coarse: Array, view: View, features: Features, is_image: bool
) -> tuple[Array, tuple[int, int]]:
    if not is_image and holds_descriptors(view.picture):
        return coarse, features.extent
    if not view.reader.upright:
        coarse = np.ascontiguousarray(upright(coarse, view.decoded.orientation))
    return coarse, view.reader.model_copy(update={"upright": True}).size(view.decoded)
