"""Metadata goes from each format to each, and stays true through edits."""

import ast
import json
import zipfile

import flatbuffers
import numpy as np
import onnx
import openvino
import pytest
from support import tflite_models, vendors
from support.cli import CORPUS, convert, needs_corpus, opfit
from support.small_models import convnet, noise

FORMATS = ["onnx", "tflite", "xml"]
NAMES = {0: "fork lift", 1: "Jürgen's <pallet>"}
YOLO = {"author": "Ultralytics", "names": repr(NAMES), "stride": "32", "imgsz": "[8, 6]", "batch": "1"}
MODEL_INFO = {
    "model_info model_type": "Segmentation",
    "model_info labels": "cat dog",
    "model_info mean_values": "120 110 100",
    "model_info scale_values": "60 50 40",
    "model_info reverse_input_channels": "True",
}


def annotated(folder, properties, shape=(1, 3, 8, 6)):
    path = convnet(folder / "source.onnx", shape)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, path)
    return path


def onnx_properties(path):
    return vendors.OnnxRuntime(path).session.get_modelmeta().custom_metadata_map


def properties_via_onnx(path):
    return onnx_properties(path if path.suffix == ".onnx" else convert(path, path.with_name("read.onnx")))


def runtime_info(path, *keys):
    return openvino.Core().read_model(path).get_rt_info(list(keys)).astype(str)


def numbers(text):
    return [float(word) for word in text.split()]


def tflite_entries(path):
    model = tflite_models.load(path)
    return {entry.name.decode(): bytes(model.buffers[entry.buffer].data) for entry in model.metadata}


class Table:
    """A table of TFLITE_METADATA, by the field ids of its schema."""

    def __init__(self, data, position):
        self.table = flatbuffers.table.Table(data, position)

    def offset(self, field):
        return self.table.Offset(4 + 2 * field)

    def child(self, field):
        return Table(self.table.Bytes, self.table.Indirect(self.table.Pos + self.offset(field)))

    def children(self, field):
        if not (offset := self.offset(field)):
            return []
        places = (self.table.Vector(offset) + 4 * i for i in range(self.table.VectorLen(offset)))
        return [Table(self.table.Bytes, self.table.Indirect(place)) for place in places]

    def text(self, field):
        return self.table.String(self.table.Pos + self.offset(field)).decode()

    def floats(self, field):
        return self.table.GetVectorAsNumpy(flatbuffers.number_types.Float32Flags, self.offset(field)).tolist()


def tflite_tensors(path):
    """The TensorMetadata of the inputs, and of the outputs."""
    data = tflite_entries(path)["TFLITE_METADATA"]
    assert data[4:8] == b"M001"
    graph = Table(data, int.from_bytes(data[:4], "little")).children(3)[0]
    return graph.children(2), graph.children(3)


def tflite_normalization(path):
    options = tflite_tensors(path)[0][0].children(4)[0].child(1)
    return options.floats(0), options.floats(1)


def tflite_labels(path):
    (file,) = tflite_tensors(path)[1][0].children(6)
    with zipfile.ZipFile(path) as archive:
        assert archive.getinfo(file.text(0)).compress_type == zipfile.ZIP_STORED
        return archive.read(file.text(0)).decode().splitlines()


def test_class_names_are_where_each_vendor_looks(tmp_path):
    source = annotated(tmp_path, YOLO)
    lite = convert(source, tmp_path / "out.tflite")
    assert tflite_labels(lite) == list(NAMES.values())
    assert tflite_normalization(lite) == ([0], [255])
    assert tflite_entries(lite)["stride"] == b"32"
    with zipfile.ZipFile(lite) as archive:
        assert json.loads(archive.read(archive.namelist()[0])) == YOLO
    vendors.assert_close(vendors.run(lite, [noise(1, 3, 8, 6)]), vendors.run(source, [noise(1, 3, 8, 6)]))

    ir = convert(source, tmp_path / "out.xml")
    assert runtime_info(ir, "model_info", "labels").split() == ["fork_lift", "Jürgen's_<pallet>"]
    assert runtime_info(ir, "framework", "names") == repr(NAMES)


@pytest.mark.parametrize("way", [["tflite"], ["xml"], ["tflite", "xml"], ["xml", "tflite"]], ids="-".join)
def test_a_round_trip_loses_and_gains_nothing(tmp_path, way):
    properties = {**YOLO, "two words": "a\r\nb\t&", "1st": "", "rt_info/": "x", "info": "y", "file notes.txt": "z"}
    path = annotated(tmp_path, properties)
    for step, suffix in enumerate([*way, "onnx"]):
        path = convert(path, tmp_path / f"step{step}.{suffix}")
    assert onnx_properties(path) == properties


