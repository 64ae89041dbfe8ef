import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.cli import CORPUS, needs_corpus, needs_full_sweep, opfit_json

from support import vendors

pytestmark = needs_corpus

PHOTOS = CORPUS / "data/coco-sample"
SIDE = 416


def detections(run, path):
    """YOLOX's own decoding and suppression, as rows of x, y, width, height, score and class."""
    image = Image.open(path).convert("RGB")
    ratio = SIDE / max(image.size)
    canvas = Image.new("RGB", (SIDE, SIDE), (114, 114, 114))
    canvas.paste(image.resize((int(image.width * ratio), int(image.height * ratio)), Image.Resampling.BILINEAR))
    rows = run(np.asarray(canvas, np.float32)[None, ..., ::-1])[0]
    cells = np.array([(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)])
    centres, sizes = (rows[:, :2] + cells[:, :2]) * cells[:, 2:] / ratio, np.exp(rows[:, 2:4]) * cells[:, 2:] / ratio
    scores = rows[:, 4:5] * rows[:, 5:]
    for label in np.unique(np.nonzero(scores > 0.01)[1]):
        left = np.array(sorted(np.nonzero(scores[:, label] > 0.01)[0], key=lambda row: -scores[row, label]))
        while len(left):
            best, left = left[0], left[1:]
            yield *(centres[best] - sizes[best] / 2), *sizes[best], scores[best, label], label
            reach = (sizes[best] + sizes[left]) / 2 - np.abs(centres[best] - centres[left])
            overlap = np.minimum(reach, np.minimum(sizes[best], sizes[left])).clip(0).prod(1)
            left = left[overlap <= 0.45 * (sizes[best].prod() + sizes[left].prod(1) - overlap)]


def ap50(run):
    truth = COCO(PHOTOS / "annotations/instances_val2017.json")
    categories = sorted(truth.cats)
    found = [
        [number, *row[:5], categories[row[5]]]
        for number, image in truth.imgs.items()
        for row in detections(run, PHOTOS / "val2017" / image["file_name"])
    ]
    truth.dataset.setdefault("info", {})
    scoring = COCOeval(truth, truth.loadRes(np.array(found)), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return scoring.stats[1]


def on_real_values(runtime):
    (scale, zero), (out_scale, out_zero) = (
        ports[0]["quantization"]
        for ports in (runtime.interpreter.get_input_details(), runtime.interpreter.get_output_details())
    )
    dtype = runtime.interpreter.get_input_details()[0]["dtype"]

    def run(x):
        stored = np.clip(np.round(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        return (runtime([stored])[0].astype(np.float32) - out_zero) * out_scale

    return run


def test_yolox_goes_from_float_to_the_edge_tpu_and_keeps_its_accuracy(tmp_path):
    source = CORPUS / "jobs/yolox/yolox_nano.onnx"
    data = ["--calibrate", PHOTOS / "train2017", "--prepare", "letterbox=topleft,fill=114,bgr"]
    result = opfit_json("convert", source, "-o", tmp_path / "y.tflite", "--target", "edgetpu", "--channels-last", *data)
    assert result["fit"]["layers_on_cpu"] == 0

    reference = vendors.load(source)
    before = ap50(lambda x: reference([x.transpose(0, 3, 1, 2)])[0])
    after = ap50(on_real_values(vendors.load(tmp_path / "y.tflite")))
    print(f"AP50 {before:.3f} in float, {after:.3f} in int8")
    assert before - after <= 0.03


@pytest.mark.parametrize("to", ["tflite", "onnx", "xml"])
@needs_full_sweep
def test_cocosnet_quantizes_from_a_folder_of_npz(tmp_path, to):
    job = CORPUS / "jobs/cocosnet"
    inputs = {name: np.load(job / f"{name}.npy") for name in ("input_seg_map", "ref_image", "ref_seg_map")}
    (tmp_path / "samples").mkdir()
    for index in range(1, 5):
        np.savez(tmp_path / f"samples/{index}.npz", **{name: np.roll(x, 8 * index, -1) for name, x in inputs.items()})
    expected = np.load(job / "expected_output.npy")

    def error(mode):
        result = tmp_path / f"{mode}.{to}"
        flags = ["--calibrate", tmp_path / "samples", "--quantize", mode]
        assert opfit_json("convert", job / "cocosnet.onnx", "-o", result, *flags)["verification"]["match"]
        assert opfit_json("inspect", result)["weight_bytes"]["int8"] > 10**6
        return np.linalg.norm(vendors.run(result, list(inputs.values()))[0] - expected) / np.linalg.norm(expected)

    # Its random weights magnify rounding.
    assert error("int16") < 0.15
    assert error("int8") < 0.4
