"""The content of run.json."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from pipeline.errors import InputError
from pipeline.models.migration import learner_of_version_1
from pipeline.settings import Experiment
from pipeline.stage import known_stages

VERSION = 2


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Result(_Part):
    """In percent. `splits` has a value for each, of which `value` and `deviation` are the mean and deviation."""

    metric: str
    value: float
    splits: list[float]
    deviation: float | None = None
    with_difficult_as_negative: float | None = None
    interval: tuple[float, float] | None = None  # of `bovw fit`'s estimate


class Data(_Part):
    """Which images."""

    name: str
    fingerprint: str
    images: int
    whole_benchmark: bool


class Agreement(_Part):
    """Of a shortlist with exact search, as shares, and how many words a descriptor meets."""

    agreement_nearest: float
    agreement_k_nearest: float
    candidates: int


class Learned(_Part):
    """What one split's training chose and measured. Further fields are the first channel's codebook's facts."""

    C: float
    words: float
    held_out_by_C: dict[str, float] | None = None
    C_at_end_of_range: bool | None = None
    word_count_percentiles: list[float] | None = None
    shortlist: Agreement | None = None
    further_channels: dict[str, dict[str, float]] | None = None
    image_ms: float | None = None
    encoding_ms: float | None = None
    vector_length: int | None = None


class TableRow(_Part):
    """The table that a run was made for, and the settings in which it differs from that table's own."""

    name: str
    row: str
    changes: list[str]


class Record(_Part):
    """A run's result, and all that led to it. `seconds` are those of a plan that `runs_sharing_seconds` runs shared."""

    format_version: int = VERSION
    result: Result
    settings: dict[str, Any]
    seed: int
    data: Data
    table: TableRow | None = None
    learned: list[Learned]
    seconds: dict[str, float]
    runs_sharing_seconds: int = 1
    peak_memory_gb: float
    versions: dict[str, str]
    commit: str | None
    hardware: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Record":
        """From a run.json of this or any earlier release."""
        try:
            return cls(**migrated(json.loads(path.read_bytes()), path))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged, or not a run's record") from None

    def as_json(self) -> bytes:
        """The file's content."""
        data = self.model_dump() | {"learned": [each.model_dump(exclude_none=True) for each in self.learned]}
        return json.dumps(data, indent=1, default=float).encode() + b"\n"


def migrated(saved: dict[str, Any], path: Path) -> dict[str, Any]:
    """A record in the present format. A setting that did not exist when it ran has its default."""
    if saved["format_version"] > VERSION:
        raise InputError(
            f"{path} has format version {saved['format_version']}, which is newer than this bovw reads; upgrade"
        )
    if saved["format_version"] == 1:
        saved = saved | {"format_version": VERSION, "table": _table_by_folder(path)}
        saved["settings"]["codebook"] = learner_of_version_1(saved["settings"]["codebook"])
        if saved["settings"]["dataset"]["folds"] == 3:  # then the default
            saved["settings"]["dataset"]["folds"] = None
    settings = _with_defaults({"kind": Experiment.kind(), **saved["settings"]}, known_stages())
    return saved | {"settings": {name: value for name, value in settings.items() if name != "kind"}}


def _table_by_folder(path: Path) -> dict[str, Any] | None:
    """In version 1, only its place said which table a run belongs to: TABLE/PRESET/ROW, beside a table.csv."""
    folder = path.resolve().parent
    for home in folder.parents[:2]:
        if (home / "table.csv").exists():
            return {"name": home.parent.name, "row": folder.relative_to(home).as_posix(), "changes": []}
    return None


def _with_defaults(value: Any, stages: dict[str, Any]) -> Any:
    if not isinstance(value, dict):
        return value
    stage = stages.get(str(value.get("kind")))
    fields = stage.model_fields.items() if stage and stage.is_built_in() else ()
    defaults = {
        name: json.loads(json.dumps(f.default)) for name, f in fields if name not in value and not f.is_required()
    }
    return {name: _with_defaults(item, stages) for name, item in value.items()} | defaults
