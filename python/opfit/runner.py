"""Runs models on the vendors' runtimes.

The classes can be imported. Run as a program, this file serves the opfit binary, which has it built in; it then needs
only Python 3.7, numpy and the runtime that is asked for, so it also works on a small device at the far end of `--via`.

A message, in either direction, is a count and then that many parts, each a length and its bytes. Counts and lengths
are 64-bit little-endian. Tensors are .npy files. A reply starts with "ok", "missing", "error" or, if the runtime
took its process down, "ended".

    file NAME BYTES           keeps a file; replies with its path
    load RUNTIME MODE PATH    MODE is "deployed" or "reference"; replies with a handle and a description
    signature HANDLE KEY INPUT_COUNT PORT...
                              later runs call this signature; the ports are its inputs' names, then its outputs'
    run HANDLE TENSOR...      replies with the outputs
    reset HANDLE              forgets the model's state
    close HANDLE              drops the model, and the files that were sent in its folder
"""

from __future__ import annotations

import importlib
import io
import itertools
import os
import platform
import select
import shutil
import signal
import struct
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

READY = b"\nopfit runner 1\n"


class Missing(Exception):
    """A package that is not installed, or is too old."""


def _import(*modules: str, package: str) -> Any:
    """The first of the modules that is installed."""
    for module in modules:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            cause = error
    raise Missing(f"{sys.executable} cannot import {package} ({cause}); `pip install {package}` adds it")


def _numpy() -> Any:
    return _import("numpy", package="numpy")


def _version(module: Any) -> str:
    """That of the package which the module belongs to."""
    return str(getattr(sys.modules[module.__name__.split(".")[0]], "__version__", "(version unknown)"))


