"""What a column of labels says: one label a cell, or several."""

import ast
import re
import unicodedata
from collections import Counter

from pipeline.errors import InputError

_SEPARATORS = {"space": r"\s+", "comma": ",", "semicolon": ";", "bar": r"\|"}
_PLURAL_HEADERS = ("labels", "classes", "categories", "tags")


def split_labels(cells: list[str], header: str, separator: str | None) -> dict[str, set[str]]:
    """The labels in each distinct cell. `header` is the column's, in lower case."""
    distinct = {cell: unicodedata.normalize("NFC", cell) for cell in cells}
    if separator == "none":
        return {cell: {text} - {""} for cell, text in distinct.items()}
    if separator:
        return {cell: _split(text, _SEPARATORS.get(separator, re.escape(separator))) for cell, text in distinct.items()}
    labels = {cell: _listed(text) for cell, text in distinct.items()}
    _require_no_commas(labels)
    marked_otherwise = any(found != {distinct[cell]} - {""} for cell, found in labels.items())
    if not marked_otherwise and _spaces_separate(set(distinct.values()), header):
        return {cell: set(text.split()) for cell, text in distinct.items()}
    return labels


def _split(text: str, pattern: str) -> set[str]:
    return {label.strip() for label in re.split(pattern, text)} - {""}


def _listed(text: str) -> set[str]:
    """A list as Python, JSON or NumPy prints one, or labels with `|` or `;` between them."""
    if re.fullmatch(r"\[.*\]|\{.*\}|\((['\"].*|[\d\s,]*,[\d\s]*|)\)", text, re.DOTALL):
        if quoted := re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", text):
            return {unicodedata.normalize("NFC", ast.literal_eval(label)).strip() for label in quoted} - {""}
        return _split(text[1:-1], r"[,\s]+" if re.fullmatch(r"[\d\s,]*", text[1:-1]) else ",")
    return _split(text, "[;|]")


def _require_no_commas(labels: dict[str, set[str]]) -> None:
    """`boat, small` is a name, unless its pieces are also met elsewhere."""
    every = {label for found in labels.values() for label in found}
    pieces = Counter(piece.casefold() for label in every for piece in _split(label, ","))
    for label in sorted(every):
        if "," in label and any(pieces[piece.casefold()] > 1 for piece in _split(label, ",")):
            raise _ambiguous(label, "comma")


def _spaces_separate(cells: set[str], header: str) -> bool:
    """`red oak` beside `oak` is a name under the header `label`. `cat dog` beside `cat` and `dog` is hardly one."""
    phrases = sorted(cell for cell in cells if " " in cell)
    uses = Counter(word for cell in cells for word in set(cell.split()))
    sharing = [phrase for phrase in phrases if any(uses[word] > 1 for word in phrase.split())]
    composed = [phrase for phrase in phrases if all(word in cells or word.isdigit() for word in phrase.split())]
    if header in _PLURAL_HEADERS and (composed or (sharing and header == "tags")):
        return True
    if doubtful := sharing if header in _PLURAL_HEADERS else composed:
        raise _ambiguous(doubtful[0], "space")
    return False


def _ambiguous(cell: str, separator: str) -> InputError:
    return InputError(
        f"{cell!r} may be one label or several: set dataset.separator={separator} or dataset.separator=none"
    )
