"""`bovw data` and `cache`."""

from argparse import Namespace

from pipeline.datasets.benchmarks import BENCHMARKS, data_folder
from pipeline.datasets.download import adopt, obtain, verify
from pipeline.errors import InputError
from pipeline.report.grid import Grid, show
from pipeline.run.cache import Cache


def data(options: Namespace) -> None:
    """Get a benchmark, and verify it."""
    benchmark, folder = BENCHMARKS[options.name], data_folder(options.name)
    if options.source:
        adopt(benchmark, options.source, folder)
    obtain(benchmark, folder)
    verify(benchmark, folder, f"{folder} (move it away to get another)")
    print(f"{folder} holds {options.name}: {benchmark.images} images and their labels, verified.")


def cache(options: Namespace) -> None:
    """Show the cache's size, after clearing it if asked."""
    stored = Cache.default()
    if options.clear and not stored.clear():
        raise InputError("a run is using the cache; clear it once that has ended")
    sizes = stored.sizes()
    rows = [[kind, f"{size / 1e6:.1f}"] for kind, size in (sizes | {"total": sum(sizes.values())}).items()]
    show([Grid(f"The cache in {stored.root}", [["entries", "MB"], *rows])])
