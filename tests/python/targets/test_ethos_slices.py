"""Slices of rank 5, as attention takes from a fused projection, on which Vela crashes for the Ethos-U55."""

import numpy as np
import pytest
from support.cli import convert, opfit_json
from support.tflite_models import Graph, save

from support import vela, vendors

pytestmark = vela.needs_vela
SCALE = (0.05, 0)


def sliced_and_scaled(path, op, windows):
    g = Graph()
    part = [windows, 2, 8, 8]
    x = g.input(np.int8, [3, *part], SCALE)
    begin = g.constant([1, 0, 0, 0, 0])
    if op == "SLICE":
        y = g.op(op, [x, begin, g.constant([1, *part])], np.int8, [1, *part], SCALE)
        y = g.op("RESHAPE", [y, g.constant(part)], np.int8, part, SCALE)
    elif op == "STRIDED_SLICE":
        inputs = [x, begin, g.constant([2, *part]), g.constant([1] * 5)]
        y = g.op(op, inputs, np.int8, part, SCALE, options=("StridedSlice", {"shrinkAxisMask": 1}))
    else:
        y, *others = g.add(op, [x], [g.tensor(np.int8, part, SCALE) for _ in range(3)], options=("Unpack", {"num": 3}))
        g.output(*others)
    g.output(g.op("MUL", [y, g.constant(np.int8(7), (0.1, 0))], np.int8, part, SCALE, options=("Mul", {})))
    return save(path, g)


@pytest.mark.parametrize("op", ["SLICE", "STRIDED_SLICE", "UNPACK"])
def test_such_a_slice_is_found_and_rewritten(tmp_path, op):
    source = sliced_and_scaled(tmp_path / "m.tflite", op, windows=2)
    report = opfit_json("check", source, "--target", "ethos-u55", status=1)
    assert report["verdict"] == "fixable"
    assert [(cause["op"], cause["effect"]) for cause in report["unsupported"]] == [(op, "fails")]
    with pytest.raises(vela.Aborted):
        vela.on_cpu(source, "ethos-u55")

    converted = convert(source, tmp_path / "converted.tflite", "--target", "ethos-u55")
    assert vela.on_cpu(converted, "ethos-u55") == set()
    x = [np.random.default_rng(0).integers(-128, 128, [3, 2, 2, 8, 8]).astype(np.int8)]
    vendors.assert_close(vendors.run(converted, x, reference=True), vendors.run(source, x, reference=True))


@pytest.mark.parametrize(("target", "windows"), [("ethos-u55", 1), ("ethos-u85", 2)])
def test_one_window_or_a_newer_npu_needs_no_change(tmp_path, target, windows):
    source = sliced_and_scaled(tmp_path / "m.tflite", "SLICE", windows)
    assert opfit_json("check", source, "--target", target)["verdict"] == "fits"
    assert vela.on_cpu(source, target) == set()
