"""Keras files, whole, edited and damaged. None of these tests needs Keras."""

import json
import random
import zipfile

import numpy as np
import pytest
from support.cli import CORPUS, convert, needs_corpus, opfit
from support.every_format import EXTENSIONS

from support import vendors

pytestmark = needs_corpus

SOURCES = CORPUS / "sources"
CASES = [
    "h5_point_history",
    "h5_wakeword",
    "keras2_sign_language",
    "keras3_flownet",
    "made_h5_recurrent",
    "made_keras3_convnet",
    "made_keras3_recurrent",
    "made_keras3_transformer",
]


def assert_answers(result, case):
    runtime = vendors.load(result)
    for call in ("", "_2"):
        inputs, expected = (list(np.load(case / f"{role}{call}.npz").values()) for role in ("inputs", "expected"))
        vendors.assert_close(runtime(inputs), expected)


def edited(folder, edit, case="made_keras3_transformer", compression=zipfile.ZIP_STORED):
    """A copy of a .keras file, after `edit` has changed its layers, which it gets by name."""
    path = folder / "edited.keras"
    with zipfile.ZipFile(SOURCES / case / "model.keras") as old, zipfile.ZipFile(path, "w", compression) as new:
        config = json.loads(old.read("config.json"))
        edit({layer["config"]["name"]: layer for layer in config["config"]["layers"]})
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    return path


def refusal(source, folder, status):
    done = opfit("convert", source, "-o", folder / "result.onnx", "--no-verify", status=status)
    assert source.name in done.stderr
    assert not (folder / "result.onnx").exists()
    return " ".join(done.stderr.split())


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_what_keras_gave(tmp_path, name, extension):
    (source,) = (SOURCES / name).glob("model.*")
    assert_answers(convert(source, tmp_path / f"result{extension}"), SOURCES / name)


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("lambda.h5", 1, ['Lambda "halve"', "never runs", "model.export"]),
        ("lambda.keras", 1, ['Lambda "halve"', "never runs", "--stop-at"]),
        ("custom_layer_named_dense.keras", 1, ['mine>Dense "custom"', "custom layer", "model.export"]),
        ("weights_only.h5", 2, ["only the weights", "model.save"]),
    ],
)
def test_code_and_bare_weights_are_refused_with_the_way_out(tmp_path, name, status, words):
    message = refusal(SOURCES / "refusals" / name, tmp_path, status)
    assert [word for word in words if word not in message] == []


def test_a_lambda_can_be_cut_off(tmp_path):
    result = convert(
        SOURCES / "refusals/lambda.keras", tmp_path / "result.onnx", "--start-at", "halve", "--shape", "halve=2,4"
    )
    assert vendors.run(result, [np.ones((2, 4), np.float32)])[0].shape[0] == 2


def test_the_container_is_told_by_its_contents(tmp_path):
    case = SOURCES / "h5_point_history"
    (tmp_path / "plain.keras").write_bytes((case / "model.h5").read_bytes())
    assert_answers(convert(tmp_path / "plain.keras", tmp_path / "result.onnx"), case)


def test_a_compressed_archive_with_infinity_in_its_config_is_read(tmp_path):
    def edit(layers):
        layers["dense"]["build_config"] = {"bounds": [float("-inf"), float("nan"), 'an "Infinity"']}

    source = edited(tmp_path, edit, compression=zipfile.ZIP_DEFLATED)
    assert_answers(convert(source, tmp_path / "result.onnx"), SOURCES / "made_keras3_transformer")


@pytest.mark.parametrize(
    ("layer", "settings", "reason"),
    [
        ("dense", {"lora_rank": 4}, "lora_rank=4 is not supported"),
        ("dense", {"activation": "mine"}, '"mine" is a custom function'),
        ("dense", {"use_bias": False}, "the file has 2 weights for it"),
        ("dense", {"units": 17}, "do not fit its units"),
        ("dense", {"units": "many"}, "not a 32-bit integer"),
        ("dense", {"dtype": "float64"}, "its dtype is float64"),
        ("dense", {"dtype": {"class_name": "QuantizedDTypePolicy", "config": {"mode": "int8"}}}, "it is quantized"),
        ("layer_normalization", {"rms_scaling": True}, "rms_scaling=True is not supported"),
        ("multi_head_attention", {"sliding_window": 2}, "sliding_window=2 is not supported"),
    ],
)
def test_a_setting_that_is_not_understood_is_refused(tmp_path, layer, settings, reason):
    message = refusal(edited(tmp_path, lambda layers: layers[layer]["config"].update(settings)), tmp_path, 1)
    assert f'"{layer}"' in message
    assert reason in message


def test_state_and_live_dropout_are_refused(tmp_path):
    stateful = edited(tmp_path, lambda layers: layers["gru"]["config"].update(stateful=True), "made_keras3_recurrent")
    assert "stateful" in refusal(stateful, tmp_path, 1)
    live = edited(tmp_path, lambda layers: layers["dropout_1"]["inbound_nodes"][0]["kwargs"].update(training=True))
    assert "training=True" in refusal(live, tmp_path, 1)


