"""Keras, as the reference for its own files."""

from __future__ import annotations

import json
import os
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Missing, Ports, Runtime, import_first, import_numpy, version_of
from .tensorflow import TensorFlow

if TYPE_CHECKING:
    from .runtime import Array


class Keras(Runtime):
    """Runs a Keras file in the version of Keras that wrote it.

    Safe mode does not cover every version and container, so the configuration is searched for code first.
    """

    HOLD_CODE = ("Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer")

    def __init__(self, path: Path, reference: bool = False) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="opfit-")
        if zipfile.is_zipfile(path):
            self.path = Path(self.folder.name, "model.keras")  # Keras goes by the extension
            with zipfile.ZipFile(path) as archive:
                config, version = (
                    archive.read("config.json"),
                    json.loads(archive.read("metadata.json"))["keras_version"],
                )
        else:
            self.path = Path(self.folder.name, "model.h5")
            with import_first("h5py", package="tensorflow").File(path, "r") as file:
                config, version = file.attrs["model_config"], file.attrs.get("keras_version", "2")
        self.path.symlink_to(path.absolute())
        json.loads(config, object_hook=self._refuse_code)
        is_version_3 = os.fsdecode(version).startswith("3")
        if is_version_3:
            os.environ.setdefault("KERAS_BACKEND", "tensorflow")
            if os.environ["KERAS_BACKEND"] == "tensorflow":
                TensorFlow.import_package()
            self.keras = import_first("keras", package="keras")
        else:
            TensorFlow.import_package()
            self.keras = import_first("tf_keras", "keras", package="tf-keras")
        if version_of(self.keras).startswith("3") != is_version_3:  # the two differ, as in hard_sigmoid
            raise Missing(f"Keras {version_of(self.keras)} is not the Keras of this file; tf-keras is Keras 2")
        self._describe("Keras", version_of(self.keras), "eager")

    def _refuse_code(self, item: dict[str, Any]) -> dict[str, Any]:
        name, module = item.get("class_name"), str(item.get("module") or "builtins")
        is_keras = module.partition(".")[0] in ("keras", "tf_keras")
        is_foreign = not (is_keras and (name != "function" or "activations" in module)) and module != "builtins"
        if name in self.HOLD_CODE or (name is not None and is_foreign):
            raise ValueError(f"it holds code, in a {name}")
        return item

    def choose_ports(self, ports: Ports) -> None:
        self.whole = self.model = self.keras.models.load_model(str(self.path), compile=False, safe_mode=True)
        is_whole = (ports.inputs, ports.outputs) == (ports.file_inputs, ports.file_outputs)
        if is_whole and type(self.whole).__name__ == "Sequential":  # one that was never built has no tensors to name
            return
        tensors = dict(zip(ports.file_inputs + ports.file_outputs, [*self.whole.inputs, *self.whole.outputs]))  # noqa: B905
        inputs, outputs = (
            [tensors[name] if name in tensors else self.whole.get_layer(name).output for name in names]
            for names in (ports.inputs, ports.outputs)
        )
        self.model = self.keras.Model(inputs, outputs)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        results = self.model(inputs[0] if self.model is self.whole else list(inputs), training=False)
        to_numpy = self.keras.ops.convert_to_numpy if hasattr(self.keras, "ops") else import_numpy().asarray
        return [to_numpy(result) for result in (results if isinstance(results, (list, tuple)) else [results])]

    def reset(self) -> None:
        for layer in self.whole._flatten_layers(include_self=False):
            if getattr(layer, "stateful", False) and hasattr(layer, "reset_states"):
                layer.reset_states()
