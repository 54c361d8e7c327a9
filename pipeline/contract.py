"""What the pipeline assumes of a stage, as one check that any stage can be put through."""

import json
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from skimage import data

from pipeline.arrays import Array, normalise
from pipeline.classify import Kernel
from pipeline.codebooks import Codebook, GaussianMixture, Learner
from pipeline.encoders import Encoder, Patches
from pipeline.encoders.base import find_nearest
from pipeline.errors import InputError
from pipeline.features import Extractor, phow
from pipeline.images import Picture, Reader, View
from pipeline.stage import Stage, restore

_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)


class ContractError(AssertionError):
    """A stage breaks a rule. The message names both."""


def check_stage(stage: Stage) -> None:
    """Try a stage on small inputs, and raise a `ContractError` at the first rule that it breaks.

    Every stage must survive a model file, give the same output each time and on several threads, leave its inputs
    alone, and name the files that it reads. Extractors, learners, encoders and kernels have rules of their own too.

    Parameters
    ----------
    stage : an instance, with the settings to try.
    """
    checks: dict[type, Callable[[Any], None]] = {
        Extractor: _extractor,
        Learner: _learner,
        Encoder: _encoder,
        Kernel: _kernel,
    }
    if not isinstance(stage, Stage):
        raise ContractError(f"{stage!r} is not an instance of a stage, such as Vlad()")
    try:
        saved = json.loads(json.dumps(stage.settings()))
        _require(restore(saved) == stage, "its settings must come back unchanged from a model file")
        if "<locals>" not in type(stage).__qualname__ and type(stage).__module__ in sys.modules:
            _require(pickle.loads(pickle.dumps(stage)).settings() == saved, "it must survive pickling")
        with _watching_files() as opened:
            for base, check in checks.items():
                if isinstance(stage, base):
                    check(stage)
        named = [path.expanduser().resolve() for path in stage.files()]
        for path in () if stage.is_built_in() else opened:
            _require(
                any(map(path.is_relative_to, named)), f"it reads {path}, which must be a field or among its files()"
            )
    except (ContractError, InputError) as error:
        raise ContractError(f"{stage.kind()}: {error}") from None


def _extractor(extractor: Extractor) -> None:
    photo = data.astronaut()[::3, ::4]
    images = [photo, photo[40:, :100, 0], np.full((70, 90), 128, np.uint8), photo[:3, :2]]

    def views() -> list[View]:
        return [View(Picture.of(image, number), Reader()) for number, image in enumerate(images)]

    def described(seen: list[View], width: int | None = None) -> list[Array]:
        found = [extractor.part(*pair, width) for pair in zip(seen, extractor.whole.describe(seen), strict=True)]
        return [part for each in found for part in (each.frames, each.descriptors)]

    first = views()[0]
    pixels = first.pixels(extractor.colour).copy()
    descriptors = described([first])[1]
    _require(len(descriptors), "it must find some features in a photo of 171x128 pixels")
    _require(np.array_equal(pixels, first.pixels(extractor.colour)), "it must not change the image")
    together = _repeatable(lambda: described(views(), descriptors.shape[1]))
    alone = [part for view in views() for part in described([view], descriptors.shape[1])]
    _require(all(map(_close, together, alone)), "an image's features must not depend on the others in its batch")


def _learner(learner: Learner) -> None:
    for descriptors, unit in _descriptors(max(4 * learner.size, 600)):
        labels = np.arange(len(descriptors)) % 3

        def learned(descriptors: Array = descriptors, labels: Array = labels, unit: float = unit) -> list[Any]:
            codebook = learner.fit(descriptors, labels, 0, unit)
            return [codebook.words, codebook.variances, codebook.priors]

        words, variances, priors = _repeatable(learned, descriptors, labels)
        if learner.gives_mixture:
            _require(np.shape(variances) == words.shape and (variances > 0).all(), "its variances must be positive")
            _require(np.shape(priors) == (len(words),) and _close(priors.sum(), 1), "its priors must sum to 1")
        if not learner.needs_labels:
            unlabelled = learner.fit(descriptors, np.zeros_like(labels), 0, unit).words
            _require(np.array_equal(words, unlabelled), "it uses the labels, so it must set needs_labels = True")


def _encoder(encoder: Encoder) -> None:
    for descriptors, unit in _descriptors(600):
        codebook = GaussianMixture(size=max(encoder.searches, 11), iterations=3).fit(descriptors, unit=unit)
        _encoder_on(encoder, descriptors, codebook)


