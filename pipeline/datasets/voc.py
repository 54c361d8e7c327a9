"""PASCAL VOC's layout: a folder of images, with a list for each class and part, or an XML file for each image."""

from pathlib import Path
from xml.etree import ElementTree

from pipeline.datasets.collection import Collection, Entry
from pipeline.datasets.listing import files_in, images_in, part_named, settled_parts, subfolders
from pipeline.datasets.locating import looks_like_image
from pipeline.errors import InputError
from pipeline.images import Picture

_LISTS = {"trainval": "train", "train": "train", "val": "val", "test": "test"}  # later lists refine earlier ones
_IMAGES, _ANNOTATIONS = ("jpegimages", "pngimages", "images", "imgs", "img"), ("annotations", "xmls", "xml", "labels")


def voc_roots(folder: Path, depth: int = 3) -> list[Path]:
    """The folders at or below this one that have the layout: two, if trainval and test were unpacked apart."""
    inner = subfolders(folder)
    if _lists(folder, inner) or (_named(inner, _IMAGES) and annotations_in(_named(inner, _ANNOTATIONS))):
        return [folder]
    roots = [root for each in inner for root in voc_roots(each, depth - 1)] if depth else []
    return [root for root in roots if root.name == "VOC2007"] or roots


def annotations_in(folder: Path | None) -> list[Path]:
    """Its XML files."""
    return files_in(folder, {".xml"}) if folder else []


def read_voc(roots: list[Path]) -> Collection:
    """From the class lists or, where there are none, from the XML files."""
    marks: dict[str, dict[str, int]] = {}  # by class and image
    places: dict[str, tuple[Path, str]] = {}  # each image's root and part
    for suffix, part in _LISTS.items():
        for root in roots:
            for path in _list_files(root, f"_{suffix}.txt"):
                earlier = marks.setdefault(path.name[: -len(f"_{suffix}.txt")], {})
                _place(places, _read_list(path, earlier), root, part, path)
    if not places:
        return _from_annotations(roots)
    for name, listed in marks.items():
        if missing := places.keys() - listed.keys():
            raise InputError(f"the lists of the class {name!r} lack {len(missing)} images, such as {min(missing)}")
    files = {root: _Images(_named(subfolders(root), _IMAGES) or root / "JPEGImages") for root in roots}
    entries = [
        Entry(Picture(image, files[root].find(image)), {name: marks[name][image] for name in marks}, part)
        for image, (root, part) in sorted(places.items())
    ]
    return Collection.of(entries, "VOC's layout", multilabel=True)


def annotated_entries(annotations: list[Path], folder: Path) -> list[Entry]:
    """An entry for each XML file. A class whose objects are all difficult is marked to be ignored."""
    images, entries = _Images(folder), []
    for path in annotations:
        try:
            tree = ElementTree.parse(path)
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{path} is not well-formed XML: {error}") from None
        marks: dict[str, int] = {}
        for thing in tree.findall("object"):
            if not (name := (thing.findtext("name") or "").strip()):
                raise InputError(f"{path} has an object with no name")
            marks[name] = max(marks.get(name, 0), int((thing.findtext("difficult") or "").strip() != "1"))
        # The file's own name comes first: the one inside goes stale when files are renamed.
        image = path.stem if path.stem in images.by_id else _id((tree.findtext("filename") or path.stem).strip())
        entries.append(Entry(Picture(image, images.find(image)), marks))
    if not any(entry.marks for entry in entries):
        raise InputError(f"{annotations[0]} and the files beside it name no objects")
    return entries


class _Images:
    """The images in a folder, by their names without a suffix."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_id: dict[str, list[Path]] = {}
        for path in images_in(folder) if folder.is_dir() else ():
            self.by_id.setdefault(path.stem, []).append(path)

    def find(self, image: str) -> Path:
        usual = self.folder / f"{image}.jpg"
        found = self.by_id.get(image, [usual])
        if len(found) > 1 and usual not in found:
            raise InputError(f"{image} may mean {found[0]} or {found[1]}: remove one")
        return usual if usual in found else found[0]


def _from_annotations(roots: list[Path]) -> Collection:
    """Plain lists such as ImageSets/Main/train.txt, or roots named like parts, give the parts."""
    entries, left_out = [], 0
    for root in roots:
        inner = subfolders(root)
        images, annotations = _named(inner, _IMAGES), annotations_in(_named(inner, _ANNOTATIONS))
        if not images or not annotations:
            raise InputError(f"{root} has no class lists such as ImageSets/Main/cat_train.txt, and no XML annotations")
        places: dict[str, tuple[Path, str]] = {}
        for suffix, part in _LISTS.items():
            for path in _list_files(root, f"{suffix}.txt"):
                ids = [
                    _id(line.strip()) for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()
                ]
                _place(places, ids, root, part, path)
        own_part = part_named(root.name) if len(roots) > 1 else None
        used = [
            entry._replace(
                picture=Picture(f"{root.name}/{entry.picture.name}", entry.picture.source)
                if own_part
                else entry.picture,
                part=places[entry.picture.name][1] if places else own_part or "",
            )
            for entry in annotated_entries(annotations, images)
            if not places or entry.picture.name in places
        ]
        entries += used
        left_out += max(len(images_in(images)) - len(used), 0)
    settled = settled_parts({entry.part for entry in entries})
    entries = [entry._replace(part=settled[entry.part]) for entry in entries]
    notes = [f"Left out {left_out} images that have no annotation or are in no list."] if left_out else []
    return Collection.of(entries, "VOC's XML annotations", multilabel=True, notes=notes)


def _place(places: dict[str, tuple[Path, str]], ids: list[str], root: Path, part: str, path: Path) -> None:
    for image in ids:
        if part == "test" and image in places and places[image][1] != "test":
            raise InputError(f"{path} lists {image}, which is also a training image")
        places[image] = root, part


def _read_list(path: Path, marks: dict[str, int]) -> list[str]:
    """Add a class list to that class's marks, and return its ids."""
    ids = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if fields := line.strip().rsplit(maxsplit=1):
            if len(fields) != 2 or fields[1] not in ("1", "-1", "0", "+1"):
                raise InputError(f"{path}, line {number}: expected an image's id and 1, -1 or 0; found {line[:60]!r}")
            image, mark = _id(fields[0]), int(fields[1])
            if marks.setdefault(image, mark) != mark:
                raise InputError(f"{path}, line {number}: {image} is listed as both {marks[image]} and {mark}")
            ids.append(image)
    return ids


def _id(name: str) -> str:
    """Without the folder and suffix that some tools write."""
    return name.replace("\\", "/").rpartition("/")[2].rpartition(".")[0] if looks_like_image(name) else name


def _named(folders: list[Path], names: tuple[str, ...]) -> Path | None:
    by_name = {folder.name.lower(): folder for folder in folders}
    return next((by_name[name] for name in names if name in by_name), None)


def _lists(root: Path, inner: list[Path] | None = None) -> Path | None:
    sets = _named(subfolders(root) if inner is None else inner, ("imagesets",))
    return _named(subfolders(sets), ("main",)) if sets else None


def _list_files(root: Path, ending: str) -> list[Path]:
    """The class lists with an ending such as "_val.txt", or the one plain list with a name such as "val.txt"."""
    lists = files_in(folder, {".txt"}) if (folder := _lists(root)) else []
    return [path for path in lists if (path.name.endswith(ending) if ending[0] == "_" else path.name == ending)]
