"""`make benchmark`: this project beside its peers, in one run."""

import os

import numpy  # noqa: F401
from threadpoolctl import threadpool_info

# faiss ships an old OpenBLAS, which falls back to its slowest kernel on new processors. Give it numpy's.
for pool in threadpool_info():
    if pool["internal_api"] == "openblas":
        os.environ.setdefault("OPENBLAS_CORETYPE", pool["architecture"])
