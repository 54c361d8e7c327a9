from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from pipeline.codebooks import PurityAgglomerative, agglomerative
from pipeline.codebooks.merging import merge_clusters
from pipeline.features import phow
from pipeline.search import nearest_words


def by_the_paper(points, labels, graph, goal, weight, power):
    """Eq. 4 to 7, written out."""
    clusters = [{i} for i in range(len(points))]

    def cost(pair):
        one, other = (list(cluster) for cluster in pair)
        if not (set(graph[one].flat) & pair[1] or set(graph[other].flat) & pair[0]):
            return np.inf
        purity = sum(np.mean(labels[a] == np.bincount(labels[b]).argmax()) / 2 for a, b in ((one, other), (other, one)))
        size = np.sqrt(goal / len(points) * min(len(one), len(other)))
        distance = np.linalg.norm(points[one].mean(0) - points[other].mean(0)) ** power
        return (1 + weight * (1 - purity)) * distance * size

    while len(clusters) > goal and cost(pair := min(combinations(clusters, 2), key=cost)) < np.inf:
        clusters = [cluster for cluster in clusters if cluster not in pair] + [pair[0] | pair[1]]
    return [next(n for n, cluster in enumerate(clusters) if i in cluster) for i in range(len(points))]


@pytest.mark.parametrize("power", [1, 2])
@given(st.integers(0, 1000), st.integers(2, 8), st.sampled_from([0, 0.5, 3]), st.sampled_from([2, 4, 20]))
def test_merging_is_the_papers_greedy_order(power, seed, goal, weight, neighbours):
    rng = np.random.default_rng(seed)
    points, labels = rng.normal(size=(20, 3)).astype(np.float32), rng.integers(0, 3, 20)
    graph = nearest_words(points, points, neighbours).indices
    found = merge_clusters(points, np.eye(3)[labels], graph, goal, weight, power == 2)
    assert adjusted_rand_score(found, by_the_paper(points, labels, graph, goal, weight, power)) == 1


def test_a_graph_that_falls_apart_is_linked_afresh(rng):
    clumps = np.array([0, 100, 10_000, 10_100]).repeat(30)[:, None] + rng.normal(size=(120, 2))
    book = PurityAgglomerative(size=2, neighbours=3).fit(clumps, np.zeros(120))
    np.testing.assert_allclose(np.sort(book.words[:, 0]), [50, 10_050], atol=1)


def test_assignment_divides_squared_distance_by_radius():
    book = PurityAgglomerative(size=2, radius_floor=0.1).fit([[-1.0], [1], [96], [104]], [0, 0, 1, 1])
    small, large = np.argsort(book.words[:, 0])
    assert book.scales[small] / book.scales[large] == pytest.approx(4)
    assert book.index.search(np.array([[33], [34]], np.float32)).indices.ravel().tolist() == [small, large]


@pytest.mark.parametrize(("power", "ratio"), [(0, 1), (0.5, 2), (2, 16)])
def test_the_other_readings_of_equations_8_and_9(power, ratio):
    learner = PurityAgglomerative(size=2, radius_floor=0.1, radius_power=power)
    scales = learner.fit([[-1.0], [1], [96], [104]], [0, 0, 1, 1]).scales
    assert scales.max() / scales.min() == pytest.approx(ratio)


def test_the_graph_of_a_large_sample_finds_most_neighbours(photo, rng, monkeypatch):
    monkeypatch.setattr(agglomerative, "EXACT_GRAPH", 100)
    monkeypatch.setattr(agglomerative, "CLUSTER_POINTS", 200)
    points = np.unique(phow(photo)[1], axis=0)
    order, graph = agglomerative.neighbour_graph(points, 8, rng)
    assert (graph[:, :, None] == nearest_words(points[order], points[order], 9).indices[:, None]).any(1).mean() > 0.95
