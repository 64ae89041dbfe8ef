import wave

import numpy as np
import pytest
from PIL import Image
from support.cli import opfit
from support.feeding import fed
from support.small_models import identity, node, noise, port, save


def picture(path, height=30, width=50):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)).save(path)
    return Image.open(path)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "<i2", ">u2", "<i4", "u4", ">i8", "u8", "f2", ">f4", "f8"])
def test_arrays_of_every_dtype_and_order(tmp_path, dtype):
    x = np.asfortranarray((np.arange(24).reshape(2, 3, 4) % 7).astype(dtype))
    np.save(tmp_path / "x.npy", x)
    native = x.dtype.newbyteorder("=")
    np.testing.assert_array_equal(
        fed(tmp_path, [2, 3, 4], tmp_path / "x.npy", dtype=native), x.astype(native), strict=True
    )


def test_npz_with_a_scalar_and_names_beyond_ascii(tmp_path):
    model = save(
        tmp_path / "m.onnx",
        [node("Mul", "größe a/b:0", "出力")],
        [port("größe", [2]), port("a/b:0", [])],
        [port("出力", [2])],
    )
    np.savez_compressed(tmp_path / "x.npz", **{"a/b:0": 3.0, "größe": [1, 2]})
    opfit("run", model, "--data", tmp_path / "x.npz", "-o", tmp_path / "y.npz")
    assert np.load(tmp_path / "y.npz")["出力"].tolist() == [3, 6]


@pytest.mark.parametrize(
    "text",
    [
        "1\n-2.5\n3e2\n4\n",
        "\ufeffvalues\r\n\r\n1, -2.5\r\n+300, 4\r\n",
        "array([[  1. ,  -2.5],\n [300. ,   4. ]], dtype=float32)",
        "a;b\r1;-2,5\r300;4",
        '"1"\t"-2.5"\t"300"\t"4"  # the end',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "x.txt").write_bytes(text.encode())
    assert fed(tmp_path, [1, 2, 2], tmp_path / "x.txt").ravel().tolist() == [1, -2.5, 300, 4]


def test_a_table_fills_one_sample_or_is_a_stack(tmp_path):
    (tmp_path / "x.csv").write_text("1,2,3\n4,5,6\n")
    assert fed(tmp_path, [1, 6], tmp_path / "x.csv").tolist() == [[1, 2, 3, 4, 5, 6]]
    assert fed(tmp_path, [1, 3], tmp_path / "x.csv").tolist() == [[[1, 2, 3]], [[4, 5, 6]]]
    opfit("run", identity(tmp_path / "m.onnx", [3, 2]), "--data", tmp_path / "x.csv", status=2)


def test_unsuitable_data_is_named(tmp_path):
    np.save(tmp_path / "nhwc.npy", noise(1, 4, 5, 3))
    np.save(tmp_path / "real.npy", noise(1, 3, 4, 5))
    picture(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:900])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "real.npy").read_bytes()[:200])
    (tmp_path / "bad.npz").write_text("no archive")
    (tmp_path / "bad.txt").write_text("1\n2\n(3)\n")
    (tmp_path / "gap.txt").write_text("NA,1,2\n")
    model = identity(tmp_path / "m.onnx", [1, 3, 4, 5], np.int32)
    causes = {
        "nhwc.npy": "move its channels first",
        "real.npy": "not int32",
        "cut.jpg": "Premature end",
        "cut.npy": "cut short",
        "bad.npz": "no .npz",
        "bad.txt": "line 3",
        "gap.txt": "line 1",
        "absent.npy": "does not exist",
    }
    for name, cause in causes.items():
        message = opfit("run", model, "--data", tmp_path / name, status=2).stderr
        assert name in message and cause in message


@pytest.mark.parametrize("name, how", [("pillow-linear", Image.BILINEAR), ("pillow-cubic", Image.BICUBIC)])
@pytest.mark.parametrize("file", ["x.png", "x.jpg"])
def test_resizing_matches_pillow(tmp_path, name, how, file):
    expected = np.asarray(picture(tmp_path / file).resize((17, 41), how), np.float32)
    got = fed(tmp_path, [1, 41, 17, 3], tmp_path / file, "--prepare", f"filter={name}")
    assert np.abs(got[0] - expected).max() <= 1


def test_letterbox_crop_order_mean_and_scale(tmp_path):
    path = tmp_path / "x.png"
    pixels = np.asarray(picture(path), np.float32)
    boxed = fed(tmp_path, [1, 3, 50, 50], path, "--prepare", "letterbox=topleft,fill=114,bgr,mean=1,2,3,scale=2")
    expected = np.pad(pixels[..., ::-1], [(0, 20), (0, 0), (0, 0)], constant_values=114)
    np.testing.assert_array_equal(boxed[0].transpose(1, 2, 0), (expected - [1, 2, 3]) / 2)
    np.testing.assert_array_equal(fed(tmp_path, [50, 50, 3], path, "--prepare", "letterbox")[10:40], pixels)
    np.testing.assert_array_equal(fed(tmp_path, [20, 20, 3], path, "--prepare", "crop=30"), pixels[5:25, 15:35])
    np.testing.assert_array_equal(fed(tmp_path, ["n", "h", "w", 3], path, dtype=np.int8)[0], pixels - 128)
    halved = pixels.reshape(15, 2, 25, 2, 3).mean((1, 3))
    assert np.abs(fed(tmp_path, [15, 25, 3], path) - halved).max() <= 0.5


def test_sound_is_mixed_and_padded(tmp_path):
    with wave.open(str(tmp_path / "x.WAV"), "wb") as file:
        file.setparams((2, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.array([16384, 0, -16384, -16384], "<i2").tobytes())
    assert fed(tmp_path, [1, 3], tmp_path / "x.WAV").tolist() == [[0.25, -0.5, 0]]
    assert fed(tmp_path, ["batch", "time"], tmp_path / "x.WAV").tolist() == [[0.25, -0.5]]


def test_stacks_and_folders_paired_by_name(tmp_path):
    model = save(tmp_path / "m.onnx", [node("Sub", "a b", "y")], [port("a", [1]), port("b", [1])], [port("y", [1])])
    for name, value in {"a/1.txt": 10, "a/2.txt": 20, "b/1.csv": 1, "b/2.csv": 2}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(str(value))
    np.save(tmp_path / "stack.npy", [[5], [6], [7]])

    def outputs(*sources):
        opfit("run", model, *(f"--data={source}" for source in sources), "-o", "y.npy", cwd=tmp_path)
        return np.load(tmp_path / "y.npy").ravel().tolist()

    assert outputs("b=b", "a=a") == [9, 18]
    assert outputs("a=stack.npy", "b=1") == [4, 5, 6]
    assert 'no data for "b"' in opfit("run", model, "--data=a=a", cwd=tmp_path, status=2).stderr
    (tmp_path / "b/2.csv").rename(tmp_path / "b/3.csv")
    assert "a/2.txt has no file" in opfit("run", model, "--data=a=a", "--data=b=b", cwd=tmp_path, status=2).stderr
