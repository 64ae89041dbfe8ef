"""Reads a config into jobs: one for each launcher and data set of each of its models."""

from __future__ import annotations

import dataclasses
import inspect
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..files import PathLike
from .adapters import ADAPTERS
from .components import Findings, Kind, Numbers, Step, coerce
from .converters import CONVERTERS
from .converters.dense import COCOSNET_INPUTS
from .errors import EvalError, Unsupported, blaming, suggestion
from .metrics import METRICS, Metric
from .metrics.custom import UserFunction
from .options import Options
from .postprocessors import POSTPROCESSORS
from .preprocessors import PREPROCESSORS
from .readers import READERS
from .text import read_yaml

Entry = dict[str, Any]

INPUT_TYPES = ("INPUT", "CONST_INPUT", "IMAGE_INFO", "ORIG_IMAGE_INFO", "SCALE_FACTOR", "IGNORE_INPUT")
_INPUT_KEYS = ("name", "type", "value", "layout", "shape", "column", "reader", "preprocessing")
_LAUNCHER_KEYS = ("framework", "adapter", "model", "device", "tags", "backend", "inputs", "allow_reshape_input")
_DATASET_KEYS = (
    *("name", "data_source", "additional_data_source", "segmentation_masks_source", "annotation_conversion"),
    *("annotation", "dataset_meta", "dataset_meta_file", "reader", "truth_reader", "inputs", "preprocessing"),
    *("postprocessing", "metrics", "subsample_size", "subsample_seed", "shuffle"),
)
_VERDICT_KEYS = ("name", "presenter", "reference", "abs_threshold", "rel_threshold", "higher_is_better")
_NEED_A_CLASSIFIER = ("fid", "inception_score")


@dataclass
class Source:
    """One launcher with one data set, as the files have them."""

    name: str
    launcher: Entry
    dataset: Entry
    findings: Findings

    @property
    def framework(self) -> str:
        return framework_name(self.launcher.get("framework", "any"))


@dataclass
class InputRule:
    reader: Step | None
    preprocessing: list[Step]
    type: str = "INPUT"
    value: Any = None
    column: str | None = None
    layout: str | None = None
    shape: tuple[int, ...] | None = None

    @property
    def reads_pictures(self) -> bool:
        return self.reader is not None and self.reader.name.lower().endswith("_imread")


@dataclass
class MetricRule:
    name: str
    type: str
    metric: Metric
    as_vector: bool = False
    reference: dict[str, float] = field(default_factory=dict)  # by part; "" is the whole
    abs_threshold: float | None = None
    rel_threshold: float | None = None


@dataclass
class Job:
    source: Source
    converter: Step | None
    truth_reader: Step | None
    default_input: InputRule
    inputs: dict[str, InputRule]
    adapter: Step | None = None
    postprocessing: list[Step] = field(default_factory=list)
    metrics: list[MetricRule] = field(default_factory=list)


def framework_name(given: Any) -> str:
    name = str(given).lower()
    return {"dlsdk": "openvino", "onnxruntime": "onnx_runtime", "tflite": "tf_lite", "litert": "tf_lite"}.get(
        name, name
    )


def _entries(owner: Entry, key: str) -> list[Entry]:
    found = owner.get(key) or []
    found = [found] if isinstance(found, dict) else found
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise EvalError(f"`{key}` must be a list of entries with keys, not {found!r:.80}")
    return found


def _merged(entry: Entry, definitions: list[Entry], key: str) -> Entry:
    return next((base for base in definitions if base.get(key) == entry.get(key)), {}) | entry


def _undefined(dataset: Entry, definitions_file: Any, defined: list[Entry], folder: Path) -> str:
    name = dataset.get("name")
    if definitions_file:
        hint = suggestion(name, (str(entry.get("name")) for entry in defined))
        return f"the data set {name} has no annotation_conversion, here or in {definitions_file}{hint}"
    nearby = (above / part / "dataset_definitions.yml" for above in (folder, *folder.parents) for part in ("", "data"))
    found = next((path for path in nearby if path.is_file()), "dataset_definitions.yml")
    return f"the data set {name} is not defined: pass `-d {found}`, or give it an annotation_conversion"


