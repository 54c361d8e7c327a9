"""Threads over GIL-free loops.

Work is always cut into the same pieces and BLAS runs each on one thread, so no result depends on the thread count.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import scipy.linalg  # noqa: F401  # loads the BLAS that compiled loops call, so that the controller finds it
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def cores() -> int:
    """The cores that this process may use. Unlike BLAS, this counts a container's quota."""
    return int(cpu_count())


def thread_count() -> int:
    """Outside `threads`, follow BLAS, which obeys OMP_NUM_THREADS and threadpoolctl, up to the usable cores."""
    return _threads.get() or min([cores(), *(library["num_threads"] for library in _blas().info())])


@contextmanager
def threads(count: int | None = None) -> Iterator[None]:
    """Give `each` this many threads, and BLAS one."""
    token = _threads.set(count or thread_count())
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _threads.reset(token)


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """A lazy, ordered, parallel map. Nested calls stay on their thread; a lone item may use all threads itself."""
    count, remaining = thread_count(), iter(items)
    first = list(islice(remaining, 2))
    if count == 1 or len(first) < 2:
        yield from map(function, chain(first, remaining))
        return
    pool = ThreadPoolExecutor(count, initializer=_threads.set, initargs=(1,))
    running: deque[Future[Result]] = deque()
    try:
        with _blas().limit(limits=1):
            for item in chain(first, remaining):
                running.append(pool.submit(function, item))
                if len(running) > 3 * count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def for_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """`each`, for a function that returns nothing."""
    for _ in each(function, items):
        pass


def spans(length: int, size: int) -> list[slice]:
    """Slices that cut `length` items into pieces of `size`, and a shorter last one."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
