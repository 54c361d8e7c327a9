"""Sources as people publish them. No image is opened, so the files hold only their names."""

from pathlib import Path

import pytest

from pipeline.datasets import Source
from pipeline.errors import InputError


def write(files):
    for name, text in files.items() if isinstance(files, dict) else ((name, name) for name in files):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_text(text or name)


def read(source="set", **settings):
    """Each image's place, with its labels and its part."""
    found = Source(**settings).read(Path(source))
    return {
        picture.source.relative_to("set").as_posix(): (
            "+".join(name for name, mark in zip(found.classes, row, strict=True) if mark > 0),
            part,
        )
        for picture, row, part in zip(found.pictures, found.labels, found.parts, strict=True)
    }


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "eval"),
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("TrainData", "Testing"),
    ],
)
def test_parts_under_other_names_are_the_split(train, test):
    expected = {f"{top}/{c}/1.jpg": (c, part) for top, part in ((train, "train"), (test, "test")) for c in "ab"}
    write(list(expected))
    assert read() == expected


def test_eval_beside_test_is_the_val_part():
    parts = {"train": "train", "eval": "val", "test": "test"}
    expected = {f"{top}/{c}/1.jpg": (c, part) for top, part in parts.items() for c in "ab"}
    write(list(expected))
    assert read() == expected


def test_parts_within_the_classes_are_the_split():
    expected = {f"{c}/{part}/1.jpg": (c, part) for part in ("train", "test") for c in "ab"}
    write(list(expected))
    assert read() == expected


def test_folders_that_hold_the_same_subfolders_need_a_setting():
    write([f"{top}/{inner}/1.jpg" for top in ("north", "south") for inner in "ab"])
    with pytest.raises(InputError, match=r"same sub-folders.*layout=classes.*layout=merged.*test_folder=south"):
        read()
    assert read(layout="classes")["south/a/1.jpg"] == ("south", "")
    assert read(layout="merged")["south/a/1.jpg"] == ("a", "")
    assert [read(test_folder="south")[f"{top}/a/1.jpg"] for top in ("north", "south")] == [
        ("a", "train"),
        ("a", "test"),
    ]


def test_flat_parts_with_one_hot_files():
    for part in ("train", "valid", "test"):
        write(
            {
                f"{part}/1.jpg": "",
                f"{part}/2.jpg": "",
                f"{part}/_classes.csv": "filename, a, b\n1.jpg, 1, 0\n2.jpg, 0, 1\n",
            }
        )
    assert [read()[name] for name in ("train/1.jpg", "valid/2.jpg", "test/1.jpg")] == [
        ("a", "train"),
        ("b", "val"),
        ("a", "test"),
    ]
    assert not Source().read(Path("set")).multilabel


@pytest.mark.parametrize("test", ["test", "test/test", "test/unknown"])
def test_an_unlabelled_test_part_is_left_out_and_named(test):
    write(["train/a/1.jpg", "train/b/1.jpg", f"{test}/1.jpg", f"{test}/2.jpg"])
    assert list(read()) == ["train/a/1.jpg", "train/b/1.jpg"]
    assert "Left out 2 images" in Source().read(Path("set")).summary()


def test_images_beside_their_masks_are_not_two_classes():
    write(["images/1.jpg", "masks/1.png"])
    with pytest.raises(InputError, match="annotations"):
        read()


@pytest.mark.parametrize(
    "text",
    [
        "id,label\nx1,0\nx2,1\n",
        "image_name,species\npics/x1.jpg,0\npics/x2.PNG,1\n",
        "pics/x1.jpg 0\npics/x2.PNG 1\n",
        "x1.jpg,0\nx2.PNG,1\n",
        ",name,target\n0,x1,0\n1,x2,1\n",
    ],
)
def test_ids_other_headers_and_plain_lists(text):
    write({"pics/x1.jpg": "", "pics/x2.PNG": "", "labels.csv": text})
    assert read("set/labels.csv") == read() == {"pics/x1.jpg": ("0", ""), "pics/x2.PNG": ("1", "")}


