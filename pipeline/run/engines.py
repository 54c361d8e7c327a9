"""Where tasks run. An engine is an ordered, lazy map; the same tasks run on either."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from pydantic import PositiveFloat

from pipeline import parallel
from pipeline.errors import InputError
from pipeline.process import tune_process
from pipeline.settings.resources import Engine, Mapper


class Local(Engine):
    """Threads in this process."""

    @contextmanager
    def open(self, workers: int) -> Iterator[Mapper]:
        """The threads of `pipeline.parallel`."""
        yield parallel.each


class Dask(Engine):
    """A Dask cluster.

    Parameters
    ----------
    address : of a running scheduler. If unset, a cluster is started on this machine's loopback.
    timeout : seconds to wait for the scheduler, and for its first worker.
    """

    address: str | None = None
    timeout: PositiveFloat = 60

    def model_post_init(self, _: Any) -> None:
        if find_spec("distributed") is None:
            raise InputError("engine=dask needs Dask: install bovw with its `dask` extra")

    @contextmanager
    def open(self, workers: int) -> Iterator[Mapper]:
        """Join the cluster, or start one of this many processes."""
        from distributed import Client, LocalCluster

        with ExitStack() as stack:
            # Tasks manage their own memory; Dask's guard would count the mapped cache files against them.
            options: Any = {
                "host": "127.0.0.1",
                "dashboard_address": None,
                "memory_limit": 0,
                "silence_logs": "CRITICAL",
            }
            options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
            cluster = self.address or stack.enter_context(
                LocalCluster(n_workers=workers, threads_per_worker=1, **options)
            )
            try:
                client = stack.enter_context(Client(cluster, timeout=self.timeout, set_as_default=False))
                client.wait_for_workers(1, self.timeout)
            except (OSError, TimeoutError):
                raise InputError(f"no Dask scheduler with a worker answered at engine.address={self.address}") from None
            client.run(tune_process)
            yield partial(_dask_map, client)


class _Sealed:
    """Keeps Dask from searching a value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _dask_map(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    # As a task's result, the function travels once to each worker, and can be rebuilt if a worker dies.
    shared = client.submit(_identity, _Sealed(function), pure=False)
    running: deque[Any] = deque()
    ahead = 3 * sum(client.nthreads().values())
    for item in items:
        running.append(client.submit(_call, shared, _Sealed(item), pure=False))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _identity(value: _Sealed) -> _Sealed:
    return value


def _call(function: _Sealed, item: _Sealed) -> Any:
    with parallel.threads(1):
        return function.value(item.value)
