"""The models on which speed is measured."""

from pathlib import Path

from bench.processes import CORPUS, call, environment, exported

NAMES = ("YOLOX-Nano", "ResNet-50", "MiniLM", "wav2vec2", "CoCosNet")
JOBS = {
    "YOLOX-Nano": "yolox/yolox_nano.onnx",
    "YOLOX-Nano, int8 TFLite": "yolox/yolox_nano_nchw_int8.tflite",
    "YOLOv8n": "yolov8/make_model.py",
    "SSD": "ssd/ssd_mobilenet_v1_coco_uint8.tflite",
    "wav2vec2, narrow": "wav2vec2/wav2vec2_kws.onnx",
    "CoCosNet, narrow": "cocosnet/cocosnet.onnx",
    "BEVFusion's lidar backbone": "bevfusion/lidar.backbone.xyz.onnx",
}


def job_model(work: Path, name: str) -> Path:
    """The model of one of the corpus's jobs. YOLOv8n is exported on first use."""
    path = CORPUS / "jobs" / JOBS[name]
    if path.suffix != ".py":
        return path
    model = work / "models/yolov8n.onnx"
    if not model.exists():
        model.parent.mkdir(exist_ok=True)
        call(environment(work, "ultralytics") / "python", path, cwd=model.parent)
    return model


def model_file(work: Path, name: str) -> Path:
    if name == "YOLOX-Nano":
        return job_model(work, name)
    if name in ("ResNet-50", "MiniLM"):
        return exported(work, name.lower().replace("-", ""))
    folder = work / "models" / name.lower()
    if not any(folder.glob("*.onnx")):
        python = environment(work, "torch") / "python"
        call(python, CORPUS / "jobs/make_models.py", "--full", "--out", folder.parent, "--only", folder.name)
    return next(folder.glob("*.onnx"))
