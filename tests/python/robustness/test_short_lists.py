"""A list in a file that is too short for its layer is refused by name. It is never an internal error."""

import numpy as np
import pytest
from support.cli import opfit
from support.ir_models import layer, noise

from support import ir_models, tflite_models


def assert_refused(source, reason):
    target = source.with_name("result.onnx")
    done = opfit("convert", source, "-o", target, "--no-verify", status=1)
    assert reason in " ".join((done.stdout + done.stderr).split())
    assert not target.exists()


@pytest.mark.parametrize(
    ("op", "operands", "options", "reason"),
    [
        ("SLICE", [[0], [1, 1]], None, "no entry 1 in its begins"),
        ("SLICE", [[0, 0], [1]], None, "no entry 1 in its sizes"),
        ("STRIDED_SLICE", [[0, 0], [1], [1, 1]], ("StridedSlice", {}), "no entry 1 in its ends"),
        ("STRIDED_SLICE", [[0] * 3, [1] * 3, [1] * 3], ("StridedSlice", {}), "no entry 2 in its input's shape"),
        ("TOPK_V2", [[]], None, "must be one number"),
        ("UNSORTED_SEGMENT_SUM", [[0, 1], []], None, "must be one number"),
    ],
)
def test_a_tflite_operand(tmp_path, op, operands, options, reason):
    graph = tflite_models.Graph()
    inputs = [graph.input(np.float32, [2, 3]), *map(graph.constant, operands)]
    graph.output(graph.op(op, inputs, np.float32, [1, 1], options=options))
    assert_refused(tflite_models.save(tmp_path / "m.tflite", graph), reason)


@pytest.mark.parametrize(
    ("short", "reason"), [(1, "its condition takes 1 and gives 0"), (2, "its body takes 1 and gives 0")]
)
def test_a_tflite_subgraph_without_outputs(tmp_path, short, reason):
    main, condition, body = graphs = [tflite_models.Graph() for _ in range(3)]
    options = ("While", {"condSubgraphIndex": 1, "bodySubgraphIndex": 2})
    main.output(main.op("WHILE", [main.input(np.float32, [1])], np.float32, [1], options=options))
    condition.output(condition.op("LESS", [condition.input(np.float32, [1]), condition.constant([9.0])], bool, [1]))
    body.output(body.op("EXP", [body.input(np.float32, [1])], np.float32, [1]))
    graphs[short].outputs = []
    assert_refused(tflite_models.save(tmp_path / "m.tflite", *graphs), reason)


@pytest.mark.parametrize(
    ("build", "whole", "cut", "reason"),
    [
        (lambda x: layer("ReorgYolo", 2, x, stride=[2, 2]), 'stride="2, 2"', 'stride=""', "no entry 0 in its stride"),
        (
            lambda x: layer("Reverse", 1, x, np.array([True, False, True, False]), mode="mask"),
            'shape="4"',
            'shape="2"',
            "no entry 2 in its mask",
        ),
        (
            lambda x: layer("Roll", 7, x, np.int32([1, 1, 1]), [1, 2, 3]),
            'i32" shape="3"',
            'i32" shape="2"',
            "no entry 2 in its shifts",
        ),
    ],
)
def test_an_ir_attribute_or_constant(tmp_path, build, whole, cut, reason):
    source = ir_models.save(tmp_path / "m.xml", build, [noise(1, 4, 4, 4)])
    assert whole in source.read_text()
    source.write_text(source.read_text().replace(whole, cut))
    assert_refused(source, reason)
