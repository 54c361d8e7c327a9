"""The base of every configurable step."""

import sys
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from pipeline.errors import InputError


class Stage(BaseModel):
    """Checked, immutable settings. What a stage learns is returned, never kept on the stage."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    version: ClassVar[int] = 1
    """Raise it when the stage's output changes, so that cached results are not reused."""

    @classmethod
    def kind(cls) -> str:
        """The name in model files. Built-in stages omit their module, so they are free to move."""
        return cls.__name__ if cls.__module__.startswith("pipeline.") else f"{cls.__module__}.{cls.__name__}"

    def describe(self) -> dict[str, Any]:
        """The settings as JSON data, which `restore` turns back into a stage."""
        settings = {name: value.describe() if isinstance(value, Stage) else value for name, value in self}
        return {"kind": self.kind(), **settings}


def restore(description: dict[str, Any]) -> Stage:
    """Rebuild a described stage. Nothing is imported, so a file cannot choose code to run."""
    settings = dict(description)
    kind = settings.pop("kind")
    known = {stage.kind(): stage for stage in _descendants(Stage)}
    if kind not in known:
        module = kind.rpartition(".")[0]
        if module and module not in sys.modules:
            raise InputError(f"it uses {kind}; if you trust that code, import it first or pass --plugin {module}")
        raise InputError(f"it uses the stage {kind}, which this installation does not have")
    nested = {name: restore(value) for name, value in settings.items() if isinstance(value, dict) and "kind" in value}
    return known[kind](**settings | nested)


def _descendants(parent: type[Stage]) -> Iterator[type[Stage]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)
