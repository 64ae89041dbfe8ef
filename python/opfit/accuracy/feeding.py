"""Turns a sample's files into the tensors that a model takes."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .adapters.outputs import bare_name
from .annotation import files_of
from .components import coerce, portable_path
from .config import InputRule, Job
from .data import Array, Frame
from .errors import EvalError, blaming, described, shape_text
from .model import Port


@dataclass
class Feeder:
    ports: list[Port]
    rules: dict[str, InputRule]  # for every port, in the config's order
    folder: Path
    may_reshape: bool
    prefers_channels_last: bool

    @classmethod
    def of(cls, job: Job, ports: list[Port], folder: Path, prefers_channels_last: bool = False) -> Feeder:
        rules, names = {}, {bare_name(port.name): port.name for port in ports}
        for name, rule in job.inputs.items():
            if bare_name(name) in names:
                rules[names[bare_name(name)]] = rule
            elif len(ports) == len(job.inputs) == 1:
                job.source.findings.warnings.append(f"the config's input {name} is taken for {ports[0].name}")
                rules[ports[0].name] = rule
            else:
                raise EvalError(f"the config names the input {name}, but the model has {', '.join(names.values())}")
        rules |= {port.name: job.default_input for port in ports if port.name not in rules}
        may_reshape = coerce(job.source.launcher.get("allow_reshape_input", False), bool)
        return cls(ports, rules, folder, may_reshape, prefers_channels_last)

    def runs_user_code(self) -> bool:
        steps = [step for rule in self.rules.values() for step in (rule.reader, *rule.preprocessing)]
        return any(step is not None and ":" in step.name for step in steps)

    def _files(self, name: str, frame: Frame, fed: list[str]) -> list[str]:
        rule, given, files = self.rules[name], frame.sample["input"], files_of(frame.sample)
        if isinstance(given, dict):
            columns = {bare_name(key).lower(): file for key, file in given.items()}
            if (column := bare_name(str(rule.column or name)).lower()) in columns:
                return [columns[column]]
        if len(files) == 1 and rule.column is None:
            return files
        if rule.value is not None:
            if matching := [file for file in files if rule.value.match(file)]:
                return matching[:1]
            raise EvalError(f"the pattern {rule.value.pattern} matches the start of none of {', '.join(files)}")
        if isinstance(given, list) and len(fed) == 1:
            return files  # the frames of a clip
        raise EvalError(f"has no file among {given}; name the columns as the inputs, or give it `column` or `value`")

    def _read(self, name: str, file: str, frame: Frame, shares_file: bool) -> Array:
        rule = self.rules[name]
        assert rule.reader is not None
        with blaming(file):
            data = rule.reader(self.folder / portable_path(file), frame=frame)
        if not isinstance(data, dict):
            if shares_file and sum(other is rule or other == rule for other in self.rules.values()) > 1:
                raise EvalError("the model has several inputs, but the sample one file; see `inputs` and file_list")
            return np.asarray(data)
        keys = [key for key in data if rule.value.match(f"{file}.{key}")] if rule.value else [name] * (name in data)
        if not keys and len(data) != 1:
            raise EvalError(f"none of the arrays in {file} is for this input: {', '.join(data)}")
        return np.asarray(data[keys[0] if keys else next(iter(data))])

    def _arranged(self, data: Array, port: Port, rule: InputRule, frame: Frame) -> Array:
        """With a batch axis, and the channels where the model has them."""
        wanted = dataclasses.replace(port, shape=rule.shape or port.shape)
        is_picture = rule.reads_pictures
        data = data[..., None] if data.ndim == 2 and (is_picture or len(wanted.shape or ()) == 4) else data
        last = [data[None], data] if is_picture else [data, data[None]]
        first = [np.moveaxis(data, -1, 0)[None], np.moveaxis(data, -1, 0)] if data.ndim >= 3 else []
        layout = str(rule.layout or "").upper().replace("T", "D")
        if layout and first and sorted(layout.lstrip("N")) == sorted("DHWC"[-data.ndim :]):
            moved = data.transpose(["DHWC"[-data.ndim :].index(axis) for axis in layout.lstrip("N")])
            choices = [moved[None], moved]
            last = choices if layout.endswith("C") else []
        elif layout and is_picture:
            raise EvalError(f"the layout {rule.layout} does not suit {described(data)}")
        else:
            choices = first + last if is_picture and not self.prefers_channels_last else last + first
            choices += [data[None, ..., 0]] if data.ndim == 3 and data.shape[2] == 1 else []
        fitting = [choice for choice in choices if wanted.accepts(choice.shape)]
        if not fitting and self.may_reshape and wanted.shape:
            alike = [choice for choice in choices if choice.ndim == len(wanted.shape)]
            fitting = sorted(alike, key=lambda choice: np.count_nonzero(np.subtract(choice.shape, wanted.shape or ())))
        if not fitting:
            raise EvalError(f"the model takes {wanted}, but preprocessing gives {shape_text(choices[0].shape)}")
        frame.channels_last = any(fitting[0] is choice for choice in last)
        if data.ndim >= 3:
            frame.input_size = data.shape[-3:-1]
        return fitting[0]

    def _prepared(self, port: Port, frame: Frame, fed: list[str], trace: list[str]) -> Array:
        rule, parts, were_bytes = self.rules[port.name], [], False
        for file in self._files(port.name, frame, fed):
            data = self._read(port.name, file, frame, len(files_of(frame.sample)) == 1 and len(fed) > 1)
            height, width = (*data.shape, 1, 1)[:2]
            frame.size, were_bytes = (height, width), data.dtype == np.uint8
            steps = [f"{self.folder / file} {described(data)}"]
            for step in rule.preprocessing:
                with blaming(file):
                    data = np.asarray(step(data, frame=frame))
                steps.append(f"{step.name} {described(data)}")
            parts.append(data)
            trace.append(" -> ".join(steps))
        data = self._arranged(parts[0] if len(parts) == 1 else np.stack(parts), port, rule, frame)
        return _stored(data, port, were_bytes and rule.reads_pictures and not frame.normalized)

    def tensors(self, frame: Frame) -> tuple[dict[str, Array], Frame, dict[str, list[str]]]:
        """The inputs, the frame of the first of them, and the steps that each took."""
        ports, tensors, frames = {port.name: port for port in self.ports}, {}, []
        traces: dict[str, list[str]] = {name: [] for name in self.rules}
        fed = [name for name, rule in self.rules.items() if rule.type == "INPUT"]
        for name in fed:
            frames.append(dataclasses.replace(frame))
            with blaming(f"input {name}"):
                tensors[name] = self._prepared(ports[name], frames[-1], fed, traces[name])
        first = frames[0] if frames else frame
        for name, rule in self.rules.items():
            if name not in tensors:
                with blaming(f"input {name}"):
                    tensors[name] = _stored(_given(rule, ports[name], first), ports[name], False)
                traces[name].append(rule.type)
        return tensors, first, traces


def _given(rule: InputRule, port: Port, frame: Frame) -> Array:
    shape = [max(size, 1) for size in port.shape or ()]
    if rule.type == "IGNORE_INPUT":
        return np.zeros(shape)
    if rule.type == "CONST_INPUT":
        value = np.array(rule.value, np.float64)
        return (
            value
            if port.accepts(value.shape)
            else np.full(shape, value.item())
            if value.size == 1
            else value.reshape(shape)
        )
    facts: dict[str, Any] = {
        "IMAGE_INFO": (*(frame.resized or frame.size), 1),
        "ORIG_IMAGE_INFO": (*frame.size, 1),
        "SCALE_FACTOR": frame.scale[1::-1],
    }
    return np.array(facts[rule.type][: (port.shape or (3,))[-1] % 4]).reshape(
        [1] * (len(port.shape or "12") - 1) + [-1]
    )


def _stored(data: Array, port: Port, are_bytes: bool) -> Array:
    """A picture's bytes are stored values already, unless the input's scale says that it takes them as real ones."""
    kind = np.dtype(port.type)
    if kind.kind in "iu" and (data.dtype != kind or are_bytes):
        limits = np.iinfo(kind)
        if are_bytes and kind.itemsize == 1 and (port.scale or 0) < 0.25 and (data == np.rint(data)).all():
            data = data.astype(np.int16) + limits.min
        elif port.scale is not None:
            data = (np.rint(data / port.scale) + port.zero_point).clip(limits.min, limits.max)
        if (data != np.rint(data)).any() or data.min() < limits.min or data.max() > limits.max:
            raise EvalError(f"the model takes {port}, but the values run from {data.min():g} to {data.max():g}")
    return np.array(data, kind, order="C")
