"""PASCAL VOC's layout: JPEGImages/, and a list for each class and part in ImageSets/Main/."""

from pathlib import Path

import numpy as np

from pipeline.datasets.collection import Collection
from pipeline.datasets.folders import subfolders
from pipeline.datasets.images import Picture
from pipeline.errors import InputError

_LISTS = {"trainval": "train", "train": "train", "val": "val", "test": "test"}  # later lists refine earlier ones


def voc_roots(folder: Path, depth: int = 3) -> list[Path]:
    """The folders at or below this one that have the layout: two, if trainval and test were unpacked apart."""
    if (folder / "ImageSets" / "Main").is_dir():
        return [folder]
    roots = [root for inner in subfolders(folder) for root in voc_roots(inner, depth - 1)] if depth else []
    return [root for root in roots if root.name == "VOC2007"] or roots


def load_voc(roots: list[Path]) -> Collection:
    marks: dict[str, dict[str, int]] = {}
    places: dict[str, tuple[Path, str]] = {}
    for suffix, part in _LISTS.items():
        for root in roots:
            for path in sorted(root.glob(f"ImageSets/Main/[!.]*_{suffix}.txt")):
                listed = _read_list(path)
                marks.setdefault(path.name.removesuffix(f"_{suffix}.txt"), {}).update(listed)
                if part == "test" and (seen := [i for i in listed if i in places and places[i][1] != "test"]):
                    raise InputError(f"{path} lists {seen[0]}, which is also a training image")
                places.update(dict.fromkeys(listed, (root, part)))
    if not places:
        raise InputError(f"{roots[0]} has no class lists such as ImageSets/Main/cat_train.txt")
    ids, classes = sorted(places), sorted(marks)
    for name in classes:
        if missing := places.keys() - marks[name].keys():
            raise InputError(f"the lists of the class {name!r} lack {len(missing)} images, such as {min(missing)}")
    labels = np.array([[marks[name][image] for name in classes] for image in ids], np.int8)
    pictures = [Picture(image, places[image][0] / "JPEGImages" / f"{image}.jpg") for image in ids]
    return Collection(pictures, classes, labels, True, np.array([places[image][1] for image in ids]))


def _read_list(path: Path) -> dict[str, int]:
    listed = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if fields := line.strip().rsplit(maxsplit=1):
            if len(fields) != 2 or fields[1] not in ("1", "-1", "0", "+1"):
                raise InputError(f"{path}, line {number}: expected an image's id and 1, -1 or 0; found {line[:60]!r}")
            listed[fields[0]] = int(fields[1])
    return listed
