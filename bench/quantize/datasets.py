"""The models, with the samples that calibrate them and the others that score them."""

import random
import subprocess
import tempfile
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.processes import CORPUS, exported

Array = NDArray[np.float32]

SENTENCE_PARTS = (
    ("the old miller", "a young doctor", "my neighbour", "every pilot", "the quiet child", "our teacher"),
    ("painted", "carried", "forgot", "measured", "bought", "repaired", "described"),
    ("a heavy wooden box", "seven green apples", "the broken window", "her blue umbrella", "two long ropes"),
    ("before breakfast", "near the harbour", "with great care", "last winter", "in the rain"),
)


def cropped(path: Path) -> Array:
    image = Image.open(path).convert("RGB")
    left, top = (image.width - 224) // 2, (image.height - 224) // 2
    return np.asarray(image.crop((left, top, left + 224, top + 224)), np.float32)


def for_resnet(path: Path) -> Array:
    unit = (cropped(path) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.asarray(unit.transpose(2, 0, 1), np.float32)


def for_vit(path: Path) -> Array:
    return (cropped(path) / 127.5 - 1).transpose(2, 0, 1)


def letterboxed(path: Path) -> Array:
    image = Image.open(path).convert("RGB")
    ratio = 416 / max(image.size)
    canvas = Image.new("RGB", (416, 416), (114, 114, 114))
    canvas.paste(image.resize((int(image.width * ratio), int(image.height * ratio)), Image.Resampling.BILINEAR))
    return np.asarray(canvas, np.float32)[..., ::-1].transpose(2, 0, 1)


def spoken(seed: int) -> Array:
    """Two seconds of a synthetic sentence at 16 kHz, with zero mean and unit variance."""
    choose = random.Random(seed)
    text = " ".join(choose.choice(words) for words in SENTENCE_PARTS)
    voice = choose.choice(("en-us", "en-gb", "en-us+f3", "en-gb+f2", "en-us+m3"))
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(
            ["espeak-ng", "-v", voice, "-s", str(choose.randint(130, 180)), "-w", file.name, text], check=True
        )
        with wave.open(file.name) as clip:
            samples = np.frombuffer(clip.readframes(clip.getnframes()), np.int16)
            times = np.arange(32000) * clip.getframerate() / 16000
    sound = np.interp(times, np.arange(len(samples)), samples, right=0)
    return np.asarray((sound - sound.mean()) / sound.std(), np.float32)


@dataclass
class Case:
    model: str  # a file of the corpus, or a name of export_models.py
    prepare: Callable[[Path], Array] | None  # None: speech
    label_offset: int | None = None  # of an ImageNet classifier
    photos: str = "imagenet"

    def file(self, work: Path) -> Path:
        return CORPUS / self.model if "/" in self.model else exported(work, self.model)


CASES = {
    "YOLOX-Nano": Case("jobs/yolox/yolox_nano.onnx", letterboxed, photos="coco"),
    "MobileNetV1-0.25": Case("models/tflite/mobilenet_v1_025_float.tflite", lambda p: cropped(p) / 127.5 - 1, 1),
    "MobileNetV4-small": Case("mobilenetv4", for_resnet, 0),
    "ResNet-18": Case("resnet18", for_resnet, 0),
    "ResNet-50": Case("resnet50", for_resnet, 0),
    "ViT-base": Case("vit_base", for_vit, 0),
    "wav2vec2-base": Case("wav2vec2_base", None),
}


NPU_CASES = {
    "ViT-tiny": Case("vit_tiny", for_vit, 0),
    "DeiT-tiny": Case("deit_tiny", for_resnet, 0),
    "DINOv2-small": Case("dinov2_small", for_resnet),
}


def labelled_photos() -> list[tuple[Path, int]]:
    folder = CORPUS / "data/imagenet-sample"
    lines = [line.split() for line in (folder / "val.txt").read_text().splitlines()]
    return [(folder / "images" / name, int(label)) for name, label in lines]


def held_out_labels() -> list[int]:
    return [label for index, (_, label) in enumerate(labelled_photos()) if index % 4]


def samples(case: Case) -> tuple[Array, Array]:
    """Those to calibrate on and those to score on, each a stack of batches of one."""
    if case.prepare is None:
        clips = np.stack([spoken(seed) for seed in range(150)])[:, None]
        return clips[:100], clips[100:]
    photos = [path for path, _ in labelled_photos()]
    first = sorted((CORPUS / "data/coco-sample").glob("*2017/*.jpg")) if case.photos == "coco" else photos[::4]
    rest = [path for index, path in enumerate(photos) if index % 4]
    calibration, scoring = (np.stack([case.prepare(path) for path in paths])[:, None] for paths in (first, rest))
    return calibration, scoring
