"""PHOW computed by VLFeat itself: an optional back end, and the reference for ours."""

from importlib.util import find_spec
from typing import Any

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.features.dense_sift import CONTRAST, WINDOW, Phow


class VlfeatPhow(Phow):
    """`Phow`, computed by VLFeat itself.

    Parameters
    ----------
    step, sizes : as for `Phow`.
    """

    def model_post_init(self, _: Any) -> None:
        if find_spec("cyvlfeat") is None:
            raise InputError("features=vlfeat needs cyvlfeat: install VLFeat's library, then run `make setup-vlfeat`")

    def fill(self, smoothed: Array, size: int, descriptors: Array) -> None:
        """Write the descriptors (n, 128) of one bin size."""
        # cyvlfeat's own `phow` departs from VLFeat's in its window and by a one-pixel shift, so `dsift` is used.
        from cyvlfeat.sift import dsift

        margin = self.margin(size)
        bounds = (margin, margin, smoothed.shape[0] - 1, smoothed.shape[1] - 1)
        frames, found = dsift(smoothed, self.step, size, bounds, window_size=WINDOW, norm=True, fast=True)
        found[frames[:, 2] < CONTRAST] = 0
        descriptors[:] = found
