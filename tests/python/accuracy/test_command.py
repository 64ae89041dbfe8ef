"""The command, on models and data made here."""

import csv
import json
import pickle
import threading

import numpy as np
import pytest
from onnx import helper
from opfit.accuracy import evaluate, main
from support.cli import convert
from support.evaluating import color_job, save_config, save_model


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        found = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert found == status, printed
        return printed

    return call


@pytest.fixture
def scores(run):
    return lambda *flags: {one["name"]: one["value"] for one in json.loads(run(*flags, "--json").out)["metrics"]}


@pytest.mark.parametrize("suffix, flags", [(".onnx", []), (".xml", []), (".tflite", ["--channels-last"])])
def test_every_format_scores_alike(tmp_path, scores, suffix, flags):
    job = color_job(tmp_path)
    job[-1] = convert(job[-1], tmp_path / f"other{suffix}", *flags)
    assert scores(*job) == scores(*job, "--on", "builtin") == {"accuracy": 2 / 3}


def test_quantized_inputs_get_quantized_values(tmp_path, run, scores):
    job = color_job(
        tmp_path, preprocessing=[{"type": "resize", "size": 4}, {"type": "normalization", "mean": 99, "std": 64}]
    )
    run(*job, "--save-inputs", tmp_path / "inputs")
    job[-1] = convert(job[-1], tmp_path / "q.tflite", "--calibrate", tmp_path / "inputs", "--io-type", "int8")
    run(*job, "--dump-predictions", tmp_path / "dump")
    expected = (np.array([220, 20, 20]) - 99) / 64
    np.testing.assert_allclose(np.load(tmp_path / "dump/000000.npz")["prediction"], expected, atol=0.03)


def test_two_models_side_by_side(tmp_path, run):
    nodes = [helper.make_node("GlobalAveragePool", ["x"], ["m"]), helper.make_node("Neg", ["m"], ["y"])]
    job = [*color_job(tmp_path), save_model(tmp_path / "bad.onnx", nodes, {"x": [1, 3, 4, 4]}, {"y": [1, 3, 1, 1]})]
    assert "-33.33%" in run(*job, "--max-drop", 0.34, "--csv_result", tmp_path / "r.csv").out
    assert "worse by 0.333" in run(*job, "--max-drop", 0.3, status=1).err
    with open(tmp_path / "r.csv") as table:
        assert [float(row["metric_value"]) for row in csv.DictReader(table)] == [2 / 3, 1 / 3]


def test_a_missed_reference_is_status_one(tmp_path, run):
    job = color_job(tmp_path, metrics=[{"type": "accuracy", "reference": 0.9, "abs_threshold": 0.01}])
    assert "FAILED" in run(*job, status=1).out
    run(*job, "--ignore_metric_reference", "True")


def test_everything_lacking_is_named_at_once(tmp_path, run):
    job = color_job(tmp_path, adapter="ctdet", metrics=[{"type": "wer"}], preprocessing=[{"type": "resize", "sise": 4}])
    lacks = json.loads(run(*job, "--json", status=2).out)["lacks"]
    assert sorted(lacks) == ["adapter ctdet", "metric wer", "option sise of preprocessor resize"]


def test_unused_keys_are_named(tmp_path, run):
    assert "postprocesing is not used (did you mean postprocessing?)" in run(*color_job(tmp_path, postprocesing=[])).err


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"preprocessing": []}, ["0.png", "input x", "float32[1,3,4,4]", "[1,3,6,8]"]),
        ({"preprocessing": ["bgr_to_gray"] * 2}, ["0.png", "bgr_to_gray", "float32[6,8,1]", "3 channels"]),
        ({"data_source": "photos"}, ["missing  photos", "found    val.txt"]),
        ({"metrics": ["psnr"]}, ["psnr needs picture"]),
        ({"preprocessing": [{"type": "resize", "size": "big"}]}, ["resize", "size", "big"]),
    ],
)
def test_errors_say_where_and_why(tmp_path, run, changes, words):
    message = run(*color_job(tmp_path, **changes), status=2).err
    assert all(word in message for word in words), message


def test_dry_run_shows_file_input_and_shape(tmp_path, run):
    shown = run(*color_job(tmp_path), "--dry-run").out
    assert "0.png uint8[6,8,3] -> resize float32[4,4,3] -> input x float32[1,3,4,4]" in shown


def test_the_input_is_reshaped_where_allowed(tmp_path, scores):
    assert scores(*color_job(tmp_path, preprocessing=[], launcher={"allow_reshape_input": True})) == {"accuracy": 2 / 3}


def test_progress_bar(tmp_path, run):
    assert "0/6" in run(*color_job(tmp_path), "--progress", "bar").err


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0.png 0\r\n\r\n1.png  1 \r\n2.png\t0",
        "Labels\nfile;label\n0.png;0\n1.png;1\n;\n2.png;0\n",
        '"0.png","0"\n"sub\\1.png", 1\n2.png,0.0,\n',
    ],
)
def test_label_lists_as_users_save_them(tmp_path, scores, text):
    job = color_job(tmp_path)
    (tmp_path / "val.txt").write_bytes(text.encode())
    assert scores(*job) == {"accuracy": 2 / 3}