def _plain_cocosnet(settings: Entry, source: Source) -> None:
    """Says in plain config what the zoo's evaluator does in code."""
    network = (settings.get("network_info") or {}).get("cocosnet_network") or {}
    listed = _entries(source.launcher, "inputs")
    names = [entry.get("name") for entry in listed]
    if len(names) != 3 or set(names) == set(COCOSNET_INPUTS):
        names = list(COCOSNET_INPUTS)
    if any("value" in entry for entry in listed):
        source.findings.warnings.append("the inputs' `value` patterns are not used: CoCosNet's inputs are fed by name")
    mask, image = (source.dataset.pop(key, None) for key in ("preprocessing_mask", "preprocessing_image"))
    inputs = zip(names, COCOSNET_INPUTS, (mask, image, mask), strict=True)
    source.launcher |= network
    source.launcher["inputs"] = [{"name": name, "column": role, "preprocessing": steps} for name, role, steps in inputs]


def read_sources(config: PathLike, options: Options) -> list[Source]:
    path = Path(config).absolute()
    whole = read_yaml(path)
    if not isinstance(whole, dict) or not (whole.get("models") or whole.get("evaluations")):
        raise EvalError(f"{config} needs a list of `models` or `evaluations`; `opfit eval --template config` shows one")
    if whole.get("version", 1) != 1:
        raise EvalError(f"{config} has version {whole['version']}; this opfit reads version 1")
    own_file = whole.get("global_definitions") and path.parent / str(whole["global_definitions"])
    definitions_file = options.definitions or os.environ.get("DEFINITIONS_FILE") or own_file
    definitions = read_yaml(Path(definitions_file)) if definitions_file else {}
    with blaming(str(definitions_file)):
        launchers, datasets = _entries(definitions, "launchers"), _entries(definitions, "datasets")

    sources = []
    with blaming(str(config)):
        for entry in _entries(whole, "models") + _entries(whole, "evaluations"):
            name, module = str(entry.get("name", path.stem)), entry.get("module")
            settings = (entry.get("module_config") or {}) if module else entry
            if not _entries(settings, "launchers") or not _entries(settings, "datasets"):
                raise EvalError(f"{name} needs `launchers` and `datasets`")
            for launcher in _entries(settings, "launchers"):
                for dataset in _entries(settings, "datasets"):
                    found = Findings(path.parent)
                    found.note_unused(whole, ("models", "evaluations", "global_definitions", "version"), path.name)
                    found.note_unused(settings, ("name", "launchers", "datasets", "network_info"), name)
                    source = Source(
                        name, _merged(launcher, launchers, "framework"), _merged(dataset, datasets, "name"), found
                    )
                    if not source.dataset.keys() & {"annotation_conversion", "annotation"}:
                        found.errors.append(_undefined(dataset, definitions_file, datasets, path.parent))
                    if str(module).endswith(".CocosnetEvaluator"):
                        _plain_cocosnet(settings, source)
                    elif module:
                        found.lacks[f"evaluator {module}"] = ""
                    sources.append(source)
    return sources


def _steps(kind: Kind, entries: Any, findings: Findings) -> list[Step]:
    listed = entries if isinstance(entries, list) else [entries] if entries else []
    return [step for entry in listed if (step := kind.step(entry, findings))]


def _step(kind: Kind, entry: Any, findings: Findings) -> Step | None:
    return kind.step(entry, findings) if entry else None


def _input_rules(source: Source, default: InputRule) -> dict[str, InputRule]:
    merged: dict[str, Entry] = {}
    for entry in _entries(source.launcher, "inputs") + _entries(source.dataset, "inputs"):
        if "name" not in entry:
            raise EvalError("each of `inputs` needs the `name` of one of the model's inputs")
        merged.setdefault(str(entry["name"]), {}).update(entry)
    rules, findings = {}, source.findings
    for name, entry in merged.items():
        findings.note_unused(entry, _INPUT_KEYS, f"input {name}")
        rule = rules[name] = dataclasses.replace(default, value=entry.get("value"), column=entry.get("column"))
        rule.type, rule.layout = str(entry.get("type", "INPUT")).upper(), entry.get("layout", default.layout)
        if rule.type not in INPUT_TYPES:
            findings.lacks[f"input type {rule.type}"] = suggestion(rule.type, INPUT_TYPES)
        if rule.type == "INPUT" and rule.value is not None:
            rule.value = re.compile(str(rule.value))
        if "shape" in entry:
            rule.shape = tuple(map(int, coerce(entry["shape"], Numbers)))
        if "reader" in entry:
            rule.reader = READERS.step(entry["reader"], findings)
        if "preprocessing" in entry:
            rule.preprocessing = _steps(PREPROCESSORS, entry["preprocessing"], findings)
    return rules


