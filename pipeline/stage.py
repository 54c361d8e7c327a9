"""The base of every configurable step."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python

from pipeline.errors import InputError


class Stage(BaseModel):
    """Checked, immutable settings. What a stage learns is returned, never kept on the stage.

    Its fields are its settings: numbers, text, paths, lists and dictionaries of those, or other stages.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    version: ClassVar[int] = 1
    """Raise it when the stage's output changes. Cached results are then not reused, and older models are refused."""

    def __hash__(self) -> int:
        return hash((type(self), *(value for _, value in self if isinstance(value, int | float | str | Stage))))

    @classmethod
    def kind(cls) -> str:
        """The name in model files and messages. Built-in stages omit their module, so they are free to move."""
        return cls.__name__ if cls.is_built_in() else f"{cls.__module__}.{cls.__name__}"

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether this package defines it."""
        return cls.__module__.startswith("pipeline.")

    def changed(self, **settings: Any) -> Self:
        """A checked copy with these settings in place of its own."""
        return type(self)(**dict(self) | settings)

    def settings(self) -> dict[str, Any]:
        """Its kind and fields as JSON data, which `restore` turns back into a stage."""
        return {"kind": self.kind(), **{name: _as_data(value) for name, value in self}}

    def files(self) -> list[Path]:
        """The files and folders that it reads. By default, those that a user's stage names in its fields."""
        if self.is_built_in():
            return []
        return [Path(leaf) for name, value in self for leaf in _leaves(value) if _is_path(name, leaf)]

    def content(self) -> list[str]:
        """Digests of what it reads. They are part of its cache key, and a model file refuses others."""
        return [content_digest(path.expanduser()) for path in self.files()]

    def parts(self) -> Iterator["Stage"]:
        """Itself, and the stages among its settings at any depth."""
        yield self
        for _, value in self:
            for leaf in _leaves(value):
                if isinstance(leaf, Stage):
                    yield from leaf.parts()


def restore(settings: Any) -> Any:
    """Rebuild a stage from its `settings()`. Nothing is imported, so a file cannot choose code to run."""
    if isinstance(settings, list):
        return [restore(value) for value in settings]
    if not isinstance(settings, dict):
        return settings
    fields = {name: restore(value) for name, value in settings.items()}
    if "kind" not in fields:
        return fields
    kind = fields.pop("kind")
    known = known_stages()
    if kind not in known:
        module = kind.rpartition(".")[0]
        if module and module not in sys.modules:
            raise InputError(f"it uses {kind}; if you trust that code, import it first or pass --plugin {module}")
        raise InputError(f"it uses the stage {kind}, which this installation does not have")
    return known[kind](**fields)


def known_stages() -> dict[str, type[Stage]]:
    """Every stage that has been imported, by its kind."""
    return {stage.kind(): stage for stage in _descendants(Stage)}


def content_digest(path: Path) -> str:
    """SHA-256 of a file, or of the names and digests of a folder's files; "absent" if there is neither."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = [(file.relative_to(path).as_posix(), content_digest(file)) for file in files]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()
    if not path.exists():
        return "absent"
    status = path.stat()
    return _file_digest(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1024)
def _file_digest(path: Path, _state: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_path(name: str, value: Any) -> bool:
    """Text counts if it names a file; a folder needs a further sign, since any word may be one's name."""
    if not isinstance(value, str):
        return isinstance(value, Path)
    path = os.path.expanduser(value)  # noqa: PTH111  # os.path, since pathlib raises on text too long to be a name
    is_meant = bool(os.sep in value.strip(os.sep) or re.search("dir|folder|path|root|weights|model", name))
    return os.path.isfile(path) or (is_meant and os.path.isdir(path))  # noqa: PTH112, PTH113


def _as_data(value: Any) -> Any:
    if isinstance(value, Stage):
        return value.settings()
    if isinstance(value, dict):
        return {str(name): _as_data(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    return value if isinstance(value, str) else to_jsonable_python(value)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _descendants(parent: type[Stage]) -> Iterator[type[Stage]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)
