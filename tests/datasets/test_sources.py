import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline.datasets import Dataset, Source
from pipeline.errors import InputError


def listing(source):
    found = Source().read(Path(source))
    return {
        p.name: [name for name, mark in zip(found.classes, row, strict=True) if mark > 0]
        for p, row in zip(found.pictures, found.labels, strict=True)
    }


def splits(root, evaluate="test", seed=0, **settings):
    dataset = Dataset(name="folder", root=str(root), **settings)
    return dataset.split(dataset.load(), seed, evaluate)


def names(split, part):
    return [picture.name for picture in split.pictures(part)]


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))


def test_clutter_is_ignored(textures, monkeypatch):
    clean = listing(textures)
    monkeypatch.chdir(textures)
    touch(
        ".DS_Store",
        "README.md",
        "brick/._0.jpg",
        "brick/Thumbs.db",
        "__MACOSX/brick/a.jpg",
        "grass/.ipynb_checkpoints/a.png",
    )
    assert listing(textures) == clean


def test_subfolders_links_and_equal_names_count_once():
    touch("set/a/1.jpg", "set/a/deep/1.JPG", "set/b/1.jpg", "elsewhere/2.jpg", "far/3.jpg")
    links = {
        "a/again.jpg": "set/a/1.jpg",
        "a/0.jpg": "set/b/1.jpg",
        "a/loop": "set",
        "a/b": "set/b",
        "b/out": "elsewhere",
        "c": "far",
    }
    for link, target in links.items():
        Path("set", link).symlink_to(Path(target).absolute())
    assert listing("set") == {
        "a/1.jpg": ["a"],
        "a/deep/1.JPG": ["a"],
        "b/1.jpg": ["b"],
        "b/out/2.jpg": ["b"],
        "c/3.jpg": ["c"],
    }


def test_train_and_test_folders_are_the_split():
    touch("set/Train/a/1.jpg", "set/Train/b/1.jpg", "set/test/a/1.jpg", "set/test/b/1.jpg")
    (split,) = splits("set")
    assert split.collection.classes == ["a", "b"]
    assert names(split, "test") == ["test/a/1.jpg", "test/b/1.jpg"]


def test_a_class_may_be_called_train():
    touch("set/train/1.jpg", "set/bus/1.jpg")
    assert listing("set") == {"bus/1.jpg": ["bus"], "train/1.jpg": ["train"]}


@pytest.mark.parametrize("settings", [{}, {"train_per_class": 4, "splits": 3}])
def test_splits_are_seeded_and_independent_of_order_and_place(textures, settings):
    for path in sorted(textures.glob("*/*"), reverse=True):
        Path("moved", "wrapped", path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, Path("moved", "wrapped", path.parent.name))
    first, moved, other = (
        [names(s, "train") for s in splits(root, seed=seed, **settings)]
        for root, seed in ((textures, 0), ("moved", 0), (textures, 1))
    )
    assert first == moved != other
    assert len({frozenset(train) for train in first}) == settings.get("splits", 1)
    assert len(first[0]) == 3 * settings.get("train_per_class", 5)


def test_identical_files_stay_on_one_side(textures):
    for path in list(textures.glob("*/*")):
        shutil.copy(path, textures / "brick" / f"copy-{path.parent.name}-{path.name}")
    (split,) = splits(textures)
    assert not set(split.collection.digests[split.train]) & set(split.collection.digests[split.test])


def test_validation_never_sees_a_test_image(textures):
    (outer,), folds = splits(textures), splits(textures, "validation")
    assert sorted(np.concatenate([fold.test for fold in folds])) == sorted(outer.train)
    assert all(sorted([*fold.train, *fold.test]) == sorted(outer.train) for fold in folds)


@pytest.mark.parametrize(
    ("files", "settings", "cause"),
    [
        (["only/1.jpg", "only/2.jpg"], {}, "two classes.*only"),
        (["a/1.jpg", "b/1.jpg", "hollow/notes.txt"], {}, "hollow"),
        (["a/1.jpg", "a/2.jpg", "rare/1.jpg"], {}, "'rare'"),
        (["a/1.jpg", "a/2.jpg", "rare/1.jpg"], {"train_per_class": 1}, "'rare'.*train_per_class=1"),
        (["train/a/1.jpg", "train/b/1.jpg", "test/new/1.jpg"], {}, "'new'"),
        (["1.jpg"], {}, "no class folders"),
    ],
)
def test_folders_that_cannot_be_split_name_the_class(files, settings, cause):
    touch(*(f"set/{file}" for file in files))
    with pytest.raises(InputError, match=cause):
        splits("set", **settings)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na.jpg,007\nsub/b.jpg,NA\n",
        "\ufeffPath;Label\r\n\r\na.jpg;007\r\n;\r\nsub\\b.jpg; NA \r\n",
        'My photos\n\nclass\tnote\tFile Name\n"007"\tx, y\t./a.jpg\nNA\t\tsub/b.jpg\t\t\n',
    ],
)
def test_label_files_as_spreadsheets_save_them(text):
    Path("labels.csv").write_bytes(text.encode())
    assert listing("labels.csv") == {"a.jpg": ["007"], "sub/b.jpg": ["NA"]}


def test_both_encodings_of_an_accent_are_one_class():
    Path("labels.csv").write_text("path,label\na.jpg,caf\u00e9\nb.jpg,cafe\u0301\nc.jpg,tea\n", "utf-8")
    assert Source().read(Path("labels.csv")).classes == ["caf\u00e9", "tea"]


def test_several_labels_by_rows_or_in_a_cell():
    Path("labels.csv").write_text("path,labels\na.jpg,x\na.jpg,y\nb.jpg,y|z; x\nc.jpg,\n")
    assert listing("labels.csv") == {"a.jpg": ["x", "y"], "b.jpg": ["x", "y", "z"], "c.jpg": []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"name,kind\nnothing,x\n", "header"),
        (b"path,label\na.jpg,x\nb.jpg,\nc.jpg,y\n", "line 3.*no label"),
        (b"path,label\na.jpg,x,y\n", "line 2.*more cells"),
        (b"path,label\na.jpg,Cat\nb.jpg,cat\n", "spelling"),
        (b'path,label\na.jpg,x\nb.jpg,"x,y"\n', "one label or several"),
        (b"path,label,label2\na.jpg,x,y\n", "several label columns"),
        (b"path,label\na.jpg,caf\xe9\n", "UTF-8"),
    ],
)
def test_ambiguous_label_files_name_the_cause(text, cause):
    Path("labels.csv").write_bytes(text)
    with pytest.raises(InputError, match=cause):
        listing("labels.csv")


@pytest.mark.parametrize(
    ("trainval", "test"), [(".", "."), ("VOCdevkit/VOC2007",) * 2, ("a/VOCdevkit/VOC2007", "b/VOCdevkit/VOC2007")]
)
def test_voc_layouts_with_crlf_and_other_classes(trainval, test):
    lists = {"train": (trainval, "1  1\r\n2 -1\r\n"), "val": (trainval, "3  0\r\n\r\n"), "test": (test, "4  1\r\n")}
    for part, (root, text) in lists.items():
        touch(path := Path("voc", root, "ImageSets/Main", f"red_fox_{part}.txt"))
        path.write_bytes(text.encode())
    found = Source().read(Path("voc"))
    assert (found.classes, found.labels.ravel().tolist()) == (["red_fox"], [1, -1, 0, 1])
    assert found.parts.tolist() == ["train", "train", "val", "test"]
    assert found.pictures[3].source == Path("voc", test, "JPEGImages/4.jpg")
