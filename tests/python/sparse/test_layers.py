"""Each kind of sparse layer against a masked dense convolution, on the engine and on stock runtimes."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.cli import convert, opfit
from support.sparse_models import Network, backbone, windows

from support import vendors


def assert_right_everywhere(folder, net, y, expected=None):
    expected = [(y.dense if expected is None else expected).astype(np.float32)]
    model, inputs = net.save(folder, y)
    for runtime in ("builtin", "builtin:reference"):
        opfit("run", model, "--data", inputs, "--on", runtime, "-o", folder / "y.npy")
        vendors.assert_close([np.load(folder / "y.npy")], expected, 1e-5)
    for name in ("standard.onnx", "standard.tflite", "standard.xml"):
        got = vendors.run(convert(model, folder / name), [net.features, net.indices])
        vendors.assert_close(got, expected, 1e-5)


@st.composite
def networks(draw):
    grid = draw(st.lists(st.integers(1, 9), min_size=2, max_size=3))
    density = draw(st.sampled_from([0.3, 0.05, 1]))
    return Network(grid, draw(st.integers(1, 7)), draw(st.integers(1, 3)), density, draw(st.integers(0, 99)))


def per_axis(data, net, low, high):
    return [data.draw(st.integers(low, high)) for _ in net.input.grid]


def strided_geometry(data, net):
    geometry = [per_axis(data, net, *bounds) for bounds in ((1, 4), (1, 3), (0, 2), (1, 2))]
    assume(min(windows(net.input.grid, *geometry)[0]) > 0)
    return geometry


channels = st.integers(1, 40)
activations = st.sampled_from(["None", "ReLU", "Sigmoid"])


@given(networks(), channels, activations, st.booleans(), st.data())
def test_submanifold_ignores_declared_stride_and_padding(tmp_path, net, channels, activation, bias, data):
    geometry = [per_axis(data, net, *bounds) for bounds in ((1, 5), (1, 2), (0, 2))]
    y = net.conv(net.input, channels, *geometry, bias=bias, subm=1, activation=activation)
    assert_right_everywhere(tmp_path, net, net.scatter(y))


@given(networks(), channels, activations, st.data())
def test_strided(tmp_path, net, channels, activation, data):
    y = net.scatter(net.conv(net.input, channels, *strided_geometry(data, net), activation=activation))
    assert_right_everywhere(tmp_path, net, net.transpose(y, data.draw(st.permutations(range(y.dense.ndim)))))


@given(networks(), channels, st.data())
def test_inverse_returns_to_the_earlier_sites(tmp_path, net, channels, data):
    geometry = strided_geometry(data, net)
    y = net.conv(net.input, channels, *geometry, rulebook="down")
    y = net.conv(y, net.features.shape[1], geometry[0], inverse=1, rulebook="down")
    assert_right_everywhere(tmp_path, net, net.scatter(net.relu(net.add(net.input, y, "QuantAdd"))))


def test_sparse_output_keeps_the_callers_order_in_any_batch(tmp_path):
    net = Network([7, 6, 5], frames=3)
    y = net.conv(net.input, 4, [3, 3, 3], [2, 2, 2], rulebook="down")
    y = net.conv(y, 5, [3, 3, 3], inverse=1, rulebook="down")
    assert_right_everywhere(tmp_path, net, y, y.dense[tuple(net.indices.T)])


def test_no_voxels_give_zeros(tmp_path):
    net = Network([6, 5, 4], density=0)
    y = net.conv(net.conv(net.input, 4, [3, 3, 3], subm=1), 4, [3, 3, 3], [2, 2, 2], [1, 1, 1])
    assert_right_everywhere(tmp_path, net, net.scatter(y))


def test_many_blocks_of_rows_on_any_number_of_threads(tmp_path):
    net = Network([30, 20, 12], density=0.4)
    y = net.conv(net.input, 67, [3, 3, 3], subm=1, activation="ReLU")
    y = net.scatter(net.relu(net.add(net.conv(y, 67, [3, 3, 3], subm=1), y)))
    assert_right_everywhere(tmp_path, net, y)
    for threads in (1, 3):
        flags = ["--data", tmp_path / "inputs.npz", "--threads", threads, "-o", tmp_path / f"{threads}.npy"]
        opfit("run", tmp_path / "sparse.onnx", *flags)
    assert (tmp_path / "1.npy").read_bytes() == (tmp_path / "3.npy").read_bytes()


def test_cell_numbers_beyond_what_float32_counts(tmp_path):
    net = Network([6, 6, 3], density=0.5)
    y = net.conv(net.input, 4, [3, 3, 3], subm=1)
    expected = y.dense[tuple(net.indices.T)]
    for attribute in net.nodes[0].attribute:
        if attribute.name.endswith("spatial_shape"):
            attribute.ints[:] = [4500, 4500, 3]
    net.indices += np.array([0, 4494, 4494, 0], np.int32)
    assert_right_everywhere(tmp_path, net, y, expected)


@pytest.mark.parametrize("form", ["xyz", "zyx", "centerpoint"])
def test_backbone(tmp_path, form):
    assert_right_everywhere(tmp_path, *backbone(form, frames=2 if form == "zyx" else 1))
