"""Each processor's instruction, in a process that numba holds to that processor."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite import ir

from pipeline import simd
from pipeline.processor import FEATURES
from pipeline.search.products import INSTRUCTION, INSTRUCTIONS, TILE, WORDS, _six_products, packed

SEARCH = """
import sys
import numpy as np
from pipeline.classify.rounding import rounded_products
from pipeline.search import index, nearest_words
from pipeline.search.products import INSTRUCTION

rng = np.random.default_rng(0)
for width, levels in ((128, 256), (255, 2), (3, 4)):
    rows, words = (rng.integers(0, levels, (n, width), np.uint8) * np.uint8(255 // (levels - 1)) for n in (150, 77))
    costs = np.square(rows[:, None].astype(int) - words).sum(2)
    found = nearest_words(rows, words, 3)
    assert np.array_equal(found.indices, np.argsort(costs, kind="stable")[:, :3])
    assert np.array_equal(found.distances, np.sort(costs)[:, :3])
index.BOUNDED_WORDS = index.BOUNDED_DESCRIPTORS = 200
for blocks, levels in ((8, 9), (32, 2)):  # the second would overflow sums in 16 bits
    rows = (rng.integers(0, levels, (501, blocks)).repeat(128 // blocks, 1) * (255 // (levels - 1))).astype(np.uint8)
    costs = np.square(rows[:300, None].astype(int) - rows[300:]).sum(2)
    assert np.array_equal(nearest_words(rows[:300], rows[300:], 3).indices, np.argsort(costs, kind="stable")[:, :3])
vectors = np.column_stack([np.full(9, 127), rng.choice([-127, 3, 127], (9, 255))]).astype(np.float32)
assert np.allclose(rounded_products([vectors], 9), vectors @ vectors.T)
print(INSTRUCTION.name)
"""
COMPILE = """
import numba
from pipeline.search.products import six_products
from pipeline.simd import store

@numba.njit("void(int32[:, ::1], int32[:, :, ::1], float32[::1])")
def products(words, tiles, out):
    for number, vector in enumerate(six_products(words, (0, 1, 2, 3, 4, 5), tiles, 0)):
        store(out, 64 * number, vector)

print(products.inspect_asm(products.signatures[0]))
"""


def on(processor, script):
    held = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | held, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="these are x86 processors")
@pytest.mark.parametrize(
    ("processor", "feature", "name", "mnemonic"),
    [
        ("cascadelake", "avx512vnni", "AVX-512 VNNI", "vpdpbusd"),
        ("alderlake", "avxvnni", "AVX-VNNI", "vpdpbusd"),
        ("haswell", "avx2", "AVX2", "vpmaddwd"),
        ("x86-64", "sse2", "portable", "pmaddwd"),
    ],
)
def test_each_instruction_gives_the_exact_words_or_at_least_compiles(processor, feature, name, mnemonic):
    if name == INSTRUCTION.name:
        pytest.skip("all the other tests use this one")
    if feature in FEATURES:
        assert on(processor, SEARCH).strip() == name
    else:
        assert mnemonic in on(processor, COMPILE)


def as_the_manuals_define_it(builder, name, result, arguments):
    """Each lane gains four products of bytes. vpdpbusd takes its second operand as signed, and udot neither."""
    sums, *pair = arguments
    first, second = (builder.bitcast(each, ir.VectorType(ir.IntType(8), 4 * result.count)) for each in pair)
    wide, widen = ir.VectorType(simd.I32, 4 * result.count), builder.sext if "vpdpbusd" in name else builder.zext
    products = builder.mul(builder.zext(first, wide), widen(second, wide))
    for place in range(4):
        sums = builder.add(sums, simd.lanes(builder, products, products, range(place, wide.count, 4)))
    return sums


@pytest.mark.parametrize(
    "instruction", [each for each in INSTRUCTIONS if each.operand is np.uint8], ids=lambda i: i.name
)
def test_byte_products_are_exact_on_any_processor_with_the_instruction_written_out(rng, monkeypatch, instruction):
    monkeypatch.setattr(simd, "call", as_the_manuals_define_it)
    six_products = simd.generated(lambda _, words, six, tiles, tile: _six_products(instruction, words, six, tiles))

    @numba.njit
    def multiply(words, tiles, out):
        for number, vector in enumerate(six_products(words, (0, 1, 2, 3, 4, 5), tiles, 0)):
            simd.store(out, TILE * number, vector)

    words, rows = rng.integers(0, 256, (WORDS, 130)) - instruction.centre, rng.integers(0, 256, (TILE, 130))
    found = np.empty((WORDS, TILE), np.float32)
    multiply(packed(words, instruction), packed(rows, instruction).T[None].copy(), found)
    np.testing.assert_array_equal(found, words @ rows.T)
