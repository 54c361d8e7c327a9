"""The software and hardware behind a figure."""

import platform
import re
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from pipeline import parallel
from pipeline.search.products import INSTRUCTION

LIBRARIES = ("bovw", "numpy", "scipy", "scikit-learn", "numba", "opencv-python-headless", "hydra-core")
EXTRAS = ("torch", "transformers")


@cache
def provenance() -> dict[str, Any]:
    """The versions, commit and hardware, as a record holds them."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = (*LIBRARIES, *filter(find_spec, EXTRAS))
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in libraries},
        "commit": _commit(),
        "hardware": {
            "processor": model[1] if model else platform.processor(),
            "system": f"{platform.system()} {platform.machine()}",
            "cores": parallel.cores(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
            "search": INSTRUCTION.name,
        },
    }


def peak_memory_gb() -> float:
    """Of this process so far."""
    if sys.platform == "win32":
        return round(psutil.Process().memory_info().peak_wset / 1e9, 2)
    if sys.platform == "linux":  # whose rusage would start from the parent's peak
        return round(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9, 2)
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9, 2)


def _commit() -> str | None:
    """Only for a checkout of this project; "+" marks uncommitted changes to the code."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    try:
        commit, changes = (
            subprocess.run(["git", "-C", checkout, *words], capture_output=True, text=True, check=True).stdout.strip()
            for words in (["rev-parse", "HEAD"], ["status", "--porcelain", "pipeline", "conf"])
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return commit + "+" * bool(changes)
