"""In-place ops, writes through views, and buffers that a call changes."""

import numpy as np
import pytest
from support.cli import convert, opfit
from support.every_format import EXTENSIONS
from support.torch_files import Program, meta

from support import vendors

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_write_through_a_view_reaches_its_base_and_the_other_views(tmp_path, extension):
    program = Program()
    base = program.call("aten.clone.default", [2, 3], self=program.input("x", [2, 3]))
    row = program.call("aten.select.int", [3], self=base, dim=0, index=1)
    before = program.call("aten.neg.default", [3], self=row)
    turned = program.call("aten.t.default", meta([3, 2], strides=[1, 3]), self=base)
    column = program.call("aten.slice.Tensor", meta([1, 2], strides=[1, 3]), self=turned, start=2)
    program.call("aten.add_.Tensor", [1, 2], self=column, other=10)
    result = convert(program.returns(base, row, before).save(tmp_path), tmp_path / f"result{extension}")
    changed = X + np.float32([0, 0, 10])
    vendors.assert_close(vendors.run(result, [X]), [changed, changed[1], -X[1]])


@pytest.mark.parametrize("reads_base", [False, True])
def test_a_write_to_what_may_be_a_copy_is_refused_only_if_that_matters(tmp_path, reads_base):
    program = Program()
    turned = program.call("aten.t.default", meta([3, 2], strides=[1, 3]), self=program.input("x", [2, 3]))
    written = program.call(
        "aten.neg_.default", [6], self=program.call("aten.reshape.default", [6], self=turned, shape=[6])
    )
    source = program.returns(turned if reads_base else written).save(tmp_path)
    done = opfit("convert", source, "-o", tmp_path / "result.onnx", "--no-verify", status=int(reads_base))
    if reads_base:
        assert "run_decompositions" in done.stderr
    else:
        vendors.assert_close(vendors.run(tmp_path / "result.onnx", [X]), [-X.T.ravel()])


@pytest.mark.parametrize(("target", "result"), [("mine.fill.default", None), ("aten.normal_.default", [2, 3])])
def test_an_unknown_op_that_may_write_is_never_dropped(tmp_path, target, result):
    program = Program()
    x = program.input("x", [2, 3])
    program.call(target, result, self=x)
    source = program.returns(program.call("aten.relu.default", [2, 3], self=x)).save(tmp_path)
    assert target.removesuffix(".default") in opfit("convert", source, "-o", tmp_path / "a.onnx", status=1).stderr


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("core_aten", [False, True])
def test_a_changed_buffer_becomes_state(tmp_path, core_aten, extension):
    program = Program()
    total = program.weight("total", np.full((2, 3), 5, np.float32), "buffer")
    added = program.call(
        "aten.add.Tensor" if core_aten else "aten.add_.Tensor", [2, 3], self=total, other=program.input("x", [2, 3])
    )
    if core_aten:
        program.outputs.append({"buffer_mutation": {"arg": {"name": added}, "buffer_name": total}})
    source = program.returns(program.call("aten.neg.default", [2, 3], self=added)).save(tmp_path)
    runtime = vendors.load(convert(source, tmp_path / f"result{extension}"))
    state = np.zeros_like(X)
    for calls in (1, 2, 3):
        y, state = runtime([X, state])
        vendors.assert_close([y], [-5 - calls * X])
