"""A text file as a table: its delimiter, its header if it has one, and which column names the images."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pipeline.datasets.locating import Locator, looks_like_image, tidy
from pipeline.errors import InputError, some

PATH_HEADERS = ("path", "filepath", "imagepath", "file", "filename", "image")
LABEL_HEADERS = ("label", "labels", "class", "classes", "category", "categories", "tags")
LOOKED_AT = 40  # rows, to find the header and the images


class Row(NamedTuple):
    """A line's number, and its cells without the spaces around them."""

    line: int
    cells: list[str]


class Sheet(NamedTuple):
    """The rows of a label file, all as wide as its header."""

    header: list[str]  # "1", "2" and so on, if the file has none
    rows: list[Row]
    path_column: int
    has_header: bool


def plain(header: str) -> str:
    """Without case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]", "", header).lower()


def read_sheet(file: Path, locator: Locator, path_column: str | None) -> Sheet:
    """Split the file by whichever of comma, semicolon, tab and space yields a column of images beside another."""
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    wanted = (plain(path_column),) if path_column else PATH_HEADERS

    def is_image(cell: str) -> bool:
        return bool(cell) and len(locator.candidates(tidy(cell))) > 0

    try:
        tops = {delimiter: list(islice(_rows(text, delimiter), LOOKED_AT)) for delimiter in ",;\t "}
        # From the surest sign to the weakest: a known header, an image's suffix, the id of an image that is there.
        for sign in (None, looks_like_image, is_image):
            starts = {
                delimiter: _by_cells(top, sign, path_column) if sign else _by_header(top, wanted, delimiter)
                for delimiter, top in tops.items()
            }
            for delimiter, start in starts.items():
                if start:
                    return _sheet(file, list(_rows(text, delimiter)), delimiter, *start)
    except csv.Error as error:
        raise InputError(f"{file} is not a CSV file: {error}") from None
    first = max((top[0].cells for top in tops.values() if top), key=len, default=[])
    raise InputError(
        f"{file} has no column that names images in {locator.folder} beside one of labels; its header is "
        f"{some(first, 12) or 'missing'}. Set dataset.path_column=NAME, or dataset.images=FOLDER if they lie elsewhere"
    )


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == " ":  # `path label`, where the path may hold spaces up to its suffix
        for number, line in enumerate(text.splitlines(), 1):
            words = line.split()
            end = next((at for at, word in enumerate(words, 1) if looks_like_image(word)), 1)
            if rest := line.strip().split(maxsplit=end)[end:]:
                yield Row(number, [line.strip().removesuffix(rest[0]).strip(), rest[0]])
            elif words:
                yield Row(number, [line.strip()])
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield Row(reader.line_num, stripped)


def _by_header(top: list[Row], wanted: tuple[str, ...], delimiter: str) -> tuple[int | None, int] | None:
    """The header's row and the images' column."""
    for number, (_, cells) in enumerate(top):
        names = [plain(cell) for cell in cells]
        if delimiter == " " and names[-1] not in LABEL_HEADERS:  # or a title such as "Image list" would do
            continue
        if sum(map(bool, names)) > 1 and (present := [name for name in wanted if name in names]):
            return number, names.index(present[0])
    return None


def _by_cells(top: list[Row], is_image: Callable[[str], bool], wanted: str | None) -> tuple[int | None, int] | None:
    """The row above the first image, unless there is none or it is only a title, and the images' column."""
    wide = [(number, cells) for number, (_, cells) in enumerate(top) if sum(map(bool, cells)) > 1]
    found: dict[int, list[int]] = {}
    for number, cells in wide:
        for column, cell in enumerate(cells):
            if is_image(cell) and wanted in (None, str(column + 1)):
                found.setdefault(column, []).append(number)
    # Labels such as 0 and 1 may be ids too, but they repeat.
    variety = {column: len({top[number].cells[column] for number in rows}) for column, rows in found.items()}
    best = [
        column for column in found if variety[column] == max(variety.values()) and 2 * len(found[column]) >= len(wide)
    ]
    if not best:
        return None
    above = [number for number, _ in wide if number < found[best[0]][0]]
    header = above[0] if above and is_image is not looks_like_image else above[-1] if above else None
    if header is not None:  # an unnamed column is a row number
        best = [column for column in best if "".join(top[header].cells[column : column + 1])] or best
    return (header, best[0]) if len(best) == 1 else None


def _sheet(file: Path, rows: list[Row], delimiter: str, header_row: int | None, path_column: int) -> Sheet:
    if header_row is None:
        body = rows[next(number for number, row in enumerate(rows) if sum(map(bool, row.cells)) > 1) :]
        header = [str(number + 1) for number in range(max(len(row.cells) for row in body))]
    else:
        header = rows[header_row].cells
        body = [row for row in rows[header_row + 1 :] if row.cells != header]
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(f"{file}, line {line}: there are more cells than the header has; quote any {delimiter!r}")
    if not body:
        raise InputError(f"{file} lists no images")
    padded = [Row(line, (cells + [""] * len(header))[: len(header)]) for line, cells in body]
    return Sheet(header, padded, path_column, header_row is not None)
