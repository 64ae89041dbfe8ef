"""Turns an entry of a config into a function with its options.

A component's signature is its schema: after the arguments that its kind passes, each parameter is a key of the
config, and its annotation says how to read the value. A parameter named `frame` gets the sample's Frame.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from .data import Frame
from .errors import EvalError, blaming, described, suggestion
from .text import read_bytes

Numbers = tuple[float, ...]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Findings:
    """Gathers all that is wrong with a config, so that one message can say it."""

    folder: Path
    lacks: dict[str, str] = field(default_factory=dict)  # what, and a hint
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note_unused(self, entry: Mapping[str, Any], known: Iterable[str], owner: str) -> None:
        known = list(known)
        unused = [key for key in entry if key not in known]
        self.warnings += [f"{owner}: the key {key} is not used{suggestion(key, known)}" for key in unused]


@dataclass(frozen=True)
class Step:
    kind: str
    name: str
    function: Callable[..., Any]
    options: dict[str, Any]
    takes_frame: bool = False

    def __call__(self, *arguments: Any, frame: Frame) -> Any:
        given = f" on {' and '.join(map(described, arguments))}" if arguments and self.kind != "reader" else ""
        with blaming(f"{self.kind} {self.name}{given}"):
            return self.function(*arguments, **self.options, **({"frame": frame} if self.takes_frame else {}))


@dataclass(frozen=True)
class FileFunction:
    """A function in the user's file. It carries the source, so a cluster's workers need no copy."""

    path: Path
    source: bytes = field(repr=False)
    name: str

    def resolved(self) -> Any:
        return getattr(_module_from(self.path, self.source), self.name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.resolved()(*arguments, **options)


@functools.cache
def _module_from(path: Path, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"opfit_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    return module


class Kind:
    """The components of one kind, by name."""

    def __init__(self, title: str, arguments: int, key: str = "type") -> None:
        self.title, self.arguments, self.key = title, arguments, key
        self.known: dict[str, Callable[..., Any]] = {}

    def add(self, *names: str) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self.known.update(dict.fromkeys(names or (function.__name__,), function))
            return function

        return register

    def step(self, entry: Any, findings: Findings) -> Step | None:
        """None, with the reasons in `findings`, if the entry cannot be used."""
        given = {self.key: entry} if isinstance(entry, str) else entry
        if not isinstance(given, Mapping) or not isinstance(given.get(self.key), str):
            findings.errors.append(f"each {self.title} needs a `{self.key}`, but found {entry!r:.80}")
            return None
        name = given[self.key].strip()
        try:
            with blaming(f"{self.title} {name}"):
                function = _user_function(name, findings.folder) if ":" in name else self.known.get(name.lower())
                if function is None:
                    findings.lacks[f"{self.title} {name}"] = suggestion(name, self.known)
                    return None
                return self._bind(name, function, {key: given[key] for key in given if key != self.key}, findings)
        except EvalError as error:
            findings.errors.append(str(error))
            return None

    def _bind(self, name: str, function: Any, given: dict[str, Any], findings: Findings) -> Step | None:
        target = function.resolved() if isinstance(function, FileFunction) else function
        is_class = inspect.isclass(target)
        listed = list(inspect.signature(target, eval_str=True).parameters.values())
        takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in listed)
        named = [p for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and p.name != "frame"]
        parameters = {parameter.name: parameter for parameter in named[0 if is_class else self.arguments :]}

        unknown = [key for key in given if key not in parameters and not takes_any]
        for key in unknown:
            hint = suggestion(key, parameters) or f" (it takes {', '.join(parameters) or 'no options'})"
            findings.lacks[f"option {key} of {self.title} {name}"] = hint
        if unknown:
            return None
        options = {}
        for key, value in given.items():
            if value is not None:
                with blaming(key):
                    options[key] = coerce(value, parameters[key].annotation if key in parameters else Any)
        missing = [key for key, p in parameters.items() if p.default is p.empty and key not in options]
        if missing:
            raise EvalError(f"needs {' and '.join(missing)}")
        return Step(self.title, name, function, options, any(parameter.name == "frame" for parameter in listed))


def _user_function(name: str, folder: Path) -> Any:
    place, _, attribute = name.rpartition(":")
    if not place.endswith(".py"):
        return getattr(importlib.import_module(place), attribute)
    path = (folder / place).resolve()
    return FileFunction(path, read_bytes(path), attribute)


def numbers(value: Any) -> Numbers:
    """From 1, [1, 2], "1, 2" or "(1, 2)"."""
    if isinstance(value, str):
        value = value.strip().strip("()[]").replace(",", " ").split()
    try:
        return tuple(map(float, value if isinstance(value, list | tuple) else [value]))
    except (TypeError, ValueError):
        raise EvalError(f"must be numbers, not {value!r:.80}") from None


def truth_value(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "t", "y", "1", "false", "no", "off", "f", "n", "0"):
        raise EvalError(f"must be true or false, not {value!r:.80}")
    return word in ("true", "yes", "on", "t", "y", "1")


def coerce(value: Any, hint: Any) -> Any:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        choices = [part for part in parts if part is not type(None)]
        return coerce(value, choices[0]) if len(choices) == 1 else value
    if origin is Literal:
        for choice in parts:
            if str(choice).lower() == str(value).strip().lower():
                return choice
        raise EvalError(f"is {value}; opfit has {', '.join(map(str, parts))}")
    if origin is list and parts:
        return [coerce(item, parts[0]) for item in (value if isinstance(value, list) else [value])]
    if hint == Numbers:
        return numbers(value)
    if hint is bool:
        return truth_value(value)
    if hint is int or hint is float:
        found = numbers(value)
        if isinstance(value, bool) or len(found) != 1 or (hint is int and not found[0].is_integer()):
            raise EvalError(f"must be {'a whole' if hint is int else 'one'} number, not {value!r:.80}")
        return hint(found[0])
    if hint is str or hint is Path:
        if isinstance(value, list | dict):
            raise EvalError(f"must be text, not {value!r:.80}")
        return str(value) if hint is str else portable_path(value)
    return value


def portable_path(text: Any) -> Path:
    return Path(str(text).strip().replace("\\", "/")).expanduser()
