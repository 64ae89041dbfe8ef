"""ONNX sequences that pass through loops and branches, converted to each format and checked on its runtime."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import convert, opfit
from support.onnx_importing import floats, int64s

from support import vendors

SUFFIXES = [".onnx", ".tflite", ".xml"]
CONSTANTS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "last": np.int64(-1),
    "zeros": int64s(0),
    "ones": int64s(1),
    "yes": np.bool_(True),
}


def save(folder, text):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in CONSTANTS.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def check(folder, text, *calls):
    source = save(folder, text)
    reference = vendors.load(source)
    for suffix in SUFFIXES:
        result = vendors.load(convert(source, folder / f"result{suffix}"))
        for inputs in calls:
            vendors.assert_close(result(inputs), reference(inputs))


def loop(steps, trips="trips", initial="initial"):
    """The text of a Loop that turns `list` into `next` in each trip, and gives `final`."""
    return f"""final = Loop({trips}, yes, {initial}) <body = body (int64 i, bool on, seq(float[]) list)
        => (bool go_on, seq(float[]) next) {{ go_on = Identity(on) {steps} }}>"""


@settings(max_examples=5)
@given(st.integers(-3, 2), st.booleans())
def test_pieces_of_different_lengths_are_joined(folder, axis, is_dynamic):
    steps = f"""axes = Constant <value_ints = [{axis}]> ()
        length = Gather(lengths, i) end = Unsqueeze(length, zeros) piece = Slice(x, zeros, end, axes)
        next = SequenceInsert(list, piece)"""
    text = f"""(float[{"a,b,c" if is_dynamic else "3,4,5"}] x, int64[n] lengths) => (float[?,?,?] y) {{
        trips = Size(lengths) initial = SequenceEmpty() {loop(steps)}
        y = ConcatFromSequence <axis = {axis}> (final) }}"""
    x = floats(3, 4, 5)
    other = floats(4, 3, 3) if is_dynamic else x
    check(folder, text, [x, int64s(1, 3, 2)], [other, int64s(0, 2, 0, 1, 0)], [x, int64s(2)])


@pytest.mark.parametrize("length", ["n", "3"])
def test_a_loop_reads_the_list_that_it_extends(folder, length):
    steps = """row = SequenceAt(rows, i) before = SequenceAt(list, last) sum = Add(row, before) state = Tanh(sum)
        next = SequenceInsert(list, state)"""
    text = f"""(float[{length},b,2] x, float[b,2] start) => (float[?,?,?] y) {{
        rows = SplitToSequence <keepdims = 0> (x) trips = SequenceLength(rows) initial = SequenceConstruct(start)
        {loop(steps)} y = ConcatFromSequence <axis = 1, new_axis = 1> (final) }}"""
    check(folder, text, [floats(3, 4, 2), floats(4, 2)], [floats(3 if length == "3" else 1, 1, 2), floats(1, 2)])


@pytest.mark.parametrize("result", ["ReduceSum <keepdims = 0> (sums)", "Identity(total)"])
def test_a_growing_value_whose_last_state_is_unused(folder, result):
    text = f"""(float[2] x, int64 trips) => (float y) {{
        start = ReduceSum <keepdims = 0> (x)
        all, sums, total = Loop(trips, yes, x, x, start)
            <body = body (int64 i, bool on, float[?] a, float[?] b, float c)
            => (bool go_on, float[?] next_a, float[?] next_b, float next_c) {{
            go_on = Identity(on) next_a = Concat <axis = 0> (a, x) next_b = Concat <axis = 0> (b, a)
            next_c = ReduceSum <keepdims = 0> (next_b) }}>
        y = {result} }}"""
    check(folder, text, [floats(2), np.int64(3)], [floats(2), np.int64(1)])


def test_a_branch_decides_what_is_appended(folder):
    steps = """row = Gather(x, i) sum = ReduceSum <keepdims = 0> (row) limit = Constant <value_float = 0.0> ()
        is_kept = Greater(sum, limit)
        next = If(is_kept) <then_branch = keep () => (seq(float[]) longer) { longer = SequenceInsert(list, row) },
                            else_branch = skip () => (seq(float[]) same) { same = Identity(list) }>"""
    text = f"""(float[n,2] x) => (float[?] y, int64 count) {{
        shape = Shape(x) trips = Gather(shape, zero) initial = SequenceEmpty() {loop(steps)}
        y = ConcatFromSequence <axis = 0> (final) count = SequenceLength(final) }}"""
    check(folder, text, [np.float32([[-1, 0], [1, 2], [-3, 1], [4, 5]])], [np.float32([[1, 1]])])


def test_later_trips_read_a_list_that_starts_empty(folder):
    steps = """is_later = Greater(i, zero)
        item = If(is_later) <then_branch = later () => (float[] a) { p = SequenceAt(list, last) a = Add(p, x) },
                             else_branch = first () => (float[] b) { b = Identity(x) }>
        next = SequenceInsert(list, item)"""
    text = f"""(float[2] x, int64 trips) => (float[?,2] y) {{
        initial = SequenceEmpty() {loop(steps)} y = ConcatFromSequence <axis = 0, new_axis = 1> (final) }}"""
    check(folder, text, [floats(2), np.int64(3)], [floats(2), np.int64(1)])


@pytest.mark.parametrize("axis", [0, 1])
def test_elements_move_to_places_that_are_inputs(folder, axis):
    text = f"""(float[a,b] x, int64[n] lengths, int64 source, int64 target) => (float[?,?] y, float[?,?] item) {{
        pieces = SplitToSequence <axis = {axis}> (x, lengths) item = SequenceAt(pieces, source)
        fewer = SequenceErase(pieces, source) moved = SequenceInsert(fewer, item, target)
        y = ConcatFromSequence <axis = {axis}> (moved) }}"""
    places = [(0, 2), (-1, 0), (2, -1)]
    check(folder, text, *([floats(6, 6), int64s(1, 0, 3, 2), np.int64(a), np.int64(b)] for a, b in places))


def test_a_dynamic_axis_is_split_with_a_shorter_last_piece(folder):
    steps = (
        "piece = SequenceAt(pieces, i) scores = Softmax <axis = 1> (piece) next = SequenceInsert(list, scores, zero)"
    )
    text = f"""(float[2,n] x) => (float[2,?] y) {{
        size = Constant <value_int = 3> () pieces = SplitToSequence <axis = 1> (x, size) trips = SequenceLength(pieces)
        initial = SequenceEmpty() {loop(steps)} y = ConcatFromSequence <axis = 1> (final) }}"""
    check(folder, text, [floats(2, 8)], [floats(2, 3)])


def test_nested_loops_extend_one_list(folder):
    steps = """next = Loop(i, yes, list) <body = inner (int64 j, bool goes, seq(float[]) short)
        => (bool still, seq(float[]) long) {
        still = Identity(goes) row = Gather(x, j) long = SequenceInsert(short, row) }>"""
    text = f"""(float[4,2] x, int64 trips) => (float[?] y) {{
        initial = SequenceEmpty() {loop(steps)} y = ConcatFromSequence <axis = 0> (final) }}"""
    check(folder, text, [floats(4, 2), np.int64(4)], [floats(4, 2), np.int64(2)])


def test_a_carried_tensor_grows_from_nothing(folder):
    text = """(float[n,2] x, int64[m] lengths) => (float[?,2] y) {
        trips = Size(lengths) initial = Constant <value = float[0,2] {}> ()
        y = Loop(trips, yes, initial) <body = body (int64 i, bool on, float[?,2] rows)
            => (bool go_on, float[?,2] more) {
            go_on = Identity(on) length = Gather(lengths, i) end = Unsqueeze(length, zeros)
            piece = Slice(x, zeros, end) more = Concat <axis = 0> (rows, piece) }> }"""
    check(folder, text, [floats(3, 2), int64s(2, 1, 3)], [floats(3, 2), int64s(0, 0, 1)])


def test_a_sequence_that_is_an_output_stays_in_onnx(folder):
    steps = "end = Unsqueeze(i, zeros) piece = Slice(x, zeros, end) next = SequenceInsert(list, piece)"
    source = save(
        folder, f"(float[4] x, int64 trips) => (seq(float[]) final) {{ initial = SequenceEmpty() {loop(steps)} }}"
    )
    inputs = [floats(4), np.int64(3)]
    vendors.assert_close(
        vendors.run(convert(source, folder / "result.onnx"), inputs)[0], vendors.run(source, inputs)[0]
    )
    assert "sequence is an output" in opfit("convert", source, "-o", folder / "result.tflite", status=1).stderr


def test_a_loop_without_trips_leaves_nothing_of_the_call_before(folder):
    text = """(float[3] x, int64 trips) => (float[3] y, float[?,3] all) {
        y, all = Loop(trips, yes, x) <body = body (int64 i, bool on, float[3] sum)
            => (bool go_on, float[3] next, float[3] each) {
            go_on = Identity(on) next = Add(sum, x) each = Neg(next) }> }"""
    check(folder, text, *([floats(3, seed=seed), np.int64(trips)] for seed, trips in enumerate([0, 2, 0])))


@pytest.mark.parametrize("axis", [0, 1])
def test_repeat_interleave_as_pytorch_writes_it(folder, axis):
    steps = f"""count = SequenceAt(counts, i) part = SequenceAt(parts, i)
        sizes = Concat <axis = 0> ({"ones, count" if axis else "count, ones"}) repeated = Expand(part, sizes)
        next = SequenceInsert(list, repeated)"""
    text = f"""(float[a,b] x, int64[n] repeats) => (float[?,?] y) {{
        trips = Shape(repeats) each = ConstantOfShape <value = int64[1] {{1}}> (trips)
        counts = SplitToSequence(repeats, each) parts = SplitToSequence <axis = {axis}> (x, each)
        initial = SequenceEmpty() {loop(steps)} y = ConcatFromSequence <axis = {axis}> (final) }}"""
    check(folder, text, [floats(3, 3), int64s(2, 0, 3)], [floats(2, 2), int64s(0, 0)], [floats(2, 2), int64s(1, 4)])
