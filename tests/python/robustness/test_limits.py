"""Files that ask for too much, under a cap on memory."""

import io
import resource
import struct
import tarfile

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, parser
from opfit.accuracy import Frame
from opfit.accuracy.readers import numpy_reader
from opfit.errors import Refused
from opfit.zoo.archives import unpack
from support.cli import convert, opfit
from support.small_models import identity, node, noise, port, save

from support import tflite_models

SUFFIXES = ["onnx", "tflite", "xml"]
TOO_MANY_NODES = 2_000_001


def capped(*arguments, status):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    done = opfit(*arguments, status=status, preexec_fn=cap)
    return done.stdout + done.stderr


def refusal(model):
    """The error message for a file that cannot be read."""
    message = capped("convert", model, "-o", model.with_name("result.onnx"), status=2)
    assert model.stem in message and not list(model.parent.glob("*result*"))
    return message


def onnx_text(path, text):
    onnx.save(parser.parse_model(f'<ir_version: 9, opset_import: ["": 17, "my": 1]>\n{text}'), path)
    return path


def field(number, payload):
    """Encodes one length-delimited protobuf field."""
    length, size = bytearray(), len(payload)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def onnx_bytes(path, graph):
    head = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)]).SerializeToString()
    path.write_bytes(head + field(7, graph))
    return path


def ir_text(path, layers, edges=""):
    path.write_text(f'<net name="n" version="11"><layers>{layers}</layers><edges>{edges}</edges></net>')
    return path


def test_rank(tmp_path):
    shape = [1] * 33
    graph = tflite_models.Graph()
    graph.output(graph.input(np.float32, shape))
    data = f'<data shape="{",".join(map(str, shape))}" element_type="f32"/>'
    for model in [
        identity(tmp_path / "deep.onnx", shape),
        tflite_models.save(tmp_path / "deep.tflite", graph),
        ir_text(tmp_path / "deep.xml", f'<layer id="0" type="Parameter">{data}<output><port id="0"/></output></layer>'),
    ]:
        assert "32" in refusal(model)


def test_nesting_in_onnx(tmp_path):
    graph = b""
    for _ in range(1000):  # deeper than protobuf itself goes
        attribute = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH).SerializeToString()
        graph = field(1, field(4, b"If") + field(5, attribute + field(6, graph)))
    assert "nested more than 32 deep" in refusal(onnx_bytes(tmp_path / "nested.onnx", graph))


@pytest.mark.parametrize("callees, cause", [([*range(1, 40), None], "nested more than 32"), ([1, 0], "calls itself")])
def test_nesting_in_tflite(tmp_path, callees, cause):
    graphs = [tflite_models.Graph() for _ in callees]
    for graph, callee in zip(graphs, callees, strict=True):
        if callee is not None:
            graph.add("CALL_ONCE", [], [], options=("CallOnce", {"initSubgraphIndex": callee}))
    assert cause in refusal(tflite_models.save(tmp_path / "nested.tflite", *graphs))


def test_nesting_in_ir(tmp_path):
    opening, closing = '<layer id="0" type="Loop" version="opset5"><body><layers>', "</layers></body></layer>"
    assert "nested more than 32 deep" in refusal(ir_text(tmp_path / "nested.xml", opening * 1000 + closing * 1000))


def test_node_count_in_onnx(tmp_path):
    assert "2000000" in refusal(onnx_bytes(tmp_path / "many.onnx", field(1, b"") * TOO_MANY_NODES))


def test_functions_that_double_at_each_call(tmp_path):
    header = '<domain: "my", opset_import: ["": 17, "my": 1]>'
    text = f"main (float[2] x) => (float[2] y) {{ y = my.F30 (x) }}\n{header} F0 (a) => (b) {{ b = Neg(a) }}\n"
    text += "".join(f"{header} F{i + 1} (a) => (b) {{ t = my.F{i} (a)  b = my.F{i} (t) }}\n" for i in range(30))
    assert "too many nodes" in refusal(onnx_text(tmp_path / "doubling.onnx", text))


