"""Real models, photos and the zoo's own configs."""

import json

import cv2
import numpy as np
import onnxruntime
import pytest
from opfit.accuracy import EvalError, Unsupported, calibration_samples, check_config, evaluate
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.cli import CORPUS, convert, needs_corpus
from support.evaluating import save_config

pytestmark = needs_corpus
DEFINITIONS = CORPUS / "data/omz/dataset_definitions.yml"
ZOO = CORPUS / "data/omz/public"


@pytest.mark.parametrize(
    "model, steps, top1, top5",
    [
        ("tflite/mobilenet_v2_uint8.tflite", ["bgr_to_rgb"], 355, 394),
        ("tflite/mobilenet_v2_int8.tflite", ["bgr_to_rgb"], 354, 394),
        ("onnx/squeezenet_fp16.onnx", [{"type": "normalization", "mean": [104, 117, 123]}], 256, 341),
        (
            "tflite/mobilenet_v1_025_float.tflite",
            ["bgr_to_rgb", {"type": "normalization", "mean": 127.5, "std": 127.5}],
            235,
            326,
        ),
    ],
)
def test_classifiers(tmp_path, model, steps, top1, top5):
    config = save_config(
        tmp_path / "c.yml",
        "classification",
        data_source="images",
        annotation_conversion={
            "converter": "imagenet",
            "annotation_file": "val.txt",
            "has_background": "tflite" in model,
        },
        preprocessing=[{"type": "crop", "size": 224}, *steps],
        metrics=[{"type": "accuracy", "name": f"top{k}", "top_k": k} for k in (1, 5)],
    )
    found = evaluate(config, CORPUS / "models" / model, source=CORPUS / "data/imagenet-sample").metrics
    print(model, found)
    assert [round(400 * value) for value in found.values()] == pytest.approx([top1, top5], abs=2)


def test_detector_agrees_with_pycocotools(tmp_path):
    data, instances = CORPUS / "data/coco-sample", "annotations/instances_val2017.json"
    config = save_config(
        tmp_path / "c.yml",
        {"type": "yolox", "threshold": 0.01},
        data_source="val2017",
        annotation_conversion={"converter": "mscoco_detection", "annotation_file": instances},
        preprocessing=[
            {"type": "resize", "size": 416, "aspect_ratio_scale": "fit_to_window"},
            {"type": "padding", "pad_type": "right_bottom", "pad_value": 114},
        ],
        postprocessing=[
            {"type": "resize_prediction_boxes", "rescale": True},
            {"type": "class_aware_nms", "overlap": 0.65},
        ],
        metrics=[{"type": "coco_precision", "threshold": 0.5, "max_detections": 100}, "coco_orig_precision"],
    )
    options = {"source": data, "standard": True, "dump_predictions": tmp_path / "dump"}
    found = evaluate(config, CORPUS / "models/onnx/yolox_nano.onnx", **options).metrics
    assert found["coco_precision"] == pytest.approx(0.496, abs=0.015)

    truth, results = COCO(data / instances), []
    truth.dataset.setdefault("info", {})
    for dump in map(np.load, sorted((tmp_path / "dump").iterdir())):
        for box, label, score in zip(
            *(dump[f"prediction.{key}"] for key in ("corners", "labels", "scores")), strict=True
        ):
            ids = {"image_id": int(dump["files"][0][:-4]), "category_id": sorted(truth.cats)[label]}
            results.append({**ids, "bbox": [*box[:2], *(box[2:] - box[:2])], "score": score})
    judge = COCOeval(truth, truth.loadRes(json.loads(json.dumps(results))), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    assert [found["coco_orig_precision@standard"], found["coco_precision@standard"]] == pytest.approx(judge.stats[:2])


def test_zoo_configs_load_or_name_what_they_lack():
    configs, loaded = sorted(ZOO.glob("*/accuracy-check*.yml")), 0
    for config in configs:
        try:
            check_config(config, definitions=DEFINITIONS)
            loaded += 1
        except Unsupported as error:
            assert len(str(error).splitlines()) == 1 + len(error.lacks)
    assert loaded >= len(configs) / 2


def test_an_undefined_data_set_stops_the_run():
    with pytest.raises(EvalError, match="cocosnet_image_translation is not defined: pass `-d .*dataset_definitions"):
        check_config(ZOO / "cocosnet/accuracy-check.yml")


def test_cocosnet(tmp_path):
    random, ade = np.random.default_rng(0), tmp_path / "ADEChallengeData2016"
    for split, name in (("validation", "ADE_val_1"), ("training", "ADE_train_1")):
        mask, picture = random.integers(0, 151, (8, 8), np.uint8), random.integers(0, 256, (64, 64, 3), np.uint8)
        for path, data in (
            (f"annotations/{split}/{name}.png", mask.repeat(8, 0).repeat(8, 1)),
            (f"images/{split}/{name}.jpg", picture),
        ):
            (ade / path).parent.mkdir(parents=True)
            cv2.imwrite(str(ade / path), data)
    config, source = tmp_path / "c.yml", CORPUS / "jobs/cocosnet/cocosnet.onnx"
    config.write_text((ZOO / "cocosnet/accuracy-check-pipelined.yml").read_text().replace("size: 256", "size: 64"))
    flags = ["--mean", "ref_image=127.5", "--scale", "ref_image=127.5", "--reverse-channels"]
    model, options = (
        convert(source, tmp_path / "cocosnet.xml", *flags),
        {"source": tmp_path, "definitions": DEFINITIONS},
    )
    with pytest.raises(EvalError, match=r"missing  cocosnet_ade20k_ref_test.txt[^$]*comes with CoCosNet"):
        evaluate(config, model, **options)
    (tmp_path / "cocosnet_ade20k_ref_test.txt").write_text("ADE_val_1.jpg,ADE_train_1.jpg,ADE_train_9.jpg\n")
    report = evaluate(config, model, **options)

    def rgb(path):
        return cv2.imread(str(ade / "images" / path))[..., ::-1].astype(np.float32)

    def one_hot(path):
        return np.eye(151, dtype=np.float32)[cv2.imread(str(ade / "annotations" / path), 0)]

    pictures = {
        "input_seg_map": one_hot("validation/ADE_val_1.png"),
        "ref_image": rgb("training/ADE_train_1.jpg") / 127.5 - 1,
        "ref_seg_map": one_hot("training/ADE_train_1.png"),
    }
    feeds = {name: picture.transpose(2, 0, 1)[None] for name, picture in pictures.items()}
    made = np.floor(onnxruntime.InferenceSession(source).run(None, feeds)[0][0].transpose(1, 2, 0) * 127.5 + 127.5)
    error = (made - rgb("validation/ADE_val_1.jpg")) @ [65.738, 129.057, 25.064] / 256 / 255
    assert report.metrics["psnr@mean"] == pytest.approx(-10 * np.log10(np.mean(error**2)), abs=1e-3)
    assert "ssim" in report.metrics and any("fid is left out" in warning for warning in report.warnings)
    (inputs,) = calibration_samples(config, model, **options)
    assert all((inputs[name] == feeds[name]).all() for name in ("input_seg_map", "ref_seg_map"))
