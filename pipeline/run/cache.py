"""Results of stages on disk, shared safely between processes. An entry is a payload followed by its checksum."""

import errno
import io
import os
import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import platformdirs
import xxhash
from filelock import FileLock, Timeout

from pipeline.files import replacing

KINDS = ("checked", "samples", "projections", "codebooks", "vectors", "machines", "scores")
CHECKSUM = 16


@dataclass(frozen=True)
class Cache:
    """Keys are relative paths that start with one of `KINDS`."""

    root: Path

    @classmethod
    def default(cls) -> "Cache":
        return cls(Path(os.environ.get("BOVW_CACHE") or platformdirs.user_cache_dir("bovw")).expanduser().absolute())

    def has(self, key: str) -> bool:
        """Whether the entry is there and whole."""
        return self._payload(key) is not None

    def load(self, key: str) -> Any:
        payload = self._payload(key)
        if payload is None:
            raise FileNotFoundError(errno.ENOENT, "a cache entry vanished in mid-run; run again", str(self.root / key))
        return np.load(io.BytesIO(payload)) if payload[:6] == np.lib.format.MAGIC_PREFIX else pickle.loads(payload)

    def store(self, key: str, value: Any) -> None:
        buffer = io.BytesIO()
        if isinstance(value, np.ndarray):
            np.save(buffer, value)
        else:
            pickle.dump(value, buffer, pickle.HIGHEST_PROTOCOL)
        with replacing(self.root / key, durable=False) as file:  # the checksum exposes what a power cut spoils
            file.write(buffer.getbuffer())
            file.write(xxhash.xxh3_128_digest(buffer.getbuffer()))

    def ensure(self, keys: Sequence[str], make: Callable[[list[str]], Iterable[Any]]) -> None:
        """Store what `make` gives for the keys that are missing. Others who want them wait, and then find them."""
        with ExitStack() as locks:
            for key in sorted(set(keys)):  # one order everywhere rules out deadlock
                locks.enter_context(self._lock(f"{key}.lock"))
            if missing := [key for key in dict.fromkeys(keys) if not self.has(key)]:
                for key, value in zip(missing, make(missing), strict=True):
                    self.store(key, value)

    def get(self, key: str, make: Callable[[], Any]) -> Any:
        self.ensure([key], lambda _: [make()])
        return self.load(key)

    @contextmanager
    def using(self, folders: Iterable[str], keep: bool = True) -> Iterator[None]:
        """Protect folders from removal. Afterwards, unless `keep`, remove those that no one else is using."""
        paths, claims = [self.root / folder for folder in folders], ExitStack()
        try:
            with self._lock("claims.lock"):
                for path in paths:
                    claim = path / f"{uuid4().hex}.claim"
                    claims.callback(claim.unlink, missing_ok=True)
                    claims.enter_context(self._lock(claim))
            yield
        finally:
            claims.close()
        if not keep:  # not after a failure: the next run resumes from them
            for path in paths:
                self._remove_unused(path)

    def trim_vectors(self, limit: int, spared: Iterable[str]) -> None:
        """Remove the least recently used vectors until the others take no more than `limit` bytes."""
        folders = set(self.root.glob("vectors/*/")) - {self.root / key for key in spared}
        with self._lock("claims.lock"):
            ages = {folder: folder.stat().st_mtime for folder in folders if folder.exists()}
        for folder in sorted(ages, key=ages.__getitem__, reverse=True):
            limit -= size_of(folder)
            if limit < 0:
                self._remove_unused(folder)

    def sizes(self) -> dict[str, int]:
        return {kind: size_of(self.root / kind) for kind in KINDS}

    def clear(self) -> bool:
        """Remove every entry, and nothing else that lies in the folder. False, with nothing removed, during a run."""
        with self._lock("claims.lock"):
            if _is_claimed(self.root / "runs"):
                return False
            for kind in KINDS:
                for path in (self.root / kind).glob("*"):
                    if path.name.endswith(".partial") or _is_digest(path.name.removesuffix(".lock")):
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
        return True

    def _payload(self, key: str) -> memoryview | None:
        try:
            data = memoryview((self.root / key).read_bytes())
        except FileNotFoundError:
            return None
        return data[:-CHECKSUM] if xxhash.xxh3_128_digest(data[:-CHECKSUM]) == data[-CHECKSUM:] else None

    def _lock(self, name: str | Path) -> FileLock:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / name)

    def _remove_unused(self, folder: Path) -> None:
        with self._lock("claims.lock"):
            if _is_digest(folder.name) and not _is_claimed(folder):
                shutil.rmtree(folder, ignore_errors=True)


def size_of(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:  # another run has just renamed or removed it
            continue
    return total


def _is_digest(name: str) -> bool:
    return len(name) == 32 and set(name) <= set("0123456789abcdef")


def _is_claimed(folder: Path) -> bool:
    """A claim counts while its lock is held, so one left by a killed run does not."""
    for claim in folder.glob("*.claim"):
        try:
            FileLock(claim).acquire(timeout=0).lock.release()
        except Timeout:
            return True
    return False
