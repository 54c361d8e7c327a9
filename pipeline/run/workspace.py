"""What a run works with: a cache, an engine, a clock and progress bars."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pipeline import parallel
from pipeline.features import Features
from pipeline.progress import progress
from pipeline.run.cache import Cache
from pipeline.run.features import StoredFeatures
from pipeline.settings.resources import Mapper, Resources


@dataclass
class Workspace:
    """What a plan's steps share.

    Parameters
    ----------
    cache, mapper : where results are kept, and where tasks run.
    disk : bytes that stored vectors may take.
    quiet : whether to show no progress and say nothing.
    store : keeps costly descriptors, during a plan that has such.
    probes : what each extractor gave on a first image.
    seconds : spent in each stage.
    """

    cache: Cache
    disk: int
    mapper: Mapper = parallel.each
    quiet: bool = True
    store: StoredFeatures | None = None
    probes: dict[Any, Features] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def open(cls, resources: Resources, cache: Cache | None = None, quiet: bool = False) -> Iterator["Workspace"]:
        """Start the engine, and hold the cache, which is the default one unless given."""
        cache, workers = cache or Cache.default(), resources.workers or parallel.thread_count()
        with cache.using(), resources.engine.open(workers) as mapper, parallel.threads(workers):
            yield cls(cache, int(resources.disk_gb * 1e9), mapper, quiet)

    def map(self, stage: str, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Run tasks on the engine. A lone task runs here, where it can spread over threads."""
        return self.watch(stage, map(function, items) if len(items) < 2 else self.mapper(function, items), len(items))

    def do(self, stage: str, function: Callable[[Any], object], items: Sequence[Any]) -> None:
        """`map`, for tasks that leave their results in the cache."""
        for _ in self.map(stage, function, items):
            pass

    def watch(self, stage: str, results: Iterator[Any], total: int) -> Iterator[Any]:
        """Time a stage and show its progress."""
        start = time.perf_counter()
        yield from progress(results, stage, total, self.quiet)
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start
