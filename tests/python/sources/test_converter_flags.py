"""The commands that stand in for TensorFlow's and OpenVINO's converters, on TensorFlow's files."""

import numpy as np
import pytest
from support.cli import CORPUS, needs_corpus, needs_full_sweep, opfit, opfit_json
from support.tensorflow_files import constant, field, node, placeholder, repeated, save_graph, save_model

from support import vendors

SSD_FLAGS = [
    "--input_arrays=normalized_input_image_tensor",
    "--input_shapes=1,300,300,3",
    "--inference_type=FLOAT",
    "--output_arrays=raw_outputs/class_predictions,raw_outputs/box_encodings",
]


def seeded(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def convolution(name, x, weights, stride=1):
    strides = field(1, repeated(3, [1, stride, stride, 1]))
    return [constant(f"{name}/w", weights), node(name, "Conv2D", x, f"{name}/w", strides=strides, padding="VALID")]


def frozen_ssd(folder):
    """Has the ends of the Object Detection API's export for TFLite. Returns it, and its two raw outputs in NumPy."""
    stem, heads = (
        seeded(30, 30, 3, 8) / 50,
        {"class_predictions": seeded(1, 1, 8, 3), "box_encodings": seeded(1, 1, 8, 4)},
    )
    nodes = [placeholder("normalized_input_image_tensor", None)]
    nodes += [*convolution("stem", "normalized_input_image_tensor", stem, 30), node("features", "Relu6", "stem")]
    for name, weights in heads.items():
        nodes += [*convolution(name, "features", weights), constant(f"{name}/to", [1, 100, -1], dtype="int32")]
        nodes += [node(f"raw_outputs/{name}", "Reshape", name, f"{name}/to")]
    nodes += [node("scores", "Sigmoid", "raw_outputs/class_predictions"), constant("anchors", np.abs(seeded(100, 4)))]
    settings = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 2, "nms_iou_threshold": 0.6}
    settings |= {"nms_score_threshold": 0.3, "y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    op = "TFLite_Detection_PostProcess"
    nodes += [node(op, op, "raw_outputs/box_encodings", "scores", "anchors", **settings)]

    def raw_outputs(image):
        features = np.einsum("nhywxc,yxcf->nhwf", image.reshape(1, 10, 30, 10, 30, 3), stem).clip(0, 6)
        return [(features @ weights[0, 0]).reshape(1, 100, -1) for weights in heads.values()]

    return save_graph(folder, nodes), raw_outputs


@pytest.mark.parametrize("runtime", ["litert", pytest.param("tvm", marks=needs_full_sweep)])
def test_a_frozen_ssd_is_cut_before_its_custom_op(tmp_path, runtime):
    (source, raw_outputs), result, image = frozen_ssd(tmp_path), tmp_path / "ssd.tflite", seeded(1, 300, 300, 3)
    found = opfit_json("tflite_convert", f"--graph_def_file={source}", f"--output_file={result}", *SSD_FLAGS)
    assert found["verification"]["match"]
    np.save(tmp_path / "image.npy", image)
    opfit("run", result, "--on", runtime, "--data", tmp_path / "image.npy", "-o", tmp_path / "outputs.npz")
    vendors.assert_close(list(np.load(tmp_path / "outputs.npz").values()), raw_outputs(image))


def layers(folder, *more):
    nodes = [placeholder("x", [1, 4, 4, 64]), *convolution("conv", "x", seeded(1, 1, 64, 64) / 8)]
    return save_graph(folder, [*nodes, node("bent", "Tanh", "conv"), node("y", "Neg", "bent"), *more])


def tflite_convert(source, *flags, status=0):
    words = [f"--graph_def_file={source}", f"--output_file={source.with_name('model.lite')}", "--no-verify"]
    return opfit_json("tflite_convert", *words, *flags, status=status)


def test_a_tutorials_command_is_taken_as_it_is(tmp_path):
    flags = "--enable_v1_converter --output_format=TFLITE --allow_custom_ops --change_concat_input_ranges=false"
    flags += " --input_array=x:0 --input_shape=None,2,2,64 --output_array=bent --mean_values=128 --std_dev_values=127"
    found = tflite_convert(layers(tmp_path), *flags.split())
    assert found["files"] == [str(tmp_path / "model.lite")] and found["result"]["format"] == "TFLite"
    assert [(port["name"], port["shape"][1:]) for port in found["result"]["outputs"]] == [("bent", [2, 2, 64])]
    assert not {"SUB", "MUL", "DEQUANTIZE"} & set(found["result"]["ops"])  # the means are not preprocessing


@pytest.mark.parametrize(("flag", "kind"), [("--post_training_quantize", "int8"), ("--quantize_to_float16", "float16")])
def test_weights_are_stored_smaller(tmp_path, flag, kind):
    assert tflite_convert(layers(tmp_path), flag)["result"]["weight_bytes"][kind] >= 64 * 64


def test_means_and_deviations_give_an_integer_input_its_scale(tmp_path):
    source = layers(tmp_path)
    tflite_convert(source, "--inference_input_type=QUANTIZED_UINT8", "--mean_values=100", "--std_dev_values=64")
    stored = np.random.default_rng(0).integers(0, 256, (1, 4, 4, 64), np.uint8)
    expected = -np.tanh((np.float32(stored) - 100) / 64 @ (seeded(1, 1, 64, 64)[0, 0] / 8))
    vendors.assert_close(vendors.LiteRt(tmp_path / "model.lite")([stored]), [expected])


@needs_corpus
def test_fake_quantization_gives_integer_ports(tmp_path):
    source, result = CORPUS / "sources/made_pb_fake_quant/model.pb", tmp_path / "m.tflite"
    flags = ["--inference_type=QUANTIZED_UINT8", "--mean_values=128", "--std_dev_values=127"]
    found = opfit_json("tflite_convert", f"--graph_def_file={source}", f"--output_file={result}", *flags)
    assert found["verification"]["match"]
    assert {port["type"] for side in ("inputs", "outputs") for port in found["result"][side]} == {"uint8"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--default_ranges_min=0 --default_ranges_max=6", "--calibrate"),
        ("--inference_type=QUANTIZED_UINT8", "FakeQuant"),
        ("--inference_type=STRING", "--inference_type"),
        ("--inference_input_type=UINT8", "--mean_values"),
        ("--inference_input_type=UINT8 --mean_values=300 --std_dev_values=1", "zero point 300"),
        ("--inference_input_type=UINT8 --mean_values=0 --std_dev_values=0", "above 0"),
        ("--output_format=GRAPHVIZ_DOT", "--output_format"),
        ("--saved_model_tag_set=train", "--saved_model_tag_set"),
        ("--keras_model_file=m.h5", "give one of"),
        ("--input_arrays=x --input_shapes=1:2", "--input_shapes"),
    ],
)
def test_what_cannot_be_honoured_is_named(tmp_path, flags, cause):
    assert cause in tflite_convert(layers(tmp_path), *flags.split(), status=2)["error"]
    assert not (tmp_path / "model.lite").exists()


