"""Descriptors that the user has computed, in files beside the images' names or as arrays."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import field_validator

from pipeline import parallel
from pipeline.arrays import Array, as_descriptors
from pipeline.errors import InputError, some
from pipeline.features.base import NO_POSITIONS, Extractor, Features, grid_frames
from pipeline.grouping import grouped
from pipeline.images import Picture, Reader, View
from pipeline.stage import content_digest

SUFFIXES = (".npy", ".npz")


class Precomputed(Extractor):
    """For the image `class/name.jpg`, reads `class/name.npy` or `.npz` under a folder.

    A file holds descriptors (n, d), or a map (rows, columns, d). An archive may also hold `descriptors` with `frames`
    (n, 2 or more: x and y in the full image's pixels, then a size). An estimator takes these in place of images too.

    Parameters
    ----------
    folder : where the files lie.
    """

    folder: str | None = None

    unit: ClassVar[float | None] = None
    counts: ClassVar[bool] = False
    dense: ClassVar[bool] = False
    takes_pixels: ClassVar[bool] = False

    @field_validator("folder", mode="before")
    @classmethod
    def _from_anywhere(cls, folder: str | Path | None) -> str | None:
        return None if folder is None else str(Path(folder).expanduser().absolute())

    def extract_batch(self, views: Sequence[View]) -> list[Features]:
        """As they were saved."""
        return [self._features(view) for view in views]

    def inputs(self, pictures: Sequence[Picture], needs_positions: bool) -> str:
        """Read every picture's descriptors, and refuse together all that are missing or wrong."""

        def look(picture: Picture) -> tuple[Any, int] | InputError:
            try:
                found = self._features(View(picture, Reader()))
                if needs_positions and not found.placed:
                    raise InputError(f"{picture}: {NO_POSITIONS}")
                return self._source(picture), found.descriptors.shape[1] if len(found.descriptors) else 0
            except InputError as error:
                return error

        looks: list[Any] = list(parallel.each(look, pictures))
        if faults := [str(each) for each in looks if isinstance(each, InputError)]:
            raise InputError(f"{len(faults)} of {len(pictures)} images have no usable descriptors: {some(faults, 5)}")
        files = [source for source, _ in looks if isinstance(source, Path)]
        widths = grouped((row for row, (_, width) in enumerate(looks) if width), lambda row: looks[row][1])
        if len(widths) > 1:
            kinds = (f"{width} for {len(rows)} images, such as {pictures[rows[0]]}" for width, rows in widths.items())
            raise InputError(f"all descriptors must have one width, but it is {' and '.join(kinds)}")
        for file, users in grouped(
            zip(looks, pictures, strict=True), lambda pair: str(pair[0][0]) if files else id(pair[1])
        ).items():
            if len({picture.digest for _, picture in users}) > 1:
                raise InputError(
                    f"{file} would serve for both {users[0][1]} and {users[1][1]}: lay the files out as the images are"
                )
        return hashlib.sha256(" ".join(map(content_digest, files)).encode()).hexdigest()

    def _source(self, picture: Picture) -> Path | Array:
        """Of the files whose place under the folder is an end of the image's path, that with the longest."""
        source = picture.source
        if holds_descriptors(picture) or not isinstance(source, Path):
            return source
        if self.folder is None:
            raise InputError("features=precomputed needs features.folder=DIR, to find its descriptors")
        folder, parts = Path(self.folder), source.absolute().parts[1:]
        shortest = 2 if (folder / source.absolute().parent.name).is_dir() else 1  # a namesake above must not stand in
        for start in range(max(len(parts) - 8, 0), len(parts) - shortest + 1):
            place = folder.joinpath(*parts[start:])
            if found := [file for suffix in SUFFIXES if (file := place.with_suffix(suffix)).is_file()]:
                if len(found) > 1:
                    raise InputError(f"both {found[0]} and {found[1]} exist: keep one")
                return found[0]
        raise InputError(f"there is no {folder.joinpath(*parts[-2:]).with_suffix('.npy')} or .npz")

    def _features(self, view: View) -> Features:
        with view.picture.named_in_errors():
            source = self._source(view.picture)
            try:
                return _as_features(_read(source) if isinstance(source, Path) else source, view)
            except InputError as error:
                raise InputError(f"{source}: {error}" if isinstance(source, Path) else str(error)) from None


def holds_descriptors(picture: Picture) -> bool:
    """Whether it is an array, or a NumPy file, and so no image for an extractor that takes no pixels."""
    return not isinstance(picture.source, Path) or picture.source.suffix in SUFFIXES


def as_one_array(given: Any) -> Any:
    """A pair (frames, descriptors), or a mapping with those names, as one structured array. All else stays as it is."""
    if isinstance(given, tuple) and len(given) == 2:
        given = dict(zip(("frames", "descriptors"), given, strict=True))
    if not isinstance(given, Mapping):
        return given
    if len(given) == 1 and "frames" not in given:
        return next(iter(given.values()))
    if "descriptors" not in given:
        raise InputError(f"it holds {some(given)}, where `descriptors` and perhaps `frames` are needed")
    if "frames" not in given:
        return given["descriptors"]
    frames, descriptors = np.asarray(given["frames"]), np.asarray(given["descriptors"])
    if not frames.size and not descriptors.size:
        return descriptors
    if frames.ndim != 2 or descriptors.ndim != 2 or len(frames) != len(descriptors) or frames.shape[1] < 2:
        raise InputError(f"frames {frames.shape} and descriptors {descriptors.shape} must be (n, 2 or more) and (n, d)")
    both = np.zeros(len(frames), [("frames", np.float32, 3), ("descriptors", descriptors.dtype, descriptors.shape[1:])])
    both["frames"][:, : frames.shape[1]], both["descriptors"] = frames[:, :3], descriptors
    return both


def _read(file: Path) -> Array:
    try:
        with file.open("rb") as opened:
            content = np.load(opened, allow_pickle=False)
            content = content if isinstance(content, np.ndarray) else dict(content)
    except Exception as error:  # damage can surface as any error
        raise InputError(f"it is damaged, or holds something other than arrays of numbers ({error})") from None
    return as_one_array(content)


def _as_features(array: Array, view: View) -> Features:
    if not array.size:
        return Features(np.empty((0, 3), np.float32), np.empty((0, 0), np.uint8), (1, 1))
    if array.dtype.names:
        frames = array["frames"]
        return Features(frames, as_descriptors(array["descriptors"]), _extent(frames, view))
    if array.ndim == 3:
        rows, columns, width = array.shape
        frames = grid_frames(np.arange(columns), np.arange(rows), 0.25)
        return Features(frames, as_descriptors(array.reshape(-1, width)), (rows, columns))
    descriptors = as_descriptors(array)
    return Features(np.zeros((len(descriptors), 3), np.float32), descriptors, (1, 1), placed=False)


def _extent(frames: Array, view: View) -> tuple[int, int]:
    """The image's or, without one, that which leaves equal margins around the frames."""
    low, high = frames[:, :2].min(0), frames[:, :2].max(0)
    if not np.isfinite(low + high).all() or (len(frames) > 1 and high.max() <= 1) or low.min() < -1:
        raise InputError(f"its frames run from {low.min():g} to {high.max():g}; they must be x and y in pixels")
    if holds_descriptors(view.picture):
        columns, rows = np.ceil(low + high + 1).astype(int).tolist()
        return max(rows, 1), max(columns, 1)
    rows, columns = view.reader.size(view.picture.decoded(view.reader.changed(side=64)))
    if (high > [columns, rows]).any():
        raise InputError(
            f"its frames reach x={high[0]:g} and y={high[1]:g}, outside the image's {columns}x{rows} pixels"
        )
    return rows, columns
