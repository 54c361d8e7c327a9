"""Writing files so that a crash never leaves half of one, and users' text stays text."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.bovw-partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, whole or not at all."""
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def shown(name: str) -> str:
    """A name from the file system, with any bytes that are not UTF-8 spelt out, as in "caf\\xe9"."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV, with Unix line ends."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def figure(value: float | None, decimals: int = 2) -> str:
    """Empty for a figure that does not exist."""
    return "" if value is None or value != value else f"{value:.{decimals}f}"
