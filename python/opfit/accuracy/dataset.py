"""Finds a job's samples, and reads their truth."""

from __future__ import annotations

import dataclasses
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from .annotation import checked, files_of, read_annotation, read_pickle, truth_kind
from .components import Step, coerce, portable_path
from .config import Job
from .converters.labels import meta_from, read_meta
from .data import Annotation, Boxes, Frame, Meta, Sample
from .errors import EvalError, blaming
from .options import Options
from .readers import READERS, TRUTH_READERS, ZERO_IS_A_DEPTH
from .text import read_yaml, write_whole


@dataclass
class Files:
    """Where a data set's files lie."""

    inputs: Path
    truths: Path
    truth_reader: Step | None

    def truth(self, frame: Frame) -> Any:
        kind = truth_kind(frame.sample)
        value = frame.sample[kind]
        if kind in ("label", "boxes"):
            return value if kind == "label" else Boxes.from_records(value)
        if self.truth_reader is None or not isinstance(value, str):
            return {key: np.array(part) for key, part in value.items()} if isinstance(value, dict) else np.array(value)
        truth = self.truth_reader(self.truths / portable_path(value), frame=frame)
        if kind == "depth" and self.truth_reader.name not in ZERO_IS_A_DEPTH:
            return np.where((truth > 0) & np.isfinite(truth), truth, np.nan)
        return truth


def _root(job: Job, options: Options) -> Path:
    if options.source:
        return Path(options.source).absolute()
    dataset = job.source.dataset
    named = (job.converter and job.converter.options.get("annotation_file")) or dataset.get("annotation")
    return (
        Path.cwd() if portable_path(named or dataset.get("data_source", ".")).exists() else job.source.findings.folder
    )


def _require_paths(job: Job, root: Path, folders: dict[str, Path], converter: Step | None) -> None:
    paths = folders | {key: v for key, v in (converter.options if converter else {}).items() if isinstance(v, Path)}
    if all(path.exists() for path in paths.values()):
        return
    lines = [f"the data set {job.source.dataset.get('name')} is incomplete. Under {root} (-s) it needs:"]
    for key, path in sorted(paths.items(), key=lambda item: item[1]):
        shown = path.relative_to(root) if path.is_relative_to(root) else path
        lines.append(f"  {'found  ' if path.exists() else 'missing'}  {shown}  ({key})")
    if converter and inspect.isfunction(converter.function) and converter.function.__doc__:
        lines.append(f"  {converter.name}: {' '.join(converter.function.__doc__.split())}.")
    raise EvalError("\n".join(lines))


def _stored_annotation(job: Job, root: Path, options: Options) -> Annotation | None:
    dataset, warnings = job.source.dataset, job.source.findings.warnings
    folders = [Path(options.annotations)] if options.annotations else [root, job.source.findings.folder, Path.cwd()]
    paths = [folder / portable_path(dataset["annotation"]) for folder in folders] if "annotation" in dataset else []
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        if job.converter is None:
            raise EvalError(f"cannot find the annotation {dataset.get('annotation')} in {folders[0]} (-a)")
        if options.annotations:
            warnings.append("-a is not used: it is for converted annotations, and raw labels are found under -s")
        return None
    if path.suffix.lower() == ".json":
        return read_annotation(path)
    if options.allow_pickle:
        annotation, meta = read_pickle(path), path.parent / portable_path(dataset.get("dataset_meta", ""))
        return Annotation(annotation.samples, read_meta(meta)) if meta.is_file() else annotation
    refusal = f"{path} is a pickle, and loading one can run code; --allow-pickle loads it"
    if job.converter is None:
        raise EvalError(f"{refusal}. `opfit eval --template annotation` shows the readable format")
    warnings.append(f"{refusal}. The annotation is converted afresh")
    return None


def _converted(converter: Step) -> Annotation:
    made = converter(frame=Frame())
    with blaming(f"converter {converter.name}"):
        if isinstance(made, Annotation):
            return Annotation(checked(made.samples), made.meta)
        return (
            Annotation(checked(made["samples"]), meta_from(made))
            if isinstance(made, dict)
            else Annotation(checked(made))
        )


