"""Progress bars, on standard error."""

import sys
from collections.abc import Iterator
from typing import TypeVar

from tqdm import tqdm

Result = TypeVar("Result")


def progress(results: Iterator[Result], label: str, total: int, quiet: bool = False) -> Iterator[Result]:
    """Pass on the results, with a bar that appears only if they take a while."""
    pause = 0.2 if sys.stderr.isatty() else 30  # a log file needs few lines
    yield from tqdm(
        results, label, total, leave=False, disable=quiet, delay=min(pause, 2), mininterval=pause, maxinterval=60
    )
