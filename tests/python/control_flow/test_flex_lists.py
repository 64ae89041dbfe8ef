"""TensorFlow's tensor lists in a TFLite file. LiteRT cannot run those, so NumPy gives the expected values."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from support.cli import convert, opfit
from support.onnx_importing import floats
from support.tflite_models import Graph

from support import tflite_models, vendors

STEPS = 4


def flex(graph, op, inputs, dtype="VARIANT", shape=(), grows=False):
    """The options are the op's name and its NodeDef."""
    attributes = [(b"element_dtype", b"\x30\x01"), (b"resize_if_index_out_of_bounds", bytes([0x28, grows]))]
    entries = [b"\x0a" + bytes([len(name)]) + name + b"\x12\x02" + value for name, value in attributes]
    definition = b"".join(b"\x2a" + bytes([len(entry)]) + entry for entry in entries)
    return graph.op(f"Flex{op}", inputs, dtype, shape, custom=flexbuffers.Dumps([op, definition.decode()]))


def running_sums(path, element_shape, write, length=STEPS, activation="TANH"):
    """h = tanh(h + x[i]) for each step, with x read from one list and h written to another."""

    def state(graph):
        kinds = [(np.int32, []), ("VARIANT", []), ("VARIANT", []), (np.float32, [-1, 3])]
        return [graph.input(*kind) for kind in kinds]

    main, test, body = Graph(), Graph(), Graph()
    test.output(test.op("LESS", [state(test)[0], test.constant(STEPS)], np.bool_))

    i, rows, results, h = state(body)
    row = flex(body, "TensorListGetItem", [rows, i, body.constant([-1, 3])], np.float32, [-1, 3])
    total = body.op("ADD", [h, row], np.float32, [-1, 3])
    h = body.op(activation, [total], np.float32, [-1, 3], custom=b"" if activation.startswith("Flex") else None)
    if write == "push":
        results = flex(body, "TensorListPushBack", [results, h])
    else:
        results = flex(body, "TensorListSetItem", [results, i, h], grows=write == "grow")
    body.output(body.op("ADD", [i, body.constant(1)], np.int32), rows, results, h)

    x, start = main.input(np.float32, [STEPS, -1, 3]), main.input(np.float32, [-1, 3])
    sizes = main.constant(element_shape)
    rows = flex(main, "TensorListFromTensor", [x, sizes])
    results = flex(main, "EmptyTensorList" if write == "push" else "TensorListReserve", [sizes, main.constant(length)])
    final = [main.tensor(np.int32), main.tensor("VARIANT"), main.tensor("VARIANT"), main.tensor(np.float32, [-1, 3])]
    bodies = ("While", {"condSubgraphIndex": 1, "bodySubgraphIndex": 2})
    main.add("WHILE", [main.constant(0), rows, results, start], final, options=bodies)
    main.output(flex(main, "TensorListStack", [final[2], sizes], np.float32, [-1, -1, 3]))
    return tflite_models.save(path, main, test, body)


@pytest.mark.parametrize(
    ("element_shape", "write", "length"),
    [([-1, 3], "set", STEPS), (-1, "set", STEPS + 2), ([-1, 3], "grow", 0), ([-1, -1], "push", -1)],
)
def test_a_loop_reads_one_list_and_writes_another(tmp_path, element_shape, write, length):
    source = running_sums(tmp_path / "model.tflite", element_shape, write, length)
    for suffix in [".onnx", ".tflite", ".xml"]:
        result = vendors.load(convert(source, tmp_path / f"result{suffix}"))
        for batch in [2, 1]:
            x, h = floats(STEPS, batch, 3), floats(batch, 3)
            expected = np.zeros((max(length, STEPS), batch, 3), np.float32)  # what was never written is zeros
            for i in range(STEPS):
                expected[i] = np.tanh(x[i] + (expected[i - 1] if i else h))
            vendors.assert_close(result([x, h]), [expected])


def test_lists_stay_where_a_loop_needs_the_flex_delegate_anyway(tmp_path):
    source = running_sums(tmp_path / "model.tflite", [-1, 3], "set", activation="FlexErf")
    assert tflite_models.op_names(convert(source, tmp_path / "result.tflite")) == tflite_models.op_names(source)
    assert "Erf" in opfit("convert", source, "-o", tmp_path / "result.onnx", status=1).stderr


def test_the_loop_runs_on_tflite_micro(tmp_path):
    pytest.importorskip("tflite_micro")
    source = running_sums(tmp_path / "model.tflite", [-1, 3], "set")
    shapes = ["--shape", f"t0={STEPS},1,3", "--shape", "t1=1,3"]
    report = opfit("convert", source, "-o", tmp_path / "result.tflite", "--target", "tflite-micro", *shapes).stdout
    assert "), verified" in report
    assert "tflite-micro" in report.partition("  ran ")[2]
