"""Turns arrays in memory into the files that --data and --calibrate take."""

import itertools
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from .errors import BadInput


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_array(value: object) -> bool:
    return hasattr(value, "__array__")


def write_array(file: Any, value: Any) -> None:
    import numpy as np  # here, so that the opfit command starts without it

    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.kind not in "biuf":
        raise BadInput(f"data must be arrays of numbers, not of {array.dtype}")
    np.save(file, array)


def write_arrays(file: Path | IO[bytes], arrays: Mapping[str, Any]) -> None:
    """A .npz, compressed since one-hot masks would otherwise fill a disk. NumPy's savez refuses the name "file"."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, value)


def write_samples(samples: Iterable[Any], folder: Path, input_names: Callable[[], Sequence[str]]) -> str:
    """A sample is an array, a dict of arrays by input name, or a tuple of them in the order of the inputs."""
    count = 0
    for count, sample in enumerate(samples, 1):
        stem = folder / f"{count:08}"
        if isinstance(sample, Mapping):
            write_arrays(stem.with_suffix(".npz"), sample)
        elif isinstance(sample, tuple | list) and any(map(is_array, sample)):
            names = input_names()
            if len(sample) != len(names):
                raise BadInput(f"sample {count} has {len(sample)} parts, but the inputs are {', '.join(names)}")
            write_arrays(stem.with_suffix(".npz"), dict(zip(names, sample, strict=True)))
        else:
            write_array(stem.with_suffix(".npy"), sample)
    if count == 0:
        raise BadInput("the data has no samples")
    return str(folder)


def at_most(samples: Iterable[Any], limit: int | None) -> Iterable[Any]:
    """Spread evenly over a sequence, as over a folder. Of anything else, which may be endless, the first."""
    if limit is None or limit < 1:
        return samples if limit is None else itertools.islice(samples, 1)
    if isinstance(samples, Sequence) and len(samples) > limit:
        return (samples[index * len(samples) // limit] for index in range(limit))
    return itertools.islice(samples, limit)


def sources(data: Any, folder: Path, input_names: Callable[[], Sequence[str]], limit: int | None) -> list[str]:
    """The values of --data for `data`. Files are written into the new `folder`."""

    def source(value: Any, number: int = 0) -> str:
        if is_path(value) or isinstance(value, int | float):
            return str(os.fspath(value) if is_path(value) else value + 0)
        path = folder / f"{number}.npy"
        write_array(path, value)
        return str(path)

    folder.mkdir()
    if is_path(data) or is_array(data):
        return [source(data)]
    if isinstance(data, tuple | list) and data:
        if all(map(is_path, data)):
            return [source(path) for path in data]
        if is_array(data[0]) and len(data) > 1 and len(data) == len(input_names()):
            data = dict(zip(input_names(), data, strict=True))
    if isinstance(data, Mapping):
        return [f"{name}={source(value, number)}" for number, (name, value) in enumerate(data.items())]
    return [write_samples(at_most(data, limit), folder, input_names)]
