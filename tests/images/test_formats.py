"""Each way of storing a picture gives that picture, or a refusal for its true cause."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from pipeline.errors import InputError
from pipeline.images import Picture, Reader, as_pixels


def read(name, **settings):
    return Picture.of(name).pixels(Reader(**settings), colour=True)


def encoded(array, form, **options):
    Image.fromarray(array).save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def deep(array):
    return array.astype(np.uint16) * 257


COLOUR_TIFFS = {
    "planar": lambda rgb: (deep(rgb).transpose(2, 0, 1), {"planarconfig": "separate"}),
    "float": lambda rgb: ((rgb / 255).astype(np.float32), {}),
    "float in 0..255": lambda rgb: (rgb.astype(np.float64), {}),
    "big-endian": lambda rgb: (deep(rgb), {"byteorder": ">"}),
    "tiled": lambda rgb: (rgb, {"tile": (32, 32), "bigtiff": True}),
    "signed": lambda rgb: (rgb.astype(np.int16), {}),
    **{name: lambda rgb, name=name: (rgb, {"compression": name}) for name in ("lzma", "zstd", "lzw", "packbits")},
}


@pytest.mark.parametrize("kind", COLOUR_TIFFS)
def test_colour_tiffs(photo, kind):
    array, options = COLOUR_TIFFS[kind](photo)
    tifffile.imwrite("a.tif", array, photometric="rgb", **options)
    np.testing.assert_allclose(read("a.tif"), photo / 255, atol=1e-6)


@pytest.mark.parametrize("depth", [lambda grey: grey, deep])
def test_white_is_zero(photo, depth):
    tifffile.imwrite("a.tif", depth(255 - photo[..., 0]), photometric="miniswhite")
    np.testing.assert_allclose(read("a.tif")[..., 0], photo[..., 0] / 255, atol=1e-6)


@pytest.mark.parametrize("top", [15, 100, 1023, 65535])
def test_a_pgm_has_its_own_maximum(photo, top):
    values = np.rint(photo[..., 0] * (top / 255))
    Path("a.pgm").write_bytes(
        b"P5\n# note\n200 150\n%d\n" % top + values.astype(">u2" if top > 255 else "u1").tobytes()
    )
    np.testing.assert_allclose(read("a.pgm")[..., 0], values / top, atol=0.003)


@pytest.mark.parametrize("name", ["a.avif", "a.webp", "a.tif"])
@pytest.mark.parametrize(("orientation", "stored"), [(6, np.rot90), (3, lambda a: a[::-1, ::-1]), (2, np.fliplr)])
def test_rotation(photo, name, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored(photo)).save(name, exif=exif, **({} if name == "a.tif" else {"quality": 100}))
    assert abs(read(name) - photo / 255).mean() < 0.015


def test_a_phones_heic_is_upright():
    pixels = read(Path(__file__).parents[1] / "formats/quarters.heic")
    assert pixels.shape == (64, 96, 3)
    np.testing.assert_allclose(pixels[16::32, 24::48].reshape(4, 3), [*np.eye(3), [1, 1, 1]], atol=0.03)


def test_a_png_with_a_large_profile(photo):
    png, profile = encoded(photo, "PNG"), b"iCCP" + b"p\0\0" + zlib.compress(bytes(9_000_000))
    chunk = struct.pack(">I", len(profile) - 4) + profile + struct.pack(">I", zlib.crc32(profile))
    Path("a.png").write_bytes(png[:33] + chunk + png[33:])
    np.testing.assert_array_equal(read("a.png"), as_pixels(photo, True))


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("LA", "a.png"), ("RGBA", "a.tif"), ("RGBA", "a.webp")])
def test_ink_lies_over_white(photo, mode, name):
    ink = np.dstack([np.zeros_like(photo), photo[..., 0]])
    Image.fromarray(ink).convert(mode).save(name, lossless=True)
    for image in (name, ink, Image.open(name)):
        np.testing.assert_allclose(read(image)[..., 1], 1 - photo[..., 0] / 255, atol=1e-6)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_palettes_transparent_entry_is_white(name):
    image = Image.fromarray(np.eye(8, dtype=np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 255, 0, 0])
    image.save(name, transparency=0)
    np.testing.assert_array_equal(read(name)[0, :2], [[1, 0, 0], [1, 1, 1]])


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr"])
def test_a_pillow_image_has_its_real_colours(photo, mode):
    assert abs(read(Image.fromarray(photo).convert(mode, palette=Image.Palette.ADAPTIVE)) - photo / 255).mean() < 0.02


def test_pages_and_bands_need_a_setting_but_a_thumbnail_does_not(photo):
    planes = photo.transpose(2, 0, 1)
    tifffile.imwrite("pages.tif", planes[:2], imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite("bands.tif", np.dstack([photo, photo]), photometric="minisblack", planarconfig="contig")
    with tifffile.TiffWriter("thumbnail.tif") as file:
        file.write(photo[::8, ::8], subfiletype=1)
        file.write(photo)
    for name, cause in {"pages.tif": r"2 pages.*image\.page", "bands.tif": r"6 bands.*image\.bands"}.items():
        with pytest.raises(InputError, match=cause):
            read(name)
    np.testing.assert_array_equal(read("pages.tif", page=1), as_pixels(planes[1], True))
    np.testing.assert_array_equal(read("bands.tif", bands=(5, 4, 3)), as_pixels(photo[..., ::-1], True))
    np.testing.assert_array_equal(read("thumbnail.tif"), as_pixels(photo, True))


@pytest.mark.parametrize("options", [{}, {"quality": 98}, {"progressive": True}])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data, n: data[:n] + bytes(2 * n) + data[3 * n :],
        lambda data, n: data[: 2 * n] + b"\xff\xd9",
        lambda data, n: data[: 2 * n] + bytes(2 * n),
    ],
)
def test_a_jpeg_with_a_hole_or_an_early_end_is_refused(photo, options, damage):
    data = encoded(photo, "JPEG", **options)
    Path("a.jpg").write_bytes(damage(data, len(data) // 4))
    with pytest.raises(InputError, match=r"a\.jpg.*damaged"):
        read("a.jpg")


@pytest.mark.parametrize("marker", [b"\xff\xdb", b"\xff\xd9"])
def test_a_few_stray_bytes_in_a_jpeg_are_harmless(photo, marker):
    Path("clean.jpg").write_bytes(data := encoded(photo, "JPEG"))
    Path("a.jpg").write_bytes(data.replace(marker, bytes(12) + marker, 1) + b"trailer")
    np.testing.assert_array_equal(read("a.jpg"), read("clean.jpg"))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM"])
def test_a_damaged_header_never_raises_anything_else(photo, rng, form):
    data, refused = np.frombuffer(encoded(photo[:24, :24], form), np.uint8), 0
    for _ in range(40):
        damaged = data.copy()
        damaged[rng.integers(2, 60, 3)] = rng.integers(0, 256, 3)
        Path("a.img").write_bytes(damaged.tobytes())
        try:
            assert np.isfinite(read("a.img")).all()
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(("bits", "shift"), [(10, 2), (12, 4), (14, 6)])
def test_a_set_shares_one_range_which_keeps_its_differences_of_brightness(bovw, textures, bits, shift):
    from pipeline.models.file import load_classifier

    for path in textures.glob("*/*"):
        grey = np.asarray(Image.open(path)).astype(np.uint16) << shift
        path.write_bytes(imagecodecs.png_encode(grey // 4 if path.stem == "0" else grey))
    assert "accuracy 100.0%" in bovw("fit", textures, "model.bovw", "preset=smoke").out
    reader = load_classifier("model.bovw").embedder.embeddings[0].vocabularies[0].reader
    assert reader.learned_range == (0, 2**bits - 1)
    dim, usual = (Picture.of(textures / f"grass/{n}.png").pixels(reader).mean() for n in (0, 1))
    assert dim == pytest.approx(usual / 4, rel=0.2)


def test_a_setting_states_the_range_and_one_hot_pixel_does_not_move_it(photo):
    grey = photo[..., 0].astype(np.uint16) * 4
    grey[0, 0] = 65535
    tifffile.imwrite("a.tif", grey)
    assert read("a.tif")[1:].max() == pytest.approx(1020 / 1023, abs=0.01)
    assert read("a.tif", range=(0, 4095))[1:].max() == pytest.approx(0.25, abs=0.01)
