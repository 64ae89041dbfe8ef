"""The five models on which speed is measured."""

from pathlib import Path

from bench.processes import CORPUS, call, environment, exported

NAMES = ("YOLOX-Nano", "ResNet-50", "MiniLM", "wav2vec2", "CoCosNet")


def model_file(work: Path, name: str) -> Path:
    if name == "YOLOX-Nano":
        return CORPUS / "jobs/yolox/yolox_nano.onnx"
    if name in ("ResNet-50", "MiniLM"):
        return exported(work, name.lower().replace("-", ""))
    folder = work / "models" / name.lower()
    if not any(folder.glob("*.onnx")):
        python = environment(work, "torch") / "python"
        call(python, CORPUS / "jobs/make_models.py", "--full", "--out", folder.parent, "--only", folder.name)
    return next(folder.glob("*.onnx"))
