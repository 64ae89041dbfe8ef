"""What ONNX files hold beyond plain nodes must survive ONNX to ONNX, as ONNX Runtime sees it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser
from support.cli import convert, opfit

from support import vendors

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)


def model_of(text, opsets='"": 17'):
    return parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]>\n{text}")


def same_after_converting(tmp_path, model, inputs=(X,)):
    onnx.save(model, tmp_path / "source.onnx")
    result = convert(tmp_path / "source.onnx", tmp_path / "result.onnx")
    onnx.checker.check_model(result, full_check=True)
    vendors.assert_close(vendors.run(result, inputs), vendors.run(tmp_path / "source.onnx", inputs))
    return onnx.load(result)


def test_local_functions_with_references_defaults_and_nesting(tmp_path):
    text = """
    main (float[2, 3] x) => (float[2, 3] y, float[2, 3] z) { y = my.Outer <slope = 0.3> (x)  z = my.Inner (x) }
    <domain: "my", opset_import: ["": 17, "my": 1]>
    Outer <slope> (a) => (b) { t = my.Inner <alpha: float = @slope> (a)  b = Add(t, a) }
    <domain: "my", opset_import: ["": 17]>
    Inner <alpha: float = 0.7> (a) => (b) { t = Neg(a)  b = LeakyRelu <alpha: float = @alpha> (t) }
    """
    assert not same_after_converting(tmp_path, model_of(text, '"": 17, "my": 1')).functions


def test_a_string_tensor_from_a_functions_caller(tmp_path):
    text = """
    main (float[2, 3] x) => (float[2, 3] y) { y = my.Shift <by = string[1] {"1.5"}> (x) }
    <domain: "my", opset_import: ["": 17]>
    Shift <by> (a) => (b) { s = Constant <value: tensor = @by> ()  t = Cast <to = 1> (s)  b = Add(a, t) }
    """
    same_after_converting(tmp_path, model_of(text, '"": 17, "my": 1'))


def test_a_function_that_calls_itself_is_bad_input(tmp_path):
    text = """
    main (float[2, 3] x) => (float[2, 3] y) { y = my.Again (x) }
    <domain: "my", opset_import: ["my": 1]> Again (a) => (b) { b = my.Again (a) }
    """
    onnx.save(model_of(text, '"": 17, "my": 1'), tmp_path / "endless.onnx")
    assert "nested" in opfit("inspect", tmp_path / "endless.onnx", status=2).stderr


def test_outputs_that_are_inputs_constants_or_one_value(tmp_path):
    text = """main (float[batch, 3] x) => (float[batch, 3] x, float[2] c, float[batch, 3] a, float[batch, 3] b)
    <float[2] c = {1, 2}> { a = Relu(x)  b = Identity(a) }"""
    result = same_after_converting(tmp_path, model_of(text))
    assert [port.name for port in result.graph.output] == ["x", "c", "a", "b"]
    assert result.graph.output[3].type.tensor_type.shape.dim[0].dim_param == "batch"


def test_texts_are_kept(tmp_path):
    model = model_of("main (float[2, 3] x) => (float[2, 3] y) { y = Relu(x) }")
    helper.set_model_props(model, {"labels": "chat\nchien é"})
    model.doc_string, model.graph.doc_string, model.graph.input[0].doc_string = "model", "graph", "port"
    result = same_after_converting(tmp_path, model)
    assert result.metadata_props == model.metadata_props
    assert (result.doc_string, result.graph.doc_string, result.graph.input[0].doc_string) == ("model", "graph", "port")


@pytest.mark.parametrize("dtype", ["BOOL", "INT8", "UINT16", "INT32", "UINT32", "INT64", "FLOAT16", "FLOAT", "DOUBLE"])
def test_typed_fields(tmp_path, dtype):
    model = model_of("main (float[2, 3] x) => (float[2, 3] y) { f = Cast <to = 1> (w)  y = Add(x, f) }")
    values = [0, 1, 1] if dtype == "BOOL" else [0, 5, 100 if dtype[0] == "U" else -100]
    model.graph.initializer.append(helper.make_tensor("w", getattr(TensorProto, dtype), [3], values))
    same_after_converting(tmp_path, model)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(tmp_path, indices):
    model = model_of("main (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    )
    same_after_converting(tmp_path, model)


@pytest.mark.parametrize("opset", [9, 11, 13, 18])
def test_nodes_that_stay_as_read_keep_their_opset(tmp_path, opset):
    text = """main (float[2, 3] x, bool c) => (string[2, 3] s, float[2, 3] y) {
        r = Relu(x)
        m = ReduceMean(r)
        k = Sub(r, m)
        s = If (c) <then_branch = yes () => (string[2, 3] a) { a = Cast <to = 8> (r) },
                    else_branch = no () => (string[2, 3] b) { b = Cast <to = 8> (x) }>
        y = ai.onnx.ml.Binarizer <threshold = 0.1> (k)
    }"""
    result = same_after_converting(tmp_path, model_of(text, f'"": {opset}, "ai.onnx.ml": 1'), [X, np.array(True)])
    assert {each.domain: each.version for each in result.opset_import} == {"": opset, "ai.onnx.ml": 1}


def save_with_data_at(path, location):
    model = model_of("main (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    weights = model.graph.initializer.add(name="w", dims=[2, 3], data_type=TensorProto.FLOAT, data_location=1)
    weights.external_data.add(key="location", value=str(location))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())


def test_external_data_through_the_links_of_a_download_cache(tmp_path):
    save_with_data_at(tmp_path / "blobs/a", "weights")
    X.tofile(tmp_path / "blobs/b")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/a")
    (snapshot / "weights").symlink_to("../../blobs/b")
    result = convert(snapshot / "model.onnx", tmp_path / "result.onnx")
    vendors.assert_close(vendors.run(result, [X]), [X + X])


@pytest.mark.parametrize("location", ["../other", "link", "{}/other", "missing", "short"])
def test_external_data_elsewhere_or_lacking_is_bad_input(tmp_path, location):
    X.tofile(tmp_path / "other")
    path = tmp_path / "folder/model.onnx"
    save_with_data_at(path, location.format(tmp_path))
    path.with_name("link").symlink_to("../other")
    path.with_name("short").write_bytes(b"1234")
    assert location.format(tmp_path) in opfit("inspect", path, status=2).stderr