def test_subsets(tmp_path, run, scores):
    job, subset = color_job(tmp_path, 12), tmp_path / "subset.yml"
    assert scores(*job, "-ss", 2, "--shuffle", "False") == {"accuracy": 1}
    half = scores(*job, "-ss", "50%", "--store_subset", "True", "--subset_file", subset)
    chosen = np.random.RandomState(666).choice(12, 6, replace=False)
    assert subset.read_text() == "".join(f"- {index}.png\n" for index in chosen)
    assert scores(*job, "--subset_file", subset) == half


def test_annotation_file(tmp_path, run, scores):
    run(*color_job(tmp_path), "--save-annotation", tmp_path / "a.json")
    job = color_job(tmp_path, annotation="a.json", annotation_conversion=None)
    assert scores(*job) == {"accuracy": 2 / 3}
    (tmp_path / "a.json").write_text('{"version": 1,\n "samples": [}')
    assert "a.json, line 2, column 14" in run(*job, status=2).err


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_no_pickle_is_loaded_unasked(tmp_path, run):
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(Touch(tmp_path / "loaded")))
    assert "converted afresh" in run(*color_job(tmp_path, annotation="a.pickle")).err
    assert (
        "--allow-pickle" in run(*color_job(tmp_path, annotation="a.pickle", annotation_conversion=None), status=2).err
    )
    assert not (tmp_path / "loaded").exists()


def test_dictionaries_feed_inputs_by_pattern(tmp_path, run, scores):
    for index in (1, 3):
        np.save(tmp_path / f"{index}in.npy", {"first": np.full(2, 5.0), "second": np.ones(2)})
        np.save(tmp_path / f"{index}out.npy", {"y": np.full(2, 4.0 + index)})
    model = save_model(
        tmp_path / "m.onnx", [helper.make_node("Sub", ["a", "b"], ["y"])], {"a": [1, 2], "b": [1, 2]}, {"y": [1, 2]}
    )
    config = save_config(
        tmp_path / "c.yml",
        {"type": "multi_output_regression", "outputs": ["y"]},
        {"inputs": [{"name": "b", "value": ".*second"}, {"name": "a", "value": ".*first"}]},
        annotation_conversion={"converter": "multi_feature_regression", "data_dir": "."},
        reader="numpy_dict_reader",
        metrics=["mae", {"type": "formula", "formula": "max(truth - prediction) ** 2"}],
    )
    job = ["-c", config, "-m", model, "-s", tmp_path]
    assert "--allow-pickle" in run(*job, status=2).err
    expected = {"mae": 1.5, "mae@y@mean": 2, "mae@y@std": 1, "formula": 5}
    assert scores(*job, "--allow-pickle") == expected
    assert run(*job, "--allow-pickle", "--score", "mae").out == "-2.0\n"


def test_the_users_own_functions_and_command(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def samples(data_dir):\n"
        "    return [{'input': path, 'label': int(path.stem) % 3} for path in sorted(data_dir.glob('*.png'))]\n"
        "def best(outputs):\n    return outputs['y'].argmax()\n"
        "def right(truth, prediction, weight=1):\n    return weight * (truth == prediction)\n"
    )
    color_job(
        tmp_path,
        adapter="mine.py:best",
        annotation_conversion={"converter": "mine.py:samples", "data_dir": "."},
        metrics=[{"type": "mine.py:right", "weight": 3}, {"type": "command", "command": "sh -c 'ls $0 | wc -l' {}"}],
    )
    assert evaluate(tmp_path / "config.yml", tmp_path / "net.onnx", source=tmp_path).metrics == {
        "right": 3,
        "command": 6,
    }


def test_a_table_from_a_spreadsheet(tmp_path, scores):
    job = color_job(tmp_path, annotation_conversion={"converter": "file_list", "annotation_file": "list.csv"})
    (tmp_path / "list.csv").write_text("My photos\nX;Label;Remarks\n0.png;0E+00;blurred\n1.png;1;\n2.png;0;\n;;\n")
    assert scores(*job) == {"accuracy": 2 / 3}


def test_the_first_bad_sample_is_the_one_named(tmp_path, run):
    job = color_job(tmp_path)
    for name in ("3.png", "4.png"):
        (tmp_path / name).write_text("no picture")
    assert "sample 3.png" in run(*job, status=2).err


def test_a_users_preprocessor_stays_on_the_calling_thread(tmp_path, scores):
    source = f"import threading\ndef same(data):\n    assert threading.get_ident() == {threading.get_ident()}\n"
    (tmp_path / "own.py").write_text(source + "    return data\n")
    steps = [{"type": "resize", "size": 4}, {"type": "own.py:same"}]
    assert scores(*color_job(tmp_path, preprocessing=steps)) == {"accuracy": 2 / 3}
