"""What a run works with: a cache, an engine, a clock and progress bars."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from pipeline import parallel
from pipeline.progress import progress
from pipeline.run.cache import Cache
from pipeline.run.engines import Engine, Local, Mapper
from pipeline.stage import Stage


@dataclass
class Workspace:
    cache: Cache
    disk: int  # bytes that stored vectors may take
    mapper: Mapper = parallel.each
    quiet: bool = True
    seconds: dict[str, float] = field(default_factory=dict)

    def map(self, stage: str, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Run tasks on the engine. A lone task runs here, where it can spread over threads."""
        return self.watch(stage, map(function, items) if len(items) < 2 else self.mapper(function, items), len(items))

    def watch(self, stage: str, results: Iterator[Any], total: int) -> Iterator[Any]:
        """Time a stage and show its progress."""
        start = time.perf_counter()
        yield from progress(results, stage, total, self.quiet)
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start


class Resources(Stage):
    """The settings that never change a result."""

    workers: PositiveInt | None = None  # every core, if unset
    engine: Engine = Local()
    disk_gb: PositiveFloat = 21.0

    @contextmanager
    def open(self, cache: Cache | None = None, quiet: bool = False) -> Iterator[Workspace]:
        cache, workers = cache or Cache.default(), self.workers or parallel.thread_count()
        with cache.using(["runs"]), self.engine.open(workers) as mapper, parallel.threads(workers):
            yield Workspace(cache, int(self.disk_gb * 1e9), mapper, quiet)
