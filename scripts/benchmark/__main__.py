"""Usage: python -m scripts.benchmark [SECTION...]. Prints Markdown; exits with 1 if any two sides disagree."""

import sys
import warnings
from importlib.metadata import version

from threadpoolctl import threadpool_info, threadpool_limits

from pipeline.records.provenance import provenance
from pipeline.report.grid import Grid
from scripts.benchmark.material import Material
from scripts.benchmark.pretrained import pretrained
from scripts.benchmark.processors import processors
from scripts.benchmark.rounding import rounding
from scripts.benchmark.scale import fit_scale, scale
from scripts.benchmark.sizes import sizes
from scripts.benchmark.stages import million, search, stages
from scripts.benchmark.whole import against_peers, commands, dask, experiments, own_images, photos

SECTIONS = {
    section.__name__: section
    for section in (stages, million, experiments, processors, dask, own_images, photos, pretrained, commands, sizes)
}
# Parts of other sections; and long ones, which need the full data sets.
EXTRAS = {section.__name__: section for section in (search, against_peers, scale, fit_scale, rounding)}

if __name__ == "__main__":
    if set(sys.argv[1:]) - SECTIONS.keys() - EXTRAS.keys():
        sys.exit(f"the sections are: {', '.join(SECTIONS | EXTRAS)}")

    warnings.simplefilter("ignore")  # peers warn that a fixed number of steps has not converged
    material, facts, agreed = Material(), provenance(), True
    versions = facts["versions"] | {
        name: version(name) for name in ("faiss-cpu", "cyvlfeat", "spams-bin", "scikit-image")
    }
    kernels = {
        pool["filepath"].split("/")[-2]: pool.get("architecture")
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    for title, values in (("Hardware", facts["hardware"]), ("Versions", versions), ("BLAS kernels", kernels)):
        print(f"{title}: {', '.join(f'{name} {value}' for name, value in values.items())}.\n")
    for name in sys.argv[1:] or SECTIONS:
        with threadpool_limits(1 if name in ("stages", "search") else None):  # ours follows the same limit
            for table in (SECTIONS | EXTRAS)[name](material):
                print(Grid(table.caption, [table.header, *table.rows]).markdown(), flush=True)
                agreed &= not any("DISAGREES" in row[-1] for row in table.rows)
    sys.exit(not agreed)
