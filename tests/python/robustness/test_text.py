"""Text reads the same however it was saved, and a damaged number is never passed over."""

import codecs

import numpy as np
import pytest
from opfit.accuracy.converters.dense import nyu_depth_v2
from opfit.accuracy.converters.lists import imagenet
from opfit.accuracy.text import read_yaml
from support.cli import opfit, opfit_json
from support.small_models import convnet, identity, node, noise, port, save

PROFILE = "name: mine\nformat: onnx\nops:\n  Conv:\n    strides: {each: {one_of: [1, 2]}}\n  Relu: {}\n"


def saved_on_windows(path, text):
    path.write_bytes(codecs.BOM_UTF8 + f"\n{text}".replace("\n", "\r\n\r\n").encode())
    return path


@pytest.mark.parametrize("text", ["1,2\n3,4\n", "1 2\n3 4", "[[1, 2],\n [3, 4]]\n", "1,,2\n3,,4\n", "#ID\n1 2 3 4 #x"])
def test_numbers(tmp_path, text):
    data = saved_on_windows(tmp_path / "x.TXT", text)
    result = opfit_json("run", identity(tmp_path / "m.onnx", [1, 4]), "--data", data)
    assert result["outputs"][0]["first_values"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "text, numbers",
    [
        ("# a; b\n1,2,3", [1, 2, 3]),
        ("Run 3; scaled\n1,2,3", [1, 2, 3]),
        ("1,2,\n3,4,\n5", [1, 2, 3, 4, 5]),
        ('"1,2,3"', [1, 2, 3]),
        ("\u00e9tage1\n1\n2", [1, 2]),
        ("a\n-\n1\n2", [1, 2]),
        ("[1.5,2;3,4]", [1.5, 2, 3, 4]),
        ("No.;v\n0,5;1,5", [0.5, 1.5]),
        ("sep=;\n0,5\n1,5", [0.5, 1.5]),
        ("Wert;\n0,5\n1,5", [0.5, 1.5]),
        (";;\n0,5\n1,5", [0.5, 1.5]),
        ("-,5;-,25", [-0.5, -0.25]),
        ("Schwelle;0,5\n1,5;2,5", [1.5, 2.5]),
    ],
)
def test_what_a_comma_means(tmp_path, text, numbers):
    (tmp_path / "x.csv").write_bytes(text.encode())
    result = opfit_json("run", identity(tmp_path / "m.onnx", ["n"]), "--data", tmp_path / "x.csv")
    assert result["outputs"][0]["first_values"] == numbers


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1\n#DIV/0!\n3\n", 'line 2: "#DIV/0!"'),
        ("#N/A\n2\n3\n", 'line 1: "#N/A"'),
        ("\u22121\n2\n3\n", "line 1"),
        ("1,2,3\n4,,6\n", "line 2: a cell is empty"),
        ("1,,3\n", "line 1: a cell is empty"),
        (",2,3\n4,5,6\n", "line 1: a cell is empty"),
        ("1,2,3\n4,5,\n", "line 2: a cell is empty"),
        ("\u22121.5,2\n3,4\n", "line 1"),
        ("\uff10.\uff15\n2\n", "line 1"),
        ("4;1.500,5;6\n", "thousands or decimals"),
        ("N/A,2\n3,4\n", 'line 1: "N/A"'),
        ('"1,234",5\n', "thousands or decimals"),
        ("100000000.5\n", "not int32"),
        ("2147483648\n", "not int32"),
    ],
)
def test_damaged_numbers_for_an_input_of_any_length(tmp_path, text, cause):
    (tmp_path / "x.csv").write_bytes(text.encode())
    model = identity(tmp_path / "m.onnx", ["n"], np.int32)
    assert cause in opfit("run", model, "--data", tmp_path / "x.csv", status=2).stderr


def test_yaml(tmp_path):
    (tmp_path / "plain.yaml").write_text(PROFILE)
    odd = saved_on_windows(tmp_path / "odd.YAML", PROFILE)
    assert opfit_json("targets", odd) == opfit_json("targets", tmp_path / "plain.yaml")
    assert read_yaml(odd) == read_yaml(tmp_path / "plain.yaml")


@pytest.mark.parametrize("separator", [" ", ",", ", ", "\t", ";"])
def test_label_lists(tmp_path, separator):
    listed = saved_on_windows(tmp_path / "VAL.TXT", f"a.JPG{separator}1\nb c.png{separator}0\n")
    annotation = imagenet(listed, labels_file=saved_on_windows(tmp_path / "NAMES.TXT", "cat, tabby\nétoile\n"))
    assert annotation.samples == [{"input": "a.JPG", "label": 1}, {"input": "b c.png", "label": 0}]
    assert annotation.meta.labels == {0: "cat, tabby", 1: "étoile"}


def test_a_data_set_keeps_its_pictures_in_capitals(tmp_path):
    for name in ("a.png", "b.PNG", "notes.txt"):
        (tmp_path / name).touch()
    assert [sample["input"] for sample in nyu_depth_v2(tmp_path, tmp_path).samples] == ["a.png", "b.PNG"]


def test_a_name_in_a_model_cannot_steer_the_terminal(tmp_path):
    name = "x\x1b[2J"
    model = save(tmp_path / "m.onnx", [node("Relu", name, "y")], [port(name, [1])], [port("y", [1])])
    assert "\x1b" not in opfit("inspect", model, "--graph").stdout


def test_run_does_not_hide_a_nan(tmp_path):
    (tmp_path / "x.txt").write_text("1 nan 3")
    output = opfit_json("run", identity(tmp_path / "m.onnx", [3]), "--data", tmp_path / "x.txt")["outputs"][0]
    assert (output["min"], output["max"], output["argmax"]) == (None, None, 1)


def scoring(folder, printed):
    np.save(folder / "x.npy", noise(2, 3, 8, 6))
    flags = ["--calibrate", folder / "x.npy", "--no-verify", "--max-drop", "0", "--score", f"echo '{printed}' # {{}}"]
    return ["convert", convnet(folder / "m.onnx"), "-o", folder / "y.onnx", *flags]


@pytest.mark.parametrize("printed", ['{"n": 500, "top1": 0.75}', "top1 of 500 is 0.75.", "500,0.75", "0.75 (top1)"])
def test_a_score_is_the_last_number_printed(tmp_path, printed):
    assert opfit_json(*scoring(tmp_path, printed))["quantization"]["score"] == 0.75


@pytest.mark.parametrize("printed", ["nan", "nan.", "NaN}", "None", "3/4", "0,75"])
def test_a_score_that_is_no_number_does_not_give_way_to_one_before_it(tmp_path, printed):
    assert "the --score command printed" in opfit(*scoring(tmp_path, f"top1 of 500: {printed}"), status=2).stderr
