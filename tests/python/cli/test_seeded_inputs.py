"""Without data, a comparison must still find a fault that shows only at some sizes or values."""

import os
import subprocess

import numpy as np
import pytest
from support.cli import BUILD, ENGINE, opfit, opfit_json
from support.small_models import convnet, noise
from support.text_models import model


def assert_told_apart(tmp_path, text, right, wrong, **constants):
    """The model matches itself, and differs from one with the constants in `wrong`. Gives the first report."""
    a = model(tmp_path / "a.onnx", text, **constants, **right)
    b = model(tmp_path / "b.onnx", text, **constants, **(right | wrong))
    copy = model(tmp_path / "copy.onnx", text, **constants, **right)
    same = opfit_json("compare", a, copy, *ENGINE)
    assert same["match"] and same["conclusive"]
    other = opfit_json("compare", a, b, *ENGINE, status=1)
    assert not other["match"] and not other["failure"]
    return same


@pytest.mark.parametrize(
    "condition",
    [
        "r = Mod(w, two)  hit = Equal(r, one)",
        "r = Mod(h, two)  hit = Equal(r, one)",
        "r = Mod(w, four)  hit = Equal(r, two)",
        "hit = Less(h, w)",
        "hit = Less(w, h)",
        "hit = Equal(w, one)",
        "hit = Less(two, n)",
    ],
)
def test_a_fault_at_some_sizes_only(tmp_path, condition):
    text = f"""g (float[n,2,h,w] x) => (float[n,2,h,w] y) {{
        n = Shape<end=1>(x)  h = Shape<start=2, end=3>(x)  w = Shape<start=3>(x)  {condition}
        factor = Where(hit, special, usual)  y = Mul(x, factor) }}"""
    numbers = {"one": np.int64([1]), "two": np.int64([2]), "four": np.int64([4]), "usual": np.float32([1])}
    assert_told_apart(tmp_path, text, {"special": np.float32([1])}, {"special": np.float32([2])}, **numbers)


def test_a_nearest_resize_is_tried_where_rounding_picks_the_cell(tmp_path):
    text = """g (float[1,1,h,w] x) => (float[1,1,40,40] y) {
        y = Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , , to) }"""
    path = model(tmp_path / "m.onnx", text, to=np.int64([1, 1, 40, 40]))
    [names] = opfit_json("compare", path, path, "--on", "builtin")["inputs"]
    old = np.float32(names.rpartition(",")[2].rstrip("]"))
    cells = np.arange(40, dtype=np.float32)
    assert (np.floor(cells / (np.float32(40) / old)) != np.floor(cells * (old / np.float32(40)))).any()


def test_a_scale_that_is_a_millionth_off_shows_on_a_long_axis(tmp_path):
    text = 'g (float[1,1,t] x) => (float[1,1,?] y) { y = Resize<mode="nearest">(x, , scales) }'
    scales = [{"scales": np.float32([1, 1, 1 / 300 + slack])} for slack in (0, 1e-6)]
    assert_told_apart(tmp_path, text, *scales)


def test_a_hash_gets_ids_of_a_whole_vocabulary(tmp_path):
    text = """g (int64[1,8] ids) => (float[1,8,4] y) {
        p = Mul(ids, prime)  cut = Mod(p, word)  bucket = Mod(cut, count)  y = Gather(table, bucket) }"""
    constants = {"prime": np.int64(1000003), "count": np.int64(1000), "table": noise(1000, 4)}
    assert_told_apart(tmp_path, text, {"word": np.int64(2**40)}, {"word": np.int64(2**32)}, **constants)


def test_a_special_token_is_among_the_ids(tmp_path):
    text = """g (int64[1,16] ids) => (float[1,16] y) {
        e = Gather(table, ids)  is_end = Equal(ids, end)  y = Where(is_end, mark, e) }"""
    constants = {"table": noise(30000), "end": np.int64(102)}
    assert_told_apart(tmp_path, text, {"mark": np.float32(1)}, {"mark": np.float32(2)}, **constants)