def test_an_attribute_that_a_function_copies_to_each_node(tmp_path):
    copies = [helper.make_node("Constant", [], [f"c{i}"]) for i in range(30_000)]
    for copy in copies:
        copy.attribute.add(name="value_floats", ref_attr_name="v", type=onnx.AttributeProto.FLOATS)
    model = onnx.load(onnx_text(tmp_path / "copies.onnx", "main () => (float[?] y) { y = my.F () }"))
    model.graph.node[0].attribute.append(helper.make_attribute("v", [0.5] * 1_000_000))
    model.functions.append(helper.make_function("my", "F", [], ["c0"], copies, model.opset_import, ["v"]))
    onnx.save(model, tmp_path / "copies.onnx")
    assert "too many nodes" in refusal(tmp_path / "copies.onnx")


def test_nested_loops_that_each_change_a_shape(tmp_path):
    def loop(level, start):
        inner = loop(level + 1, f"one{level}") if level < 30 else f"r{level + 1} = Identity(one{level})"
        return f"""r{level} = Loop (n, yes, {start}) <body = step (int64 i{level}, bool c{level}, float[?] a{level})
            => (bool d{level}, float[?] b{level}) {{ d{level} = Identity(c{level})
                one{level} = Constant <value_floats = [1.0]> ()  {inner}
                b{level} = Concat <axis = 0> (a{level}, r{level + 1}) }}>"""

    source = onnx_text(
        tmp_path / "nest.onnx", f"main (float[1] x, int64 n, bool yes) => (float[?] r1) {{ {loop(1, 'x')} }}"
    )
    assert "do not settle" in capped("convert", source, "-o", tmp_path / "y.xml", status=1)


def test_node_count_in_tflite(tmp_path):
    builder = flatbuffers.Builder()

    def repeated(table, count):
        builder.Prep(4, 0)
        return builder.CreateNumpyVector(builder.Offset() - table + 4 * np.arange(count, 0, -1, dtype=np.uint32))

    operators = repeated(schema.OperatorT().Pack(builder), TOO_MANY_NODES)
    schema.SubGraphStart(builder)
    schema.SubGraphAddOperators(builder, operators)
    subgraphs = repeated(schema.SubGraphEnd(builder), 1)
    codes = repeated(schema.OperatorCodeT().Pack(builder), 1)
    schema.ModelStart(builder)
    schema.ModelAddVersion(builder, 3)
    schema.ModelAddSubgraphs(builder, subgraphs)
    schema.ModelAddOperatorCodes(builder, codes)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    (tmp_path / "many.tflite").write_bytes(builder.Output())
    assert "2000000" in refusal(tmp_path / "many.tflite")


def test_node_count_in_ir(tmp_path):
    assert "2000000" in refusal(ir_text(tmp_path / "many.xml", "<layer/>" * TOO_MANY_NODES))


def test_cycles(tmp_path):
    text = "main (float[2] x) => (float[2] y) { t = Add(x, y)  y = Neg(t) }"
    assert "cycle" in refusal(onnx_text(tmp_path / "round.onnx", text))

    graph = tflite_models.Graph()
    x, y = graph.input(np.float32, [2]), graph.tensor(np.float32, [2])
    graph.output(*graph.add("NEG", [graph.op("ADD", [x, y], np.float32, [2])], [y]))
    assert "t1" in refusal(tflite_models.save(tmp_path / "round.tflite", graph))

    layer = '<layer id="0" type="ReLU"><input><port id="0"/></input><output><port id="1"/></output></layer>'
    edge = '<edge from-layer="0" from-port="1" to-layer="0" to-port="0"/>'
    assert "cycle" in refusal(ir_text(tmp_path / "round.xml", layer, edge))


