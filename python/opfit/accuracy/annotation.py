"""Annotation files: opfit's own JSON, and Accuracy Checker's pickles."""

from __future__ import annotations

import io
import json
import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from .converters.labels import meta_from
from .data import TRUTH_KINDS, Annotation, Boxes, Sample
from .errors import EvalError, blaming
from .text import read_bytes, read_json, write_whole

VERSION = 1


def truth_kind(sample: Sample) -> str:
    return next(kind for kind in TRUTH_KINDS if kind in sample)


def files_of(sample: Sample) -> list[str]:
    given = sample["input"]
    return list(given.values()) if isinstance(given, dict) else given if isinstance(given, list) else [given]


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()


def checked(samples: Any) -> list[Sample]:
    """As plain JSON values, whatever a user's converter made them of."""
    plain: list[Sample] = json.loads(json.dumps(list(samples), default=_plain))
    if not plain:
        raise EvalError("there are no samples")
    for number, sample in enumerate(plain, 1):
        with blaming(f"sample {number}"):
            kinds = [kind for kind in TRUTH_KINDS if isinstance(sample, dict) and kind in sample]
            if len(kinds) != 1 or not sample.get("input") or kinds[0] not in plain[0]:
                raise EvalError(f"needs `input`, and the same one of {', '.join(TRUTH_KINDS)} as every other sample")
            if not all(isinstance(name, str) for name in files_of(sample)):
                raise EvalError("`input` must be a file's name, a list of them, or one for each input's name")
            if isinstance(sample.get("label"), float) and sample["label"].is_integer():
                sample["label"] = int(sample["label"])
            if "label" in sample and (type(sample["label"]) is not int or sample["label"] < 0):
                raise EvalError(f"the label is {sample['label']!r}, not a whole number from 0")
            if "boxes" in sample:
                Boxes.from_records(sample["boxes"])
    return plain


def read_annotation(path: Path) -> Annotation:
    whole = read_json(path)
    with blaming(str(path)):
        if not isinstance(whole, dict) or whole.get("version") != VERSION or "samples" not in whole:
            raise EvalError(f'needs "version": {VERSION} and "samples"; `opfit eval --template annotation` shows one')
        meta = meta_from(whole)
        meta.truth_reader, meta.is_whole_coco_file = whole.get("truth_reader"), whole.get("whole_coco_file", False)
        return Annotation(checked(whole["samples"]), meta)


def write_annotation(path: Path, annotation: Annotation) -> None:
    meta = annotation.meta
    head = {
        "version": VERSION,
        "label_map": meta.labels or None,
        "background_label": meta.background,
        "segmentation_colors": meta.colors or None,
        "truth_reader": meta.truth_reader,
        "whole_coco_file": meta.is_whole_coco_file or None,
    }
    lines = [f'  "{key}": {json.dumps(value)},\n' for key, value in head.items() if value is not None]
    samples = ",\n".join(f"    {json.dumps(sample)}" for sample in annotation.samples)
    write_whole(path, ("{\n" + "".join(lines) + f'  "samples": [\n{samples}\n  ]\n}}\n').encode())


class _Stored:
    """Stands in for any of Accuracy Checker's classes, which need not be installed."""

    def __new__(cls, *arguments: Any) -> _Stored:
        return super().__new__(cls)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return type(name, (_Stored,), {}) if "accuracy_checker" in module else super().find_class(module, name)


def _sample_from(stored: Any) -> Sample:
    kind = type(stored).__name__
    if kind == "ClassificationAnnotation":
        return {"input": stored.identifier, "label": int(stored.label)}
    if kind != "DetectionAnnotation":
        raise EvalError(f"holds a {kind}; opfit reads pickled classes and boxes only, so use annotation_conversion")
    corners = np.stack([stored.x_mins, stored.y_mins, stored.x_maxs, stored.y_maxs], axis=-1)
    difficult, crowd = stored.metadata.get("difficult_boxes", ()), stored.metadata.get("iscrowd", [0] * len(corners))
    boxes = [
        {"box": box, "label": int(stored.labels[at]), "difficult": at in difficult, "crowd": bool(crowd[at])}
        for at, box in enumerate(corners)
    ]
    return {"input": stored.identifier, "boxes": boxes}


def read_pickle(path: Path) -> Annotation:
    contents = read_bytes(path)
    stream, samples = io.BytesIO(contents), []
    with blaming(str(path)):
        while stream.tell() < len(contents):
            stored = _Unpickler(stream).load()
            if type(stored).__name__ != "DatasetConversionInfo":
                samples.append(_sample_from(stored))
        return Annotation(checked(samples))
