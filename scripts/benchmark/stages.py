"""Each stage beside its peers, on one thread."""

from dataclasses import replace
from functools import partial

import numpy as np
import spams
from cyvlfeat.fisher import fisher as vlfeat_fisher
from cyvlfeat.gmm import gmm as vlfeat_gmm
from cyvlfeat.kmeans import kmeans as vlfeat_kmeans
from cyvlfeat.vlad import vlad as vlfeat_vlad
from scipy.spatial.distance import pdist
from skimage.feature import fisher_vector
from sklearn.decomposition import sparse_encode
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.metrics.pairwise import additive_chi2_kernel

from pipeline import parallel
from pipeline.arrays import normalise
from pipeline.classify import Chi2, Chi2Map
from pipeline.codebooks import GaussianMixture, KMeans, PurityAgglomerative
from pipeline.codebooks.lasso import Lasso
from pipeline.encoders import Fisher, Hard, Llc, SuperVector, Vlad
from pipeline.encoders.base import find_nearest
from pipeline.features import PatchSift, phow
from pipeline.search import ShortlistSearch, nearest_words
from pipeline.search.products import INSTRUCTION
from scripts.benchmark import peers
from scripts.benchmark.material import Material
from scripts.benchmark.measure import Comparisons, Table, timed


def warm(work):
    """Ours may compile on its first call. That cost has a row of its own."""
    work()
    return timed(work)


def stages(material: Material) -> list[Table]:
    table = Comparisons("Stages, on one thread.")
    for measure in (_features, _search, _codebooks, _encoders, _sparse_coding, _kernels):
        measure(table, material)
    return [table]


def search(material: Material) -> list[Table]:
    table = Comparisons("Exact search, on one thread.")
    _search(table, material)
    return [table]


def _cosine(ours, theirs):
    cosine = float(normalise(np.ravel(ours).astype(float), "l2") @ normalise(np.ravel(theirs).astype(float), "l2"))
    return cosine > 0.9999, f"cosine {cosine:.6f}"


def _features(table, material):
    def levels(ours, theirs):
        gap = abs(ours[1].astype(int) - theirs[1])
        return (gap > 1).any(1).mean() < 1e-3, f"{(gap > 0).mean():.3%} of entries differ"

    def likeness(ours, theirs):  # another kind of SIFT, so only the distances between patches can agree
        strong = np.flatnonzero(np.linalg.norm(ours[1], axis=1) > 0.99)[::8]
        correlation = np.corrcoef(pdist(ours[1][strong]), pdist(theirs[strong]))[0, 1]
        return correlation > 0.7, f"distances correlate {correlation:.2f}"

    grey = material.grey
    table.compare("PHOW", warm(lambda: phow(grey)), {"VLFeat": timed(lambda: peers.phow(grey))}, levels)
    ours = warm(lambda: PatchSift().extract(grey))
    opencv = peers.opencv_sift(np.rint(grey * 255).astype(np.uint8), ours[1][0])
    table.compare("patch SIFT", ours, {"OpenCV": timed(opencv)}, likeness)


def _search(table, material):
    def same_distances(ours, theirs):
        share = np.isclose(ours[1], theirs[1], rtol=1e-4, atol=1).mean()
        return share > 0.9999, f"{share:.2%} of distances equal"

    rows, floats, words = material.descriptors, material.descriptors.astype(np.float32), material.codebook.words
    for k, name in ((1, "nearest of 4000 words"), (5, "5 nearest")):
        searches = {"scikit-learn": peers.sklearn_nearest, "faiss": peers.faiss_nearest}
        others = {peer: timed(partial(search, floats, words, k), 1) for peer, search in searches.items()}
        ours = partial(nearest_words, rows, words, k)
        table.compare(f"{name}, {INSTRUCTION.name}", warm(ours), others, same_distances)


