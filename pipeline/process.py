"""Settings of the whole process, for the command and Dask's workers. The estimators leave their host's alone."""

import ctypes
import logging
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """Keep freed memory, hold OpenCV to one thread, and silence decoders, whose faults we report ourselves."""
    import cv2

    cv2.setNumThreads(1)  # images are processed side by side instead
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    # glibc returns large arrays to the system, which clears them page by page when the next image needs them.
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(option, value)
