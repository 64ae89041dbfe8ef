"""Everything that the command line can say about a run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..files import PathLike


@dataclass(frozen=True)
class Options:
    source: PathLike | None = None
    definitions: PathLike | None = None
    annotations: PathLike | None = None
    model_attributes: PathLike | None = None
    target_framework: str | None = None
    target_devices: Sequence[str] = ()
    target_tags: Sequence[str] = ()
    target_backends: Sequence[str] = ()
    layout: str | None = None
    on: str | None = None
    subsample_size: int | str | None = None
    shuffle: bool | None = None
    subset_file: PathLike | None = None
    store_subset: bool = False
    allow_pickle: bool = False
    standard: bool = False
    ignore_metric_reference: bool = False
    dump_predictions: PathLike | None = None
    cluster: str | None = None
    progress: bool = False
    on_warning: Callable[[str], None] | None = None
