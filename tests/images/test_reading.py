import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pipeline.errors import InputError
from pipeline.images import Picture, Reader, as_pixels


def read(name, **settings):
    return Picture(name, Path(name)).pixels(Reader(**settings))


@pytest.mark.parametrize(
    ("mode", "name", "loss"),
    [
        *[("RGB", f"a.{suffix}", 0) for suffix in ("png", "tif", "bmp")],
        *[
            ("RGBA", "a.png", 0),
            ("RGBA", "a.tif", 0),
            ("L", "a.png", 0.002),
            ("LA", "a.png", 0.002),
            ("P", "a.png", 0.01),
        ],
        *[
            ("RGB", "a.JPG", 0.01),
            ("L", "a.jpg", 0.01),
            ("CMYK", "a.jpg", 0.01),
            ("CMYK", "a.tif", 0.005),
            ("RGB", "a.webp", 0.01),
        ],
    ],
)
def test_one_picture_in_every_format(photo, mode, name, loss):
    Image.fromarray(photo).convert(mode, palette=Image.Palette.ADAPTIVE).save(name, quality=95)
    assert abs(read(name) - as_pixels(photo)).mean() <= loss


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_not_clipped(photo, name):
    Image.fromarray(photo[..., 0].astype(np.uint16) * 257).save(name)
    np.testing.assert_array_equal(read(name), as_pixels(photo[..., 0]))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("side", [None, 50])
def test_exif_rotation_is_applied_unless_turned_off(photo, side, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo)).save(name, exif=exif, quality=95)
    assert abs(read(name, side=side) - Picture("", photo).pixels(Reader(side=side))).mean() < 0.03
    assert read(name, upright=False).shape == (200, 150)


@pytest.mark.parametrize(
    ("size", "scaled"), [((8660, 5774), (231, 346)), ((20_000, 300), (35, 2309)), ((60, 40), (40, 60))]
)
def test_large_images_are_scaled_down_first(size, scaled):
    Image.new("L", size).save("a.jpg")
    assert read("a.jpg", area=80_000).shape == scaled


def test_the_papers_limits():
    assert Picture("", np.zeros((500, 375))).pixels(Reader(rows=480)).shape == (480, 360)
    assert Picture("", np.zeros((200, 600))).pixels(Reader(side=300)).shape == (100, 300)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_header_is_refused_before_decoding(side):
    Image.new("L", (8, 8)).save("a.png")
    data = Path("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    Path("a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match=r"a\.png.*120 megapixels"):
        read("a.png")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.bmp"])
@pytest.mark.parametrize("side", [None, 40])
def test_a_truncated_file_is_never_used(photo, name, side):
    Image.fromarray(photo).save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-900])
    with pytest.raises(InputError, match=name):
        read(name, side=side)
