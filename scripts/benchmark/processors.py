"""The classes of processor that this one can stand in for. Both sides are held to their instructions."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from pipeline.processor import FEATURES, WIDE
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Table

CLASSES = (  # a name, what it needs, LLVM's name for such a processor, and the sections to run
    ("AVX-VNNI", "avxvnni", "alderlake", ["search"]),
    ("AVX2 alone", "avx2", "haswell", ["search", "against_peers"]),
)


def processors(_: Material) -> list[Table]:
    table = Table("Other processors, emulated.", ["processor", "what", "ours", "others", "ratio", "agreement"])
    for name, feature, processor, sections in CLASSES:
        if feature in FEATURES and (WIDE or (feature == "avx2" and "avxvnni" in FEATURES)):
            for row in _rows(processor, sections):
                table.add(name, *row)
    return [table] if table.rows else []


def _rows(processor, sections):
    with TemporaryDirectory() as folder:
        held = {
            "NUMBA_CPU_NAME": processor,
            "NUMBA_CPU_FEATURES": "",
            "NUMBA_CACHE_DIR": folder,
            "OPENBLAS_CORETYPE": "Haswell",
            "FAISS_OPT_LEVEL": "avx2",
            "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        }
        command = [sys.executable, "-m", "scripts.benchmark", *sections]
        done = subprocess.run(command, env=os.environ | held, capture_output=True, text=True)
    if not (rows := [line.split(" | ") for line in done.stderr.splitlines() if line.count(" | ") == 4]):
        raise RuntimeError(done.stderr)
    return rows
