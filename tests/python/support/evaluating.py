"""Small configs, models and data sets for `opfit eval`."""

import cv2
import numpy as np
import onnx
import yaml
from onnx import helper


def save_model(path, nodes, inputs, outputs):
    def ports(shapes):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs))
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def save_config(path, adapter, launcher=None, **dataset):
    entry = {
        "name": "net",
        "launchers": [{"adapter": adapter, **(launcher or {})}],
        "datasets": [{"name": "set", **dataset}],
    }
    path.write_text(yaml.safe_dump({"models": [entry]}))
    return path


def color_job(folder, count=6, **changes):
    """A model that names the brightest channel. Every third label is wrong, so it scores 2/3. Returns its flags."""
    for index in range(count):
        cv2.imwrite(
            str(folder / f"{index}.png"), np.full((6, 8, 3), 20, np.uint8) + np.eye(3, dtype=np.uint8)[index % 3] * 200
        )
    (folder / "val.txt").write_text("".join(f"{index}.png {index % 3 % 2}\n" for index in range(count)))
    pool = helper.make_node("GlobalAveragePool", ["x"], ["y"])
    model = save_model(folder / "net.onnx", [pool], {"x": [1, 3, 4, 4]}, {"y": [1, 3, 1, 1]})
    settings = {
        "adapter": "classification",
        "annotation_conversion": {"converter": "imagenet", "annotation_file": "val.txt"},
        "preprocessing": [{"type": "resize", "size": 4}],
        "metrics": [{"type": "accuracy"}],
    }
    return ["-c", str(save_config(folder / "config.yml", **settings | changes)), "-s", str(folder), "-m", str(model)]
