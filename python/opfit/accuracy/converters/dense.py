"""Converters whose truth is a mask, a depth map or a picture."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from ..data import Annotation, Meta, Sample
from ..errors import EvalError
from ..text import read_rows, without_titles
from .detection import VOC_CLASSES
from .labels import CONVERTERS, numbered, read_meta

COCOSNET_INPUTS = ("input_seg_map", "ref_image", "ref_seg_map")


def _pairs(path: Path) -> list[tuple[str, str]]:
    rows = without_titles(read_rows(path))
    for line, fields in rows:
        if len(fields) < 2:
            raise EvalError(f"{path}, line {line}: needs two file names")
    return [(fields[0], fields[1]) for _, fields in rows]


def _files_in(folder: Path, extension: str) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() == extension)


def _voc_color(label: int) -> list[int]:
    """VOC's palette deals a label's bits to red, green and blue in turn, from the top."""
    return [sum((label >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(3)) for channel in range(3)]


@CONVERTERS.add()
def voc_segmentation(
    imageset_file: Path, images_dir: Path, mask_dir: Path, dataset_meta_file: Path | None = None
) -> Annotation:
    """imageset_file has an id on each line; images_dir has ID.jpg, and mask_dir has ID.png in the classes' colours"""
    meta = read_meta(dataset_meta_file) if dataset_meta_file else numbered(VOC_CLASSES, has_background=True)
    meta.colors = meta.colors or [_voc_color(label) for label in range(len(VOC_CLASSES) + 1)]
    meta.truth_reader = "color_mask_imread"
    pictures = {path.stem: path.name for path in sorted(images_dir.iterdir(), reverse=True)}
    ids = [fields[0] for _, fields in read_rows(imageset_file)]
    return Annotation([{"input": pictures.get(name, f"{name}.jpg"), "mask": f"{name}.png"} for name in ids], meta)


@CONVERTERS.add()
def ade20k(
    images_dir: Path, annotations_dir: Path, object_categories_file: Path, num_classes: int | None = None
) -> Annotation:
    """images_dir has NAME.jpg, annotations_dir NAME.png; object_categories_file is ADE20K's objectInfo150.txt"""
    (_, columns), *rows = read_rows(object_categories_file)
    names = {int(fields[columns.index("Idx")]): fields[columns.index("Name")] for _, fields in rows}
    labels = {0: "background"} | {
        label: name for label, name in names.items() if not num_classes or label < num_classes
    }
    pictures = _files_in(images_dir, ".jpg")
    return Annotation([{"input": path.name, "mask": f"{path.stem}.png"} for path in pictures], Meta(labels, 0))


@CONVERTERS.add()
def ade20k_image_translation(annotations_dir: Path, reference_file: Path) -> Annotation:
    """reference_file has lines of VALIDATION.jpg,TRAINING.jpg, each pairing a picture with its exemplar. It is no part
    of ADE20K: it comes with CoCosNet, as ade20k_ref_test.txt, and needs the name shown here. The folders `images` and
    `annotations` each have `training` and `validation`"""
    samples: list[Sample] = []
    for picture, exemplar in dict(_pairs(reference_file)).items():
        files = (
            f"annotations/validation/{Path(picture).stem}.png",
            f"images/training/{exemplar}",
            f"annotations/training/{Path(exemplar).stem}.png",
        )
        samples.append({"input": dict(zip(COCOSNET_INPUTS, files, strict=True)), "picture": f"validation/{picture}"})
    return Annotation(samples)


@CONVERTERS.add()
def nyu_depth_v2(
    images_dir: Path, depth_map_dir: Path, data_dir: str | None = None, allow_convert_data: Literal[False] = False
) -> Annotation:
    """images_dir has NAME.png, and depth_map_dir has NAME.npy"""
    samples = [{"input": path.name, "depth": f"{path.stem}.npy"} for path in _files_in(images_dir, ".png")]
    return Annotation(samples, Meta(truth_reader="nyu_depth"))


@CONVERTERS.add()
def redweb(annotation_file: Path, data_dir: str | None = None) -> Annotation:
    """annotation_file has lines of: a picture, then its 8-bit map of relative depth"""
    samples = [{"input": picture, "depth": depth} for picture, depth in _pairs(annotation_file)]
    return Annotation(samples, Meta(truth_reader="redweb_depth"))
