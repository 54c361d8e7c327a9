import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pipeline.errors import InputError
from pipeline.features import Phow, VlfeatPhow, phow
from pipeline.images import as_pixels


@pytest.mark.parametrize(("step", "sizes"), [(3, (4, 6, 8, 10)), (2, (3, 5)), (7, (1, 16))])
def test_matches_vlfeat_to_one_level(photo, step, sizes):
    pytest.importorskip("cyvlfeat")
    grey = as_pixels(photo[:149, :197])
    ours, theirs = (kind(step=step, sizes=sizes).extract(grey)[1].astype(int) for kind in (Phow, VlfeatPhow))
    both = ours.any(1) == theirs.any(1)  # a frame right on the contrast threshold may fall either way
    assert both.mean() > 0.999
    assert abs(ours - theirs)[both].max() <= 1
    assert (ours != theirs).mean() < 0.002


def test_matches_the_plain_formula(photo):
    size, grey = 6, as_pixels(photo).astype(float)
    dy, dx = np.gradient(ndimage.gaussian_filter(grey, size / 6, mode="nearest"))
    # VLFeat's cubic arctangent, which is close to the true one but moves a descriptor by several levels.
    ratio = np.where(dx >= 0, dx - abs(dy), dx + abs(dy)) / (abs(dx) + abs(dy) + 1e-12)
    angle = np.where(dy < 0, -1, 1) * (np.where(dx >= 0, 1, 3) * np.pi / 4 + 0.1821 * ratio**3 - 0.9675 * ratio)
    assert abs(angle - np.arctan2(dy, dx))[np.hypot(dx, dy) > 1e-6].max() < 0.01
    turn, offsets = angle * 4 / np.pi, np.arange(1 - size, size)
    planes = np.hypot(dx, dy)[..., None] * np.maximum(1 - abs((turn[..., None] - np.arange(8) + 4) % 8 - 4), 0)
    for axis in (0, 1):
        planes = ndimage.convolve1d(planes, 1 - abs(offsets) / size, axis, mode="nearest")
    window = [np.exp(-0.5 * ((offsets - size * (b - 1.5)) / (1.5 * size)) ** 2).mean() for b in range(4)]
    frames, descriptors = phow(photo, step=20, sizes=[size])
    for (x, y), found in zip((frames[:, :2] - 1.5 * size).astype(int), descriptors, strict=True):
        raw = (planes[y::size, x::size][:4, :4] * np.outer(window, window)[..., None]).ravel()
        clamped = np.minimum(raw / np.linalg.norm(raw), 0.2)
        expected = np.minimum(512 * clamped / np.linalg.norm(clamped), 255) * (raw.sum() / (3 * size + 1) ** 2 >= 0.005)
        assert abs(found - expected).max() < 1.1  # truncation


def test_count_and_frames_of_a_voc_sized_image():
    frames, descriptors = phow(np.zeros((375, 500), np.uint8))
    assert descriptors.shape == (73_866, 128)
    assert descriptors.dtype == np.uint8
    assert not descriptors.any()
    assert frames[:2].tolist() == [[15, 15, 4], [18, 15, 4]]


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 5))
def test_any_size_gives_descriptors_of_length_512_inside_the_image(rows, columns, step):
    frames, descriptors = phow(np.random.default_rng(rows).random((rows, columns)), step, (2, 4))
    assert (len(frames) > 0) == (min(rows, columns) > 9)
    assert (frames[:, :2] < [columns, rows]).all()
    assert np.allclose(np.linalg.norm(descriptors, axis=1), 507, atol=5)


def test_every_kind_of_array_gives_the_same_descriptors(photo):
    grey = photo[..., 1].copy()
    frozen = grey.copy()
    frozen.flags.writeable = False
    kinds = [grey.astype(np.uint16) * 257, grey / 255, (grey / 255).astype("f"), np.asfortranarray(grey), frozen]
    kinds += [grey.repeat(2, 1)[:, ::2], np.dstack([grey] * 3), np.dstack([*[grey] * 3, np.full_like(grey, 255)])]
    for image in kinds:
        before = image.copy()
        np.testing.assert_array_equal(phow(image)[1], phow(grey)[1])
        np.testing.assert_array_equal(image, before)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((40, 40), 200.0), "255"),
        (np.full((40, 40), np.nan), "NaN"),
        (np.ones((3, 40, 40)), "shape"),
        (np.ones((9, 9), int), "int64"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(image, cause):
    with pytest.raises(InputError, match=cause):
        phow(image)
