"""Arm's Ethos-U NPUs, through Vela. It has no simulator."""

from __future__ import annotations

import csv
import io
import math
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from ethosu.vela import __version__, vela
from ethosu.vela.architecture_features import Accelerator
from ethosu.vela.tflite.BuiltinOperator import BuiltinOperator
from ethosu.vela.tflite.Model import Model

from .build import Build, Layer, Log, Request, UnknownChip

SOURCE = Path("model.tflite")  # Vela tells formats by their extensions, and names its files after this one
RESULT = Path("model_vela.tflite")
NPU_OP = "ethos-u"
SCRATCH_INPUT = 2  # of that op, after the commands and the weights
OP_NAMES = {code: name for name, code in vars(BuiltinOperator).items() if name.isupper()}
MEMORIES = {"SRAM": "sram", "DRAM": "dram", "on-chip flash": "on_chip_flash", "off-chip flash": "off_chip_flash"}


def _in_shared_sram(chip: str) -> list[str]:
    system = "Ethos_U85_SYS_Flash_High" if "u85" in chip else "Ethos_U65_Embedded"
    return ["--config", "Arm/vela.ini", "--system-config", system, "--memory-mode", "Shared_Sram"]


def _operators(path: Path) -> Iterator[tuple[Layer, Any, Any]]:
    """Each as a layer under the name of its first output, with its graph and its entry there."""
    model = Model.GetRootAs(path.read_bytes(), 0)
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            code = model.OperatorCodes(operator.OpcodeIndex())
            number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
            op = (code.CustomCode() or b"").decode(errors="replace") or OP_NAMES.get(number, str(number))
            name = graph.Tensors(operator.Outputs(0)).Name() if operator.OutputsLength() else None
            yield Layer((name or b"").decode(errors="replace"), op), graph, operator


def _table(pattern: str) -> list[dict[str, str]]:
    lines = [line for path in Path().glob(pattern) for line in path.read_text(errors="replace").splitlines()]
    return list(csv.DictReader(lines))


class Driver(Build):
    def compile(self, request: Request) -> None:
        chips = [each.value for each in Accelerator]
        if request.chip not in chips:
            raise UnknownChip(f"it takes {', '.join(chips)}")
        self.description = f"Vela {__version__} ({request.chip})"
        shutil.copyfile(request.model, SOURCE)
        flags = self._build_within_limit(request)
        self._read_placement()
        self._read_cycles()
        settings = f"{self.summary['system_config']} in the memory mode {self.summary['memory_mode']}"
        self.notes.append(f"Vela built for the system {settings}{', with ' * bool(flags)}{' '.join(flags)}.")
        if request.wants_device_file:
            self.device_file = RESULT.read_bytes()

    def _build_within_limit(self, request: Request) -> list[str]:
        """Vela spends memory on speed unless it is told otherwise. Returns the further flags of the last build."""
        flags: list[str] = []
        self._build(request.chip, flags)
        limit = request.memory_limit
        # The limit is on one memory, so a chip that would keep its feature maps in DRAM is asked to keep them in SRAM.
        in_sram = [] if self.summary["feature_map_storage_area"] == "SRAM" else _in_shared_sram(request.chip)
        for further in [["--arena-cache-size", str(limit)], ["--optimise", "Size"]]:
            if limit is not None and (self.ram_bytes or 0) > limit:
                self._build(request.chip, flags := [*in_sram, *further])
        return flags

    def _build(self, chip: str, flags: list[str]) -> None:
        for stale in [RESULT, *Path().glob("*.csv")]:
            stale.unlink(missing_ok=True)
        words = [str(SOURCE), "--accelerator-config", chip, "--output-dir", ".", "--verbose-performance", *flags]
        errors, cause = io.StringIO(), ""
        with Log() as log, redirect_stderr(errors):
            try:
                status = vela.main(words)
            except (Exception, SystemExit) as error:
                status, cause = 1, "" if isinstance(error, SystemExit) else str(error)
        self.log = log.text + errors.getvalue()
        if status or not RESULT.exists():
            said = re.findall(r"^.*\bError\b.*$", self.log, re.MULTILINE | re.IGNORECASE)
            raise ValueError(" ".join([*said[-1:], cause]).strip() or "it wrote no file, and gave no reason")
        self.summary = _table("*_summary_*.csv")[0]
        self._read_memory()

    def _read_memory(self) -> None:
        sizes = {kind: round(1024 * float(self.summary[f"{key}_memory_used"])) for kind, key in MEMORIES.items()}
        self.memory_bytes = {kind: size for kind, size in sizes.items() if size}
        scratch = [
            math.prod(graph.Tensors(operator.Inputs(SCRATCH_INPUT)).ShapeAsNumpy().tolist())
            for layer, graph, operator in _operators(RESULT)
            if layer.op == NPU_OP
        ]
        # The figure for DRAM includes the weights.
        is_in_sram = self.summary["feature_map_storage_area"] == "SRAM"
        self.ram_bytes = sizes["SRAM"] + (0 if is_in_sram else max(scratch)) if scratch else None

    def _read_placement(self) -> None:
        """From the ops that are left in its file, since the counts that Vela prints are of other things."""
        refusals = re.findall(r"operator: (\w+), ofm: '(.*)'\nReason: (.*(?:\n(?!Warning|#).+)?)", self.log)
        reasons = {(op, name): ". ".join(reason.splitlines()) for op, name, reason in refusals}
        written = [layer for layer, _, _ in _operators(RESULT)]
        self.npu_parts = sum(layer.op == NPU_OP for layer in written)
        self.on_cpu = [layer for layer in written if layer.op != NPU_OP]
        for layer in self.on_cpu:
            layer.reason = reasons.get((layer.op, layer.name), "")
        left = Counter((layer.op, layer.name) for layer in self.on_cpu)
        for layer, _, _ in _operators(SOURCE):
            left[layer.op, layer.name] -= 1
            if left[layer.op, layer.name] < 0 and self.npu_parts:
                self.on_npu.append(layer)

    def _read_cycles(self) -> None:
        """Vela splits some layers into steps, of which the last makes the layer's output."""
        self.cycles = round(float(self.summary["cycles_total"])) if self.npu_parts else None
        layers = {layer.name: layer for layer in self.on_npu}
        cycles = 0
        for step in _table("*_per-layer.csv"):
            cycles += round(float(step["Op Cycles"]))
            if step["Name"] in layers:
                layers[step["Name"]].cycles += cycles
                cycles = 0
