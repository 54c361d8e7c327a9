"""Every encoder, codebook and kernel through its public call, on a tiny input and a large one."""

from functools import partial

import numpy as np

from pipeline import classify, codebooks, encoders
from pipeline.arrays import normalise
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Table, duration, timed


def sizes(material: Material) -> list[Table]:
    table = Table("Public calls, on all cores: 256 words of PHOW; kernels of 4000 columns.", ["call", "tiny", "large"])

    def measure(name, work, tiny, large):
        work(*tiny)
        table.add(
            name,
            *(f"{len(given[0]):,} rows: {duration(timed(partial(work, *given), 0.05)[0])}" for given in (tiny, large)),
        )

    rows, labels = material.sample[::25].copy(), material.labels[::25]
    for kind in ("KMeans", "PurityKMeans", "PurityAgglomerative", "GaussianMixture", "SparseDictionary"):
        learner = getattr(codebooks, kind)(size=256, **{} if kind == "PurityAgglomerative" else {"iterations": 10})
        measure(f"{kind}.fit", learner.fit, (rows[::100], labels[::100]), (rows, labels))
    mixture, words = (kind(size=256, iterations=3).fit(rows) for kind in (codebooks.GaussianMixture, codebooks.KMeans))
    for kind in ("Hard", "Soft", "Llc", "SparseCoding", "Vlad", "SuperVector", "Fisher"):
        encoder = getattr(encoders, kind)()
        book = mixture if encoder.needs_mixture else words
        measure(f"{kind}.encode", encoder.encode, (rows[:10], book), (material.unseen[:200_000], book))
    histograms = normalise(np.random.default_rng(0).gamma(0.3, size=(1500, 4000)).astype(np.float32), "l1")
    for kind in ("Linear", "Chi2Map", "Chi2", "Intersection"):
        measure(f"{kind}.sums", getattr(classify, kind)().sums, (histograms[:10],) * 2, (histograms,) * 2)
    return [table]