def _encoder_on(encoder: Encoder, descriptors: Array, codebook: Codebook) -> None:
    def accumulated(rows: Array, cells: Array, count: int) -> Array:
        patches = Patches(rows, cells.astype(np.int32), count, find_nearest(rows, codebook, encoder.searches))
        arrays = rows, patches.cells, *patches.nearest, codebook.words
        return _repeatable(
            lambda: [encoder.checked(encoder.accumulate(patches, codebook), "accumulate", count)], *arrays
        )[0]

    cells = np.arange(len(descriptors)) % 2  # and a third cell stays empty
    apart, whole = accumulated(descriptors, cells, 3), accumulated(descriptors[::-1].copy(), 0 * cells, 1)
    merged, how = (apart.max(0), "maximum") if encoder.by_maximum else (apart.sum(0), "sum")
    _require(_close(merged, whole[0]), f"a region's statistics must be the {how} of its cells', in any order")
    _require(
        _close(apart[0], accumulated(descriptors[::2].copy(), cells[::2], 1)[0]),
        "a cell's statistics must come from its own descriptors",
    )

    counts = np.maximum(np.bincount(cells, minlength=3), 1).astype(np.float32)
    (vectors,) = _repeatable(lambda: [encoder.checked(encoder.finish(apart.copy(), counts, codebook), "finish", 3)])
    alone = encoder.finish(apart[:1].copy(), counts[:1], codebook)
    _require(_close(vectors[0], alone[0]), "finish must treat each region by itself")
    _require(np.isfinite(vectors).all() and (encoder.signed or vectors.min() >= 0), "it must set signed = True")
    _require(
        np.isfinite(encoder.encode(descriptors[:0], codebook)).all(), "an image with no descriptors needs a vector"
    )
    length = len(encoder.entry_words(*codebook.words.shape))
    _require(length == vectors[0].size, f"entry_words gives {length} entries for a vector of {vectors[0].size}")


def _kernel(kernel: Kernel) -> None:
    pooled = np.random.default_rng(0).poisson(1, (12, 40)).astype(np.float32)
    pooled[0] = 0
    (vectors,) = _repeatable(lambda: [kernel.prepare(pooled)], pooled)
    (sums,) = _repeatable(lambda: [kernel.sums(vectors, vectors)], vectors)
    _require(
        vectors.shape == pooled.shape and np.isfinite(sums).all(),
        "it must keep vectors' shape, and stay finite on zeros",
    )
    _require(_close(vectors[:3], kernel.prepare(pooled[:3])), "prepare must treat each vector by itself")
    parts = [np.ascontiguousarray(part) for part in np.hsplit(vectors, [15])]
    _require(_close(sums, sum(kernel.sums(part, part) for part in parts)), "it must be a sum over the vectors' entries")
    gram = kernel.finish(sums, kernel.bandwidth(sums))
    _require(
        _close(gram, gram.T) and np.linalg.eigvalsh(gram).min() > -1e-4 * gram.max(),
        "it must be positive semi-definite",
    )


def _descriptors(count: int) -> list[tuple[Array, float]]:
    """Both kinds that a stage meets, with their units: SIFT's bytes, and signed floats."""
    sift = phow(data.camera(), step=4, sizes=(4,))[1]
    sift = sift[np.random.default_rng(0).choice(len(sift), count, replace=count > len(sift))]
    return [(sift, 512.0), (normalise(sift[:, :24] - np.float32(20), "l2"), 1.0)]


def _repeatable(work: Callable[[], list[Any]], *inputs: Array) -> list[Any]:
    before, first = [each.copy() for each in inputs], work()
    _require(all(map(np.array_equal, before, inputs)), "it must not change its inputs, which other stages share")
    first = [None if each is None else np.array(each) for each in first]
    with ThreadPoolExecutor(2) as pool:
        for again in pool.map(lambda _: work(), range(2)):
            same = all(np.array_equal(*pair) for pair in zip(first, again, strict=True))
            _require(same, "it must give the same finite output each time: keep no state, and draw only from `rng`")
    return first


def _close(first: Any, second: Any) -> bool:
    scale = float(np.abs(second).max(initial=0)) if np.ndim(second) else 1
    return np.shape(first) == np.shape(second) and np.allclose(first, second, 1e-3, 1e-4 * scale)


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ContractError(rule)


@contextmanager
def _watching_files() -> Iterator[set[Path]]:
    """Collects the files that Python code on this thread opens, but for code and what is installed."""
    _install_hook()
    opened: set[Path] = set()
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)


@cache
def _install_hook() -> None:
    installed = [Path(home).resolve() for home in (*sysconfig.get_paths().values(), "/proc", "/sys", "/dev", "/etc")]

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None and isinstance(arguments[0], str | Path):
            path = Path(arguments[0]).resolve()
            is_code = path.suffix in (".py", ".pyc", ".nbc", ".nbi", ".bovw-partial") or "__pycache__" in path.parts
            if path.is_file() and not is_code and not any(map(path.is_relative_to, installed)):
                opened.add(path)

    sys.addaudithook(note)
