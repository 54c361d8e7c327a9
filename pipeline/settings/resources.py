"""The settings that never change a result."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from pipeline.stage import Stage

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Engine(Stage):
    """Where tasks run."""

    @abstractmethod
    def open(self, workers: int) -> AbstractContextManager[Mapper]:
        """An ordered, lazy map, for as long as the context lasts."""


class Resources(Stage):
    """What a run may use.

    Parameters
    ----------
    workers : threads, or Dask's processes. Every core, if unset.
    engine : where tasks run.
    disk_gb : room for stored vectors, kernel matrices and costly descriptors.
    """

    workers: PositiveInt | None = None
    engine: Engine
    disk_gb: PositiveFloat = 21.0
