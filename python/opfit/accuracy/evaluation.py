"""Runs jobs: reader, preprocessing, model, adapter, postprocessing, metrics."""

from __future__ import annotations

import copy
import dataclasses
import functools
import threading
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..cluster import ClusterError, spread
from ..files import PathLike
from .annotation import files_of, truth_kind
from .config import Job, MetricRule, announce_warnings, make_jobs, read_sources
from .data import Annotation, Array, Frame, Meta, Sample
from .dataset import Files, open_dataset
from .errors import EvalError, blaming, described
from .feeding import Feeder
from .metrics import Score
from .metrics.custom import UserFunction, as_npz
from .metrics.distances import WithSpread
from .model import Model, ModelFile
from .options import Options
from .results import Measurement, Report, Run
from .selection import asked_for, with_models
from .text import write_whole

SAMPLES_PER_TASK = 8

Inputs = tuple[dict[str, Array], Frame, dict[str, list[str]]]  # as Feeder.tensors gives them
Numbered = list[tuple[int, Sample]]

_loaded = threading.local()  # a runtime serves one thread, and outlives a task


@dataclass
class Scorer:
    """All that a worker needs to measure samples."""

    job: Job
    model_file: ModelFile
    feeder: Feeder
    files: Files
    meta: Meta
    allow_pickle: bool
    dump_folder: Path | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def model(self) -> Model:
        if getattr(_loaded, "token", None) != self.token:
            _loaded.model, _loaded.token = Model(self.model_file), self.token
        model: Model = _loaded.model
        return model

    def inputs(self, sample: Sample) -> Inputs:
        with np.errstate(all="ignore"):
            return self.feeder.tensors(Frame(sample, self.meta, self.allow_pickle))

    def _inputs_ahead(self, samples: Sequence[Sample]) -> Generator[Callable[[], Inputs], None, None]:
        """For each sample, a function that gives its inputs. A thread prepares the next while the model runs."""
        if self.feeder.runs_user_code():  # which need not be safe in a thread
            yield from (functools.partial(self.inputs, sample) for sample in samples)
            return
        with ThreadPoolExecutor(1) as thread:
            ready = thread.submit(self.inputs, samples[0])
            for sample in samples[1:]:
                current, ready = ready, thread.submit(self.inputs, sample)
                yield current.result
            yield ready.result

    def measure(
        self, sample: Sample, inputs: Callable[[], Inputs], story: list[str], dump: Path | None = None
    ) -> list[Any]:
        assert self.job.adapter is not None
        model = self.model()
        with blaming(f"sample {files_of(sample)[0]}"), np.errstate(all="ignore"):
            tensors, frame, traces = inputs()
            story += [f"{step} -> input {name} {described(tensors[name])}" for name in traces for step in traces[name]]
            outputs = model.run(tensors)
            truth, prediction = self.files.truth(frame), self.job.adapter(outputs, frame=frame)
            for step in self.job.postprocessing:
                truth, prediction = step(truth, prediction, frame=frame)
            story.append(f"output {described(outputs)} -> {self.job.adapter.name} -> {described(prediction)}")
            story.append(f"truth {sample[truth_kind(sample)]!s:.80} -> {described(truth)}")
            if dump:
                write_whole(dump, as_npz(truth, prediction, files_of(sample)))
            return [_measured(rule, truth, prediction, frame) for rule in self.job.metrics]

    def measure_each(self, numbered: Numbered) -> Iterator[list[Any]]:
        folder = self.dump_folder
        with closing(self._inputs_ahead([sample for _, sample in numbered])) as ahead:
            for (index, sample), inputs in zip(numbered, ahead, strict=True):
                yield self.measure(sample, inputs, [], folder and folder / f"{index:06}.npz")

    def __call__(self, numbered: Numbered) -> list[list[Any]]:
        return list(self.measure_each(numbered))


def _measured(rule: MetricRule, truth: Any, prediction: Any, frame: Frame) -> Any:
    if isinstance(rule.metric, UserFunction):  # it may change its arguments, and names itself in errors
        return rule.metric.measure(copy.deepcopy(truth), copy.deepcopy(prediction), frame)
    with blaming(f"metric {rule.name}"):
        return rule.metric.measure(truth, prediction, frame)


@dataclass
class Plan:
    scorer: Scorer
    annotation: Annotation
    model_index: int


def _plans(config: PathLike, models: Sequence[PathLike], options: Options, inputs_only: bool = False) -> list[Plan]:
    """Checks the config, then the models, then the data."""
    chosen = []
    for index, model in enumerate([Path(model) for model in models] or [None]):
        sources = asked_for(read_sources(config, options), options)
        try:
            chosen += [(index, source, path) for source, path in with_models(sources, model)]
        except EvalError:
            make_jobs(config, sources, options, inputs_only)  # what the config lacks comes first
            raise
    jobs, plans = make_jobs(config, [source for _, source, _ in chosen], options, inputs_only), []
    for job, (index, source, path) in zip(jobs, chosen, strict=True):
        annotation, files = open_dataset(job, options, with_truth=not inputs_only)
        kind = truth_kind(annotation.samples[0])
        if unfit := [rule for rule in job.metrics if kind not in rule.metric.truths]:
            raise EvalError(
                f"the metric {unfit[0].name} needs {' or '.join(unfit[0].metric.truths)} as truth, not {kind}"
            )
        file = ModelFile.inspected(path, source.framework, options.on)
        feeder = Feeder.of(job, file.inputs, files.inputs, path.suffix.lower() == ".tflite")
        plans.append(Plan(Scorer(job, file, feeder, files, annotation.meta, options.allow_pickle), annotation, index))
    return plans


