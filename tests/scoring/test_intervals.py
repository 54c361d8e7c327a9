import numpy as np
import pytest

from pipeline.scoring import average_precision, class_recalls
from pipeline.scoring.estimate import Estimate
from pipeline.scoring.intervals import Replicates, difference, resampled_accuracy, resampled_map, resampling_weights


@pytest.mark.parametrize("rule", ["11-point", "area"])
def test_a_weighted_draw_scores_as_the_repeated_images_do_ties_included(rng, rule):
    labels, (truth, predicted) = rng.integers(-1, 2, (80, 3)), rng.integers(0, 3, (2, 80))
    scores, weights = rng.random((80, 3)).round(1), resampling_weights(80)[:, :5]
    found = resampled_map(labels, scores, weights, rule), resampled_accuracy(truth, predicted, weights)
    for column, ap, accuracy in zip(weights.T, *found, strict=True):
        drawn = np.arange(80).repeat(column)
        assert ap == pytest.approx(
            100 * np.mean([average_precision(labels[drawn, c], scores[drawn, c], rule) for c in range(3)])
        )
        assert accuracy == pytest.approx(100 * class_recalls(truth[drawn], predicted[drawn], 3).mean())


@pytest.mark.parametrize("luck", [0, 0.15, 0.5])
@pytest.mark.parametrize("splits", ["one", "each seed's own", "shared"])
def test_between_two_sets_of_seeds_of_one_method_zero_is_held_19_times_in_20(rng, luck, splits):
    """Images differ in how hard they are, seeds in their luck, and random splits share most of their test images."""
    truth, weights = np.arange(300) % 3, resampling_weights(300)[:, :200]

    def replicates(hardness, parts, keys):
        values, draws = [], []
        for part in parts:
            right = hardness[part] + rng.normal(0, 0.6, len(part)) + rng.normal(0, luck) < 1
            predicted = np.where(right, truth[part], 3)
            values.append(100 * class_recalls(truth[part], predicted, 4)[:3].mean())
            draws.append(resampled_accuracy(truth[part], predicted, weights[part]))
        return Replicates(np.array(values), np.array(draws), keys)

    held = []
    for _ in range(250):
        hardness, parts = rng.normal(size=300), [rng.permutation(300)[:240] for _ in range(6)]
        parts = {"one": parts[:1] * 6, "shared": parts[:3] * 2}.get(splits, parts)
        keys = (0, 1, 2) if splits == "shared" else (3, 4, 5)
        held.append(
            difference(replicates(hardness, parts[:3], (0, 1, 2)), replicates(hardness, parts[3:], keys)).is_noise
        )
    assert 0.91 <= np.mean(held) <= (0.99 if luck else 1)


def test_a_borrowed_spread_and_the_images_error_add_in_squares(rng):
    first, second = (Replicates(np.zeros(1), rng.normal(0, scale, (1, 100_000)), (0,)) for scale in (0, 3))
    assert difference(first, second, spread=4 / 2**0.5)[:3] == pytest.approx((0, -9.8, 9.8), abs=0.1)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_estimates_interval_holds_the_truth_with_small_classes_and_groups(rng, copies):
    truth, recalls = np.repeat([0, 1, 2], [100, 20, 10]), np.array([0.9, 0.8, 0.7])
    labels, held = np.where(truth[:, None] == np.arange(3), 1, -1).repeat(copies, 0), []
    for _ in range(600):
        predicted = np.where(rng.random(130) < recalls[truth], truth, (truth + 1) % 3).repeat(copies)
        scores, groups = np.eye(3)[predicted], np.arange(130).repeat(copies)
        low, high = Estimate(groups, labels, scores, scores, scores > 0, groups, False).interval
        held.append(low < 80 < high)
    assert 0.92 <= np.mean(held) <= 0.98


def test_an_estimate_from_folds_allows_for_the_models_further_images():
    rows, labels = np.arange(200), 2 * np.eye(2)[np.arange(200) % 2] - 1
    scores = labels * np.where(rows < 160, 1, -1)[:, None]
    few, many = (Estimate(rows, labels, scores, scores, scores > 0, rows, False, folds=k).interval for k in (2, 10))
    assert few[0] == many[0] and (100 - few[1]) / (100 - many[1]) == pytest.approx((0.5 / 0.9) ** 0.5)