@pytest.mark.parametrize("between", ["onnx", "xml"])
def test_bytes_survive_the_formats_that_hold_text(tmp_path, between):
    graph = tflite_models.Graph()
    graph.output(graph.op("SIN", [graph.input(np.float32, [2])], np.float32, [2]))
    entries = {"calibration": bytes(range(256)), "min_runtime_version": b"1.5.0\0"}
    source = tflite_models.save(tmp_path / "source.tflite", graph, metadata=entries)
    with zipfile.ZipFile(source, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pieces.model", b"\xff\0\x01")
    result = convert(convert(source, tmp_path / f"between.{between}"), tmp_path / "out.tflite")
    assert tflite_entries(result) == {"calibration": entries["calibration"]}
    with zipfile.ZipFile(result) as archive:
        assert archive.read("pieces.model") == b"\xff\0\x01"


def test_a_python_dictionary_in_the_archive_is_read(tmp_path):
    source = convert(convnet(tmp_path / "plain.onnx"), tmp_path / "source.tflite")
    names = {index: f'it\'s "{index}"\xa0' for index in range(12)}
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("temp_meta.txt", repr({"stride": 32, "names": names, "args": {"nms": False, "to": (1,)}}))
    properties = properties_via_onnx(source)
    assert list(ast.literal_eval(properties["names"]).items()) == list(names.items())
    assert ast.literal_eval(properties["args"]) == {"nms": False, "to": [1]}


@pytest.mark.parametrize("source_format", FORMATS)
@pytest.mark.parametrize("result_format", FORMATS)
def test_following_the_metadata_gives_the_same_answer_after_edits(tmp_path, source_format, result_format):
    original = annotated(tmp_path, MODEL_INFO)
    source = convert(original, tmp_path / f"model.{source_format}")
    flags = ["--mean", "0.5,1,2", "--scale", "2,4,8", "--reverse-channels"]
    result = convert(source, tmp_path / f"out.{result_format}", *flags)
    if result_format == "tflite":
        mean, scale = tflite_normalization(result)
        assert tflite_labels(result) == ["cat", "dog"]
    elif result_format == "xml":
        mean, scale = (numbers(runtime_info(result, "model_info", key)) for key in ["mean_values", "scale_values"])
        assert runtime_info(result, "model_info", "reverse_input_channels") == "False"
    else:
        mean, scale = (numbers(onnx_properties(result)[f"model_info {key}"]) for key in ["mean_values", "scale_values"])

    def prepared(pixels, mean, scale):
        return [((pixels - np.reshape(mean, [-1, 1, 1])) / np.reshape(scale, [-1, 1, 1])).astype(np.float32)]

    rgb = noise(1, 3, 8, 6) * 40 + 128
    expected = vendors.run(original, prepared(rgb, [120, 110, 100], [60, 50, 40]))
    vendors.assert_close(vendors.run(result, prepared(rgb[:, ::-1], mean, scale)), expected)


def test_the_scaling_of_an_exporter_is_spelled_out_once_it_changes(tmp_path):
    scaled = convert(annotated(tmp_path, YOLO), tmp_path / "scaled.onnx", "--scale", "255")
    assert tflite_normalization(convert(scaled, tmp_path / "out.tflite")) == ([0], [1])


def test_onnx_image_keys_follow_edits(tmp_path):
    properties = {"Image.NominalPixelRange": "Normalized_1_1", "Image.BitmapPixelFormat": "Rgb8", "mean": "0.5"}
    flags = ["--mean", "127.5", "--scale", "127.5", "--reverse-channels", "--no-verify"]
    done = opfit("convert", annotated(tmp_path, properties), "-o", tmp_path / "out.onnx", *flags)
    assert "no longer true: mean" in done.stdout
    assert onnx_properties(tmp_path / "out.onnx") == {
        "Image.NominalPixelRange": "NominalRange_0_255",
        "Image.BitmapPixelFormat": "Bgr8",
    }


def test_means_give_stored_values_where_the_input_becomes_an_integer(tmp_path):
    np.save(tmp_path / "data.npy", np.random.default_rng(0).uniform(-1, 1, [8, 3, 8, 6]).astype(np.float32))
    source = annotated(tmp_path, {"model_info mean_values": "127.5", "model_info scale_values": "127.5"})
    result = convert(source, tmp_path / "out.xml", "--calibrate", tmp_path / "data.npy", "--io-type", "uint8")
    assert float(runtime_info(result, "model_info", "mean_values")) == pytest.approx(0, abs=2)
    assert float(runtime_info(result, "model_info", "scale_values")) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("between", FORMATS)
@pytest.mark.parametrize(
    ("flags", "layouts"),
    [
        ([], ["[N,C,H,W]", "[N,C,...]"]),
        (["--channels-last"], ["[N,H,W,C]", "[N,?,?,C]"]),
        (["--layout", "x=nchw->nwch"], ["[N,W,C,H]", "[N,C,...]"]),
        (["--stop-at", "relu"], ["[N,C,H,W]", "[...]"]),
    ],
)
def test_layouts_follow_their_ports(tmp_path, between, flags, layouts):
    model = openvino.Core().read_model(convnet(tmp_path / "plain.onnx"))
    model.get_parameters()[0].set_layout(openvino.Layout("NCHW"))
    model.get_results()[0].set_layout(openvino.Layout("NC..."))
    openvino.save_model(model, tmp_path / "source.xml", compress_to_fp16=False)
    edited = convert(tmp_path / "source.xml", tmp_path / f"edited.{between}", *flags)
    result = openvino.Core().read_model(convert(edited, tmp_path / "out.xml"))
    assert [str(port.get_layout()) for port in [*result.get_parameters(), *result.get_results()]] == layouts


@pytest.mark.parametrize("suffix", FORMATS)
def test_sizes_follow_the_shape(tmp_path, suffix):
    source = annotated(tmp_path, {**YOLO, "args": "{'batch': 1, 'dynamic': True}"}, ["n", 3, "h", "w"])
    properties = properties_via_onnx(convert(source, tmp_path / f"out.{suffix}", "--shape", "2,3,16,12"))
    assert (properties["imgsz"], properties["batch"]) == ("[16, 12]", "2")
    assert ast.literal_eval(properties["args"]) == {"batch": 2, "dynamic": False}


def test_a_cut_drops_what_told_of_the_old_ports(tmp_path):
    tail = tmp_path / "tail.tflite"
    head = convert(annotated(tmp_path, MODEL_INFO), tmp_path / "head.tflite", "--stop-at", "relu", "--tail", tail)
    assert tflite_normalization(head) == ([120, 110, 100], [60, 50, 40])
    assert tflite_tensors(head)[1][0].children(6) == []
    assert "model_info model_type" not in tflite_entries(head)
    assert tflite_tensors(tail)[0][0].children(4) == []
    assert tflite_labels(tail) == ["cat", "dog"]


@pytest.mark.parametrize("table", ['{"subgraph_metadata": 3}', '{"name": ' + "[" * 100000])
def test_damaged_metadata_does_not_stop_a_conversion(tmp_path, table):
    source = annotated(tmp_path, {"TFLITE_METADATA": table})
    done = opfit("convert", source, "-o", tmp_path / "out.tflite", "--mean", "1", "--no-verify")
    assert "TFLITE_METADATA" in done.stdout
    assert tflite_models.load(tmp_path / "out.tflite").metadata in ([], None)


@needs_corpus
def test_a_published_classifier_keeps_its_table(tmp_path):
    source = CORPUS / "models/tflite/mobilenet_v1_025_float.tflite"
    as_onnx = convert(source, tmp_path / "out.onnx")
    assert list(ast.literal_eval(onnx_properties(as_onnx)["names"]).values()) == tflite_labels(source)
    result = convert(as_onnx, tmp_path / "out.tflite", "--mean", "127.5", "--scale", "127.5")
    assert tflite_labels(result) == tflite_labels(source)
    assert (tflite_normalization(source), tflite_normalization(result)) == (([127.5], [127.5]), ([0], [1]))
    features = convert(source, tmp_path / "cut.tflite", "--stop-at", "MobilenetV1/Logits/AvgPool_1a/AvgPool")
    assert tflite_tensors(features)[1][0].children(6) == []


def test_no_file_in_the_zip_leads_out_of_its_folder(tmp_path):
    entries = {f"file {name}": "x" for name in ("../a", "/b", "c/../../d", "..\\e", "sub/f..txt")}
    result = convert(annotated(tmp_path, entries), tmp_path / "m.tflite")
    assert zipfile.ZipFile(result).namelist() == ["sub/f..txt"]
    assert properties_via_onnx(result) == entries