@pytest.mark.parametrize("offset", [1 << 20, 2**63 - 8])
def test_an_offset_past_the_end(tmp_path, offset):
    source = save(tmp_path / "far.onnx", [node("Add", "x w", "y")], [port("x", [4])], [port("y", [4])], w=noise(4))
    ir, tflite = (convert(source, source.with_suffix(suffix)) for suffix in (".xml", ".tflite"))

    model = onnx.load(source)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "far.bin", offset)
    model.graph.initializer[0].ClearField("raw_data")
    source.write_bytes(model.SerializeToString())

    ir.write_text(ir.read_text().replace('offset="0"', f'offset="{offset}"'))

    model = tflite_models.load(tflite)
    model.buffers[next(each.buffer for each in model.subgraphs[0].tensors if each.buffer)] = schema.BufferT(
        offset=offset, size=16
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    tflite.write_bytes(builder.Output())

    for path in (source, ir, tflite):
        assert f"16 are needed at offset {offset}" in refusal(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_constant_of_2_to_the_40_elements_is_never_made(tmp_path, suffix):
    nodes = [node("ConstantOfShape", "shape", "zeros"), node("Add", "x zeros", "y")]
    sizes = [1 << 20, 1 << 20]
    source = save(tmp_path / "huge.onnx", nodes, [port("x", [1])], [port("y", sizes)], shape=np.array(sizes))
    result = tmp_path / f"result.{suffix}"
    capped("convert", source, "-o", result, "--no-verify", status=0)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 10_000
    assert "above the limit of 16 GB" in capped("run", result, status=1)


def test_a_constant_that_doubles_stops_being_folded(tmp_path):
    nodes = [node("Concat", f"c{i} c{i}", f"c{i + 1}", axis=0) for i in range(30)] + [node("Add", "x c30", "y")]
    source = save(tmp_path / "doubling.onnx", nodes, [port("x", [1])], [port("y", [2 << 30])], c0=noise(2))
    assert "= Concat" in capped("inspect", source, "--graph", "core", status=0)


def test_unrolling(tmp_path):
    text = """main (float[2] x) => (float[2] y) <int64 n = {1000000000}, bool yes = {1}> {
        y = Loop (n, yes, x) <body = step (int64 i, bool c, float[2] a) => (bool d, float[2] b) {
            d = Identity(c)  b = Sin(a) }> }"""
    source = onnx_text(tmp_path / "long.onnx", text)
    assert "more than 4096 trips" in capped("convert", source, "-o", tmp_path / "y.onnx", "--avoid", "Loop", status=1)


def zip_that_states(path, size):
    stream = io.BytesIO()
    np.savez_compressed(stream, x=np.zeros(1000, np.float32))
    contents = bytearray(stream.getvalue())
    struct.pack_into("<I", contents, contents.rindex(b"PK\x01\x02") + 24, size)
    path.write_bytes(contents)
    return path


@pytest.mark.parametrize("size, cause", [(2**31, "may expand to 1 GB"), (200, "200 bytes"), (9000, "9000 bytes")])
def test_an_npz_unpacks_to_a_bounded_size_and_to_what_it_states(tmp_path, size, cause):
    data = zip_that_states(tmp_path / "x.npz", size)
    message = capped("run", identity(tmp_path / "m.onnx", [1000]), "--data", data, status=2)
    assert "x.npz" in message and cause in message


def test_expansion_in_eval_and_zoo(tmp_path):
    archive = zip_that_states(tmp_path / "x.npz", 2**31)
    with pytest.raises(ValueError, match="may expand to 1 GB"):
        numpy_reader(archive, Frame())
    with pytest.raises(Refused, match=r"x\.npz.*may expand to 1 GB"):
        unpack(archive, "zip", print)

    entry = tarfile.TarInfo("zeros")
    entry.size = 2**40
    (tmp_path / "x.tar").write_bytes(entry.tobuf())
    with pytest.raises(Refused, match=r"x\.tar.*may expand to 1 GB"):
        unpack(tmp_path / "x.tar", "tar", print)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.npz", "x.tar"]


def test_a_picture(tmp_path):
    (tmp_path / "x.pgm").write_text("P5 20000 20000 255\n")
    model = identity(tmp_path / "m.onnx", [1, 3, 8, 8])
    assert "too large a picture" in capped("run", model, "--data", tmp_path / "x.pgm", status=2)
