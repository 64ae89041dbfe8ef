"""What users see of sparse models: the new interface, data files, errors and refusals."""

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit, opfit_json
from support.sparse_models import Network, backbone

from support import vendors

CUBE = [3, 3, 3]


def write_vendor_tensor(path, array):
    code = {"int32": 1, "float16": 2, "float32": 3}[array.dtype.name]
    path.write_bytes(np.array([0x33FF1101, array.ndim, code, *array.shape], "<i4").tobytes() + array.tobytes())
    return path


def run(folder, model, *flags):
    opfit("run", model, *flags, "-o", folder / "y.npy")
    return np.load(folder / "y.npy")


def test_ovc_keeps_the_voxel_count_dynamic_and_verifies(tmp_path):
    net, y = backbone("xyz")
    model, _ = net.save(tmp_path, y)
    printed = " ".join(opfit("ovc", model, "--input", "[1,5]", cwd=tmp_path).stdout.split())
    assert (
        ", verified" in printed and "voxels is dynamic" in printed and '"indices", int32[voxels,4], is new' in printed
    )
    vendors.assert_close(vendors.run(tmp_path / "sparse.xml", [net.features, net.indices]), [y.dense.astype("f")])


@pytest.mark.parametrize("flags", [[], ["--shape", "0=7,5"]])
def test_onnx_result_is_valid_and_verified(tmp_path, flags):
    net, y = backbone("centerpoint")
    model, _ = net.save(tmp_path, y)
    assert opfit_json("convert", model, "-o", tmp_path / "out.onnx", *flags)["verification"]["match"]
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)


def test_a_cut_between_sparse_layers_is_verified(tmp_path):
    net, y = backbone("xyz")
    model, _ = net.save(tmp_path, y)
    assert opfit_json("convert", model, "-o", tmp_path / "out.xml", "--stop-at", "6")["verification"]["match"]


def test_quantizing_says_that_sparse_layers_stay_float(tmp_path):
    net, y = backbone("xyz")
    done = opfit("convert", net.save(tmp_path, y)[0], "-o", tmp_path / "q.onnx", "--quantize", "dynamic", "--no-verify")
    assert "stay float32" in done.stdout + done.stderr


def test_vendor_tensors_are_told_by_content(tmp_path):
    net, y = backbone("xyz")
    model, _ = net.save(tmp_path, y)
    features = write_vendor_tensor(tmp_path / "a.voxels", net.features)
    indices = write_vendor_tensor(tmp_path / "a.bin", net.indices)
    flags = ["--data", f"0={features}", "--data", f"indices={indices}"]
    vendors.assert_close([run(tmp_path, model, *flags)], [y.dense.astype("f")])
    for size in (6, 16, 31):
        features.write_bytes(write_vendor_tensor(features, net.features).read_bytes()[:size])
        assert "a.voxels" in opfit("run", model, *flags, status=2).stderr


@pytest.mark.parametrize(
    ("site", "message"),
    [([0, 1, 1, 1], "only once"), ([0, 24, 0, 0], "outside"), ([0, 0, -1, 0], "outside"), ([1, 0, 0, 0], "frame")],
)
def test_bad_coordinates_are_named(tmp_path, site, message):
    net, y = backbone("xyz")
    net.features, net.indices = net.features[:2], np.array([[0, 1, 1, 1], site], np.int32)
    model, inputs = net.save(tmp_path, y)
    error = opfit("run", model, "--data", inputs, status=2).stderr
    assert message in error and str(site).replace(" ", "") in error


@pytest.mark.parametrize(("name", "steps"), [("a.bin", "xyz"), ("a.bin", "zyx,float16"), ("a.npy", "xyz,keyframe")])
def test_point_clouds_are_voxelized(tmp_path, name, steps):
    order = slice(None, None, -1 if "zyx" in steps else 1)
    net = Network([8, 4, 2][order], channels=5)
    model, _ = net.save(tmp_path, net.scatter(net.input))
    points = net.random.uniform(-2.5, 2.5, (900, 5)).astype(np.float16 if "float16" in steps else np.float32)
    points[0, 0] = np.nan
    np.save(tmp_path / name, points) if name.endswith(".npy") else points.tofile(tmp_path / name)

    points = points[(np.abs(points[:, :3] + 1e-9) < 2).all(axis=1)].astype(np.float32)
    points[:, 4] *= "keyframe" not in steps
    cells = np.floor((points[:, :3] + 2) / np.float32([0.5, 1, 2])).astype(int)
    expected = np.zeros((1, 5, *net.input.grid), np.float32)
    for cell in np.unique(cells, axis=0):
        expected[(0, slice(None), *cell[order])] = (
            points[(cells == cell).all(axis=1)][:3].mean(axis=0).astype(np.float16)
        )
    flags = ["--data", tmp_path / name, "--prepare", f"voxel=0.5,1,2,range=-2,-2,-2,2,2,2,points=3,{steps}"]
    vendors.assert_close([run(tmp_path, model, *flags)], [expected])
    vendors.assert_close([run(tmp_path, convert(model, tmp_path / "out.onnx"), *flags)], [expected])


def test_point_cloud_needs_settings_and_may_be_empty(tmp_path):
    net, y = backbone("xyz")
    model, _ = net.save(tmp_path, y)
    (tmp_path / "a.bin").write_bytes(b"")
    assert "--prepare voxel=" in opfit("run", model, "--data", tmp_path / "a.bin", status=2).stderr
    assert not run(tmp_path, model, "--data", tmp_path / "a.bin", "--prepare", "nuscenes").any()
    (tmp_path / "a.bin").write_bytes(bytes(24))
    assert "24 bytes" in opfit("run", model, "--data", tmp_path / "a.bin", "--prepare", "nuscenes", status=2).stderr


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"groups": 2}, "2 groups"),
        ({"transposed": 1}, "transposed"),
        ({"activation": "LeakyReLU"}, "slope"),
        ({"output_padding": [1, 0, 0]}, "output_padding"),
        ({"rulebook": "first"}, "other sites or another kernel"),
        ({"output_spatial_shape": [9, 9, 9]}, "output_spatial_shape"),
        ({"input_spatial_shape": [9, 9, 9]}, "input_spatial_shape"),
        ({"algorithm": 2}, "attribute algorithm"),
    ],
)
def test_refusals_name_the_layer_and_the_cause(tmp_path, attributes, reason):
    net = Network([5, 5, 5])
    y = net.conv(net.conv(net.input, 2, CUBE, subm=1, rulebook="first"), 2, CUBE, **attributes)
    error = opfit("convert", net.save(tmp_path, net.scatter(y))[0], "-o", tmp_path / "out.xml", status=1).stderr
    assert '"layer2"' in error and reason in " ".join(error.split())


def test_sums_over_different_sites_and_other_layouts_are_refused(tmp_path):
    net = Network([5, 5, 5])
    y = net.scatter(net.add(net.input, net.conv(net.input, 3, CUBE, padding=[1, 1, 1])))
    assert "same sites" in opfit("run", net.save(tmp_path, y)[0], status=1).stderr
    net = Network([5, 5, 5])
    assert (
        "NCHW32" in opfit("run", net.save(tmp_path, net.scatter(net.input, output_layout="NCHW32"))[0], status=1).stderr
    )
