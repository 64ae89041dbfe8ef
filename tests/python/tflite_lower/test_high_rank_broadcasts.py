"""Old releases of tflite-runtime load an ADD, SUB, MUL or SELECT_V2 that broadcasts at rank 5, and abort on it."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.onnx_importing import floats, node
from support.tflite_lowering import check

BROADCAST_UP_TO_RANK_4 = {"ADD", "SUB", "MUL", "SELECT_V2"}


def broadcast_ranks(written):
    for name, op in zip(written.ops, written.graph.operators, strict=True):
        shapes = {tuple(written.graph.tensors[index].shape) for index in op.inputs if index >= 0}
        if name in BROADCAST_UP_TO_RANK_4 and len(shapes) > 1:
            yield max(map(len, shapes))


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Where"])
@given(st.lists(st.booleans(), min_size=5, max_size=6), st.booleans())
@example([True, False, True, False, True], True)  # no two axes merge
def test_no_broadcast_is_above_rank_4(folder, op, is_whole, dynamic):
    shape = [2, 3, 2, 4, 3, 2][: len(is_whole)]
    other = floats(*np.where(is_whole, shape, 1))
    constants = {"other": other, "mask": other > 0}
    layer = node(op, "mask,x,other" if op == "Where" else "x,other")
    written = check(folder, [layer], {"x": floats(*shape)}, constants, dynamic=[1] if dynamic else [])
    assert max(broadcast_ranks(written), default=0) <= 4
