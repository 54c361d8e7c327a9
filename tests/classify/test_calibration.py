import numpy as np
import pytest
from scipy.special import softmax

from pipeline.classify.calibration import calibrate
from pipeline.scoring import class_recalls


def signs(truth, classes=3):
    return np.where(truth[:, None] == np.arange(classes), 1, -1)


def margins(rng, counts, bias):
    """Of a model whose true logits, with equal priors, are 4 times its margins less their bias."""
    truth = np.repeat(np.arange(len(counts)), counts)
    return truth, np.eye(len(counts))[truth] + rng.normal(0, 0.5, (len(truth), len(counts))) + bias


def test_offsets_undo_a_bias_against_small_classes_and_the_slope_is_the_true_one(rng):
    bias = np.array([0.8, -0.3, -0.5])
    truth, held_out = margins(rng, [2000, 200, 100], bias)
    found = calibrate(signs(truth), held_out, multilabel=False)
    np.testing.assert_allclose(found.offsets - found.offsets.mean(), -bias, atol=0.08)
    assert found.slope == pytest.approx(4, rel=0.12)

    truth, new = margins(rng, [2000] * 3, bias)
    assert class_recalls(truth, new.argmax(1), 3).min() < 0.4
    assert class_recalls(truth, (new + found.offsets).argmax(1), 3).min() > 0.8
    assert abs(found.probabilities(new + found.offsets, False) - softmax(4 * (new - bias), 1)).mean() < 0.02


def test_the_threshold_keeps_95_percent_of_familiar_images(rng):
    (truth, held_out), (_, new) = (margins(rng, [700] * 3, 0) for _ in range(2))
    found = calibrate(signs(truth), held_out, multilabel=False)
    assert found.is_familiar(new + found.offsets).mean() == pytest.approx(0.95, abs=0.015)


def test_several_labels_get_calibrated_probabilities_and_the_threshold_of_the_best_f1(rng):
    scores = rng.normal(-2, 1, (4000, 2))
    chances = 1 / (1 + np.exp(-3 * (scores + np.array([1, 0.5]))))
    labels = np.where(rng.random(scores.shape) < chances, 1, -1)
    found = calibrate(labels, scores, multilabel=True)
    assert abs(found.probabilities(scores + found.offsets, True) - chances).mean() < 0.01

    def f1(marks):
        return 2 * (marks & (labels > 0)).sum() / (marks.sum() + (labels > 0).sum())

    others = [f1(scores + found.offsets > threshold) for threshold in np.linspace(-1, 1, 41)]
    assert f1(found.found(scores + found.offsets, True)) >= max(others) > others[20]
