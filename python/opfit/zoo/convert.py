"""`opfit zoo convert`."""

import os
import string
import sys
import xml.etree.ElementTree as xml
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import BadInput, Refused
from ..files import staged
from . import export
from .download import original_of
from .jobs import Job, Skipped, Unsupported
from .transfer import holds

TRUST_CHECKPOINTS = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"  # it also reaches the calls in the model's own code
# What a TensorFlow model may need of Model Optimizer that `opfit mo` lacks, by the start of the flag that asks for it.
LACKING = {
    (
        "--transformations_config",
        "--tensorflow_",
    ): "it needs Model Optimizer's transformations, which change its outputs",
    ("--input_meta", "--input_checkpoint"): "it is a TensorFlow checkpoint, which opfit does not read",
}


def value_of(flag: str, arguments: Sequence[str]) -> str | None:
    values = [argument.removeprefix(f"{flag}=") for argument in arguments if argument.startswith(f"{flag}=")]
    return values[-1] if values else None


def add_model_info(path: Path, info: dict[str, Any]) -> None:
    """As rt_info, where OpenVINO's Model API looks for labels and thresholds."""
    tree = xml.parse(path)
    runtime_info = tree.getroot().find("rt_info")
    section = xml.SubElement(
        xml.SubElement(tree.getroot(), "rt_info") if runtime_info is None else runtime_info, "model_info"
    )
    for key, value in info.items():
        xml.SubElement(section, key, value=" ".join(map(str, value)) if isinstance(value, list) else str(value))
    with staged(path) as draft:
        tree.write(draft, encoding="utf-8", xml_declaration=True)


@dataclass(frozen=True)
class Convert(Job):
    download_dir: Path
    output_dir: Path
    precisions: Collection[str]
    more_mo_args: Sequence[str]
    python: str | None
    mo: Path | None
    export_again: bool
    dry_run: bool

    def work(self) -> list[Path]:
        model = self.model
        if not model.mo_args:
            raise Skipped("it is downloaded as IR, so there is nothing to convert")
        if self.mo is None:
            self._require_support()
        offered = [width + ("-INT8" if model.quantized else "") for width in ("FP16", "FP32")]
        precisions = [precision for precision in offered if precision in self.precisions]
        if not precisions:
            raise Skipped(f"it converts only to {' and '.join(offered)}")

        mo_args = self._expanded(model.mo_args)
        self._pre_convert()
        if model.export_args:
            self._export(self._expanded(model.export_args))
        given = [*mo_args, *self.more_mo_args]
        source = value_of("--input_model", given) or value_of("--saved_model_dir", given)
        if source and not Path(source).exists():
            self._need_download(source)
        return [self._convert(mo_args, precision) for precision in precisions]

    def _require_support(self) -> None:
        model = self.model
        if model.framework not in ("onnx", "pytorch", "tf", "tflite"):
            raise Unsupported(f"it is a {model.framework} model, which opfit does not read. Export it to ONNX")
        for flags, reason in LACKING.items():
            if model.framework == "tf" and any(argument.startswith(flags) for argument in model.mo_args):
                raise Unsupported(f"{reason}. --mo names a Model Optimizer to run in place of `opfit mo`")

    @property
    def _downloaded(self) -> Path:
        return self.download_dir / self.model.subdirectory

    @property
    def _converted(self) -> Path:
        return self.output_dir / self.model.subdirectory

    def _expanded(self, arguments: list[str]) -> list[str]:
        folders = {"dl_dir": self._downloaded, "conv_dir": self._converted, "config_dir": self.model.config_dir}
        if self.mo:
            folders |= {"mo_dir": self.mo.parent, "mo_ext_dir": self.mo.parent}
        try:
            return [string.Template(argument).substitute(folders) for argument in arguments]
        except (KeyError, ValueError) as error:
            known = ", ".join(f"${name}" for name in folders)
            raise BadInput(
                f"{self.model.config_dir / 'model.yml'}: cannot expand {error}; it may use {known}"
            ) from error

    def _need_download(self, missing: object) -> None:
        if not self.dry_run:
            raise Refused(
                f"{missing} does not exist. `opfit zoo download --name {self.model.name}` fetches the model, "
                "and -d names the folder that it went to"
            )

    def _run_foreign_code(self, what: str, arguments: Sequence[str | Path]) -> None:
        if self.model.files and not self._downloaded.is_dir():
            self._need_download(self._downloaded)
        self.log.notice(
            f"{self.model.name}: {what} {'would run' if self.dry_run else 'runs'} the model's own code, from "
            f"{self.model.config_dir} and {self._downloaded}, with your rights"
        )
        variables = {} if self.dry_run else self._checkpoint_policy()
        self.execute([self.python or sys.executable, *arguments], f"{what} failed", self.dry_run, **variables)

    def _checkpoint_policy(self) -> dict[str, str]:
        """Old checkpoints need torch.load's full unpickler, which can run code. Only pinned files are trusted so."""
        if any(name in os.environ for name in (TRUST_CHECKPOINTS, "TORCH_FORCE_WEIGHTS_ONLY_LOAD")):
            return {}
        for file in self.model.files:
            path = self._downloaded / file.name
            if path.exists() and not holds(path, file) and not holds(original_of(path), file):
                self.log.notice(
                    f"{self.model.name}: {path} is not the file that model.yml pins, so torch.load keeps its default, "
                    f"which refuses old checkpoints. If you trust the file, set {TRUST_CHECKPOINTS}=1"
                )
                return {}
        return {TRUST_CHECKPOINTS: "1"}

    def _pre_convert(self) -> None:
        script = self.model.config_dir / "pre-convert.py"
        if not script.exists():
            return
        if not self.dry_run:
            self._converted.mkdir(parents=True, exist_ok=True)
        self._run_foreign_code(script.name, [script, "--", self._downloaded, self._converted])

    def _export(self, arguments: list[str]) -> None:
        result = value_of("--output-file", arguments)
        if result and Path(result).is_file() and not self.export_again:
            self.log.say(f"{result} is there, so the export is skipped; --export_again repeats it")
        else:
            self._run_foreign_code("the export to ONNX", [export.__file__, *arguments])

    def _interface_args(self) -> list[str]:
        inputs = self.model.inputs
        values = {
            "--input": [each.name for each in inputs],
            "--input_shape": [str(each.shape).replace(" ", "") for each in inputs if each.shape],
            "--layout": [f"{each.name}({each.layout})" for each in inputs if each.layout],
        }
        return [f"{flag}={','.join(parts)}" for flag, parts in values.items() if parts]

    def _convert(self, mo_args: list[str], precision: str) -> Path:
        model, folder = self.model, self._converted / precision
        arguments = [
            f"--framework={'onnx' if model.export_args else model.framework}",
            f"--output_dir={folder}",
            f"--model_name={model.name}",
            f"--compress_to_fp16={precision.startswith('FP16')}",
            *self._interface_args(),
        ]
        for later in (mo_args, self.more_mo_args):  # a flag that is given again replaces the earlier one
            given = {argument.partition("=")[0] for argument in later}
            arguments = [argument for argument in arguments if argument.partition("=")[0] not in given] + [*later]
        converter: list[str | Path] = [self.python or sys.executable, self.mo] if self.mo else ["opfit", "mo"]
        self.execute([*converter, *arguments], f"the conversion to {precision} failed", self.dry_run)
        result = folder / f"{model.name}.xml"
        if model.model_info and not self.dry_run:
            add_model_info(result, model.model_info)
        return result
