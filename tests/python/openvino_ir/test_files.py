import re

import numpy as np
import openvino as ov
import pytest
from support.cli import convert, opfit
from support.ir_models import layer, layer_types, noise, save

from support import vendors


@pytest.fixture
def source(tmp_path):
    return save(tmp_path / "source.xml", lambda x: layer("Relu", 1, layer("Add", 1, x, noise(4))), [noise(2, 4)])


def edit(path, old, new):
    text, count = re.subn(old, new, path.read_text(), flags=re.DOTALL)
    assert count
    path.write_text(text)


def test_names_bounds_layouts_and_model_info_survive(source):
    model = ov.Core().read_model(source)
    model.input().set_names({"a,b", "<c> & é"})
    model.output().set_names({"y", "z"})
    model.reshape(ov.PartialShape("1..8,4"))
    model.get_parameters()[0].layout = ov.Layout("NC")
    model.set_rt_info("cat dog", ["model_info", "labels"])
    ov.save_model(model, source.with_name("rich.xml"))

    result = ov.Core().read_model(convert(source.with_name("rich.xml"), source.with_name("result.xml")))
    assert (result.input().names, result.output().names) == ({"a,b", "<c> & é"}, {"y", "z"})
    assert result.input().partial_shape == ov.PartialShape("1..8,4")
    assert result.get_parameters()[0].layout == ov.Layout("NC")
    assert result.get_rt_info(["model_info", "labels"]).astype(str) == "cat dog"


def test_version_10_has_the_interface_that_openvino_gives_it(tmp_path):
    def build(x):
        return [
            layer("Relu", 1, x),
            layer("TopK", 3, x, 1, axis=1, mode="max", sort="value", index_element_type="i64").output(1),
        ]

    x = noise(2, 4).astype(np.float16)
    source = save(tmp_path / "source.xml", build, [x])
    edit(source, 'version="11"', 'version="10"')
    edit(source, ' (output_)?names="[^"]*"', "")
    result = convert(source, tmp_path / "result.xml")
    assert 'version="11"' in result.read_text()
    before, after = vendors.load(source), vendors.load(result)
    vendors.assert_close(after([x.astype(np.float32)]), before([x.astype(np.float32)]))
    for old, new in zip(
        before.model.inputs + before.model.outputs, after.model.inputs + after.model.outputs, strict=True
    ):
        assert (new.names, new.element_type) == (old.names, old.element_type)


def test_half_ports_of_version_11_stay(tmp_path):
    x = noise(2, 4).astype(np.float16)
    source = save(tmp_path / "source.xml", lambda x: layer("Abs", 1, x), [x])
    vendors.assert_close(vendors.run(convert(source, tmp_path / "result.onnx"), [x]), [np.abs(x)])


def test_equal_constants_are_stored_once(tmp_path):
    def build(x):
        return [layer("Add", 1, x, noise(64)), layer("Maximum", 1, x, noise(64).reshape(1, 1, 64))]

    result = convert(save(tmp_path / "source.xml", build, [noise(2, 64)]), tmp_path / "result.xml")
    assert result.with_suffix(".bin").stat().st_size < 2 * 64 * 4


def test_an_unknown_layer_is_written_back_or_refused_by_name(source):
    edit(source, 'type="ReLU" version="opset1">', 'type="Mine" version="extension"><data on="true" n="1,2" f="0.25" />')
    result = convert(source, source.with_name("result.xml"))
    assert "Mine" in layer_types(result)
    assert 'version="extension"' in result.read_text()
    assert 'on="true" n="1,2" f="0.25"' in result.read_text()
    assert "Mine" in opfit("convert", source, "-o", source.with_name("result.onnx"), status=1).stderr


def test_text_as_windows_saves_it(source):
    expected = convert(source, source.with_name("clean.onnx")).read_bytes()
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    assert convert(source, source.with_name("windows.onnx")).read_bytes() == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('version="11"', 'version="7"', "IR version 7"),
        ("</edges>.*", "", "cut short"),
        ('offset="0"', 'offset="99"', "cut short"),
        ('size="16"', 'size="8"', "more than its 8 bytes"),
        ('from-layer="1"', 'from-layer="77"', "layer 77"),
        ('<edge from-layer="1"[^>]*>', "", "no edge"),
        ('from-layer="0" from-port="0"', 'from-layer="3" from-port="1"', "cycle"),
        ('shape="2,4"', 'shape="2,x"', "not a shape"),
        ('<layer id="3"', '<layer id="2"', "same id"),
    ],
)
def test_a_damaged_file_is_bad_input(source, old, new, cause):
    edit(source, old, new)
    message = opfit("convert", source, "-o", source.with_name("result.xml"), status=2).stderr
    assert cause in message
    assert "source." in message
    assert not source.with_name("result.xml").exists()


def test_missing_weights_are_named(source):
    source.with_suffix(".bin").unlink()
    assert "source.bin" in opfit("inspect", source, status=2).stderr
