import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pipeline.codebooks import Codebook, GaussianMixture, KMeans, WafPruning
from pipeline.codebooks.base import Sample
from pipeline.codebooks.pruning import affinities, forces
from pipeline.errors import InputError

WORDS = np.random.default_rng(0).random((40, 3))
SQUARED = cdist(WORDS, WORDS, "sqeuclidean").astype(np.float32)


@pytest.mark.parametrize(("metric", "distances"), [("squared", SQUARED), ("plain", SQUARED**0.5)])
def test_forces_and_affinities_follow_equations_1_and_2(metric, distances):
    near = [set(np.flatnonzero(row <= 0.2 * distances.sum() / (40 * 39))) for row in distances]
    found = forces(SQUARED, 0.2, metric)
    affinity = affinities(found)
    for i, j in zip(*np.triu_indices(40, 1), strict=True):
        shared = len(near[i] & near[j])
        assert found[i, j] == pytest.approx(shared / len(near[i]) * shared / len(near[j]) / SQUARED[i, j], rel=1e-5)
        overlaps = [min(pair) / max(pair) for pair in found[:, [i, j]] if pair.any()]
        assert affinity[i, j] == pytest.approx(np.mean(overlaps or [0]), rel=1e-4)


def test_a_word_goes_only_if_an_earlier_kept_word_pulls_on_it():
    kept, strong = WafPruning().kept(WORDS), forces(SQUARED, 0.2) >= 0.1
    assert 1 < len(kept) < 40
    for word in range(40):
        assert (word in kept) == (not strong[word, kept[kept < word]].any())


@pytest.mark.parametrize("criterion", ["force", "affinity"])
@pytest.mark.parametrize("size", [2, 17, 39, 40])
def test_pruning_to_a_size(criterion, size):
    assert len(set(WafPruning(size=size, criterion=criterion).kept(WORDS))) == size


@pytest.mark.parametrize("learner", [KMeans(size=30), GaussianMixture(size=30)])
def test_controls_have_the_pruned_size(rng, learner):
    sample = Sample(rng.random((900, 3), np.float32), np.zeros(900, int), 1.0)
    book = learner.fit(sample.descriptors, unit=1)
    pruned, random, fresh = (WafPruning(control=c).apply(book, sample, learner, 0) for c in (None, "random", "fresh"))
    assert len(pruned) == len(random) == len(fresh) < 30
    assert np.isin(random.words, book.words).all()
    assert not np.isin(fresh.words, book.words).all()
    assert pruned.counts.sum() == 900
    assert pruned.priors is None or pruned.priors.sum() == pytest.approx(1)
    with pytest.raises(InputError, match=r"pruning\.threshold=0\.01"):
        WafPruning(near=5, threshold=0.01).apply(book, sample, learner, 0)


def test_the_faint_and_the_strong_control_share_out_the_dropped_words():
    sample, book = Sample(10 * WORDS.astype(np.float32), np.zeros(40, int), 10.0), Codebook(10 * WORDS, 10.0)
    whole, faint, strong = (
        WafPruning(control=each).apply(book, sample, KMeans(size=40), 0) for each in (None, "faint", "strong")
    )
    assert np.linalg.norm(faint.dropped, axis=1).max() < 7 <= np.linalg.norm(strong.dropped, axis=1).min()
    assert sorted([*faint.dropped.tolist(), *strong.dropped.tolist()]) == sorted(whole.dropped.tolist())
    assert whole.facts["faint_dropped"] == len(faint.dropped) == 40 - len(faint)
    assert whole.facts["faint_words"] == (np.linalg.norm(WORDS, axis=1) < 0.7).sum()