def _judged(measurement: Measurement, reference: float | None, rule: MetricRule) -> Measurement:
    measurement.reference = reference
    if reference is not None and rule.abs_threshold is not None:
        error = abs(measurement.value - reference)
        relative = rule.rel_threshold is None or not reference or error < rule.rel_threshold * abs(reference)
        measurement.passed = error < rule.abs_threshold and relative
        measurement.abs_threshold, measurement.rel_threshold = rule.abs_threshold, rule.rel_threshold
    return measurement


def _measurements(rule: MetricRule, score: Score, options: Options) -> list[Measurement]:
    metric, references = rule.metric, {} if options.ignore_metric_reference else rule.reference
    standard, plain = getattr(metric, "standard", True), float(score.value)
    mixed = isinstance(metric, WithSpread) and not standard and not rule.as_vector
    value = float(np.mean(list(score.parts.values()))) if mixed else plain
    standard = standard or (isinstance(metric, WithSpread) and rule.as_vector and not metric.higher_is_better)
    whole = Measurement(rule.name, rule.type, value, metric.unit, metric.higher_is_better, score.parts)
    whole.is_standard, whole.plain_value = standard, plain
    parts = [
        _judged(
            dataclasses.replace(whole, name=f"{rule.name}@{name}", value=part, parts={}, is_part=True),
            references.get(name),
            rule,
        )
        for name, part in score.parts.items()
        if rule.as_vector or mixed or name in references
    ]
    return [_judged(whole, references.get("", None if "mean" in score.parts else references.get("mean")), rule), *parts]


def _first_look(plan: Plan) -> Run:
    scorer, source, samples = plan.scorer, plan.scorer.job.source, plan.annotation.samples
    runtime, dataset = scorer.model().runtime, str(source.dataset.get("name", ""))
    run = Run(source.name, str(scorer.model_file.path), source.framework, runtime, dataset, len(samples))
    scorer.measure(samples[0], functools.partial(scorer.inputs, samples[0]), run.first_sample)
    return run


def _measured_rows(plan: Plan, cluster: str | None) -> Iterator[list[Any]]:
    numbered = list(enumerate(plan.annotation.samples))
    if cluster is None:
        yield from plan.scorer.measure_each(numbered)
        return
    tasks = [numbered[start : start + SAMPLES_PER_TASK] for start in range(0, len(numbered), SAMPLES_PER_TASK)]
    try:
        for done in spread(plan.scorer, tasks, cluster):
            yield from done
    except ClusterError as error:
        raise EvalError(str(error)) from error


def _scored(plan: Plan, options: Options) -> list[Measurement]:
    title, count = plan.scorer.model_file.path.name, len(plan.annotation.samples)
    each = _measured_rows(plan, options.cluster)
    rows = list(tqdm(each, total=count, desc=title, unit="sample", leave=False, disable=not options.progress))
    measurements = []
    for rule, measured in zip(plan.scorer.job.metrics, zip(*rows, strict=True), strict=True):
        with blaming(f"metric {rule.name}"), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            measurements += _measurements(rule, rule.metric.summarize(list(measured), plan.annotation.meta), options)
    return measurements


def evaluate(config: PathLike, *models: PathLike, dry_run: bool = False, **options: Any) -> Report:
    """Scores each model as the config says. `options` are the fields of Options. Raises EvalError."""
    settings = Options(**options)
    plans = _plans(config, models, settings)
    report = Report([], announce_warnings([plan.scorer.job for plan in plans], settings))
    report.runs = [_first_look(plan) for plan in reversed(plans)][::-1]  # the first model stays loaded
    if dry_run:
        return report
    for number, (plan, run) in enumerate(zip(plans, report.runs, strict=True), 1):
        if settings.dump_predictions:
            plan.scorer.dump_folder = Path(settings.dump_predictions, str(number) if plans[1:] else "").absolute()
        run.metrics = _scored(plan, settings)
    by_model = [
        [run for plan, run in zip(plans, report.runs, strict=True) if plan.model_index == at]
        for at in range(len(models))
    ]
    for runs in by_model[1:]:
        report.pairs += [
            (first, other) for first, other in zip(by_model[0], runs, strict=False) if first.dataset == other.dataset
        ]
    return report


def _fed_inputs(plan: Plan) -> Iterator[dict[str, Array]]:
    for sample in plan.annotation.samples:
        with blaming(f"sample {files_of(sample)[0]}"):
            tensors = plan.scorer.inputs(sample)[0]
        yield tensors


def calibration_samples(config: PathLike, model: PathLike, **options: Any) -> Iterator[dict[str, Array]]:
    """The model's inputs by name, for each sample; `subsample_size` limits them. Needs no adapter or metric."""
    settings = Options(**options)
    plans = _plans(config, [model], settings, inputs_only=True)
    announce_warnings([plan.scorer.job for plan in plans], settings)
    return _fed_inputs(plans[0])


def converted_annotation(config: PathLike, options: Options) -> Annotation:
    """That of the config's first data set."""
    jobs = make_jobs(config, asked_for(read_sources(config, options), options)[:1], options, inputs_only=True)
    annotation, _ = open_dataset(jobs[0], options)
    announce_warnings(jobs, options)
    return annotation