class Runtime:
    """A loaded model. With `reference`, the runtime's optimisations are off. Either way it computes in float32."""

    description: str
    links: tempfile.TemporaryDirectory[str] | None = None  # lasts as long as the model that was loaded through it

    def __init__(self, path: Path, reference: bool = False) -> None:
        raise NotImplementedError

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """Takes and gives stored values, in the file's order. State carries over from one call to the next."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forgets the state."""

    def choose_signature(self, key: str, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Later runs call this signature, with its ports in the given order."""
        raise ValueError("it runs only a file's first graph")

    def _describe(self, name: str, version: str, mode: str) -> None:
        self.description = f"{name} {version} ({platform.machine()} CPU, {mode})"


class OnnxRuntime(Runtime):
    def __init__(self, path: Path, reference: bool = False) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        ort = _import("onnxruntime", package="onnxruntime")
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.x64quantprecision", "1")  # int8 would saturate without VNNI
        if __name__ != "__main__":  # in a program with other threads, such as eval, idle ones must not hold a core
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if reference:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self.session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:
            if "Unsupported model IR version" in str(error) or "is under development" in str(error):
                raise Missing(f"ONNX Runtime {ort.__version__} is older than this file's opset") from error
            raise
        self._describe("ONNX Runtime", ort.__version__, "not optimised" if reference else "optimised")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = {port.name: inputs[index] for index, port in enumerate(self.session.get_inputs())}
        return list(self.session.run(None, feeds))


class LiteRt(Runtime):
    def __init__(self, path: Path, reference: bool = False) -> None:
        module = _import("ai_edge_litert.interpreter", "tflite_runtime.interpreter", package="ai-edge-litert")
        self.path = path
        self.module = module
        self.signature: tuple[str, Sequence[str], Sequence[str]] | None = None
        kinds = module.OpResolverType
        plain = (kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES, "builtin kernels")
        resolver, mode = plain if reference else (kinds.AUTO, "default delegates")
        self._open(resolver)
        # The reference kernels define the rounding of quantized ops. For float ops they are only slower.
        if reference and self._is_quantized():
            try:
                self._open(kinds.BUILTIN_REF)
                mode = "reference kernels"
            except (RuntimeError, ValueError):  # some ops have none
                self._open(resolver)
        self._describe("LiteRT", _version(module), mode)

    def _open(self, resolver: Any) -> None:
        self.resolver = resolver
        self.interpreter = self.module.Interpreter(model_path=str(self.path), experimental_op_resolver_type=resolver)
        # A dynamic model may not work at the sizes that stand in for the unknown ones.
        self.allocated = not any(-1 in port["shape_signature"] for port in self.interpreter.get_input_details())
        if self.allocated:
            self.interpreter.allocate_tensors()

    def _is_quantized(self) -> bool:
        operators = self.interpreter._get_ops_details()
        computed = {int(index) for operator in operators for index in operator["outputs"]}
        return any(t["index"] in computed and t["quantization"][0] for t in self.interpreter.get_tensor_details())

    def choose_signature(self, key: str, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.signature = (key, inputs, outputs)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        if self.signature:
            key, input_names, output_names = self.signature
            feeds = {name: inputs[index] for index, name in enumerate(input_names)}
            results = self.interpreter.get_signature_runner(key)(**feeds)
            return [results[name] for name in output_names]
        ports = self.interpreter.get_input_details()
        for index, port in enumerate(ports):
            if tuple(port["shape"]) != inputs[index].shape:
                self.interpreter.resize_tensor_input(port["index"], inputs[index].shape)
                self.allocated = False
        if not self.allocated:  # allocating again would reset the state
            self.interpreter.allocate_tensors()
            self.allocated = True
        for index, port in enumerate(ports):
            self.interpreter.set_tensor(port["index"], inputs[index])
        self.interpreter.invoke()
        return [self._result(port) for port in self.interpreter.get_output_details()]

    def _result(self, port: dict[str, Any]) -> Any:
        if 0 in port["shape"]:  # an empty tensor of dynamic size has no memory, and get_tensor refuses it
            return _numpy().empty(port["shape"], port["dtype"])
        return self.interpreter.get_tensor(port["index"])

    def reset(self) -> None:
        self._open(self.resolver)  # reset_all_variables leaves resource variables as they are


class OpenVino(Runtime):
    def __init__(self, path: Path, reference: bool = False) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, no usage is reported
        openvino = _import("openvino", package="openvino")
        if not hasattr(openvino, "Core"):  # before 2023.1
            openvino = _import("openvino.runtime", package="openvino")
        config = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
        core = openvino.Core()
        if reference:
            config["EXECUTION_MODE_HINT"] = "ACCURACY"
        supported = core.get_property("CPU", "SUPPORTED_PROPERTIES")
        weights = path.with_suffix(".BIN")  # OpenVINO itself looks only for .bin
        is_in_capitals = path.suffix.lower() == ".xml" and weights.exists() and not path.with_suffix(".bin").exists()
        source = core.read_model(str(path), str(weights)) if is_in_capitals else str(path)
        config = {key: config[key] for key in config if key in supported}
        if reference:  # leaves out the int8 kernels, which saturate without VNNI; the property is not listed
            config["LP_TRANSFORMS_MODE"] = "NO"
        self.model = core.compile_model(source, "CPU", config)
        self.request = self.model.create_infer_request()
        self._describe("OpenVINO", openvino.get_version().split("-")[0], "accuracy mode" if reference else "float32")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        results = self.request.infer(list(inputs))
        return [_numpy().array(results[port]) for port in self.model.outputs]

    def reset(self) -> None:
        for state in self.request.query_state():
            state.reset()


class Tvm(Runtime):
    def __init__(self, path: Path, reference: bool = False) -> None:
        self.tvm = _import("tvm", package="apache-tvm")
        relax = _import("tvm.relax", package="apache-tvm")
        if path.suffix.lower() == ".onnx":
            model = _import("onnx", package="onnx").load(str(path))
            module = _import("tvm.relax.frontend.onnx", package="apache-tvm").from_onnx(model)
        elif path.suffix.lower() == ".tflite":
            model = _import("tflite", package="tflite").Model.GetRootAsModel(path.read_bytes(), 0)
            module = _import("tvm.relax.frontend.tflite", package="apache-tvm").from_tflite(model)
        else:
            raise ValueError("TVM reads only ONNX and TFLite files")
        module = relax.transform.DecomposeOpsForInference()(module)
        if not reference:
            module = relax.get_pipeline("zero")(module)  # folds and fuses
        self.machine = relax.VirtualMachine(self.tvm.compile(module, target="llvm"), self.tvm.cpu())
        self._describe("TVM", self.tvm.__version__, "not fused" if reference else "fused")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        results = self.machine["main"](*map(self.tvm.runtime.tensor, inputs))
        parts = [results] if hasattr(results, "numpy") else results
        return [part.numpy() if hasattr(part, "numpy") else _numpy().array(list(part), "int64") for part in parts]


class TfliteMicro(Runtime):
    def __init__(self, path: Path, reference: bool = False) -> None:
        module = _import("tflite_micro.python.tflite_micro.runtime", package="tflite-micro")
        self.interpreter = module.Interpreter.from_file(str(path), arena_size=2**28 + 4 * path.stat().st_size)
        self.output_count = _tflite_output_count(path.read_bytes())
        self._describe("tflite-micro", _version(module), "reference kernels")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for index, value in enumerate(inputs):
            self.interpreter.set_input(value, index)
        self.interpreter.invoke()
        return [self.interpreter.get_output(index) for index in range(self.output_count)]

    def reset(self) -> None:
        self.interpreter.reset()


def _tflite_output_count(model: bytes) -> int:
    """The length of subgraphs[0].outputs, which tflite-micro's interpreter does not tell."""

    def number(code: str, at: int) -> int:
        return int(struct.unpack_from(code, model, at)[0])

    def follow(at: int) -> int:
        return at + number("<I", at)

    def third_field(table: int) -> int:
        return follow(table + number("<H", table - number("<i", table) + 8))

    return number("<I", third_field(follow(third_field(follow(0)) + 4)))


RUNTIMES: dict[str, type[Runtime]] = {
    "onnxruntime": OnnxRuntime,
    "litert": LiteRt,
    "openvino": OpenVino,
    "tvm": Tvm,
    "tflite-micro": TfliteMicro,
}


def load_model(runtime: str, path: Path, reference: bool = False) -> Runtime:
    """The runtimes take only UTF-8 paths, so any other is reached through a folder of links to the model's files."""
    if _is_utf8(str(path)):
        return RUNTIMES[runtime](path, reference)
    links = tempfile.TemporaryDirectory(prefix="opfit-")
    for entry in path.absolute().parent.iterdir():
        Path(links.name, entry.name).symlink_to(entry)  # external data is found by its own name
        if entry.stem == path.stem and not _is_utf8(path.name):
            Path(links.name, quote(os.fsencode(entry.name))).symlink_to(entry)
    name = path.name if _is_utf8(path.name) else quote(os.fsencode(path.name))
    model = RUNTIMES[runtime](Path(links.name, name), reference)
    model.links = links
    return model


def _is_utf8(path: str) -> bool:
    return os.fsencode(path) == path.encode(errors="replace")


class Server:
    """Answers requests. Each public method is one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.models: dict[bytes, Runtime] = {}
        self.paths: dict[bytes, Path] = {}
        self.handles = itertools.count()

    def file(self, name: bytes, contents: bytes) -> list[bytes]:
        path = self.folder / os.fsdecode(name)
        if self.folder not in path.resolve().parents:
            raise ValueError(f"{os.fsdecode(name)} is outside the model's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        return [os.fsencode(path)]

    def load(self, runtime: bytes, mode: bytes, path: bytes) -> list[bytes]:
        _numpy()
        handle = str(next(self.handles)).encode()
        self.paths[handle] = Path(os.fsdecode(path))
        try:
            model = self.models[handle] = load_model(runtime.decode(), self.paths[handle], mode == b"reference")
        except Exception:
            self.close(handle)
            raise
        return [handle, model.description.encode()]

    def signature(self, handle: bytes, key: bytes, input_count: bytes, *ports: bytes) -> list[bytes]:
        names = [port.decode() for port in ports]
        self.models[handle].choose_signature(key.decode(), names[: int(input_count)], names[int(input_count) :])
        return []

    def run(self, handle: bytes, *tensors: bytes) -> list[bytes]:
        numpy = _numpy()
        files = []
        for output in self.models[handle].run([numpy.load(io.BytesIO(tensor)) for tensor in tensors]):
            file = io.BytesIO()
            numpy.save(file, output, allow_pickle=False)
            files.append(file.getvalue())
        return files

    def reset(self, handle: bytes) -> list[bytes]:
        self.models[handle].reset()
        return []

    def close(self, handle: bytes) -> list[bytes]:
        self.models.pop(handle, None)
        folder = self.paths.pop(handle).parent
        if folder.parent == self.folder:
            shutil.rmtree(folder)
        return []

    def _answer(self, request: list[bytes]) -> list[bytes]:
        try:
            return [b"ok", *getattr(self, request[0].decode())(*request[1:])]
        except Missing as error:
            return [b"missing", str(error).encode(errors="replace")]
        except Exception as error:
            return [b"error", (" ".join(str(error).split()) or type(error).__name__).encode(errors="replace")]


def _receive(stream: BinaryIO) -> list[bytes]:
    def length() -> int:
        return int.from_bytes(stream.read(8), "little")

    return [stream.read(length()) for _ in range(length())]


def _send(stream: BinaryIO, parts: list[bytes]) -> None:
    stream.write(len(parts).to_bytes(8, "little"))
    for part in parts:
        stream.write(len(part).to_bytes(8, "little"))
        stream.write(part)
    stream.flush()


def _work(folder: Path, requests: BinaryIO, replies: BinaryIO) -> None:
    try:
        server = Server(folder)
        for request in iter(lambda: _receive(requests), []):
            _send(replies, server._answer(request))
    finally:
        os._exit(0)  # some runtimes take long to shut down


def _watch(worker: int, requests: BinaryIO) -> str | None:
    """Says how the worker ended by itself, or ends it, hung or not, once the caller is gone."""
    stops: list[int] = []
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: stops.append(number))
    link = select.poll()
    link.register(requests, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
    while not stops and not link.poll(50):
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended and os.WIFSIGNALED(status):
            describe = getattr(signal, "strsignal", lambda number: signal.Signals(number).name)  # new in Python 3.8
            return f"crashed ({describe(os.WTERMSIG(status))})"
        if ended:
            return f"ended with status {os.WEXITSTATUS(status)}"
    os.kill(worker, signal.SIGKILL)
    os.waitpid(worker, 0)
    return None


def serve() -> None:
    """The runtimes get a process of their own, so that this one is left to report a crash and to clean up."""
    # Runtimes print, so the messages go over private copies of the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(READY)
    replies.flush()
    with tempfile.TemporaryDirectory(prefix="opfit-") as folder:
        worker = os.fork()
        if worker == 0:
            tempfile.tempdir = os.environ["TMPDIR"] = folder  # for what the runtimes leave lying about
            _work(Path(folder).resolve(), requests, replies)
        ending = _watch(worker, requests)
    if ending:
        _send(replies, [b"ended", ending.encode()])


if __name__ == "__main__":
    serve()
