"""The memory policy of the command and of Dask's workers. The estimators leave their host's alone."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def reuse_freed_memory() -> None:
    """glibc returns large arrays to the system, which clears them page by page when the next image needs them."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(option, value)
