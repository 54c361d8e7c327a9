"""Long vectors are mostly noise, which adds to a kernel matrix's diagonal alone: a regulariser that no C can undo."""

import numpy as np
from scipy.linalg import eigh, eigvalsh

from pipeline.arrays import Array

FLOOR_QUANTILE = 0.02  # not the least eigenvalue, since each duplicate image makes one zero
EXACT_IMAGES = 5200  # eigenvectors cost the cube of the images
SAMPLED_IMAGES = 2000


def denoised(gram: Array, share: float) -> Array:
    """The kernel matrix (n, n), with each eigenvalue e lowered by `share` of min(e, floor).

    A large matrix loses that share of an estimated floor from its diagonal. The two differ only along the 2% of
    directions that lie under the floor, those between duplicates, on which no SVM depends.
    """
    if not share:
        return gram
    if len(gram) > EXACT_IMAGES:
        cleaned, floor = gram.copy(), noise_floor(gram[:SAMPLED_IMAGES, :SAMPLED_IMAGES], len(gram))
    else:
        lowest, directions = eigh(gram, subset_by_index=(0, int(FLOOR_QUANTILE * len(gram))))
        floor = lowest[-1]
        cleaned = gram + (directions * (share * (floor - lowest))) @ directions.T  # these lose less, and stay positive
    cleaned[np.diag_indices(len(gram))] -= share * floor
    return cleaned


def noise_floor(sample: Array, images: int) -> float:
    """The floor under the eigenvalues of a kernel matrix of this many images, from that of a random sample (m, m).

    The floor falls as images are added. Its fall from half the sample to all of it is carried on as a power law.
    """
    sizes = np.array([max(len(sample) // 2, 1), len(sample)])
    half, whole = (max(float(eigvalsh(sample[:n, :n])[int(FLOOR_QUANTILE * n)]), 0) for n in sizes)
    if images <= len(sample) or not whole or not half:
        return whole
    return whole * min(whole / half, 1) ** float(np.log2(images / len(sample)))
