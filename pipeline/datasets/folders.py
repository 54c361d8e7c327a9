"""One folder a class, optionally under train/, val/ and test/."""

import logging
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.collection import Collection
from pipeline.datasets.images import Picture
from pipeline.errors import InputError

log = logging.getLogger(__name__)

PARTS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val"}
PARTS |= {"test": "test", "testing": "test"}
# Formats that cannot be read are listed too, so that such photos are named and not passed over.
_SUFFIXES = ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .pgm .ppm .gif .jp2 .avif .heic .heif .dng .cr2 .nef .arw"
_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def load_folders(root: Path) -> Collection:
    root = class_root(root)
    tops = subfolders(root)
    if len(tops) > 1 and any(PARTS.get(top.name.lower()) == "train" for top in tops) and _are_parts(tops):
        folders = [
            (folder, PARTS[top.name.lower()]) for top in tops if top.name.lower() in PARTS for folder in _classes(top)
        ]
    else:
        folders = [(folder, "") for folder in _classes(root)]

    fences = {root.resolve(), *(folder.resolve() for folder, _ in folders)}
    listed = [(path, folder, part) for folder, part in folders for path in find_images(folder, fences)]
    # A link to an image that is already counted adds nothing. The image stays where it really lies.
    homes: dict[Path, tuple[Path, Path, str]] = {}
    for path, folder, part in listed:
        real = path.resolve() if path.exists() else path
        if real not in homes or real == folder.resolve() / path.relative_to(folder):
            homes[real] = path, folder, part
    paths, owners, parts = zip(*sorted(homes.values()), strict=True) if homes else ((), (), ())
    filled = {owner.name for owner in owners}
    if empty := [str(folder) for folder, _ in folders if folder.name not in filled]:
        raise InputError(f"no images in the class folder {', '.join(empty)}")
    pictures = [Picture(path.relative_to(root).as_posix(), path) for path in paths]
    return Collection.of(pictures, [[unicodedata.normalize("NFC", owner.name)] for owner in owners], parts)


def class_root(root: Path) -> Path:
    """Step through folders that only wrap the classes, as unpacked archives do."""
    for _ in range(4):
        inner = [folder for folder in subfolders(root) if folder.name == "101_ObjectCategories"] or subfolders(root)
        if len(inner) != 1 or not subfolders(inner[0]) or _images_in(inner[0]):
            break
        root = inner[0]
    return root


def find_images(folder: Path, fences: set[Path]) -> Iterator[Path]:
    """Images at any depth, in name order. No folder is entered twice, nor one of the `fences`, nor one above."""
    real = folder.resolve()
    fences.add(real)
    yield from _images_in(folder)
    for inner in subfolders(folder):
        if inner.resolve() not in fences and inner.resolve() not in real.parents:
            yield from find_images(inner, fences)


def subfolders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def _are_parts(tops: list[Path]) -> bool:
    """Parts hold class folders. A class called "train" holds pictures of trains."""
    parts = [top for top in tops if top.name.lower() in PARTS]
    if len(parts) < 2 or not any(map(subfolders, parts)):
        return False
    if others := [top.name for top in tops if top not in parts and any(find_images(top, set()))]:
        raise InputError(f"{', '.join(others)} lies beside {parts[0]}: it is neither a part nor a class; move it away")
    return True


def _classes(folder: Path) -> list[Path]:
    classes, loose = subfolders(folder), _images_in(folder)
    if not classes:
        raise InputError(f"{folder} holds no class folders: put each class's images in a folder of its name")
    if loose:
        log.warning(
            "%d images in %s lie outside any class folder and are not used: %s ...", len(loose), folder, loose[0].name
        )
    return classes


def _images_in(folder: Path) -> list[Path]:
    suffixes = set(_SUFFIXES.split())
    return [path for path in _visible(folder) if path.suffix.lower() in suffixes and not path.is_dir()]


def _visible(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if not path.name.startswith(".") and path.name not in _CLUTTER)
    return sorted(paths, key=lambda path: path.name)
