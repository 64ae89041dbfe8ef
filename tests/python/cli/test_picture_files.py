import struct

import cv2
import numpy as np
import pytest
from opfit.accuracy.readers import pillow_imread
from PIL import Image, ImageOps
from support.feeding import fed, feeding_error, pixels

ANY_SIZE = [1, "h", "w", 3]
ORIENTATION = 0x0112


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tif"])
def test_every_orientation_ends_upright(tmp_path, extension):
    for orientation in range(1, 9):
        tags = Image.Exif()
        tags[ORIENTATION] = orientation
        path = tmp_path / f"p.{extension}"
        Image.fromarray(pixels(10, 14, 3)).save(path, exif=tags, lossless=True, icc_profile=bytes(300))
        want = np.array(ImageOps.exif_transpose(Image.open(path)))
        assert want.shape == ((14, 10, 3) if orientation > 4 else (10, 14, 3))
        np.testing.assert_array_equal(fed(tmp_path, ANY_SIZE, path)[0], want)
        np.testing.assert_array_equal(pillow_imread(path), want)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("p.webp", "RGB", {"quality": 70}),
        ("p.webp", "RGBA", {"lossless": True}),
        ("p.webp", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (21, 13))]}),
        ("p.tiff", "RGB", {"compression": "tiff_lzw"}),
        ("p.tif", "RGB", {"compression": "tiff_adobe_deflate"}),
        ("p.tif", "L", {}),
        ("p.tif", "P", {}),
        ("p.tif", "1", {}),
        ("p.png", "LA", {}),
        ("p.png", "P", {}),
        ("p.bmp", "RGB", {}),
        ("p.gif", "P", {}),
        ("p.tga", "RGB", {"compression": "tga_rle"}),
        ("p.ppm", "RGB", {}),
        ("p.pgm", "L", {}),
        ("p.jpg", "RGB", {"format": "WEBP"}),
    ],
)
def test_pictures_are_read_as_pillow_does_and_refused_if_cut(tmp_path, name, mode, options):
    path = tmp_path / name
    Image.fromarray(pixels(13, 21, 4)).convert(mode).save(path, **options)
    want = Image.open(path).convert("RGBA")
    np.testing.assert_array_equal(fed(tmp_path, [1, 13, 21, 4], path)[0], want)
    np.testing.assert_array_equal(fed(tmp_path, [13, 21], path), want.convert("L"))
    whole = path.read_bytes()
    for length in (10, len(whole) // 2, len(whole) * 9 // 10):
        path.write_bytes(whole[:length])
        assert name in feeding_error(tmp_path, ANY_SIZE, path)


@pytest.mark.parametrize("extension", ["png", "pnm", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_keep_their_values(tmp_path, extension, channels):
    stored = pixels(9, 12, channels, dtype=np.uint16)
    path = tmp_path / f"p.{extension}"
    cv2.imwrite(str(path), stored[..., ::-1])
    np.testing.assert_array_equal(fed(tmp_path, [1, 9, 12, channels], path)[0], stored)
    smaller = cv2.resize(stored, (7, 5)).reshape(5, 7, channels)
    np.testing.assert_allclose(fed(tmp_path, [1, 5, 7, channels], path)[0], smaller, atol=1)


def test_a_tiled_planar_big_endian_tiff(tmp_path):
    stored = pixels(20, 24, 3, dtype=np.uint16)
    padded = np.pad(stored, [(0, 12), (0, 8), (0, 0)]).astype(">u2")
    tiles = [padded[y : y + 16, x : x + 16, c].tobytes() for c in range(3) for y in (0, 16) for x in (0, 16)]
    lists = 8 + 512 * 12
    body = b"".join(tiles) + struct.pack(">24I", *range(8, lists, 512), *[512] * 12)
    shorts = {256: 24, 257: 20, 258: 16, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    tags = [struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in shorts.items()]
    tags += [struct.pack(">HHII", 324, 4, 12, lists), struct.pack(">HHII", 325, 4, 12, lists + 48)]
    directory = struct.pack(">H", len(tags)) + b"".join(tags) + bytes(4)
    (tmp_path / "p.tif").write_bytes(b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + directory)
    np.testing.assert_array_equal(fed(tmp_path, ANY_SIZE, tmp_path / "p.tif")[0], stored)


def test_sixteen_bits_narrow_for_a_model_of_bytes(tmp_path):
    path = tmp_path / "p.png"
    cv2.imwrite(str(path), pixels(9, 12, dtype=np.uint16))
    want = cv2.imread(str(path))
    np.testing.assert_array_equal(pillow_imread(path), want)
    np.testing.assert_array_equal(fed(tmp_path, ANY_SIZE, path, dtype=np.uint8)[0], want)
    np.testing.assert_array_equal(fed(tmp_path, ANY_SIZE, path, "--prepare", "bits=8")[0], want)
    np.testing.assert_allclose(fed(tmp_path, ANY_SIZE, path, "--prepare", "scale=255")[0], want / 255, rtol=1e-6)
    depth = fed(tmp_path, [9, 12], path, "--prepare", "scale=256")
    np.testing.assert_array_equal(depth, pixels(9, 12, dtype=np.uint16) / 256)


def test_pictures_of_two_depths_are_not_mixed_unasked(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    cv2.imwrite(str(photos / "a.png"), pixels(4, 5, 3))
    cv2.imwrite(str(photos / "b.png"), pixels(4, 5, 3, dtype=np.uint16))
    assert "b.png has 16 bits" in feeding_error(tmp_path, ANY_SIZE, photos)
    assert fed(tmp_path, ANY_SIZE, photos, "--prepare", "bits=8").max() <= 255


def test_a_tiff_of_floats_is_refused(tmp_path):
    Image.fromarray(np.ones((4, 5), np.float32)).save(tmp_path / "p.tif")
    assert ".npy" in feeding_error(tmp_path, [4, 5], tmp_path / "p.tif")


def test_alpha_leaves_the_colours_of_a_tiff_alone(tmp_path):
    rgba = pixels(5, 7, 4)
    Image.fromarray(rgba).save(tmp_path / "a.tif")
    np.testing.assert_array_equal(fed(tmp_path, [1, 5, 7, 3], tmp_path / "a.tif")[0], rgba[..., :3])
