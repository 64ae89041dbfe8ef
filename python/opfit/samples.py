"""Hands `data` and `calibrate` to the API: paths as they are, and arrays in memory."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .errors import BadInput

if TYPE_CHECKING:
    from numpy.typing import NDArray

    NamedArrays = list[tuple[str, NDArray[Any]]]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_array(value: object) -> bool:
    return hasattr(value, "__array__")


def has_parts(sample: Any) -> bool:
    """Whether it is a tuple or list with an array for each input, and not one array written as a list."""
    return isinstance(sample, tuple | list) and any(map(is_array, sample))


def as_array(value: Any) -> NDArray[Any]:
    """Contiguous and in this machine's byte order, as the extension module takes it."""
    import numpy as np  # here, so that the opfit command starts without it

    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise BadInput(f"data must be arrays of numbers, not of {array.dtype}")
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def named_arrays(sample: Any) -> NamedArrays:
    """A sample is an array, a dict of arrays by input name, or a tuple of them in order. Only a dict's have names."""
    if isinstance(sample, Mapping):
        return [(str(name), as_array(part)) for name, part in sample.items()]
    return [("", as_array(part)) for part in (sample if has_parts(sample) else [sample])]


def _each_named(samples: Iterable[Any], input_names: Callable[[], Sequence[str]]) -> Iterator[NamedArrays]:
    count = 0
    for count, sample in enumerate(samples, 1):
        if has_parts(sample):
            names = input_names()
            if len(sample) != len(names):
                inputs = ", ".join(f'"{name}"' for name in names)
                raise BadInput(f"sample {count} has {len(sample)} parts, but the inputs are {inputs}; leave out labels")
            sample = dict(zip(names, sample, strict=True))
        yield named_arrays(sample)
    if count == 0:
        raise BadInput("the data has no samples")


def at_most(samples: Iterable[Any], limit: int | None) -> Iterable[Any]:
    """Spread evenly over a sequence, as over a folder. Of anything else, which may be endless, the first."""
    if limit is None or limit < 1:
        return samples if limit is None else itertools.islice(samples, 1)
    if isinstance(samples, Sequence) and len(samples) > limit:
        return (samples[index * len(samples) // limit] for index in range(limit))
    return itertools.islice(samples, limit)


def sources(
    data: Any, keyword: str, options: Any, input_names: Callable[[], Sequence[str]], limit: int | None
) -> list[str]:
    """The API's sources for `data`. Arrays go into the DataOptions `options`, under labels such as <keyword>."""

    def source(value: Any, label: str = f"<{keyword}>") -> str:
        if is_path(value) or isinstance(value, int | float):
            return str(os.fspath(value) if is_path(value) else value + 0)
        options.hold_array(label, as_array(value))
        return label

    if data is None:
        return []
    if is_path(data) or is_array(data):
        return [source(data)]
    if isinstance(data, tuple | list) and data:
        if all(map(is_path, data)):
            return [source(path) for path in data]
        if is_array(data[0]) and len(data) > 1 and len(data) == len(input_names()):
            data = dict(zip(input_names(), data, strict=True))
    if isinstance(data, Mapping):
        return [f"{name}={source(value, f'<{keyword}[{name}]>')}" for name, value in data.items()]
    options.hold_samples(f"<{keyword}>", _each_named(at_most(data, limit), input_names))
    return [f"<{keyword}>"]
