"""Cache keys. Each names a result by all that the result depends on."""

import inspect
import json
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import xxhash
from pydantic_core import to_jsonable_python

from pipeline.stage import Stage

VERSION = 3  # of the code between the stages; raise it when that changes a result


def key(kind: str, *inputs: Any) -> str:
    """For an entry of this kind. Inputs are JSON data and stages."""
    return f"{kind}/{xxhash.xxh3_128_hexdigest(json.dumps([VERSION, *inputs], default=_identity).encode())}"


def _identity(value: Any) -> Any:
    if isinstance(value, Stage):
        return value.kind(), _revision(type(value)), dict(value), value.content()
    return to_jsonable_python(value)


@cache
def _revision(kind: type[Stage]) -> Any:
    """A user's own stage is also known by its source, and that of its bases, so that an edit meets no stale entry."""
    stages = [base for base in kind.__mro__ if issubclass(base, Stage)]
    return [base.version if base.is_built_in() else (base.version, _source_digest(base)) for base in stages]


def _source_digest(kind: type) -> str:
    source = Path(getattr(inspect.getmodule(kind), "__file__", None) or "")
    return xxhash.xxh3_128_hexdigest(source.read_bytes()) if source.is_file() else uuid4().hex  # as in a notebook
