"""Downloading or adopting a data set. It appears in its folder only once it is whole and verified."""

import hashlib
import logging
import shutil
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from pipeline.datasets.benchmarks import Archive, Benchmark
from pipeline.datasets.listing import class_root
from pipeline.datasets.source import Source
from pipeline.datasets.voc import voc_roots
from pipeline.errors import InputError

log = logging.getLogger(__name__)

TIMEOUT = 20  # seconds of silence after which a host is given up
PAUSES = (1.0, 3.0, 9.0)  # seconds before each further try
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
CALTECH_IMAGES = "101_ObjectCategories.tar.gz"


def obtain(benchmark: Benchmark, folder: Path) -> None:
    """Download the data set, unless the folder holds something already."""
    if _is_present(folder):
        return
    from requests import RequestException

    failures, finished = [], folder.with_name(f".{folder.name}.archives")
    for archives in benchmark.sources:
        with _workshop(folder) as workshop:
            if _is_present(folder):  # another process got it meanwhile
                return
            unpacked = []
            try:
                for number, archive in enumerate(archives):
                    unpacked.append(_fetch(archive, finished, workshop / str(number)))
                _install(benchmark, unpacked, workshop, folder)
            except (RequestException, ValueError) as error:
                failures.append(f"{archive.url}: {_cause(error)}")
                log.warning("Could not use %s", failures[-1])
                if not isinstance(error, RequestException):  # whole but wrong, so worth nothing next time
                    (finished / _file_name(archive)).unlink(missing_ok=True)
            else:
                shutil.rmtree(finished, ignore_errors=True)
                return
    if finished.is_dir() and not _is_present(finished):
        finished.rmdir()
    urls = " and ".join(archive.url for archive in benchmark.sources[0])
    raise InputError(
        f"could not download {benchmark.name} ({'; '.join(failures)}). Get {urls} another way, put what you have in "
        f"one folder, and run `bovw data {benchmark.name} --from FOLDER`; or pass dataset.root=PATH of an unpacked copy"
    )


def adopt(benchmark: Benchmark, source: Path, folder: Path) -> None:
    """Copy in the data set from a folder, an archive, or a folder of archives. The source is left as it is."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    with _workshop(folder) as workshop:
        if _is_present(folder):
            log.info("%s exists already, so nothing is copied.", folder)
            return
        archives = [source] if source.is_file() else [] if any(source.rglob("*.jpg")) else _archives_in(source)
        unpacked = [_unpack(archive, workshop / str(number)) for number, archive in enumerate(archives)]
        _install(benchmark, unpacked or [source], workshop, folder)


def verify(benchmark: Benchmark, folder: Path, called: str) -> None:
    """Refuse a folder that is not a true copy, under the name `called`."""
    if fault := benchmark.fault(Source().read(folder)):
        raise InputError(f"{called} is not a true copy of {benchmark.name}: {fault}")


def _is_present(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


@contextmanager
def _workshop(folder: Path) -> Iterator[Path]:
    """An empty place beside the folder, for one process at a time."""
    workshop = folder.with_name(f".{folder.name}.partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        shutil.rmtree(workshop, ignore_errors=True)
        try:
            yield workshop
        finally:
            shutil.rmtree(workshop, ignore_errors=True)


def _fetch(archive: Archive, finished: Path, place: Path) -> Path:
    """Download into `finished`, unless the archive is there already, and unpack it in `place`."""
    import pooch
    from requests import HTTPError
    from requests.exceptions import ChunkedEncodingError

    log.info("Downloading %s", archive.url)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=TIMEOUT)
    for pause in (*PAUSES, None):
        try:
            file = pooch.retrieve(archive.url, archive.checksum, _file_name(archive), finished, downloader=downloader)
            break
        except (HTTPError, ChunkedEncodingError) as error:
            if pause is None or (error.response is not None and error.response.status_code not in PASSING_STATUSES):
                raise
            log.info("%s: %s; trying again.", archive.url, _cause(error))
            time.sleep(pause)
    unpacked = _unpack(Path(file), place)
    return next(unpacked.glob(archive.folder), unpacked) if archive.folder else unpacked


def _file_name(archive: Archive) -> str:
    """The same for one archive from any host, if its checksum is known."""
    return archive.checksum or hashlib.sha256(archive.url.encode()).hexdigest()


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code} {response.reason}"
    return str(error).split(". ")[0] if isinstance(error, ValueError) else type(error).__name__


def _archives_in(folder: Path) -> list[Path]:
    if images := next(folder.glob(f"**/{CALTECH_IMAGES}"), None):  # its other archive holds outlines
        return [images]
    return sorted(path for path in folder.glob("[!.]*") if path.name.endswith((".zip", ".tar", ".tar.gz", ".tgz")))


def _unpack(archive: Path, place: Path) -> Path:
    place.mkdir(parents=True, exist_ok=True)
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                _require_inside(tar.getnames(), archive)
                tar.extractall(place, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                _require_inside(zipped.namelist(), archive)
                zipped.extractall(place)
    except tarfile.FilterError as error:
        raise InputError(f"{archive.name} is refused: {error}") from None
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error):
        raise InputError(f"{archive.name} is not a whole zip or tar archive") from None
    # Caltech's zip file wraps the archive of images.
    inner = next(place.glob(f"*/{CALTECH_IMAGES}"), None)
    return place if inner is None else _unpack(inner, place / "images")


def _require_inside(names: list[str], archive: Path) -> None:
    for name in names:
        path = PureWindowsPath(name)  # which understands both kinds of separator
        if path.anchor or ".." in path.parts:
            raise InputError(f"{archive.name} is refused: the path {name!r} leaves the folder")


def _install(benchmark: Benchmark, copies: list[Path], workshop: Path, folder: Path) -> None:
    ready = workshop / "ready"
    for copy in copies:
        roots = voc_roots(copy)
        pieces = [
            (root / name, ready / "VOC2007" / name) for root in roots for name in ("JPEGImages", "ImageSets/Main")
        ]
        for source, target in pieces or [(class_root(copy), ready)]:
            shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
            for copied in (target, *target.glob("**/")):
                copied.chmod(0o755)  # a read-only source must not give a copy that cannot be moved or removed
    verify(benchmark, ready, "what was given")
    ready.replace(folder)
