"""Converters for plain lists of files."""

from __future__ import annotations

from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from ..components import numbers
from ..data import TRUTH_KINDS, Annotation, Meta, Sample
from ..errors import EvalError, blaming
from ..text import names_file, read_json, read_lines, read_rows, whole_number, without_titles
from .labels import CONVERTERS, base_name, numbered, read_meta


def _class_names(labels_file: Path | None, dataset_meta_file: Path | None, has_background: bool = False) -> Meta:
    if dataset_meta_file:
        return read_meta(dataset_meta_file, has_background)
    return numbered((line.strip() for _, line in read_lines(labels_file)), has_background) if labels_file else Meta()


@CONVERTERS.add()
def imagenet(
    annotation_file: Path,
    has_background: bool = False,
    labels_file: Path | None = None,
    dataset_meta_file: Path | None = None,
    images_dir: str | None = None,
) -> Annotation:
    """annotation_file has a line for each picture: its file name, then the number of its class"""
    samples: list[Sample] = []
    for line, fields in without_titles(read_rows(annotation_file)):
        if len(fields) < 2 or fields[-2].isdigit():
            raise EvalError(f"{annotation_file}, line {line}: needs a file name and one class, but has {fields}")
        label = whole_number(fields[-1], annotation_file, line)
        samples.append({"input": base_name(" ".join(fields[:-1])), "label": label + has_background})
    return Annotation(samples, _class_names(labels_file, dataset_meta_file, has_background))


def _table(path: Path) -> list[tuple[int, dict[str, Any]]]:
    if path.suffix.lower() == ".json":
        entries = read_json(path)
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise EvalError(f"{path} must be a list of objects, one for each sample")
        return list(enumerate(entries, 1))
    rows = read_rows(path)
    body = without_titles(rows)
    if len(body) == len(rows):
        raise EvalError(f"{path} needs a line of column names, and below it the files of each sample")
    columns = rows[-len(body) - 1][1]
    for line, fields in body:
        if len(fields) > len(columns) or len(set(columns)) != len(columns):
            raise EvalError(f"{path}, line {line}: has {len(fields)} fields, but the columns are {', '.join(columns)}")
    return [(line, dict(zip_longest(columns, fields, fillvalue=""))) for line, fields in body]


@CONVERTERS.add()
def file_list(
    annotation_file: Path,
    truth: str | None = None,
    kind: Literal["label", "boxes", "mask", "depth", "picture", "values"] | None = None,
    labels_file: Path | None = None,
    dataset_meta_file: Path | None = None,
) -> Annotation:
    """annotation_file is a CSV, or a JSON list of objects, with a column for each input and one for the truth"""
    samples: list[Sample] = []
    table = _table(annotation_file)
    of_files = {name for _, row in table for name, value in row.items() if names_file(value)}  # others are remarks
    for line, row in table:
        columns = {name.lower(): name for name in row}
        kinds = [name for name in columns if name in TRUTH_KINDS]
        column = truth.lower() if truth else kinds[0] if len(kinds) == 1 else None
        if column is None or column not in columns or (kind or column) not in TRUTH_KINDS:
            raise EvalError(
                f"{annotation_file} has the columns {', '.join(row)}; say which is the `truth`, "
                f"and its `kind`: {', '.join(TRUTH_KINDS)}"
            )
        value = row.pop(columns[column])
        if (kind or column) == "label":
            value = whole_number(str(value), annotation_file, line)
        elif (kind or column) == "values" and not str(value).lower().endswith((".npy", ".npz")):
            with blaming(f"{annotation_file}, line {line}"):
                value = list(numbers(value))
            if len(value) > 1 and annotation_file.suffix.lower() != ".json":
                raise EvalError(f"{annotation_file}, line {line}: needs one number with a decimal point, or a .npy")
        files = {name: file for name, file in row.items() if name in of_files}
        if (value in ("", []) and (kind or column) != "boxes") or not all(files.values()):
            raise EvalError(f"{annotation_file}, line {line}: a field is empty")
        samples.append({"input": files, kind or column: value})
    return Annotation(samples, _class_names(labels_file, dataset_meta_file))


@CONVERTERS.add()
def multi_feature_regression(
    data_dir: Path, input_suffix: str = "in.npy", reference_suffix: str = "out.npy", prefix: str = ""
) -> Annotation:
    """data_dir has pairs of files, NAMEin.npy and NAMEout.npy, each a dictionary of arrays"""
    names = sorted(path.name for path in data_dir.glob(f"{prefix}*{input_suffix}"))
    return Annotation([{"input": name, "values": name.removesuffix(input_suffix) + reference_suffix} for name in names])


def _clip_frames(clip: range, video: range, step: int, count: int) -> list[int]:
    span = step * count
    if len(video) < span:
        frames = [index * step for index in range(max(len(video) // step, 1))]
        spare = count - len(frames)
        return frames[:1] * (spare // 2) + frames + frames[-1:] * (spare - spare // 2)
    start = min(video.stop - span, clip.start) if len(clip) < span else (clip.start + clip.stop - span + 1) // 2
    return list(range(start, start + span, step))


@CONVERTERS.add()
def continuous_clip_action_recognition(
    annotation_file: Path, data_dir: str = "", out_fps: float = 15, clip_length: int = 16, img_prefix: str = "img_"
) -> Annotation:
    """annotation_file has lines of: folder, class, the clip's start and end, the video's start and end, frame rate"""
    samples: list[Sample] = []
    for line, fields in read_rows(annotation_file):
        if len(fields) != 7:
            raise EvalError(f"{annotation_file}, line {line}: has {len(fields)} fields, not 7")
        label, *ends = (whole_number(field, annotation_file, line) for field in fields[1:6])
        step = max(round(float(fields[6]) / out_fps), 1)
        frames = _clip_frames(range(*ends[:2]), range(*ends[2:]), step, clip_length)
        samples.append({"input": [f"{fields[0]}/{img_prefix}{frame + 1:05d}.jpg" for frame in frames], "label": label})
    return Annotation(samples)
