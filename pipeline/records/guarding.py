"""Checking an output folder before the work, so that nothing of another's is replaced and nothing stale is left."""

from collections.abc import Mapping
from pathlib import Path

from pipeline.errors import InputError
from pipeline.records.record import Record

UNFINISHED = ".bovw-unfinished"  # stands in a run's folder while its files are put in place


def require_own_run(folder: Path, saves_model: bool, in_table: bool = False) -> None:
    """Refuse a folder in which a run's files would replace something other than an earlier run's, and make it."""
    if not (folder / UNFINISHED).exists():
        if (folder / "run.json").exists():
            try:
                earlier = Record.read(folder / "run.json")
            except InputError as error:
                raise InputError(f"{error}, so it is not replaced: choose another output") from None
            if earlier.table and not in_table:
                raise InputError(f"{folder} holds a row of the table {earlier.table.name}: choose another output")
            require_own(folder, {"metrics.csv": b"metric,value"})
        elif found := [name for name in ("metrics.csv", "scores.npz") if (folder / name).exists()]:
            raise _foreign(folder / found[0])
    if (folder / "model.bovw").exists() and not saves_model:
        raise InputError(
            f"{folder / 'model.bovw'} would be left beside a record that is not its own: "
            "move it, set save_model=true to replace it, or choose another output"
        )
    folder.mkdir(parents=True, exist_ok=True)


def require_own(folder: Path, marks: Mapping[str, bytes | None]) -> None:
    """Refuse files that we did not write. Ours have their mark near the start or, with none, lie beside the first."""
    for name, mark in marks.items():
        if (path := folder / name).exists():
            with path.open("rb") as file:
                if not (mark in file.read(400) if mark else (folder / next(iter(marks))).exists()):
                    raise _foreign(path)


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} was not written by bovw, so it is not replaced: move it, or choose another output")
