"""From saved runs to the interval of their difference. `bovw compare` and the papers' verdicts both come here."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pipeline.arrays import Array
from pipeline.records import Run
from pipeline.scoring.intervals import Replicates, resampled_accuracy, resampled_map, resampling_weights


class Resampler:
    """Draws of one set's images, in which an image's weight is the same in every run, and related images share one.

    Parameters
    ----------
    runs : all that will be resampled. They must be of the same images.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.names = np.unique(np.concatenate([np.unique(run.arrays["images"]) for run in runs]))
        units = np.arange(len(self.names))
        for run in runs:
            if "groups" in run.arrays:
                rows, groups = np.searchsorted(self.names, run.arrays["images"]), run.arrays["groups"]
                least = np.full(groups.max() + 1, len(units))
                np.minimum.at(least, groups, units[rows])
                units[rows] = least[groups]
        kept, self.units = np.unique(units, return_inverse=True)
        self.weights = _weights(len(kept))
        self._draws: dict[tuple[Run, int], Array] = {}

    def replicates(self, runs: Sequence[Run], splits: int | None = None) -> Replicates:
        """One a run or, of a lone run, one a split, each of which has its own seed. `splits` takes the first few."""
        values, draws, keys = [], [], []
        for run in runs:
            scores = run.record.result.splits[:splits]
            for chosen in [list(range(len(scores)))] if len(runs) > 1 else [[split] for split in range(len(scores))]:
                values.append(np.mean([scores[split] for split in chosen]))
                draws.append(np.mean([self._of_split(run, split) for split in chosen], 0))
                keys.append((run.record.seed, tested_images(run, chosen)))
        return Replicates(np.array(values), np.array(draws), tuple(keys))

    def _of_split(self, run: Run, split: int) -> Array:
        if (run, split) not in self._draws:
            arrays, rows = run.arrays, run.arrays["split"] == split
            weights = self.weights[self.units[np.searchsorted(self.names, arrays["images"][rows])]]
            if "predicted" in arrays:
                draws = resampled_accuracy(arrays["truth"][rows], arrays["predicted"][rows], weights)
            else:
                draws = resampled_map(arrays["labels"][rows], arrays["scores"][rows], weights, run.settings["ap"])
            self._draws[run, split] = draws
        return self._draws[run, split]


def tested_images(run: Run, splits: Sequence[int] | None = None) -> int:
    """Equal for runs that test the same images in these splits, or in all."""
    images, numbers = run.arrays["images"], run.arrays["split"]
    return hash(tuple(frozenset(images[numbers == split].tolist()) for split in splits or np.unique(numbers)))


_weights = lru_cache(maxsize=4)(resampling_weights)