def test_ambiguous_columns_are_listed_with_the_setting():
    write({"1.jpg": "", "2.jpg": "", "labels.csv": "id,genus,species\n1,a,x\n2,b,y\n"})
    with pytest.raises(InputError, match=r"id, genus, species.*dataset\.label_column"):
        read("set/labels.csv")
    assert read("set/labels.csv", label_column="species")["2.jpg"] == ("y", "")


def test_the_cell_that_spoils_a_column_for_each_class_is_named():
    write({"1.jpg": "", "2.jpg": "", "labels.csv": "path,cat,dog\n1.jpg,1,0\n2.jpg,n/a,1\n"})
    with pytest.raises(InputError, match="line 3 has 'n/a' under cat"):
        read("set/labels.csv")


def labels_of(header, cells, **settings):
    write({"labels.csv": "\n".join([f"path,{header}", *(f'{n}.jpg,"{cell}"' for n, cell in enumerate(cells))])})
    return [label for label, _ in read("set/labels.csv", **settings).values()]


@pytest.mark.parametrize(
    ("header", "cells"),
    [("tags", ["a b", "a", "b"]), ("labels", ["['a', 'b']", "['a']", "['b']"]), ("label", ["[a, b]", "[a]", "[b]"])],
)
def test_several_labels_in_a_cell(header, cells):
    assert labels_of(header, cells) == ["a+b", "a", "b"]


def test_spaces_within_a_name_are_kept_and_a_doubtful_case_needs_a_setting():
    assert labels_of("label", ["red oak", "oak"]) == ["red oak", "oak"]
    cells = ["cat dog", "cat", "dog"]
    with pytest.raises(InputError, match=r"dataset\.separator=space"):
        labels_of("label", cells)
    assert labels_of("label", cells, separator="space") == ["cat+dog", "cat", "dog"]
    assert labels_of("label", cells, separator="none") == cells


def test_a_group_column_is_read_unless_turned_off():
    write({"labels.csv": "path,label,Group\n1.jpg,a,x\n2.jpg,b,x\n3.jpg,a,\n4.jpg,b,\n"})
    groups = Source().read(Path("set/labels.csv")).groups
    assert (groups[0] == groups[1], len(set(groups))) == (True, 3)
    assert Source(group_column="none").read(Path("set/labels.csv")).groups is None


@pytest.mark.parametrize(("suffix", "listed"), [(".png", ""), (".JPG", ""), (".jpg", ".jpg")])
def test_vocs_layout_with_other_suffixes(suffix, listed):
    write([f"JPEGImages/{n}{suffix}" for n in (1, 2)])
    write({"ImageSets/Main/a_train.txt": f"1{listed} 1\n2{listed} -1\n"})
    assert read() == {f"JPEGImages/1{suffix}": ("a", "train"), f"JPEGImages/2{suffix}": ("", "train")}


@pytest.mark.parametrize(("images", "annotations"), [("JPEGImages", "Annotations"), ("images", "annotations")])
def test_xml_annotations_alone(images, annotations):
    for number, names in enumerate(["a", "ab"]):
        objects = "".join(f"<object><name>{name}</name></object>" for name in names)
        write({f"{images}/{number}.jpg": "", f"{annotations}/{number}.xml": f"<annotation>{objects}</annotation>"})
    assert read() == {f"{images}/0.jpg": ("a", ""), f"{images}/1.jpg": ("a+b", "")}


def test_an_image_listed_as_both_signs_is_refused_with_the_place():
    write({"JPEGImages/1.jpg": "", "JPEGImages/2.jpg": "", "ImageSets/Main/a_train.txt": "1 1\n2 -1\n1 -1\n"})
    with pytest.raises(InputError, match=r"a_train\.txt, line 3"):
        read()