def _codebooks(table, material):
    rows, few = material.sample[::20].copy(), material.projected[::3].copy()
    floats = rows.astype(np.float32)

    def objective(ours, theirs):
        ratio = np.divide(*(nearest_words(rows, words)[1].sum(dtype=float) for words in (ours, theirs)))
        return ratio < 1.01, f"objective {ratio - 1:+.2%}"

    others = {
        "scikit-learn": timed(lambda: peers.sklearn_kmeans(floats, 4000, 8)),
        "faiss": timed(lambda: peers.faiss_kmeans(floats, 4000, 8)),
        "VLFeat (kd-tree)": timed(
            lambda: vlfeat_kmeans(
                floats, 4000, initialization="RANDSEL", algorithm="ANN", max_num_iterations=8, min_energy_variation=1e-9
            )
        ),
    }
    ours = warm(lambda: KMeans(size=4000, iterations=8).fit(rows).words)
    table.compare("k-means, 4000 words, 50,000 points, 8 steps", ours, others, objective)

    # Zero descriptors are left out: on identical points the likelihood only measures each library's variance floor.
    few = few[material.sample[::10][::3].any(1)]

    def likelihood(ours, theirs):
        gain = peers.as_sklearn(ours.words, ours.variances, ours.priors).score(few) - theirs.score(few)
        return gain > -0.05, f"log-likelihood {gain:+.2f}"

    others = {
        "scikit-learn": timed(lambda: peers.sklearn_mixture(few, 256, 20)),
        "VLFeat": timed(lambda: peers.as_sklearn(*vlfeat_gmm(few, 256, max_num_iterations=20)[:3])),
    }
    ours = warm(lambda: GaussianMixture(size=256, iterations=20, tolerance=0).fit(few))
    table.compare(f"GMM, 256 x 80, {len(few):,} points, 20 steps", ours, others, likelihood)


def _encoders(table, material):
    rows, mixture = material.projection.apply(material.descriptors, None), material.mixture
    parts = [np.ascontiguousarray(part, np.float32) for part in (mixture.words, mixture.variances, mixture.priors)]
    size, half = len(mixture), mixture.words.size

    def skimage_fisher():
        vector = fisher_vector(rows, peers.as_sklearn(*parts))  # it has a term for each prior, and the opposite sign
        return np.append(vector[size : size + half], -vector[size + half :])

    others = {"VLFeat": timed(lambda: vlfeat_fisher(rows, *parts)), "scikit-image": timed(skimage_fisher)}
    table.compare("Fisher vector", warm(lambda: Fisher().encode(rows, mixture)), others, _cosine)

    words = mixture.words
    many = KMeans(size=1024, iterations=2).fit(material.projected[::5], unit=512)

    def by_vlfeat():
        assignments = np.eye(size, dtype=np.float32)[peers.sklearn_nearest(rows, words, 1)[0][:, 0]]
        return vlfeat_vlad(rows, words, assignments, unnormalized=True)

    others = {"numpy": timed(lambda: peers.vlad(rows, words)), "VLFeat": timed(by_vlfeat)}
    table.compare("VLAD, 256 words", warm(lambda: Vlad(intra=False).encode(rows, mixture)), others, _cosine)
    encoder = SuperVector()
    others = {"numpy": timed(lambda: peers.super_vector(rows, many.words, encoder.sigma, 512 * encoder.mass))}
    table.compare("super vector, 1024 words", warm(lambda: encoder.encode(rows, many)), others, _cosine)
    patches, book = material.patches[-10_000:], KMeans(size=1024, iterations=3).fit(material.patches[:-10_000])
    others = {"numpy": timed(lambda: peers.llc(patches, book.words))}
    table.compare("LLC, 1024 words, 10,000 patches", warm(lambda: Llc().encode(patches, book)), others, _cosine)


