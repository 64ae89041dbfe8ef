"""Scatters that combine their updates, over a dynamic number of rows and updates."""

import numpy as np
import pytest
from support.every_format import check_every_format
from support.onnx_importing import floats, integers, node, save

DYNAMIC = {"data": [0], "indices": [0], "updates": [0]}


def check_scatter(folder, layer, calls, **options):
    inputs = dict(zip(DYNAMIC, calls[0], strict=True))
    check_every_format(save(folder, [layer], inputs, dynamic=DYNAMIC), calls, **options)


@pytest.mark.parametrize("reduction", ["max", "min", "mul", "add"])
@pytest.mark.parametrize("op", ["ScatterElements", "ScatterND"])
def test_floats(tmp_path, op, reduction):
    calls = []
    for rows, count in [(5, 12), (9, 2), (1, 1), (3, 0)]:
        random = np.random.default_rng([rows, count])
        if op == "ScatterND":
            indices, updates = random.integers([-rows, 0], [rows, 3], (count, 2)), floats(count)
        else:
            indices, updates = random.integers(-rows, rows, (count, 3)), floats(count, 3)
        calls.append([floats(rows, 3, seed=1), indices, updates])
    check_scatter(tmp_path, node(op, "data,indices,updates", reduction=reduction), calls)


@pytest.mark.parametrize(("reduction", "sign"), [("max", -1), ("min", 1)])
def test_infinities_that_no_update_beats_stay(tmp_path, reduction, sign):
    updates = sign * np.float32([np.inf, np.finfo(np.float32).max, 2])
    call = [np.full(4, sign * np.inf, np.float32), np.int64([0, 1, 2]), updates]
    layer = node("ScatterElements", "data,indices,updates", reduction=reduction)
    check_scatter(tmp_path, layer, [call], tolerance=0, extensions=[".tflite"])


@pytest.mark.parametrize("reduction", ["max", "min"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_across_their_range(tmp_path, dtype, reduction):
    indices = np.random.default_rng(0).integers(0, 8, 20)
    calls = [[integers(dtype, 9) >> shift, indices, integers(dtype, 20) >> shift] for shift in (0, 30)]
    layer = node("ScatterElements", "data,indices,updates", reduction=reduction)
    check_scatter(tmp_path, layer, calls, extensions=[".tflite"])