@pytest.mark.parametrize(
    ("command", "name", "function"),
    [
        ("mo", "bent", lambda x: -np.tanh(x)),  # mo feeds the node that is named
        ("mo", "bent:0", np.negative),
        ("ovc", "bent", np.negative),
    ],
)
def test_openvinos_tools_cut_a_graph_each_in_its_way(tmp_path, command, name, function):
    source = ["--framework=tf", "--input_model", layers(tmp_path)] if command == "mo" else [layers(tmp_path)]
    opfit(command, *source, "--input", f"{name}[1,4,4,64]", "--output=y:0", "--no-verify", cwd=tmp_path)
    x = seeded(1, 4, 4, 64)
    vendors.assert_close(vendors.run(tmp_path / "model.xml", [x]), [function(x)])


def test_mo_takes_a_saved_model(tmp_path):
    nodes = [placeholder("x", [2]), node("read", "ReadVariableOp", "w"), node("sum", "AddV2", "x", "read")]
    source = save_model(tmp_path, nodes, {"serving_default": ({"a": "x:0"}, {"b": "sum:0"})}, {"w": [2, 3]})
    opfit("mo", f"--saved_model_dir={source}/", "--saved_model_tags=serve", "--scale=2", "--no-verify", cwd=tmp_path)
    vendors.assert_close(vendors.run(tmp_path / "saved_model.xml", [np.float32([2, 4])]), [np.float32([3, 5])])
    assert "checkpoints" in opfit("mo", "--input_meta_graph=model.meta", status=2).stderr


def test_a_signature_that_is_left_out_does_not_keep_a_scale_from_folding(tmp_path):
    nodes = [placeholder("x", [2]), constant("row", [1, 2], dtype="int32"), node("matrix", "Reshape", "x", "row")]
    nodes += [node("read", "ReadVariableOp", "w"), node("product", "MatMul", "matrix", "read")]
    nodes += [constant("scales", seeded(8192)), node("y", "Mul", "product", "scales")]
    signatures = dict.fromkeys(("serving_default", "serve"), ({"a": "x:0"}, {"b": "y:0"}))  # as Keras 3 exports
    source = save_model(tmp_path, nodes, signatures, {"w": seeded(2, 8192)})
    flags = [f"--saved_model_dir={source}", f"--output_file={tmp_path / 'm.tflite'}", "--no-verify"]
    ops = opfit_json("tflite_convert", *flags)["result"]["ops"]
    assert "FULLY_CONNECTED" in ops and "MUL" not in ops
