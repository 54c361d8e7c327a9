"""The memory policy of processes that are ours. A library must not set one for its host."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def reuse_freed_memory() -> None:
    """glibc returns large arrays to the system, which clears them page by page when the next image needs them."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(option, value)
