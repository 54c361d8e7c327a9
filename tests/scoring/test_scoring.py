from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from pipeline.errors import InputError
from pipeline.scoring import average_precision, class_recalls, confusion_matrix


def test_the_worked_example_with_and_without_ties():
    assert average_precision([1, -1, -1, 1, 1], [5, 4, 3, 2, 1]) == pytest.approx(0.7455, abs=5e-5)
    assert average_precision([1, -1, 0, -1, 1, 1], np.zeros(6)) == pytest.approx(3 / 5)


@given(st.permutations(range(12)), st.sampled_from(["11-point", "area"]))
def test_the_order_of_equal_scores_never_matters(order, rule):
    labels, scores = np.array([1, -1, -1, 1] * 3), np.arange(12) // 5
    assert average_precision(labels[order], scores[order], rule) == average_precision(labels, scores, rule)


def test_three_of_ten_reach_a_recall_of_three_tenths():
    assert average_precision([1] * 3 + [-1] * 10 + [1] * 7, -np.arange(20)) == pytest.approx((4 + 7 * 0.5) / 11)


@given(st.lists(st.sampled_from([1, -1, 0]), min_size=1, max_size=40).filter(lambda labels: 1 in labels))
def test_both_rules_match_their_definitions(labels):
    hits = [label == 1 for label in labels if label]
    points = [(Fraction(sum(hits[:n]), sum(hits)), sum(hits[:n]) / n) for n in range(1, len(hits) + 1)]
    for rule, levels in (("11-point", [Fraction(t, 10) for t in range(11)]), ("area", {r for r, _ in points} - {0})):
        expected = np.mean([max(precision for recall, precision in points if recall >= level) for level in levels])
        assert average_precision(labels, -np.arange(len(labels)), rule) == pytest.approx(expected)


def test_no_positives_means_no_ap():
    assert np.isnan(average_precision([-1, 0], [1, 2]))


@pytest.mark.parametrize(
    ("labels", "scores"), [([1, 2], [0, 0]), ([1], [0, 0]), ([1], [np.nan]), ([True, False], [1, 0])]
)
def test_bad_input_is_refused(labels, scores):
    with pytest.raises(InputError):
        average_precision(labels, scores)


def test_recalls_and_confusions_match_scikit_learn(rng):
    truth, predicted = rng.integers(0, 4, (2, 100))
    assert class_recalls(truth, predicted, 4).mean() == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    np.testing.assert_array_equal(confusion_matrix(truth, predicted, 4), metrics.confusion_matrix(truth, predicted))
