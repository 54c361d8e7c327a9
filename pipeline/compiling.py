"""numba's decorators as we use them, with a disk cache that is safe to share and to update."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from pipeline.files import replacing

_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
INLINE: Any = {"forceinline": True, "_nrt": False}  # no reference counting, so such functions cannot allocate
inlined: Any = numba.njit(**_OPTIONS, **INLINE)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call. It releases the GIL, and is kept on disk if a folder can be written."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # numba found no folder that it may write
        store: Any = FunctionCache(function)
        store._cache_file = _Entries(Path(store.cache_path), f"{function.__module__}.{function.__name__}")
        dispatcher._cache = store
    return dispatcher


class _Entries:
    """One whole file for each signature, in place of numba's index and numbered files.

    Two first runs can give those the same number, and they miss a change to a function that another file inlines.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name

    def load(self, key: Any) -> Any:
        try:
            data = self._path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(data[:-16]) if data[-16:] == _seal(data[:-16]) else None

    def save(self, key: Any, code: Any) -> None:
        payload = dumps(code)
        with suppress(OSError), replacing(self._path(key), durable=False) as file:  # a full disk only costs time
            file.write(payload + _seal(payload))

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.name}-{xxhash.xxh3_64_hexdigest(repr(key).encode())}.nbc"


def _seal(payload: bytes) -> bytes:
    """Holds only for an undamaged entry that was compiled from today's sources."""
    return xxhash.xxh3_128_digest(_sources() + payload)


@cache
def _sources() -> bytes:
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    with_numba = [text for text in texts if b"pipeline.compiling" in text or b"numba" in text]
    return xxhash.xxh3_128_digest(b"".join([numba.__version__.encode(), *with_numba]))