def _sparse_coding(table, material):
    atoms, signals = normalise(material.dictionary.words, "l2"), material.patches[-10_000::5].copy()

    def objective(ours, theirs):
        costs = [0.5 * np.square(signals - codes @ atoms).sum() + 0.15 * abs(codes).sum() for codes in (ours, theirs)]
        return costs[0] < 1.0001 * costs[1], f"objective {costs[0] / costs[1] - 1:+.4%}"

    others = {
        "SPAMS": timed(lambda: spams.lasso(signals.T, D=atoms.T, lambda1=0.15, numThreads=1).T),
        "scikit-learn": timed(lambda: sparse_encode(signals, atoms, algorithm="lasso_lars", alpha=0.15)),
    }
    table.compare(
        "sparse coding, 1024 atoms, 2000 patches", warm(lambda: Lasso(atoms).solve(signals, 0.15)), others, objective
    )


def _kernels(table, material):
    counts = [Hard().encode(part, material.codebook) for part in np.split(material.sample[:800_000], 400)]
    histograms = normalise(np.array(counts), "l1")
    left, right = np.tile(histograms[:200], 2) / 2, np.tile(histograms[200:], 2) / 2
    others = {"scikit-learn": timed(lambda: 1 + additive_chi2_kernel(left, right) / 2)}
    table.compare("exact chi-squared kernel", warm(lambda: Chi2().sums(left, right)), others, _cosine)
    others = {"scikit-learn": timed(lambda: AdditiveChi2Sampler(sample_steps=2).fit_transform(histograms))}
    table.compare("chi-squared kernel map", warm(lambda: Chi2Map().features(histograms)), others, _cosine)


def million(material: Material) -> list[Table]:
    """Codebooks of the paper's size, and what the three approximations do to them."""
    table = Comparisons("A million descriptors to 4000 words, on all cores.")
    sample, labels = material.sample, material.labels
    PurityAgglomerative(size=10).fit(sample[:100], labels[:100])
    kmeans = timed(lambda: KMeans(size=4000).fit(sample, labels))
    agglomerative = timed(lambda: PurityAgglomerative(size=4000).fit(sample, labels))

    def purer(ours, theirs):
        found = ours.facts["cluster_purity"], theirs.facts["purity"]
        return found[0] > found[1], "purity {:.1f} against {:.1f}".format(*found)

    table.compare("purity agglomerative", agglomerative, {"our k-means": kmeans}, purer)

    effects = Table("The approximations, on images outside the sample.", ["approximation", "effect", "speed"])
    unseen, search = material.unseen, ShortlistSearch()
    cells = KMeans(size=search.cluster_count(4000), iterations=10).fit(sample[::4]).words
    for name, book, k in (
        ("nearest", kmeans[1], 1),
        ("5 nearest", kmeans[1], 5),
        ("radius-weighted, 5 nearest", agglomerative[1], 5),
    ):
        short = replace(book, shortlist=ShortlistSearch(neighbours=k).fit(book.index, cells, sample))
        (slow, exact), (fast, found) = (timed(partial(find_nearest, unseen, each, k)) for each in (book, short))
        recall = (exact.indices[:, :, None] == found.indices[:, None]).any(2)
        effect = f"finds {recall[:, 0].mean():.1%} of nearest words" + f" and {recall.mean():.1%} of the 5" * (k > 1)
        effects.add(
            f"shortlist: {name}", f"{effect}, among {short.shortlist.candidates:.0f} candidates", f"{slow / fast:.1f}x"
        )

    plain = KMeans(size=4000, iterations=3, round_words=False).fit(sample[::10]).words
    (slow, before), (fast, after) = (
        timed(partial(nearest_words, unseen[:100_000], words)) for words in (plain, np.rint(plain))
    )
    effects.add(
        "words rounded to integers",
        f"changes {(before[0] != after[0]).mean():.2%} of assignments",
        f"{slow / fast:.1f}x",
    )
    rows = material.projection.apply(material.descriptors, None)
    with parallel.threads(1):
        (slow, whole), (fast, pruned) = (
            warm(partial(e.encode, rows, material.mixture)) for e in (Fisher(negligible=0), Fisher())
        )
    error = np.linalg.norm(whole - pruned) / np.linalg.norm(whole)
    effects.add(
        "negligible posteriors dropped", f"moves a Fisher vector by {error:.3%} of its length", f"{slow / fast:.1f}x"
    )
    return [table, effects]
