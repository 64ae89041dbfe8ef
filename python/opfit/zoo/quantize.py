"""`opfit zoo quantize`."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import shell
from ..errors import Refused
from ..program import program
from .jobs import Job, Skipped

FLOAT_PRECISIONS = ("FP16", "FP32")


@dataclass(frozen=True)
class Quantize(Job):
    model_dir: Path
    output_dir: Path
    dataset_dir: Path
    definitions: Path | None
    precisions: Collection[str]
    samples: int
    max_drop: float | None
    more_args: Sequence[str]
    allow_pickle: bool
    dry_run: bool

    def work(self) -> list[Path]:
        model = self.model
        wanted = [precision for precision in FLOAT_PRECISIONS if f"{precision}-INT8" in self.precisions]
        if model.quantized or not wanted:
            raise Skipped("it is quantized already" if model.quantized else "it quantizes to FP16-INT8 and FP32-INT8")
        present = [precision for precision in wanted if self._ir(self.model_dir, precision).is_file()]
        if not present and not self.dry_run:
            raise Refused(
                f"{self._ir(self.model_dir, wanted[0])} does not exist. `opfit zoo convert --name {model.name}` "
                "makes it, and --model_dir names the folder that it went to"
            )
        if (model.config_dir / "quantization.yml").exists():
            self.log.say("quantization.yml holds settings for POT, and is not used")

        precisions = present or wanted
        with tempfile.TemporaryDirectory(prefix="opfit-") as scratch:
            samples = Path("SAMPLES" if self.dry_run else scratch)
            first = self._ir(self.model_dir, precisions[0])
            saving = [*self._eval_args(), "-m", str(first), "-ss", str(self.samples), "--save_inputs", str(samples)]
            self.execute(["opfit", *saving], "the data set cannot be read", self.dry_run)
            return [self._quantize(precision, samples) for precision in precisions]

    def _ir(self, root: Path, precision: str) -> Path:
        return root / self.model.subdirectory / precision / f"{self.model.name}.xml"

    def _find_definitions(self) -> Path | None:
        places = (above / part for above in self.model.config_dir.parents[:4] for part in ("", "data"))
        return next(filter(Path.is_file, (place / "dataset_definitions.yml" for place in places)), None)

    def _eval_args(self) -> list[str]:
        config = self.model.config_dir / "accuracy-check.yml"
        if not config.is_file():
            raise Refused(f"{config}, which says how data becomes the model's inputs, does not exist")
        definitions = self.definitions or self._find_definitions()
        return [
            *("eval", "-c", str(config), "-s", str(self.dataset_dir)),
            *(("-d", str(definitions)) if definitions else ()),
            *(("--allow_pickle",) if self.allow_pickle else ()),
        ]

    def _quantize(self, precision: str, samples: Path) -> Path:
        result = self._ir(self.output_dir, f"{precision}-INT8")
        command: list[str | Path] = ["opfit", "convert", self._ir(self.model_dir, precision), "-o", result]
        command += ["--calibrate", samples, "--calibration-samples", str(self.samples)]
        if self.max_drop is not None:
            score = shell.join([str(program()), *self._eval_args(), "--score", "-m"]) + " {}"
            command += ["--max-drop", str(self.max_drop), "--score", score]
        if not self.dry_run:
            result.parent.mkdir(parents=True, exist_ok=True)
        self.execute([*command, *self.more_args], f"the quantization to {precision}-INT8 failed", self.dry_run)
        return result
