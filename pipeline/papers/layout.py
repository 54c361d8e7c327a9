"""A table as data: its rows' overrides in a YAML file, and any published figures in a CSV file beside it."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.errors import InputError
from pipeline.settings.composer import CONF
from pipeline.settings.overrides import clear_errors

Cells = dict[tuple[str, str], float | None]  # by row and metric
OUR_TABLES = sorted(path.stem for path in (CONF / "table").glob("*.yaml"))


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    title: str | None = None
    extends: str | None = None
    overrides: list[str] = []
    rows: dict[str, list[str]]
    variants: dict[str, list[str]] = {}
    kept: dict[str, int] = {}


@dataclass(frozen=True)
class Layout:
    """What a table runs.

    Parameters
    ----------
    name, title : of its file, and for its caption.
    overrides : for every row.
    rows : each row's own overrides, with variants spelt out as ROW/VARIANT.
    published : the figures to show beside ours.
    is_ours : whether it is one of the papers' tables.
    extends : the one of those that it adds rows to, if any.
    """

    name: str
    title: str
    overrides: list[str] = field(default_factory=list)
    rows: dict[str, list[str]] = field(default_factory=dict)
    published: Cells = field(default_factory=dict)
    is_ours: bool = False
    extends: str | None = None

    @classmethod
    def read(cls, name: str, config_dir: Path | None = None) -> "Layout":
        """table/NAME.yaml, from the user's folder or else from ours."""
        folders = [folder / "table" for folder in (config_dir, CONF) if folder]
        paths = {path.stem: path for folder in folders[::-1] for path in sorted(folder.glob("*.yaml"))}
        if name not in paths:
            raise InputError(f"there is no table {name}; choose from: {', '.join(paths)}")
        own = _checked(paths[name])
        base = cls.read(own.extends) if own.extends else cls(name, name)
        title = own.title or (f"{base.title}, extended" if own.extends else name)
        rows, figures = _rows(own), _published(paths[name].with_suffix(".csv"))
        if clash := rows.keys() & base.rows.keys():
            raise InputError(f"{paths[name]}: {own.extends} already has the row {clash.pop()}; give yours another name")
        is_ours = paths[name].parent.resolve() == (CONF / "table").resolve()
        overrides = [*base.overrides, *own.overrides]
        return cls(name, title, overrides, base.rows | rows, base.published | figures, is_ours, own.extends)


def _checked(path: Path) -> _File:
    with clear_errors():
        content = yaml.safe_load(path.read_bytes())
    try:
        own = _File.model_validate(content)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = ".".join(map(str, error["loc"])) or "its content"
        raise InputError(f"{path}: {place}: {error['msg'].lower()}, as in `rows: {{mine: [encoder=vlad]}}`") from None
    for name in (*own.rows, *own.variants):
        if not name.strip(" .") or set(name) & set("/\\,"):
            raise InputError(f"{path}: {name!r} cannot name a row, which is also a folder and a value of experiment=")
    if not (own.rows or own.extends):
        raise InputError(f"{path} has no rows")
    return own


def _rows(own: _File) -> dict[str, list[str]]:
    if not own.variants:
        return own.rows
    return {
        f"{row}/{variant}": [*overrides, *(each.replace("<kept>", str(own.kept.get(row))) for each in more)]
        for row, overrides in own.rows.items()
        for variant, more in own.variants.items()
    }


def _published(path: Path) -> Cells:
    """As printed in the paper: a line a metric and a column a row or, for Li et al., a line a method."""
    if not path.exists():
        return {}
    try:
        lines: list[dict[str, Any]] = list(
            csv.DictReader(path.read_text("utf-8-sig").splitlines(), skipinitialspace=True)
        )
        if lines and "size_before" in lines[0]:
            return {
                (f"{line['method']}_{line['size_before']}/{when}", metric): float(line[f"{metric}_{when}"])
                for line in lines
                for when in ("before", "after")
                for metric in ("size", "accuracy")
            }
        return {
            (row, line["metric"]): float(line[row]) for line in lines for row in line if row != "metric" and line[row]
        }
    except (KeyError, ValueError, TypeError):
        raise InputError(
            f"{path} must be UTF-8, with the header metric,ROW,ROW... and lines like mAP,53.4,54.6"
        ) from None
