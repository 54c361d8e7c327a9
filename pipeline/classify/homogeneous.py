"""The homogeneous kernel map. Without AVX-512, numpy's logarithm, sine and cosine are far slower than these."""

from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined

ONE, TURN = np.float32(1), np.float32(2 * np.pi)
ROOT_HALF = np.float32(0.5**0.5).view(np.int32)  # as bits


@compiled
def homogeneous_map(vector: Array, interval: np.float32, level: np.float32, wave: np.float32, mapped: Array) -> None:
    """Fill (3, d) from (d,): sqrt(x) times `level`, and times `wave` cos and sin of `interval` log x."""
    for d in range(len(vector)):
        height = np.sqrt(vector[d])
        cosine, sine = _cosine_and_sine(interval * _log(vector[d]))
        mapped[0, d], mapped[1, d], mapped[2, d] = level * height, wave * height * cosine, wave * height * sine


@inlined
def _log(x: Any) -> Any:
    """With x = m 2^e and m near 1: e log 2, plus the series of 2 artanh((m - 1) / (m + 1)). It is finite at zero."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - ROOT_HALF) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio, series = (mantissa - ONE) / (mantissa + ONE), np.float32(0)
    for order in range(7, 0, -2):
        series = series * (ratio * ratio) + np.float32(2 / order)
    return np.float32(np.int32(exponent)) * np.float32(np.log(2)) + ratio * series


@inlined
def _cosine_and_sine(angle: Any) -> tuple[Any, Any]:
    """By the Taylor series of half the angle, once that is within a quarter turn of zero."""
    half = (angle - TURN * np.rint(angle * (ONE / TURN))) * np.float32(0.5)
    cosine = sine = ONE
    for order in range(12, 0, -2):
        cosine = ONE - cosine * (half * half * np.float32(1 / (order * (order - 1))))
        sine = ONE - sine * (half * half * np.float32(1 / (order * (order + 1))))
    sine *= half
    return cosine * cosine - sine * sine, np.float32(2) * sine * cosine
