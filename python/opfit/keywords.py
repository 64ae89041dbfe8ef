"""Sets the API's option structs from keywords. Each keyword is named after the flag that sets the same field."""

import functools
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import BadInput
from .files import PathLike
from .samples import is_array, is_path

Option = bool | float | PathLike | Iterable[Any] | None
Fields = dict[str, str]  # for each keyword, the path of its field


def _fields(*same_name: str, **renamed: str) -> Fields:
    return {name: name for name in same_name} | renamed


def _within(member: str, fields: Fields) -> Fields:
    return {keyword: f"{member}.{path}" for keyword, path in fields.items()}


_HOST = _within("host", _fields("via", "timeout"))
_DATA = _within("data", _fields("prepare", "tokenizer", "encoder"))
_VERIFY = _within("verify", _fields("on", "against", "tolerance", "samples") | _DATA | _HOST)
_EDIT = _within(
    "edit",
    _fields("signature", "batch", "start_at", "stop_at", "channels_last", "reverse_channels", "io_type")
    | _fields("kv_cache", "prefill", "loader")
    | _fields(shape="shapes", freeze="frozen", layout="layouts", mean="means", scale="scales"),
)
_CALIBRATION = _within(
    "calibration",
    _fields("keep_float", "split_outputs", "max_drop")
    | _fields(calibration_samples="samples", range_cache="cache", plain_ranges="plain", score="score_command"),
)

INSPECT = _fields("graph")
CHECK = _fields("target", "quantize", "approximate", "avoid", "memory_limit") | _EDIT
_COMPILER = _fields("chip", "device_file", "no_compile")
CONVERT = CHECK | _fields("output", "tail", "opset", "no_verify", "force") | _COMPILER | _CALIBRATION | _VERIFY
COMPARE = _fields(shape="shapes", layers="verify.every_layer") | _VERIFY
SESSION = _fields("threads", on="runtime", shape="shapes") | _HOST
RUN = SESSION | _fields("output", "prompt", "max_tokens") | _DATA


def set_options(options: Any, fields: Fields, keywords: Mapping[str, Any]) -> None:
    """None and False leave a field at its default, as leaving out the flag would."""
    for keyword, value in keywords.items():
        if value is None or value is False or keyword == "json":  # every result has both forms
            continue
        flag = "--" + keyword.replace("_", "-")
        if keyword not in fields:
            raise BadInput(f"there is no keyword {keyword}, since the command has no flag {flag}")
        *members, name = fields[keyword].split(".")
        struct = functools.reduce(getattr, members, options)
        setattr(struct, name, _converted(value, getattr(struct, name), flag))


def as_text(value: Any) -> str:
    """A value as the API's options spell it: (None, 3) is "?,3"."""
    if is_path(value):
        return os.fsdecode(value)
    value = value.tolist() if is_array(value) else value
    if isinstance(value, Iterable):
        return ",".join(map(as_text, value))
    return "?" if value is None else str(int(value) if isinstance(value, bool) else value)


def _items(value: Any) -> list[str]:
    """A list of numbers is one item, such as a shape."""
    if isinstance(value, Mapping):
        return [f"{name}={as_text(part)}" for name, part in value.items()]
    if isinstance(value, tuple | list) and not any(isinstance(part, numbers.Number) for part in value):
        return [as_text(part) for part in value]
    return [as_text(value)]


def _converted(value: Any, default: Any, flag: str) -> Any:
    """The value in the type of the field, which its default shows. None stands for an optional number."""
    items = _items(value)
    if isinstance(default, bool):
        if items not in (["0"], ["1"]):
            raise BadInput(f"{flag} takes True or False, not {value!r}")
        return items == ["1"]
    if value is True or (len(items) > 1 and not isinstance(default, list)):
        raise BadInput(f"{flag} takes one value, not {value!r}")
    if isinstance(default, list):
        return items
    if not items:
        return default
    return items[0] if isinstance(default, str) else _number(items[0], default is not None, flag)


def _number(text: str, is_whole: bool, flag: str) -> float:
    try:
        number = int(text) if is_whole else float(text)
        if not is_whole or -(2**31) <= number < 2**31:
            return number
    except ValueError:
        pass
    raise BadInput(f'{flag} takes a {"whole " * is_whole}number, not "{text}"')
