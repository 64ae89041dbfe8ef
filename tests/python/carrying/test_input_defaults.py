"""ONNX's inputs with a default: initializers that are also listed as inputs."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support.cli import convert, opfit
from support.small_models import noise

from support import vendors

X = noise(2, 32)
DEFAULTS = {"gain": np.float32([1]), "w": noise(32, 48), "shape": np.int64([4, 24]), "offsets": np.float32([0])}
OVERRIDES = {"gain": np.float32([3]), "w": noise(32, 48, seed=1), "shape": np.int64([8, 12]), "offsets": noise(48)}


def model_with_defaults(folder, names=tuple(DEFAULTS), ir_version=8):
    declared = {"gain": "float[1]", "w": "float[32,48]", "shape": "int64[2]", "offsets": "float[n]"}
    inputs = "".join(f", {declared[name]} {name}" for name in names)
    model = parser.parse_model(f"""<ir_version: {ir_version}, opset_import: ["" : {17 if ir_version > 3 else 8}]>
        g (float[2,32] x{inputs}) => (float[?,?] y) {{
            product = MatMul(x, w)  scaled = Mul(product, gain)  sum = Add(scaled, offsets)
            y = Reshape(sum, shape) }}""")
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in DEFAULTS.items())
    onnx.save(model, folder / "source.onnx")
    return folder / "source.onnx"


def overridable(path):
    return {port.name for port in vendors.OnnxRuntime(path).session.get_overridable_initializers()}


def run(path, **feeds):
    return vendors.OnnxRuntime(path, optimize=True).session.run(None, {"x": X, **feeds})


@pytest.mark.parametrize("flags", [[], ["--opset", "13"], ["--mean", "0"], ["--shape", "2,32"]], ids=" ".join)
def test_each_default_can_still_be_overridden(tmp_path, flags):
    source, result = model_with_defaults(tmp_path), tmp_path / "out.onnx"
    opfit("convert", source, "-o", result, *flags)
    onnx.checker.check_model(result)
    assert overridable(result) == set(DEFAULTS)
    for feeds in [{}, OVERRIDES, *({name: value} for name, value in OVERRIDES.items())]:
        vendors.assert_close(run(result, **feeds), run(source, **feeds))


def test_a_cut_keeps_those_that_it_needs(tmp_path):
    result = convert(model_with_defaults(tmp_path), tmp_path / "out.onnx", "--stop-at", "scaled")
    assert overridable(result) == {"w", "gain"}


@pytest.mark.parametrize("mode", ["fp16", "dynamic"])
def test_weights_give_way_to_a_change_of_precision_and_settings_stay(tmp_path, mode):
    source, result = model_with_defaults(tmp_path, ["gain", "w"]), tmp_path / "out.onnx"
    assert '"w" is now a constant' in opfit("convert", source, "-o", result, "--quantize", mode).stdout
    assert overridable(result) == {"gain"}
    vendors.assert_close(run(result, gain=OVERRIDES["gain"]), run(source, gain=OVERRIDES["gain"]), tolerance=0.05)


@pytest.mark.parametrize("suffix", ["tflite", "xml"])
def test_other_formats_say_that_it_became_a_constant(tmp_path, suffix):
    source, result = model_with_defaults(tmp_path, ["gain"]), tmp_path / f"out.{suffix}"
    assert '"gain" is now a constant' in opfit("convert", source, "-o", result, "--no-verify").stdout
    vendors.assert_close(vendors.run(result, [X]), run(source))


def test_the_initializers_of_the_oldest_files_are_only_weights(tmp_path):
    source = model_with_defaults(tmp_path, ir_version=3)
    assert overridable(source) == overridable(convert(source, tmp_path / "out.onnx")) == set()
