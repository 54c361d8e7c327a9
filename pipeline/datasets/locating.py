"""Finding the files that a label file means, when it gives bare ids or paths from some other folder."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.listing import images_in, part_named, subfolders
from pipeline.errors import InputError, some
from pipeline.images.formats import SUFFIXES

DEPTH = 3  # of the folders that are searched


def tidy(name: str) -> str:
    """A path as any system wrote it."""
    return Path(os.path.normpath(name.replace("\\", "/"))).as_posix()


def looks_like_image(name: str) -> bool:
    """By its suffix."""
    return name[name.rfind(".") :].lower() in SUFFIXES


class Locator:
    """Finds names among the images at or below a folder, which is searched only if they are not paths from it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_name: dict[str, list[Path]] | None = None

    def candidates(self, name: str) -> list[Path]:
        """The files whose path ends in this name, with or without its suffix."""
        if os.path.isfile(self.folder / name):  # noqa: PTH113  # pathlib raises on text too long to be a name
            return [self.folder / name]
        if self._by_name is None:
            self._by_name = {}
            for path in _images_below(self.folder, DEPTH):
                for spelling in (path.name, path.stem):
                    self._by_name.setdefault(_composed(spelling), []).append(path)
        *folders, last = _composed(name).split("/")
        ending = "".join(f"/{folder}" for folder in folders)
        return [
            path for path in self._by_name.get(last, []) if _composed(f"/{path.parent.as_posix()}").endswith(ending)
        ]

    def locate(self, parts: dict[str, str], hint: str = "") -> dict[str, Path]:
        """The file for each name, given with its part. A name that no file has keeps its path, to be reported later.

        Of equal names in several folders, that in the folder of its part, or called `hint`, is meant.
        """
        direct = {name: self.folder / name for name in parts}
        most_are_there = 2 * sum(os.path.isfile(path) for path in direct.values()) > len(direct)  # noqa: PTH113
        if most_are_there and all(map(looks_like_image, direct)):  # a missing file must not be replaced by a namesake
            return direct
        located = {}
        for name, part in parts.items():
            found = self.candidates(name)
            wanted = part or part_named(hint)
            if len(found) > 1:
                found = [path for path in found if self._lies_in(path, hint, wanted)] or found
            if len(found) > 1:
                raise InputError(
                    f"{name!r} may mean {some(found)}: write whole paths, or name the folder with dataset.images=FOLDER"
                )
            located[name] = found[0] if found else direct[name]
        return located

    def _lies_in(self, path: Path, name: str, part: str | None) -> bool:
        folders = path.relative_to(self.folder).parts[:-1]
        return name in folders or (part is not None and part in map(part_named, folders))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _images_below(folder: Path, depth: int) -> Iterator[Path]:
    try:
        images, inner = images_in(folder), subfolders(folder) if depth else []
    except PermissionError:
        return
    yield from images
    for each in inner:
        yield from _images_below(each, depth - 1)