@pytest.mark.parametrize(
    "use",
    [
        "part = Slice(x, zero, length, one)  late = Mul(part, gain)  y = ReduceSum(late, one)",
        """n = Shape<start=1, end=2>(x)  count = Squeeze(n)  at = Range(start, count, step)  kept = Less(at, length)
           column = Unsqueeze(kept, one)  late = Mul(x, gain)  part = Where(column, late, nothing)
           y = ReduceSum(part, one)""",
    ],
)
def test_a_length_covers_its_axis(tmp_path, use):
    text = f"g (float[1,t,2] x, int64[1] length) => (float[1,1,2] y) {{ {use} }}"
    constants = {"zero": np.int64([0]), "one": np.int64([1]), "start": np.int64(0), "step": np.int64(1)}
    path = model(tmp_path / "m.onnx", text, **constants, nothing=np.float32(0), gain=np.float32(1))
    opfit_json("run", path, "--on", "builtin", "-o", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").min() > 24  # 64 values from 0 to 1


def test_a_flag_takes_both_values(tmp_path):
    text = "g (float[4] x, bool flag) => (float[4] y) { f = Where(flag, yes, no)  y = Mul(x, f) }"
    right = {"yes": np.float32(1), "no": np.float32(2)}
    for name in right:
        assert_told_apart(tmp_path, text, right, {name: np.float32(3)})


def test_a_model_for_bytes_gets_bytes(tmp_path):
    text = "g (float[1,3,32,32] x) => (float[1,3,32,32] y) { a = Sub(x, dark)  b = Relu(a)  y = Mul(b, gain) }"
    same = assert_told_apart(tmp_path, text, {"gain": np.float32(1)}, {"gain": np.float32(2)}, dark=np.float32(20))
    assert "from 0 to 255" in same["inputs"][0]


DECODER = """g (int64[1,{}] ids, int64[1,{}] mask, float[1,{},8] past) => (float[1,?,8] y, float[1,?,8] present) {{
    x = Gather(table, ids)  present = Concat<axis=1>(past, x)  keys = Transpose<perm=[0,2,1]>(present)
    scores = MatMul(x, keys)  seen = Cast<to=9>(mask)  masked = Where(seen, scores, low)
    p = Softmax(masked)  y = MatMul(p, present) }}"""


@pytest.mark.parametrize("labels", [("new", "total", "past"), ("?", "?", "?"), ("length", "length", "past")])
def test_a_mask_spans_the_cache_and_the_new_tokens(tmp_path, labels):
    text = DECODER.format(*labels)
    same = assert_told_apart(tmp_path, text, {"low": np.float32(-1e9)}, {"low": np.float32(0)}, table=noise(20, 8))
    names = same["inputs"][0].split("; ")
    assert names[0] == "seeded at [1,64] [1,128] [1,64,8]"
    assert "seeded at [1,1] [1,2] [1,1,8]" in names and "seeded at [1,5] [1,0,8]" in names


def test_sizes_shrink_for_a_costly_model(tmp_path):
    text = """g (float[1,1,h,w] x) => (float[1,1,1,1] y) {
        flat = Reshape(x, column)  wide = Expand(flat, width)  other = Transpose<perm=[1,0]>(wide)
        pairs = MatMul(wide, other)  mean = ReduceMean(pairs)  y = Reshape(mean, ones) }"""
    constants = {"column": np.int64([-1, 1]), "width": np.int64([1, 512]), "ones": np.int64([1] * 4)}
    found = opfit_json("run", model(tmp_path / "m.onnx", text, **constants), "--on", "builtin")
    assert found["notes"] == ["seeded at [1,1,32,32]"]


def test_progress_is_shown_on_a_terminal_only(tmp_path):
    words = ["convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "out.tflite", *ENGINE]
    assert opfit(*words).stderr == ""

    screen, terminal = os.openpty()
    subprocess.run([BUILD / "opfit", *words], stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60)
    shown = os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert "verifying m.onnx [" in shown and "verifying out.tflite [" in shown and "] 1/2" in shown
    assert shown.endswith("\r\x1b[K")