def test_a_class_from_another_package_is_custom(tmp_path):
    source = edited(tmp_path, lambda layers: layers["dense"].update(module="keras_extras.layers"))
    assert "custom layer" in refusal(source, tmp_path, 1)


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        (["dense", 0, 0], "cycle"),
        (["absent", 0, 0], '"absent" that it lacks'),
        (["dense_1", 5, 0], '"dense_1" lacks'),
        (["dense_1", 0, 1 << 40], '"dense_1" lacks'),
        ("dense_1", "damaged"),
    ],
)
def test_wrong_wiring_is_bad_input(tmp_path, history, reason):
    def edit(layers):
        layers["dropout_1"]["inbound_nodes"][0]["args"][0]["config"]["keras_history"] = history

    assert reason in refusal(edited(tmp_path, edit), tmp_path, 2)


def test_a_file_that_is_cut_short_is_bad_input(tmp_path):
    whole = (SOURCES / "made_h5_recurrent/model.h5").read_bytes()
    for size in (8, 1000, len(whole) - 100):
        (tmp_path / "short.h5").write_bytes(whole[:size])
        assert "damaged" in refusal(tmp_path / "short.h5", tmp_path, 2)


def test_damaged_hdf5_never_crashes(tmp_path):
    whole = (SOURCES / "made_h5_recurrent/model.h5").read_bytes()
    rng = random.Random(0)
    statuses = set()
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[rng.randrange(8, len(whole))] = rng.randrange(256)
        (tmp_path / "damaged.h5").write_bytes(damaged)
        statuses.add(opfit("inspect", tmp_path / "damaged.h5", status=None).returncode)
    assert statuses == {0, 2}


def test_a_sequential_model_may_state_its_input_on_its_first_layer(tmp_path):
    case = SOURCES / "keras2_sign_language"
    with zipfile.ZipFile(case / "model.keras") as old, zipfile.ZipFile(tmp_path / "early.keras", "w") as new:
        config = json.loads(old.read("config.json"))
        layers = config["config"]["layers"]
        layers[0]["config"]["batch_input_shape"] = layers.pop(0)["config"]["batch_input_shape"]
        config["config"] = layers  # as before Keras 2.2
        new.writestr("config.json", json.dumps(config))
        for name in ("metadata.json", "model.weights.h5"):
            new.writestr(name, old.read(name))
    assert_answers(convert(tmp_path / "early.keras", tmp_path / "result.onnx"), case)


def test_a_setting_may_be_a_numpy_array_as_early_releases_wrote_it(tmp_path):
    def edit(layers):
        settings = layers["layer_normalization"]["config"]
        settings["epsilon"] = {"type": "ndarray", "value": settings["epsilon"]}

    assert_answers(convert(edited(tmp_path, edit), tmp_path / "result.onnx"), SOURCES / "made_keras3_transformer")


def layer(kind, name, source=None, module="keras.layers", arguments=(), **settings):
    tensor = {"class_name": "__keras_tensor__", "config": {"keras_history": [source, 0, 0]}}
    calls = [{"args": [tensor, *arguments], "kwargs": {}}] if source else []
    config = {"name": name, **settings}
    return {"module": module, "class_name": kind, "name": name, "config": config, "inbound_nodes": calls}


def chain(folder, *layers):
    """A .keras file of layers without weights. The first is its input, and the last its output."""
    path = folder / "chain.keras"
    with zipfile.ZipFile(SOURCES / "made_keras3_transformer/model.keras") as old, zipfile.ZipFile(path, "w") as new:
        config = json.loads(old.read("config.json"))
        first, last = ([each["name"], 0, 0] for each in (layers[0], layers[-1]))
        config["config"].update(layers=layers, input_layers=first, output_layers=last)
        new.writestr("config.json", json.dumps(config))
        for name in ("metadata.json", "model.weights.h5"):
            new.writestr(name, old.read(name))
    return path


@pytest.mark.parametrize(
    ("dtype", "policy", "cast_to", "mean"),
    [
        ("float32", "float32", "float32", 3),
        ("int32", "float32", "float32", 2),
        ("float32", "float32", "float16", 2),
        ("float32", "mixed_float16", "float16", 3),
        ("float32", "mixed_float16", "float32", 2),
    ],
)
def test_a_cast_keeps_the_mask_only_if_it_changes_nothing(tmp_path, dtype, policy, cast_to, mean):
    source = chain(
        tmp_path,
        layer("InputLayer", "x", batch_shape=[1, 3, 1], dtype=dtype),
        layer("Masking", "masked", "x", mask_value=0, dtype=policy),
        layer("Cast", "cast", "masked", "keras.src.ops.core", dtype=cast_to),
        layer("GlobalAveragePooling1D", "mean", "cast"),
    )
    result = convert(source, tmp_path / "result.onnx")
    vendors.assert_close(vendors.run(result, [np.array([[[2], [4], [0]]], dtype)]), [np.float32([[mean]])])


def test_a_fraction_anywhere_in_a_list_makes_integers_float(tmp_path):
    source = chain(
        tmp_path,
        layer("InputLayer", "x", batch_shape=[1, 2], dtype="int32"),
        layer("Multiply", "scaled", "x", "keras.src.ops.numpy", arguments=[[1, 0.5]]),
    )
    result = convert(source, tmp_path / "result.onnx")
    vendors.assert_close(vendors.run(result, [np.int32([[3, 3]])]), [np.float32([[3, 1.5]])])
