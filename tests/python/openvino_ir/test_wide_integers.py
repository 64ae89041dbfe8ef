"""OpenVINO's CPU device holds integers in 32 bits, so results are judged by ONNX Runtime's run of the source."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support.cli import convert, opfit

from support import ir_models, vendors

IDS = np.concatenate(
    [[0, 1, -1, 2**31 - 1, -(2**31), 2**16, 65535, 2147], np.random.default_rng(0).integers(-(2**31), 2**31, 248)]
)
IDS[128:] >>= np.arange(128) % 30
IDS = IDS.reshape(32, 8)


def save(folder, body, result="int64", ids="int64[n,8]", **constants):
    text = f'<ir_version: 9, opset_import: ["": 18]> net ({ids} ids) => ({result}[] y) {{ {body} }}'
    model = parser.parse_model(text)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items())
    onnx.save(model, folder / "source.onnx")
    return folder / "source.onnx"


def assert_same(source, ids=IDS, tolerance=0):
    result = convert(source, source.with_name("result.xml"))
    (got,), (expected,) = vendors.run(result, [ids]), vendors.run(source, [ids])
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(got, expected, rtol=tolerance)
    return result


@pytest.mark.parametrize("seed", range(8))
def test_a_product_is_divided_exactly(tmp_path, seed):
    """Divisors of any size and sign, with both kinds of remainder. Products wrap around at 64 bits."""
    random = np.random.default_rng(seed)
    factors = random.integers(-(2**63), 2**63, 8) >> random.integers(0, 60, 8)
    divisors = (random.integers(2**62, 2**63, 8) >> random.integers(32 if seed % 2 else 0, 62, 8)) * random.choice(
        [-1, 1], 8
    )
    op = ["Mod", "Div"][seed // 4]
    body = f"product = Mul(ids, factors)  part = {op}(product, divisors)  y = Mod(part, last)"
    assert_same(save(tmp_path, body, factors=factors, divisors=divisors, last=2**31 - 1))


def test_a_remainder_may_keep_the_sign_of_the_dividend(tmp_path):
    source = save(tmp_path, "p = Mul(ids, a)  y = Mod<fmod = 1>(p, m)", a=1000003, m=[7, -7, 1, 1000, 2, -1, 65537, 9])
    (got,) = vendors.run(convert(source, tmp_path / "result.xml"), [IDS])
    np.testing.assert_array_equal(got, np.fmod(IDS * 1000003, [7, -7, 1, 1000, 2, -1, 65537, 9]))


HASHES = {
    "small factor": "p = Mul(ids, small)  y = Mod(p, count)",
    "square": "p = Mul(ids, ids)  y = Mod(p, count)",
    "universal": "p = Mul(ids, big)  q = Add(p, big)  r = Mod(q, mersenne)  y = Mod(r, count)",
    "bigram": """p = Mul(ids, prime)  before = Pad(ids, shift)  q = Mul(before, big)
        mixed = BitwiseXor(p, q)  y = Mod(mixed, count)""",
    "moved": "p = Mul(ids, big)  t = Transpose(p)  c = Concat<axis = 0>(t, t)  y = Mod(c, count)",
    "polynomial": "p = Mul(ids, powers)  s = ReduceSum(p, one)  y = Mod(s, count)",
    "rolling": "p = Mul(ids, prime)  s = CumSum(p, axis)  y = Mod(s, count)",
    "matrix": "p = MatMul(ids, matrix)  y = Mod(p, count)",
    "min hash": "p = Mul(ids, big)  r = Mod(p, large)  y = ReduceMin(r, one)",
    "masked": "p = Mul(ids, big)  q = BitwiseAnd(p, mersenne)  n = Neg(q)  a = Abs(n)  y = Mod(a, count)",
    "chosen": """p = Mul(ids, big)  q = Mul(ids, prime)  c = Less(p, q)  w = Where(c, p, big)  d = Sub(w, q)
        y = Mod(d, count)""",
    "low bits": "p = Mul(ids, big)  narrow = Cast<to = 6>(p)  y = Cast<to = 7>(narrow)",
    "unsigned": """u = Cast<to = 13>(ids)  p = Mul(u, golden)  top = BitShift<direction = "RIGHT">(p, bits)
        y = Cast<to = 7>(top)""",
    "unsigned words": "u = Cast<to = 12>(ids)  p = Mul(u, knuth)  r = Mod(p, buckets)  y = Cast<to = 7>(r)",
    "positions": """n = Size(ids)  all = Range(zero, n, axis)  p = Mul(all, prime)  y = Mod(p, count)""",
}
CONSTANTS = {
    "small": 31,
    "count": 1000,
    "prime": 1000003,
    "large": 2**31 - 1,
    "big": 6364136223846793005,
    "mersenne": 2**61 - 1,
    "shift": [0, 1, 0, -1],
    "one": [1],
    "zero": 0,
    "axis": 1,
    "powers": 131 ** np.arange(8),
    "matrix": 31 ** np.arange(16).reshape(8, 2) % 100003,
    "golden": np.uint64(0x9E3779B97F4A7C15),
    "bits": np.uint64([40, 33, 63, 50, 34, 35, 36, 44]),
    "knuth": np.uint32(2654435761),
    "buckets": np.uint32(1009),
}


@pytest.mark.parametrize("name", HASHES)
def test_a_hash_is_exact(tmp_path, name):
    source = save(tmp_path, HASHES[name], **CONSTANTS)
    if name == "polynomial":  # ONNX Runtime adds in float64
        (got,) = vendors.run(convert(source, tmp_path / "result.xml"), [IDS])
        np.testing.assert_array_equal(got, (IDS * CONSTANTS["powers"]).sum(1, keepdims=True) % 1000)
    else:
        assert_same(source)


def test_a_large_product_becomes_the_right_float(tmp_path):
    assert_same(save(tmp_path, "p = Mul(ids, a)  y = Cast<to = 1>(p)", "float", a=-1000003), tolerance=1e-6)


def test_a_hash_is_read_back(tmp_path):
    source = save(tmp_path, HASHES["universal"], **CONSTANTS)
    back = convert(convert(source, tmp_path / "result.xml"), tmp_path / "back.onnx")
    vendors.assert_close(vendors.run(back, [IDS]), vendors.run(source, [IDS]))


def test_a_large_output_is_refused(tmp_path):
    source = save(tmp_path, "y = Mul(ids, prime)", prime=1000003)
    message = opfit("convert", source, "-o", tmp_path / "result.xml", status=1).stderr
    assert "32 bits" in message and "ONNX or TFLite" in message
    assert not (tmp_path / "result.xml").exists()


def test_an_index_bounds_its_products(tmp_path):
    body = "rows = Gather(table, ids)  p = Mul(ids, prime)  y = Add(p, rows)"
    assert_same(save(tmp_path, body, prime=1000003, table=np.arange(1000)), IDS % 1000)


@pytest.mark.parametrize(
    "body",
    [
        "c = CumSum(ids, one)  m = Mul(c, ids)  y = Add(m, one)",
        "off = Sub(one, ids)  y = Mul(off, penalty)",
        "m = Mul(ids, ids)  y = ReduceSum(m)",
        "c = Equal(ids, one)  w = Where(c, ids, lowest)  m = ReduceMax(w)  y = Min(m, highest)",
    ],
)
def test_arithmetic_on_masks_stays_plain(tmp_path, body):
    source = save(tmp_path, body, one=1, penalty=-10000, lowest=-(2**63), highest=2**63 - 1)
    assert "Convert" not in ir_models.layer_types(assert_same(source, IDS % 2))