def _metric_rule(entry: Entry, findings: Findings) -> MetricRule | None:
    if entry.get("type") in _NEED_A_CLASSIFIER:
        findings.warnings.append(
            f"the metric {entry['type']} is left out: it needs a second model, an Inception v3 classifier, "
            "which opfit does not run. The other metrics need none"
        )
        return None
    step = METRICS.step({key: entry[key] for key in entry if key not in _VERDICT_KEYS}, findings)
    if step is None:
        return None
    metric: Any = step.function(**step.options) if inspect.isclass(step.function) else UserFunction(step)
    metric.higher_is_better = coerce(entry.get("higher_is_better", metric.higher_is_better), bool)
    rule = MetricRule(str(entry.get("name", step.name.rpartition(":")[2])), step.name, metric)
    rule.as_vector, reference = entry.get("presenter") == "print_vector", entry.get("reference")
    if reference is not None:
        given = reference if isinstance(reference, dict) else {"": reference}
        rule.reference = {str(part): coerce(value, float) for part, value in given.items()}
    rule.abs_threshold, rule.rel_threshold = (
        coerce(entry[key], float) if key in entry else None for key in ("abs_threshold", "rel_threshold")
    )
    return rule


def _add_scoring(job: Job, options: Options) -> None:
    launcher, dataset, findings = job.source.launcher, job.source.dataset, job.source.findings
    job.adapter = _step(ADAPTERS, launcher.get("adapter"), findings)
    job.postprocessing = _steps(POSTPROCESSORS, dataset.get("postprocessing"), findings)
    listed = dataset.get("metrics")
    if isinstance(listed, list):
        dataset["metrics"] = [{"type": entry} if isinstance(entry, str) else entry for entry in listed]
    for entry in _entries(dataset, "metrics"):
        if "threshold" in entry and "reference" in entry and not re.match(r"coco_|delta$|.*:", str(entry.get("type"))):
            entry = {"abs_threshold" if key == "threshold" else key: value for key, value in entry.items()}
        if rule := _metric_rule(entry, findings):
            job.metrics.append(rule)
            metric: Any = rule.metric
            if options.standard and not getattr(metric, "standard", True):
                job.metrics.append(
                    MetricRule(f"{rule.name}@standard", rule.type, dataclasses.replace(metric, standard=True))
                )
    if not findings.lacks and not findings.errors:
        findings.errors += [] if job.adapter else [f"the launcher of {job.source.name} needs an `adapter`"]
        findings.errors += [] if job.metrics else [f"the data set {dataset.get('name')} needs `metrics`"]


def _job(source: Source, options: Options, inputs_only: bool) -> Job:
    dataset, findings = source.dataset, source.findings
    findings.note_unused(source.launcher, _LAUNCHER_KEYS, f"launcher {source.framework}")
    findings.note_unused(dataset, _DATASET_KEYS, f"data set {dataset.get('name')}")
    default = InputRule(
        READERS.step(dataset.get("reader") or "opencv_imread", findings),
        _steps(PREPROCESSORS, dataset.get("preprocessing"), findings),
        layout=options.layout,
    )
    converter = _step(CONVERTERS, dataset.get("annotation_conversion"), findings)
    truth_reader = _step(READERS, dataset.get("truth_reader"), findings)
    job = Job(source, converter, truth_reader, default, _input_rules(source, default))
    if not inputs_only:
        _add_scoring(job, options)
    return job


def announce_warnings(jobs: list[Job], options: Options) -> list[str]:
    found = list(dict.fromkeys(warning for job in jobs for warning in job.source.findings.warnings))
    for warning in found:
        if options.on_warning:
            options.on_warning(warning)
    return found


def make_jobs(config: PathLike, sources: list[Source], options: Options, inputs_only: bool = False) -> list[Job]:
    """Raises one error that names all that is lacking or wrong."""
    with blaming(str(config)):
        jobs = [_job(source, options, inputs_only) for source in sources]
    lacks = {what: hint for source in sources for what, hint in source.findings.lacks.items()}
    problems = [f"opfit lacks the {what}{hint}" for what, hint in lacks.items()]
    problems += dict.fromkeys(error for source in sources for error in source.findings.errors)
    if problems:
        if not lacks:
            announce_warnings(jobs, options)  # a misspelt key may be the cause
        message = "\n  ".join([f"{config} cannot be used:", *problems])
        raise Unsupported(message, tuple(lacks)) if lacks else EvalError(message)
    return jobs


def check_config(config: PathLike, **options: Any) -> list[str]:
    """Loads a config without model or data, and returns its warnings. Raises Unsupported with what opfit lacks."""
    settings = Options(**options)
    return announce_warnings(make_jobs(config, read_sources(config, settings), settings), settings)