def _subset(samples: list[Sample], dataset: dict[str, Any], options: Options) -> list[Sample]:
    if options.subset_file and not options.store_subset:
        names, by_name = read_yaml(Path(options.subset_file)), {tuple(files_of(one)): one for one in samples}
        with blaming(f"{options.subset_file} must list samples of the data set"):
            return checked(by_name[tuple(files_of({"input": name}))] for name in names)
    size = dataset.get("subsample_size") if options.subsample_size is None else options.subsample_size
    with blaming("the subsample"):
        text = str(len(samples) if size is None else size).strip()
        asked = coerce(text[:-1], float) * (len(samples) / 100) if text.endswith("%") else coerce(text, int)
        if not asked > 0:
            raise EvalError(f"its size must be above 0, not {size}")
        count = max(int(asked), 1)
        shuffle = coerce(dataset.get("shuffle", True), bool) if options.shuffle is None else options.shuffle
        if shuffle and count < len(samples):
            generator = np.random.RandomState(coerce(dataset.get("subsample_seed", 666), int))
            return [samples[index] for index in generator.choice(len(samples), count, replace=False)]
    return samples[:count]


def _require_files(samples: list[Sample], files: Files, with_truth: bool) -> None:
    paths = [files.inputs / portable_path(name) for sample in samples for name in files_of(sample)]
    truths = [sample[truth_kind(sample)] for sample in samples] if with_truth else []
    paths += [files.truths / portable_path(truth) for truth in truths if isinstance(truth, str)]
    if missing := [path for path in dict.fromkeys(paths) if not path.is_file()]:
        first = "".join(f"\n  {path}" for path in missing[:5])
        raise EvalError(
            f"{len(missing)} of the data set's {len(set(paths))} files are missing; check -s. Such as:{first}"
        )


def open_dataset(job: Job, options: Options, with_truth: bool = True) -> tuple[Annotation, Files]:
    dataset, root = job.source.dataset, _root(job, options)
    keys = ("data_source", "segmentation_masks_source", "additional_data_source")
    folders = {key: root / portable_path(dataset[key]) for key in keys if dataset.get(key)}
    annotation, converter = _stored_annotation(job, root, options), None
    if annotation is None and job.converter:
        attributes = Path(options.model_attributes or root)
        paths = {
            key: root / path if (root / path).exists() or not (attributes / path).exists() else attributes / path
            for key, path in job.converter.options.items()
            if isinstance(path, Path) or (":" in job.converter.name and key.endswith(("_file", "_dir")))
        }
        converter = dataclasses.replace(job.converter, options=job.converter.options | paths)
    _require_paths(job, root, folders, converter)
    annotation = _converted(converter) if converter else annotation
    assert annotation is not None

    meta: Meta = annotation.meta
    if not meta.labels and dataset.get("dataset_meta_file"):
        meta = read_meta(root / portable_path(dataset["dataset_meta_file"]))
    samples = _subset(annotation.samples, dataset, options)
    meta.is_whole_coco_file &= len(samples) == len(annotation.samples)
    if options.store_subset:
        listing = yaml.safe_dump([sample["input"] for sample in samples], sort_keys=False)
        write_whole(Path(options.subset_file or f"{dataset.get('name')}_subset_{len(samples)}.yml"), listing.encode())

    reader_name = meta.truth_reader or TRUTH_READERS.get(truth_kind(samples[0]))
    if reader_name and reader_name not in READERS.known:
        raise EvalError(f"opfit lacks the reader {reader_name}, which the annotation names")
    reader = job.truth_reader or (READERS.step(reader_name, job.source.findings) if reader_name else None)
    inputs = folders.get("data_source", root)
    files = Files(inputs, folders.get(keys[1]) or folders.get(keys[2]) or inputs, reader)
    _require_files(samples, files, with_truth)
    return Annotation(samples, meta), files
