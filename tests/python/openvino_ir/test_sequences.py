import numpy as np
import openvino as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openvino import opset13
from support.cli import convert, opfit
from support.ir_models import check, constant, layer, layer_types, noise, parameter, save

from support import vendors

CELLS = {"RNN": (1, ["tanh"]), "GRU": (3, ["sigmoid", "tanh"]), "LSTM": (4, ["sigmoid", "tanh", "tanh"])}


@given(
    st.sampled_from([(4,), (3, 4), (2, 3, 4)]), st.sampled_from([(4,), (4, 5), (2, 4, 5), (3, 1, 4, 5)]), st.booleans()
)
def test_mat_mul(left, right, transposes):
    a, b = (np.swapaxes(x, -1, -2) if transposes and x.ndim > 1 else x for x in (noise(*left), noise(*right, seed=1)))
    check(lambda x, y: layer("MatMul", 1, x, y, transpose_a=transposes, transpose_b=transposes), a, b)


def test_attention_and_einsum():
    def build(q, k):
        kind = "ScaledDotProductAttention"
        blind = layer(kind, 13, q, k, k, np.tri(3, k=-1, dtype=bool), causal=False)  # the first query sees no key
        return [
            layer(kind, 13, q, k, k, causal=True),
            layer(kind, 13, q, k, k, noise(3, 3), 0.3, causal=False),
            layer(kind, 13, q, k, k, np.tri(3, dtype=bool)[::-1], causal=False),
            layer("Select", 1, layer("IsNaN", 10, blind), 0.0, blind),
            layer("Einsum", 7, q, k, equation="bhid,bhjd->bij"),
        ]

    check(build, noise(1, 2, 3, 4), noise(1, 2, 3, 4, seed=1))


@given(st.sampled_from([[1], [-1], [2, 1], [-2, 2]]), st.sampled_from([None, 3, 4]))
def test_fourier_transforms(axes, size):
    sizes = [[size] * len(axes)] if size else []

    def build(x):
        complex_ones = [layer(kind, 9, x, axes, *sizes) for kind in ("DFT", "IDFT", "IRDFT")]
        return [*complex_ones, layer("RDFT", 9, layer("Gather", 8, x, 0, 3), axes, *sizes)]

    check(build, noise(2, 5, 6, 2), to=["onnx"])


@given(st.sampled_from([(40,), (2, 40)]), st.sampled_from([5, 8]), st.booleans())
def test_short_time_transform(shape, width, transposes):
    check(lambda x: layer("STFT", 15, x, noise(width), 8, 3, transpose_frames=transposes), noise(*shape), to=["onnx"])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_cells_and_sequences(cell, direction):
    gates, activations = CELLS[cell]
    sides, resets_late = 2 if direction == "bidirectional" else 1, cell == "GRU" and direction != "reverse"
    weights = [noise(sides, gates * 3, 4), noise(sides, gates * 3, 3), noise(sides, (gates + resets_late) * 3)]
    states = [noise(2, sides, 3, seed=seed) for seed in range(2 if cell == "LSTM" else 1)]
    options = {"hidden_size": 3, "activations": activations, "clip": 0.0, "linear_before_reset": resets_late}

    def build(x, step):
        sequence = layer(f"{cell}Sequence", 5, x, *states, [5, 5], *weights, direction=direction, **options)
        single = layer(f"{cell}Cell", 5, step, *(s[:, 0] for s in states), *(w[0] for w in weights), **options)
        return sequence.outputs() + single.outputs()

    check(build, noise(2, 5, 4), noise(2, 4))


@pytest.mark.parametrize("condition", [False, True])
def test_if(condition):
    def build(x, test):
        a, b = parameter(noise(2, 3)), parameter(noise(2, 3))
        yes, no = opset13.result(layer("Add", 1, a, noise(3))), opset13.result(layer("Relu", 1, b))
        branch = opset13.if_op(test)
        branch.set_then_body(ov.Model([yes], [a]))
        branch.set_else_body(ov.Model([no], [b]))
        branch.set_input(x.output(0), a, b)
        return [branch.set_output(yes, no)]

    check(build, noise(2, 3), np.array(condition))


@given(st.booleans(), st.integers(1, 2))
def test_tensor_iterator(backwards, part):
    def build(x, start):
        piece, total = parameter(noise(2, part, 3)), parameter(noise(2, part, 3))
        mixed = layer("Tanh", 1, layer("Add", 1, piece, total))
        carried, doubled = opset13.result(mixed), opset13.result(layer("Add", 1, mixed, mixed))
        way = (-1, -part, part, 0, 1) if backwards else (0, part, part, -1, 1)
        loop = opset13.tensor_iterator()
        loop.set_body(ov.Model([carried, doubled], [piece, total]))
        loop.set_sliced_input(piece, x.output(0), *way)
        loop.set_merged_input(total, start.output(0), carried.output(0))
        return [
            loop.get_concatenated_slices(doubled.output(0), *way),
            loop.get_iter_value(carried.output(0), -1),
            loop.get_iter_value(doubled.output(0), -1),
        ]

    check(build, noise(2, 4, 3), noise(2, part, 3))


@pytest.mark.parametrize("trips", [2, 9, -1])
def test_loop_stops_at_its_count_or_condition(trips):
    def build(x, count):
        trip, total = parameter(np.array(0)), parameter(noise(1, 3))
        grown = opset13.result(layer("Add", 1, total, layer("Convert", 1, trip, destination_type="f32")))
        go_on = opset13.result(layer("Less", 1, trip, 3))
        loop = opset13.loop(count, constant(True))
        loop.set_function(ov.Model([go_on, grown], [trip, total]))
        loop.set_special_body_ports([0, 0])
        loop.set_merged_input(total, x.output(0), grown.output(0))
        return [loop.get_iter_value(grown.output(0), -1), loop.get_concatenated_slices(grown.output(0), 0, 1, 1, -1, 0)]

    check(build, noise(1, 3), np.array(trips))


def test_state_stays_in_ir_and_becomes_ports_elsewhere(tmp_path):
    def build(x):
        memory = opset13.read_value(constant(noise(1, 4, seed=9)), "memory", np.float32, [1, 4])
        mixed = layer("Tanh", 1, layer("Add", 1, memory, x))
        return [layer("Multiply", 1, mixed, 2.0), opset13.assign(mixed, "memory")]

    source = save(tmp_path / "source.xml", build, [noise(1, 4)])
    kept = convert(source, tmp_path / "kept.xml")
    done = opfit("convert", source, "-o", tmp_path / "open.onnx", "--no-verify")
    assert "memory_out to memory_in" in done.stdout + done.stderr
    assert {"ReadValue", "Assign"} <= set(layer_types(kept))
    original, same, explicit = map(vendors.load, (source, kept, tmp_path / "open.onnx"))
    state = np.zeros((1, 4), np.float32)
    for call in range(3):
        x = noise(1, 4, seed=call)
        expected = original([x])
        vendors.assert_close(same([x]), expected)
        result, state = explicit([x, state])
        vendors.assert_close([result], expected)
