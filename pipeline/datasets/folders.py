"""One folder a class, perhaps under or above folders for the parts."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from pipeline.datasets.collection import Collection, Entry
from pipeline.datasets.listing import find_images, images_in, part_named, settled_parts, subfolders
from pipeline.errors import InputError, some
from pipeline.images import Picture

AS_CLASSES = "dataset.layout=classes"
_IMAGE_FOLDERS = {"images", "image", "imgs", "img", "jpegimages"}
_ANNOTATION_FOLDERS = {"labels", "label", "masks", "mask", "annotations", "gt", "ground_truth", "segmentations"}


class ClassFolder(NamedTuple):
    """A folder whose images, at any depth, have one class."""

    path: Path
    name: str
    part: str = ""


def read_class_folders(root: Path, folders: list[ClassFolder], layout: str, notes: list[str]) -> Collection:
    """The images in these folders, named relative to `root`."""
    fences = {root.resolve(), *(folder.path.resolve() for folder in folders)}
    # A link to an image that is already counted adds nothing. The image stays where it really lies.
    homes: dict[Path, tuple[Path, ClassFolder]] = {}
    for folder in folders:
        real_folder = folder.path.resolve()
        for path in find_images(folder.path, fences):
            real = path.resolve() if path.exists() else path
            if real not in homes or real == real_folder / path.relative_to(folder.path):
                homes[real] = path, folder
    filled = {folder.name for _, folder in homes.values()}
    if empty := [folder.path for folder in folders if folder.name not in filled]:
        raise InputError(f"no images in the class folder {some(empty)}")
    for parent in dict.fromkeys(folder.path.parent for folder in folders):
        if loose := images_in(parent):
            notes = [*notes, f"Left out {len(loose)} images that lie outside any class folder, such as {loose[0]}."]
    entries = [
        Entry(Picture(path.relative_to(root).as_posix(), path), {folder.name: 1}, folder.part)
        for path, folder in sorted(homes.values())
    ]
    return Collection.of(entries, layout, notes=notes)


def classes_in(folder: Path, part: str = "") -> list[ClassFolder]:
    """Its sub-folders, as classes."""
    if not (inner := subfolders(folder)):
        raise InputError(f"{folder} holds no class folders: put each class's images in a folder of its name")
    return [ClassFolder(path, path.name, part) for path in inner]


def require_no_annotation_folders(folder: Path) -> None:
    """`images/` beside `labels/` or `masks/` is an export for detection or segmentation, not two classes."""
    names = {path.name.lower(): path for path in subfolders(folder)}
    if (images := names.keys() & _IMAGE_FOLDERS) and (annotations := names.keys() & _ANNOTATION_FOLDERS):
        raise InputError(
            f"{names[min(images)]} and {names[min(annotations)]} look like images and their annotations, which are "
            f"read only as VOC's XML. Give a label file as the source or, if these are classes, set {AS_CLASSES}"
        )


def parts_within_classes(tops: list[Path]) -> list[ClassFolder] | None:
    """For `cats/train`, `cats/test`, `dogs/train` and so on."""
    named = {inner: part_named(inner.name) or "" for top in tops for inner in subfolders(top)}
    parts = set(named.values())
    if "train" not in parts or len(parts) < 2 or parts & {"", "unlabelled"} or any(map(images_in, tops)):
        return None
    return [ClassFolder(path, path.parent.name, settled_parts(parts)[part]) for path, part in named.items()]


def require_distinct_contents(tops: list[Path]) -> None:
    """Folders that hold the same sub-folders may be classes, batches or parts, and only the user knows which."""
    contents = {top: {inner.name for inner in subfolders(top)} for top in tops}
    counts = Counter(name for names in contents.values() for name in names)
    shared = {name for name, count in counts.items() if count > 1} - _IMAGE_FOLDERS
    alike = [top for top, names in contents.items() if len(names & shared) >= max(2, len(names) / 2)]
    if len(alike) > max(1, len(tops) / 2):
        raise InputError(
            f"{some(top.name for top in alike)} in {tops[0].parent} hold the same sub-folders "
            f"({some(sorted(shared))}), so it is unclear which are the classes. For the outer ones, set "
            f"{AS_CLASSES}; for the inner ones, dataset.layout=merged, or dataset.test_folder={alike[-1].name} to "
            "test on that folder"
        )
