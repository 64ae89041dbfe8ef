"""What survives from TFLite to TFLite, and what a damaged file gets."""

import zipfile

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image
from support.cli import CORPUS, convert, needs_corpus, opfit
from support.tflite_importing import check, sample
from support.tflite_models import Graph, load, op_names, save

from support import vendors


def layer(op="SIN"):
    graph = Graph()
    x = graph.input(np.float32, [-1, 4])
    y = graph.op("ADD", [x, graph.constant([1.0, 2.0, 3.0, 4.0])], np.float32, [-1, 4])
    graph.output(graph.op(op, [y], np.float32, [-1, 4]))
    return graph


def test_signatures_metadata_and_labels_survive(tmp_path):
    source = tmp_path / "model.tflite"
    save(source, layer(), layer("COS"), signatures=["sine", "cosine"], metadata={"TFLITE_METADATA": b"about"})
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    result = convert(source, tmp_path / "out.tflite")

    model = load(result)
    assert {entry.name: model.buffers[entry.buffer].data.tobytes() for entry in model.metadata} == {
        b"TFLITE_METADATA": b"about"
    }
    with zipfile.ZipFile(result) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"
    x = np.ones([3, 4], np.float32)
    interpreter = vendors.LiteRt(result).interpreter
    for key, function in [("sine", np.sin), ("cosine", np.cos)]:
        y = interpreter.get_signature_runner(key)(in0=x)["out0"]
        np.testing.assert_allclose(y, function(x + np.arange(1, 5)), atol=1e-6)
    assert sum(buffer.data is not None and len(buffer.data) == 16 for buffer in model.buffers) == 1
    assert result.read_bytes().index(np.float32([1, 2, 3, 4]).tobytes()) % 16 == 0


def test_other_signatures_are_mentioned_when_left_out(tmp_path):
    source = save(tmp_path / "model.tflite", layer(), layer("COS"), signatures=["sine", "cosine"])
    done = opfit("convert", source, "-o", tmp_path / "out.onnx", "--no-verify")
    assert "cosine" in done.stdout + done.stderr


def test_an_unknown_op_keeps_its_options(tmp_path):
    graph = layer()
    graph.outputs = [graph.op("VendorOp", graph.outputs, np.float32, [-1, 4], custom=b"\x01\x02\x03")]
    result = convert(save(tmp_path / "model.tflite", graph), tmp_path / "out.tflite")
    assert op_names(result)[-1] == "VendorOp"
    assert load(result).subgraphs[0].operators[-1].customOptions.tobytes() == b"\x01\x02\x03"


def test_block_sparse_weights(tmp_path):
    graph = Graph()
    x = graph.input(np.float32, [1, 8])
    weights = graph.constant(np.zeros([3, 8], np.float32))
    graph.data[weights] = np.arange(1, 13, dtype=np.float32).tobytes()
    kind = schema.SparseIndexVector.Uint8Vector
    rows = schema.DimensionMetadataT(
        1, 0, kind, schema.Uint8VectorT([0, 2, 2, 3]), kind, schema.Uint8VectorT([0, 1, 1])
    )
    levels = [schema.DimensionMetadataT(0, 3), rows, schema.DimensionMetadataT(0, 4)]
    graph.tensors[weights].sparsity = schema.SparsityParametersT([0, 1, 2], [1], levels)
    dense = graph.op("DENSIFY", [weights], np.float32, [3, 8])
    graph.output(graph.op("FULLY_CONNECTED", [x, dense, -1], np.float32, [1, 3], options=("FullyConnected", {})))
    check(graph, [sample(np.random.default_rng(0), [1, 8])], to=["onnx", "tflite"])
    result = convert(save(tmp_path / "model.tflite", graph), tmp_path / "out.tflite")
    assert any(tensor.sparsity for tensor in load(result).subgraphs[0].tensors)


def test_four_bit_weights():
    graph = Graph()
    x = graph.input(np.int8, [1, 8], (0.1, 0))
    weights = graph.tensor("INT4", [4, 8], (0.1, 0))
    graph.data[weights] = np.random.default_rng(0).bytes(16)
    graph.output(
        graph.op("FULLY_CONNECTED", [x, weights, -1], np.int8, [1, 4], (0.2, 0), options=("FullyConnected", {}))
    )
    check(graph, [sample(np.random.default_rng(1), [1, 8], np.int8)], to=["onnx", "tflite"], steps=1)


def test_damaged_files_never_crash(tmp_path):
    sound = save(tmp_path / "model.tflite", layer(), signatures=["sine"]).read_bytes()
    random = np.random.default_rng(0)
    path = tmp_path / "damaged.tflite"
    for length in range(8, len(sound) - 16, 97):
        path.write_bytes(sound[:length])
        assert path.name in opfit("inspect", path, status=2).stderr
    for _ in range(60):
        damaged = np.frombuffer(sound, np.uint8).copy()
        damaged[random.integers(8, len(sound), 2)] = random.choice([0, 1, 4, 127, 255], 2)
        path.write_bytes(damaged.tobytes())
        assert opfit("convert", path, "-o", tmp_path / "out.tflite", "--no-verify", status=None).returncode in (0, 1, 2)


@needs_corpus
def test_whole_ssd_finds_the_expected_detections(tmp_path):
    job = CORPUS / "jobs/ssd"
    source = job / "ssd_mobilenet_v1_coco_uint8.tflite"
    picture = np.asarray(Image.open(job / "input_300.png").convert("RGB"))[None]
    expected = vendors.run(source, [picture])
    for suffix in ("onnx", "xml"):
        found = vendors.run(convert(source, tmp_path / f"ssd.{suffix}"), [picture])
        for have, want in zip(found[:3], expected[:3], strict=True):
            np.testing.assert_allclose(have[0, :3], want[0, :3], atol=0.05)
