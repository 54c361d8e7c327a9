"""Listing folders, without the clutter that systems and tools leave in them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.images.formats import SUFFIXES

_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_PART_WORDS = {
    "train": "train|training|trainval|trn",
    "val": "val|valid|validate|validation|validating|dev",
    "eval": "eval|evaluation",
    "test": "test|testing|tst|holdout|heldout",
    "unlabelled": "pred|predict|prediction|predictions|unlabell?ed|unknown",
}


def part_named(name: str) -> str | None:
    """The part that a name such as `Training_Set`, `seg_test` or `val2017` stands for, if any."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    for part, spellings in _PART_WORDS.items():
        if any(re.fullmatch(f"({spellings})(sets?|data|dataset|images|imgs|dir|split)?", word) for word in words):
            return part
    return None


def settled_parts(parts: set[str]) -> dict[str, str]:
    """`eval` is the test part, unless there is one already."""
    return {part: part for part in parts} | {"eval": "val" if "test" in parts else "test"}


def class_root(root: Path) -> Path:
    """Step through folders that only wrap the classes, as unpacked archives do."""
    for _ in range(4):
        inner = [folder for folder in subfolders(root) if folder.name == "101_ObjectCategories"] or subfolders(root)
        if len(inner) != 1 or not subfolders(inner[0]) or images_in(inner[0]):
            break
        root = inner[0]
    return root


def find_images(folder: Path, fences: set[Path] | None = None) -> Iterator[Path]:
    """Images at any depth, in name order. No folder is entered twice, nor one of the `fences`, nor one above."""
    real, fences = folder.resolve(), set() if fences is None else fences
    fences.add(real)
    yield from images_in(folder)
    for inner in subfolders(folder):
        if inner.resolve() not in fences and inner.resolve() not in real.parents:
            yield from find_images(inner, fences)


def subfolders(folder: Path) -> list[Path]:
    """In name order."""
    return [folder / entry.name for entry in _visible(folder) if _is_folder(entry)]


def files_in(folder: Path, suffixes: frozenset[str] | set[str]) -> list[Path]:
    """Those with one of these lower-case suffixes, in name order. Broken links count, so that they are named."""
    suited = (entry for entry in _visible(folder) if entry.name[entry.name.rfind(".") :].lower() in suffixes)
    return [folder / entry.name for entry in suited if not _is_folder(entry)]


def images_in(folder: Path) -> list[Path]:
    """Directly in it, in name order."""
    return files_in(folder, SUFFIXES)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()  # pathlib takes a loop of links for a file


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith(".") and entry.name not in _CLUTTER]
    return sorted(kept, key=lambda entry: entry.name)
