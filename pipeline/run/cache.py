"""Results of stages on disk, shared safely between processes. An entry is a payload followed by its checksum.

Every file here has a suffix of our own, and no other file is ever removed.
"""

import errno
import io
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import platformdirs
import xxhash
from filelock import FileLock, Timeout

from pipeline.files import replacing

KINDS = ("surveys", "samples", "projections", "codebooks", "vectors", "svms", "scores")
ENTRY, LOCK, CLAIM = ".bovw-entry", ".bovw-lock", ".bovw-claim"
SUFFIXES = (ENTRY, LOCK, ".bovw-partial")
CHECKSUM = 16


@dataclass(frozen=True)
class Cache:
    """Keys are relative paths that start with one of `KINDS`."""

    root: Path

    @classmethod
    def default(cls) -> "Cache":
        """In BOVW_CACHE, or else in the system's user cache folder."""
        return cls(Path(os.environ.get("BOVW_CACHE") or platformdirs.user_cache_dir("bovw")).expanduser().absolute())

    def path(self, key: str) -> Path:
        """Of an entry. An array's can be opened as a .npy file."""
        return self.root / f"{key}{ENTRY}"

    def has(self, key: str) -> bool:
        """Whether the entry is there and whole."""
        return self._payload(key) is not None

    def load(self, key: str) -> Any:
        """An entry that must be there."""
        payload = self._payload(key)
        if payload is None:
            raise FileNotFoundError(errno.ENOENT, "a cache entry vanished in mid-run; run again", str(self.path(key)))
        return np.load(io.BytesIO(payload)) if payload[:6] == np.lib.format.MAGIC_PREFIX else pickle.loads(payload)

    def store(self, key: str, value: Any) -> None:
        """Write an entry, whole or not at all."""
        buffer = io.BytesIO()
        if isinstance(value, np.ndarray):
            np.save(buffer, value)
        else:
            pickle.dump(value, buffer, pickle.HIGHEST_PROTOCOL)
        with replacing(self.path(key), durable=False) as file:  # the checksum exposes what a power cut spoils
            file.write(buffer.getbuffer())
            file.write(xxhash.xxh3_128_digest(buffer.getbuffer()))

    def ensure(self, keys: Sequence[str], make: Callable[[list[str]], Iterable[Any]]) -> None:
        """Store what `make` gives for the keys that are missing. Others who want the same keys wait, and find them."""
        wanted = sorted(set(keys))  # one lock for all: a lock is an open file, and a sweep has hundreds of keys
        with self._lock(f"{wanted[0]}-{xxhash.xxh32_hexdigest(' '.join(wanted).encode())}{LOCK}"):
            if missing := [key for key in dict.fromkeys(keys) if not self.has(key)]:
                for key, value in zip(missing, make(missing), strict=True):
                    self.store(key, value)

    def get(self, key: str, make: Callable[[], Any]) -> Any:
        """The entry, made first if need be."""
        self.ensure([key], lambda _: [make()])
        return self.load(key)

    @contextmanager
    def using(self, folders: Iterable[str] = (), keep: bool = True) -> Iterator[None]:
        """Protect the cache from clearing, and these folders from removal.

        Afterwards, unless `keep`, those of them that no one else is using are removed.
        """
        folders, name = list(folders), f"claims/{uuid4().hex}"
        held, listing = self._lock(name + LOCK), self.root / (name + CLAIM)
        try:
            with self._claims_lock():
                held.acquire()
                listing.write_text("\n".join(folders))
            yield
        finally:
            with self._claims_lock():
                held.release()
                self._claims()
        if not keep:  # not after a failure: the next run resumes from them
            self._remove_unused(folders)

    def trim_vectors(self, limit: int) -> None:
        """Remove the least recently used folders of vectors until those not in use take at most `limit` bytes."""
        with self._claims_lock():
            idle = set(self.root.glob("vectors/*/")) - {self.root / name for claim in self._claims() for name in claim}
            ages = {folder: folder.stat().st_mtime for folder in idle}
        surplus = []
        for folder in sorted(ages, key=ages.__getitem__, reverse=True):
            limit -= size_of(folder)
            if limit < 0:
                surplus.append(f"vectors/{folder.name}")
        self._remove_unused(surplus)

    def sizes(self) -> dict[str, int]:
        """Bytes of each kind of entry."""
        return {kind: size_of(self.root / kind) for kind in KINDS}

    def clear(self) -> bool:
        """Remove every entry. False, with nothing removed, during a run."""
        with self._claims_lock():
            if self._claims():
                return False
            for kind in KINDS:
                _remove_own(self.root / kind)
        return True

    def _payload(self, key: str) -> memoryview | None:
        try:
            data = memoryview(self.path(key).read_bytes())
        except FileNotFoundError:
            return None
        return data[:-CHECKSUM] if xxhash.xxh3_128_digest(data[:-CHECKSUM]) == data[-CHECKSUM:] else None

    def _lock(self, name: str) -> FileLock:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / name)

    def _claims_lock(self) -> FileLock:
        return self._lock(f"claims/all{LOCK}")

    def _claims(self) -> list[list[str]]:
        """The folders of each claim whose lock is held. The others, ended or killed, are swept away."""
        live = []
        for listing in self.root.glob(f"claims/*{CLAIM}"):
            try:
                FileLock(listing.with_suffix(LOCK)).acquire(timeout=0).lock.release()
            except Timeout:
                live.append(listing.read_text().split())
            else:
                listing.unlink()
                listing.with_suffix(LOCK).unlink(missing_ok=True)
        return live

    def _remove_unused(self, folders: list[str]) -> None:
        with self._claims_lock():
            for folder in set(folders).difference(*self._claims()):
                _remove_own(self.root / folder)


def size_of(folder: Path) -> int:
    """Bytes of our files in a folder."""
    total = 0
    for path in _own_files(folder):
        with suppress(FileNotFoundError):  # another run has just renamed or removed it
            total += path.stat().st_size
    return total


def _own_files(folder: Path) -> list[Path]:
    return [Path(home, name) for home, _, names in os.walk(folder) for name in names if name.endswith(SUFFIXES)]


def _remove_own(folder: Path) -> None:
    """And the folders that this leaves empty."""
    files = _own_files(folder)
    for path in files:
        path.unlink(missing_ok=True)
    for home in {path.parent for path in files if path.parent.name not in KINDS}:
        with suppress(OSError):
            home.rmdir()
