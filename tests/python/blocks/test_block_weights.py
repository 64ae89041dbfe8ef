"""Block-quantized weights keep their values and their size from each format to each, and reach the fast kernels."""

import numpy as np
import onnx
import openvino as ov
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper
from support.block_models import Blocks, dense, four_bit, packed, save, stored_bytes, tied
from support.cli import convert, opfit, opfit_json
from support.decoders import tiny_decoder
from support.every_format import EXTENSIONS, check_every_format
from support.small_models import node, noise, op_types, port

from support import ir_models, tflite_models, vendors

# From 65,536 weights on, TFLite's kernels are used.
PRODUCTS = [
    Blocks(256, 256, 32),
    Blocks(300, 224, 32, zeros="codes"),
    Blocks(260, 250, 64, zeros="floats"),
    Blocks(256, 256, 128, 8, "codes"),
    Blocks(512, 128, 128, 8),
    Blocks(512, 128, 128, 4, "codes"),
    Blocks(256, 256, 64, magnitude=1e-6),
    Blocks(256, 256, 16),
    Blocks(7, 40, 16, 2),
    Blocks(5, 70, 32, 4, "codes"),
]


def run_with_defaults(path, inputs):
    """As users run it: OpenVINO rounds the inputs of compressed layers unless the file forbids it."""
    if path.suffix != ".xml":
        return vendors.run(path, inputs, **({"optimize": True} if path.suffix == ".onnx" else {}))
    model = ov.Core().compile_model(str(path), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return [np.array(value) for value in model(inputs).to_tuple()]


def error_of(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def nbits_attributes(path):
    [layer] = [layer for layer in onnx.load(path).graph.node if layer.op_type == "MatMulNBits"]
    return {attribute.name: attribute.i for attribute in layer.attribute}


@pytest.mark.parametrize("blocks", PRODUCTS, ids=str)
def test_products_keep_their_values_and_size(tmp_path, blocks):
    source = dense(tmp_path / "model.onnx", blocks)
    x = noise(2, 3, blocks.columns) / blocks.magnitude
    x[0, 0], x[0, 1], x[0, 2] = 0, np.sign(x[0, 1]), np.abs(x[0, 2])  # rows on which rounding is delicate
    expected = vendors.run(source, [x])
    for extension in EXTENSIONS:
        result = convert(source, tmp_path / f"result{extension}")
        vendors.assert_close(run_with_defaults(result, [x]), expected)
        assert stored_bytes(result) < 1.25 * stored_bytes(source) + 6000


@pytest.mark.parametrize("leading", [(), (3,), (2, 1, 3)], ids=str)
def test_inputs_of_any_rank(tmp_path, leading):
    source = dense(tmp_path / "model.onnx", Blocks(256, 256, 32), leading)
    check_every_format(source, [[noise(*leading, 256)]])


@pytest.mark.parametrize(
    "blocks", [Blocks(512, 256, 32), Blocks(512, 224, 32, 8, "codes"), Blocks(9, 96, 32, 4, "codes")], ids=str
)
def test_a_tied_table_is_stored_once(tmp_path, blocks):
    source = tied(tmp_path / "model.onnx", blocks)
    for result in check_every_format(source, [[np.int64([[0, 5, -1, 5]])], [np.int64([[8]])]]).values():
        assert stored_bytes(result) < 1.5 * stored_bytes(source) + 6000
        assert sum(opfit_json("inspect", result)["weight_bytes"].values()) < stored_bytes(result) + 1000


def test_rounded_inputs_reach_the_integer_kernels_and_survive_an_outlier(tmp_path):
    blocks = Blocks(2048, 512, 32)
    blocks.codes[:, 0] = 8  # so the outlier adds nothing, and only coarsens what is rounded with it
    source = dense(tmp_path / "model.onnx", blocks, accuracy_level=4)
    x = noise(1, 2, 512)
    x[..., 3] = 500
    expected = x @ blocks.real().T + np.linspace(-1, 1, 2048) * blocks.magnitude
    results = {extension: convert(source, tmp_path / f"result{extension}") for extension in EXTENSIONS}
    for result in results.values():
        assert error_of(run_with_defaults(result, [x])[0], expected) < 0.02
        assert stored_bytes(result) < 1.02 * stored_bytes(source)

    assert nbits_attributes(results[".onnx"])["accuracy_level"] == 4
    assert nbits_attributes(convert(results[".xml"], tmp_path / "back.onnx"))["accuracy_level"] == 4
    layers = vendors.load(results[".xml"]).model.get_runtime_model().get_ops()
    [product] = [layer for layer in layers if layer.get_rt_info()["layerType"].astype(str) == "FullyConnected"]
    assert product.get_input_element_type(1) in (ov.Type.i4, ov.Type.u4)
    assert "DYNAMIC_QUANTIZATION" not in results[".xml"].read_text()
    tensors = tflite_models.load(results[".tflite"]).subgraphs[0].tensors
    assert sum(tensor.quantization.detailsType == 2 for tensor in tensors) == 1


@pytest.mark.parametrize(("shape", "axis", "size"), [((64, 24), 0, 32), ((64, 24), 1, 5), ((2, 64, 7), 1, 48)], ids=str)
@pytest.mark.parametrize("element", ["int4", "uint4", "int8"])
def test_blocked_dequantize_linear(tmp_path, element, shape, axis, size):
    random = np.random.default_rng(0)
    low, high = {"int4": (-8, 8), "uint4": (0, 16), "int8": (-128, 128)}[element]
    blocks = [*shape[:axis], -(-shape[axis] // size), *shape[axis + 1 :]]

    def stored(name, sizes):
        values = random.integers(low, high, sizes)
        return values.astype(np.int8) if element == "int8" else four_bit(name, values, low < 0)

    constants = {"codes": stored("codes", shape), "scales": noise(*blocks)}
    if size != 32:
        constants["zeros"] = stored("zeros", blocks)
    nodes = [node("DequantizeLinear", " ".join(constants), "w", axis=axis, block_size=size), node("MatMul", "x w", "y")]
    source = save(tmp_path / "model.onnx", nodes, [port("x", [3, 64])], [port("y", None)], constants)
    results = check_every_format(source, [[noise(3, 64)]])
    again = convert(results[".xml"], tmp_path / "again.onnx")
    vendors.assert_close(vendors.run(again, [noise(3, 64)]), vendors.run(source, [noise(3, 64)]))
    assert ("MatMulNBits" in op_types(again)) == (axis == 0)


@pytest.mark.parametrize(
    ("signed", "zeros", "gather_axis", "quantize_axis"), [(0, 0, 0, 1), (1, 1, 0, 1), (0, 1, 1, 0)]
)
def test_gather_from_a_four_bit_tensor(tmp_path, signed, zeros, gather_axis, quantize_axis):
    random = np.random.default_rng(0)
    blocks = [40, 40]
    blocks[quantize_axis] = 3
    constants = {"table": four_bit("table", random.integers(0, 16, (40, 40)), signed), "scales": noise(*blocks)}
    if zeros:
        constants["zeros"] = four_bit("zeros", random.integers(0, 16, blocks), signed)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    inputs = ["table", "ids", *list(constants)[1:]]
    lookup = helper.make_node("GatherBlockQuantized", inputs, ["y"], domain="com.microsoft", block_size=16, **axes)
    source = save(tmp_path / "model.onnx", [lookup], [port("ids", [3], np.int32)], [port("y", None)], constants)
    check_every_format(source, [[np.int32([39, 0, -2])]])


def test_float16_activations(tmp_path):
    blocks = Blocks(24, 64, 32, zeros="codes")
    constants = blocks.constants() | {"scales": blocks.scales.astype(np.float16)}
    ports = [port("x", [2, 64], np.float16)], [port("y", [2, 24], np.float16)]
    source = save(tmp_path / "model.onnx", [blocks.product("x", "y")], *ports, constants)
    results = check_every_format(source, [[noise(2, 64).astype(np.float16)]], tolerance=2e-3)
    assert op_types(results[".onnx"]) == ["MatMulNBits"]


def test_compressed_weights_as_nncf_writes_them(tmp_path):
    """Groups along the first axis in float16, and an embedding with one scale for each row."""
    inner, table = Blocks(256, 256, 64, zeros="codes"), Blocks(300, 256, 256, 8, "codes")

    def decompressed(blocks, arrange):
        def stored(values):
            element = ov.Type.u4 if blocks.bits == 4 else ov.Type.u8
            constant = ov.op.Constant(element, ov.Shape(values.shape), values.ravel().tolist())
            return ir_models.layer("Convert", 1, constant, destination_type="f16")

        steps = ir_models.layer(
            "Subtract", 1, stored(arrange(blocks.codes)), stored(arrange(blocks.zero_points[..., None]))
        )
        weights = ir_models.layer("Multiply", 1, steps, arrange(blocks.scales[..., None]).astype(np.float16))
        if blocks is inner:
            weights = ir_models.layer("Reshape", 1, weights, [256, 256], special_zero=False)
        return ir_models.layer("Convert", 1, weights, destination_type="f32")

    def build(ids):
        rows = ir_models.layer("Gather", 8, decompressed(table, lambda each: each[:, 0]), ids, 0)
        weights = decompressed(inner, lambda each: each.transpose(1, 2, 0))
        return ir_models.layer("MatMul", 1, rows, weights, transpose_a=False, transpose_b=False)

    ids = np.int64([[0, 299, 7]])
    source = tmp_path / "model.xml"
    ir_models.save(source, build, [ids])
    results = check_every_format(source, [[ids]])
    assert all(stored_bytes(result) < 1.2 * stored_bytes(source) for result in results.values())
    assert {"GatherBlockQuantized", "MatMulNBits"} <= set(op_types(results[".onnx"]))


def blockwise_model(path, blocks, size=32, scales_index=None):
    graph = tflite_models.Graph()
    x, ids = graph.input(np.float32, [2, blocks.columns]), graph.input(np.int32, [3])
    scales = graph.constant(blocks.scales.astype(np.float16))
    weights = graph.tensor("INT4", [blocks.rows, blocks.columns])
    graph.data[weights] = packed(blocks.codes - 8, 4).tobytes()
    details = schema.BlockwiseQuantizationT(scales if scales_index is None else scales_index, -1, size)
    graph.tensors[weights].quantization = schema.QuantizationParametersT(detailsType=2, details=details)
    options = ("FullyConnected", {"fusedActivationFunction": tflite_models.Activation.RELU})
    inputs = [x, weights, graph.constant(noise(blocks.rows))]
    graph.output(graph.op("FULLY_CONNECTED", inputs, np.float32, [2, blocks.rows], options=options))
    graph.output(graph.op("EMBEDDING_LOOKUP", [ids, weights], np.float32, [3, blocks.columns]))
    return tflite_models.save(path, graph)


def test_blockwise_tflite_layers(tmp_path):
    blocks = Blocks(512, 256, 32)
    blocks.scales = np.abs(blocks.scales) + 0.01
    source = blockwise_model(tmp_path / "model.tflite", blocks)
    inputs = [noise(2, 256), np.int32([511, 0, 9])]
    product, rows = vendors.run(source, inputs)
    for extension in EXTENSIONS:
        result = convert(source, tmp_path / f"result{extension}")
        got = vendors.run(result, inputs)
        assert error_of(got[0], product) < 0.02  # both round the input to 8 bits
        vendors.assert_close(got[1:], [rows], 1e-6)
        assert stored_bytes(result) < 1.15 * stored_bytes(source)

    edited = convert(source, tmp_path / "edited.tflite", "--quantize", "fp16")
    assert tflite_models.op_names(edited).count("FULLY_CONNECTED") == 1
    assert stored_bytes(edited) < 1.05 * stored_bytes(source)
    unpacked = convert(source, tmp_path / "float.tflite", "--quantize", "none")
    assert error_of(vendors.run(unpacked, inputs)[0], product) < 0.02
    assert stored_bytes(unpacked) > blocks.real().nbytes


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ({"size": 0}, "blocks of 0"),
        ({"size": 48}, "blocks of 48"),
        ({"size": 64}, "16 scales"),
        ({"scales_index": 99}, "tensor 99"),
    ],
)
def test_blockwise_sizes_that_disagree_are_bad_input(tmp_path, damage, reason):
    source = blockwise_model(tmp_path / "model.tflite", Blocks(8, 64, 32), **damage)
    assert reason in " ".join(opfit("convert", source, "-o", tmp_path / "out.onnx", status=2).stderr.split())


@pytest.mark.parametrize("field", ["rows", "columns", "size"])
def test_a_product_whose_sizes_disagree_is_refused(tmp_path, field):
    blocks = Blocks(8, 64, 32, zeros="codes")
    setattr(blocks, field, 2**30)
    ports = [port("x", [1, 64])], [port("y", [1, 8])]
    source = save(tmp_path / "model.onnx", [blocks.product("x", "y")], *ports, blocks.constants())
    assert "MatMulNBits" in opfit("convert", source, "-o", tmp_path / "out.xml", status=1).stderr


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_conversions_are_verified(tmp_path, extension):
    source = tied(tmp_path / "model.onnx", Blocks(512, 256, 32), accuracy_level=4)
    assert opfit_json("convert", source, "-o", tmp_path / f"result{extension}")["verification"]["match"]


def test_quantize_none_gives_one_float_copy(tmp_path):
    blocks = Blocks(64, 96, 32)
    source = tied(tmp_path / "model.onnx", blocks)
    result = convert(source, tmp_path / "float.onnx", "--quantize", "none")
    vendors.assert_close(vendors.run(result, [np.int64([[3]])]), vendors.run(source, [np.int64([[3]])]))
    assert blocks.real().nbytes < stored_bytes(result) < 1.1 * blocks.real().nbytes


@pytest.mark.parametrize("lacking", ["MatMulNBits", "MatMulNBits, DequantizeLinear, Cast"])
def test_a_target_without_the_fused_op_gets_the_same_values(tmp_path, lacking):
    source = dense(tmp_path / "model.onnx", Blocks(24, 64, 32, zeros="codes"))
    profile = tmp_path / "npu.yaml"
    profile.write_text(f"version: 1\nextends: onnx\nops:\n  {lacking}: {{allowed: false}}\n")
    result = convert(source, tmp_path / "result.onnx", "--target", profile)
    assert not set(op_types(result)) & set(lacking.split(", "))
    vendors.assert_close(vendors.run(result, [noise(1, 2, 64)]), vendors.run(source, [noise(1, 2, 64)]))


def test_a_decoder_that_rounds_its_inputs_is_judged_by_generating(tmp_path):
    source = convert(tiny_decoder(tmp_path / "float.onnx"), tmp_path / "int4.onnx", "--quantize", "int4")
    verification = opfit_json("convert", source, "-o", tmp_path / "result.tflite")["verification"]
    assert verification["match"]
    assert "from an empty cache" in str(verification) and "seeded at" not in str(verification)
