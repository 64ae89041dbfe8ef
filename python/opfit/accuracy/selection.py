"""Decides which of a config's launchers run, and on which model files."""

from __future__ import annotations

import glob
import itertools
from pathlib import Path

from .components import portable_path
from .config import Source, framework_name
from .errors import EvalError
from .model import FORMATS
from .options import Options

# A launcher's preprocessing is meant for its own format, so these say which launcher suits a file, best first.
_FRAMEWORKS = {".xml": ("openvino",), ".onnx": ("onnx_runtime",), ".tflite": ("tf_lite", "tf2", "tf")}


def asked_for(sources: list[Source], options: Options) -> list[Source]:
    def wanted(source: Source) -> bool:
        launcher, devices = source.launcher, [device.upper() for device in options.target_devices]
        return (
            (not options.target_framework or source.framework == framework_name(options.target_framework))
            and (str(launcher.get("device", "CPU")).upper() == "CPU" or "CPU" not in devices)
            and (not options.target_tags or bool(set(launcher.get("tags", ())) & set(options.target_tags)))
            and (
                not options.target_backends
                or "backend" not in launcher
                or launcher["backend"] in options.target_backends
            )
        )

    if others := [device for device in options.target_devices if device.upper() != "CPU"]:
        raise EvalError(f"opfit eval runs on the CPU only, not on {others[0]}")
    chosen = [source for source in sources if wanted(source)]
    if not chosen:
        frameworks = ", ".join(dict.fromkeys(source.framework for source in sources))
        raise EvalError(f"no launcher matches -tf, -td, -tt and -tb; the config has {frameworks}")
    for source in chosen:
        if str(source.launcher.get("device", "CPU")).upper() != "CPU":
            source.findings.warnings.append(f"the device {source.launcher['device']} is not used: this runs on the CPU")
    return chosen


def _in_folder(source: Source, folder: Path) -> Path | None:
    if "model" in source.launcher:
        named = folder / portable_path(source.launcher["model"])
        return named if named.is_file() and named.suffix.lower() in FORMATS else None
    own = [suffix for suffix in FORMATS if source.framework in (*_FRAMEWORKS[suffix], "openvino", "any")]
    name = glob.escape(source.name)
    for stem, suffix in itertools.product((name, "*", f"**/{name}"), own):
        found = sorted(path for path in folder.glob(f"{stem}.{'?' * len(suffix[1:])}") if path.suffix.lower() == suffix)
        if len(found) > 1:
            raise EvalError(f"{folder} has several models ({found[0]}, {found[1]}); name one with -m")
        if found:
            return found[0]
    return None


def _suiting(sources: list[Source], model: Path) -> list[Source]:
    if model.suffix.lower() not in FORMATS:
        raise EvalError(f"{model} is not an .onnx, .tflite or .xml file")
    for framework in _FRAMEWORKS[model.suffix.lower()]:
        if own := [source for source in sources if source.framework == framework]:
            return own
    firsts = [source for source in sources if source.framework == sources[0].framework]
    if len({source.name for source in sources}) > len({source.name for source in firsts}):
        listed = ", ".join(dict.fromkeys(f"{source.framework} ({source.name})" for source in sources))
        raise EvalError(
            f"no launcher is meant for {model}, and they prepare data differently; choose with -tf: {listed}"
        )
    return firsts


def with_models(sources: list[Source], given: Path | None) -> list[tuple[Source, Path]]:
    if given is not None and not given.is_dir():
        if not given.exists():
            raise EvalError(f"cannot find the model {given}")
        return [(source, given) for source in _suiting(sources, given)]
    pairs = []
    for source in sources:
        folders = [given] if given else [Path(), source.findings.folder] if "model" in source.launcher else []
        if found := next(filter(None, (_in_folder(source, folder) for folder in folders)), None):
            meant = _FRAMEWORKS[found.suffix.lower()]
            if (
                "model" in source.launcher
                or source.framework in meant
                or not any(s.framework in meant for s in sources)
            ):
                pairs.append((source, found))
    if not pairs:
        raise EvalError(f"found no model for {sources[0].name}{f' in {given}' if given else ''}; name the file with -m")
    skipped = [source for source in sources if not any(source is own for own, _ in pairs)]
    pairs[0][0].findings.warnings += [
        f"{one.name} on {one.framework} is left out: its model is missing" for one in skipped
    ]
    return pairs
