"""Makes a small sparse-to-dense depth model and its data: python make.py FOLDER"""

import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

HEIGHT, WIDTH = 48, 64
Array = NDArray[Any]


def scene(random: np.random.Generator) -> tuple[Array, Array]:
    """A floor and a few boxes, in haze that thickens with distance. Depth is in metres."""
    depth = np.linspace(random.uniform(7, 9), 2, HEIGHT)[:, None] + np.zeros(WIDTH)
    color = np.zeros((HEIGHT, WIDTH, 3)) + random.uniform(0, 90, 3)
    for distance in sorted(random.uniform(1.5, 6, 3), reverse=True):
        top, left = random.integers(0, HEIGHT - 16), random.integers(0, WIDTH - 20)
        depth[top : top + 16, left : left + 20] = distance
        color[top : top + 16, left : left + 20] = random.uniform(0, 90, 3)
    return (color + 16 * depth[..., None]).astype(np.uint8), depth


def write_samples(folder: Path, name: str, count: int, random: np.random.Generator) -> None:
    lines = ["image,sparse,dense"]
    for index in range(count):
        picture, depth = scene(random)
        millimetres = np.rint(depth * 1000).astype(np.uint16)
        # Zero means "not measured": the sensor sees 15% of the pixels, and even the truth has holes.
        maps = [millimetres * (random.random(depth.shape) < share) for share in (0.15, 0.9)]
        files = [f"{kind}/{name}{index:02}.png" for kind in ("image", "sparse", "dense")]
        for file, data in zip(files, [picture, *maps], strict=True):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / file), data)
        lines.append(",".join(files))
    (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")


def model() -> onnx.ModelProto:
    """Averages the measured pixels nearby, and adds the edges that the haze shows. The weights are set, not trained."""
    bell = np.exp(-0.5 * (np.arange(-5, 6) / 2) ** 2)
    blur = np.outer(bell, bell)[None, None] / bell.sum() ** 2
    edges = -blur.copy()
    edges[0, 0, 5, 5] += 1
    weights = {"blur": blur, "edges": np.repeat(edges, 3, axis=1) * 4, "zero": 0, "one": 1, "tiny": 0.005}
    nodes = [
        helper.make_node("Clip", ["sparse", "zero", "one"], ["measured"], "measured"),
        helper.make_node("Conv", ["sparse", "blur"], ["total"], "total", pads=[5] * 4),
        helper.make_node("Conv", ["measured", "blur"], ["count"], "count", pads=[5] * 4),
        helper.make_node("Max", ["count", "tiny"], ["positive"], "positive"),
        helper.make_node("Div", ["total", "positive"], ["filled"], "filled"),
        helper.make_node("Pad", ["image", "pads"], ["padded"], "padded", mode="reflect"),
        helper.make_node("Conv", ["padded", "edges"], ["detail"], "detail"),
        helper.make_node("Add", ["filled", "detail"], ["depth"], "depth"),
    ]
    image, sparse, depth = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels, HEIGHT, WIDTH])
        for name, channels in (("image", 3), ("sparse", 1), ("depth", 1))
    )
    constants = [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in weights.items()]
    constants.append(numpy_helper.from_array(np.array([0, 0, 5, 5] * 2, np.int64), "pads"))
    graph = helper.make_graph(nodes, "sparse-to-dense", [image, sparse], [depth], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write_samples(folder, "test", 24, np.random.default_rng(0))
    onnx.save(model(), folder / "depth.onnx")
