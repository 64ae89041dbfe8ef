"""Runs models on the vendors' runtimes.

The classes can be imported. Run as a program, this file serves the opfit binary, which has it built in; it then needs
only Python 3.7, numpy and the runtime that is asked for, so it also works on a small device at the far end of `--via`.

A message, in either direction, is a count and then that many parts, each a length and its bytes. Counts and lengths
are 64-bit little-endian. Tensors are .npy files. A reply starts with "ok", "missing", "usage", "error" or, if the
runtime took its process down, "ended".

    file NAME BYTES           keeps a file; replies with its path
    load RUNTIME MODE PATH    MODE is "deployed" or "reference"; replies with a handle and a description
    compile NAME CHIP PATH WANTS_DEVICE_FILE MEMORY_LIMIT
                              loads a model with a driver from compilers/, whose files were sent as opfit_compilers/;
                              replies as load does, then with the device's file and the driver's records
    signature HANDLE KEY INPUT_COUNT PORT...
                              later runs call this signature; the ports are its inputs' names, then its outputs'
    ports HANDLE SIGNATURE INPUTS OUTPUTS FILE_INPUTS FILE_OUTPUTS KNOWN_OPS
                              says what later runs of a framework's file feed and fetch; each list has a name a line
    run HANDLE TENSOR...      replies with the outputs
    reset HANDLE              forgets the model's state
    close HANDLE              drops the model, and the files that were sent in its folder
    tokenizer PATH            loads a tokenizer.json; replies with the tokens that it puts before a text, and after
    encode TEXT...            replies with the tokens of each, as numbers with commas between them
    decode TOKEN...           replies with the text
"""

from __future__ import annotations

import copy
import importlib
import io
import itertools
import json
import math
import operator
import os
import platform
import select
import shutil
import signal
import struct
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple
from urllib.parse import quote

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

READY = b"\nopfit runner 1\n"


class Missing(Exception):
    """A package that is not installed, or is too old."""


class BadUsage(Exception):
    """The request is at fault, and not the model."""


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


class Ports(NamedTuple):
    """What to run of a framework's file, as opfit has read it. An inner tensor among the ports cuts the model."""

    signature: str
    inputs: list[str]
    outputs: list[str]
    file_inputs: list[str]  # these two in the file's order
    file_outputs: list[str]
    known_ops: list[str]  # those that opfit imports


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

    def choose_ports(self, ports: Ports) -> None:
        """Comes before the first run of a framework's file."""
        raise ValueError("it reads no framework's files")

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
        if reference and self._has_blockwise_weights():  # the builtin kernel for them is hundreds of times slower
            self._open(kinds.AUTO)
            mode = "default delegates"
        # The reference kernels define the rounding of quantized ops. For float ops they are only slower.
        elif reference and self._is_quantized():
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

    def _has_blockwise_weights(self) -> bool:
        return any(t["quantization_parameters"].get("block_size") for t in self.interpreter.get_tensor_details())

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
        self.config = {key: config[key] for key in config if key in supported}
        if reference:  # leaves out the int8 kernels, which saturate without VNNI; the property is not listed
            self.config["LP_TRANSFORMS_MODE"] = "NO"
        self.openvino, self.core, self.path = openvino, core, path
        self.part: Any = None  # of a TensorFlow model, which is compiled once its inputs' shapes are known
        self.shapes: list[tuple[int, ...]] | None = None
        self.request: Any = None
        self._describe("OpenVINO", openvino.get_version().split("-")[0], "accuracy mode" if reference else "float32")
        if path.is_dir() or path.suffix.lower() == ".pb":
            return
        weights = path.with_suffix(".BIN")  # OpenVINO itself looks only for .bin
        is_in_capitals = path.suffix.lower() == ".xml" and weights.exists() and not path.with_suffix(".bin").exists()
        self._compile(core.read_model(str(path), str(weights)) if is_in_capitals else str(path))

    def _compile(self, source: Any) -> None:
        self.model = self.core.compile_model(source, "CPU", self.config)
        self.request = self.model.create_infer_request()

    def choose_ports(self, ports: Ports) -> None:
        folder = _saved_model_folder(self.path)
        whole = self.core.read_model(str(folder or self.path))

        def tensor(name: str) -> str:
            is_key = folder is not None and name in ports.file_inputs + ports.file_outputs
            return name if is_key or ":" in name else f"{name}:0"

        parameters = [whole.input(tensor(name)).get_node() for name in ports.inputs]
        results = [whole.add_outputs(tensor(name))[0].get_node() for name in ports.outputs]
        self.part = self.openvino.Model(results, whole.get_sinks(), parameters)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        shapes = [value.shape for value in inputs]
        if self.part is None and self.request is None:  # a .pb file of another format
            self._compile(str(self.path))
        if self.part is not None and shapes != self.shapes:
            self.shapes = None
            self.part.reshape({index: self.openvino.PartialShape(list(shape)) for index, shape in enumerate(shapes)})
            self._compile(self.part)
            self.shapes = shapes
        results = self.request.infer(list(inputs))
        return [_numpy().array(results[port]) for port in self.model.outputs]

    def reset(self) -> None:
        for state in self.request.query_state() if self.request else []:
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


def _saved_model_folder(path: Path) -> Path | None:
    return path if path.is_dir() else path.parent if path.stem == "saved_model" else None


def _tensorflow() -> Any:
    # These are read on import. oneDNN's kernels round differently from CPU to CPU.
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="-1")
    return _import("tensorflow", package="tensorflow")


class TensorFlow(Runtime):
    """Runs a frozen graph or a SavedModel.

    Some ops read and write files, so TensorFlow gets only the nodes that the outputs need, and only if opfit knows
    their ops. A SavedModel's init op is never run.
    """

    # The ops that opfit's reader resolves itself: calls, control flow, variables and their restoring.
    STRUCTURE = """
        Assert Assign AssignVariableOp Const Enter Exit Identity IdentityN If LoopCond Merge NextIteration NoOp
        PartitionedCall Placeholder PlaceholderWithDefault ReadVariableOp RestoreV2 StatefulPartitionedCall StatelessIf
        StatelessWhile Switch VarHandleOp Variable VariableV2 While"""

    def __init__(self, path: Path, reference: bool = False) -> None:
        self.tf = _tensorflow().compat.v1
        self.folder = _saved_model_folder(path)
        self.meta_graph = self._served_graph(self.folder) if self.folder else None
        self.graph = self.meta_graph.graph_def if self.meta_graph else self.tf.GraphDef.FromString(path.read_bytes())
        self.session: Any = None
        self._describe("TensorFlow", _version(self.tf), "not optimised")

    def _served_graph(self, folder: Path) -> Any:
        loader = _import("tensorflow.python.saved_model.loader_impl", package="tensorflow")
        graphs = loader.parse_saved_model(str(folder)).meta_graphs
        return next((graph for graph in graphs if list(graph.meta_info_def.tags) == ["serve"]), graphs[0])

    def choose_ports(self, ports: Ports) -> None:
        signatures = self.meta_graph.signature_def if self.meta_graph else {}
        if self.meta_graph and ports.signature not in signatures:
            raise ValueError(f'it has no signature "{ports.signature}"')

        def tensors(names: list[str], side: str) -> list[str]:
            keys = getattr(signatures[ports.signature], side) if self.meta_graph else {}
            return [self._tensor(keys[name].name if name in keys else name) for name in names]

        self.feeds, self.fetches = tensors(ports.inputs, "inputs"), tensors(ports.outputs, "outputs")
        has_variables = self.folder is not None and (self.folder / "variables/variables.index").exists()
        self.saver = self.meta_graph.saver_def if self.meta_graph and has_variables else None
        self.part = self._between_ports()
        unknown = set(self._ops(self.part.node, set())) - {*ports.known_ops, *self.STRUCTURE.split()}
        if unknown:
            raise ValueError(f"opfit gives it only ops that it knows, and not {', '.join(sorted(unknown))}")

    @staticmethod
    def _tensor(name: str) -> str:
        return name if ":" in name or name.startswith("^") else f"{name}:0"

    def _fed(self, tensor: str) -> str:
        """The placeholder that stands for a tensor, or for waiting on its node; else the tensor itself."""
        for index, feed in enumerate(self.feeds):
            if self._tensor(tensor) == feed:
                return f"opfit_input_{index}:0"
            if tensor == "^" + feed.partition(":")[0]:
                return f"^opfit_input_{index}"
        return tensor

    def _between_ports(self) -> Any:
        nodes = {node.name: node for node in self.graph.node}
        part = self.tf.GraphDef(versions=self.graph.versions, library=self.graph.library)
        seen = {part.node.add(name=f"opfit_input_{index}", op="Placeholder").name for index in range(len(self.feeds))}
        wanted = [self._fed(tensor) for tensor in self.fetches]
        if self.saver:
            wanted += [self.saver.restore_op_name, self.saver.filename_tensor_name]
        while wanted:
            name = wanted.pop().lstrip("^").partition(":")[0]
            if name in seen:
                continue
            if name not in nodes:
                raise ValueError(f'it cannot feed or fetch "{name}", which lies inside a function')
            seen.add(name)
            node = part.node.add()
            node.CopyFrom(nodes[name])
            node.device = ""
            node.input[:] = [self._fed(tensor) for tensor in node.input]
            for hint in ("_class", "_output_shapes"):  # a cut or another shape makes these wrong
                if hint in node.attr:
                    del node.attr[hint]
            wanted += node.input
        return part

    def _ops(self, nodes: Any, visited: set[str]) -> Iterator[str]:
        """With those of the functions that the nodes call."""
        functions = {function.signature.name: function for function in self.graph.library.function}
        for node in nodes:
            called = [node.op] if node.op in functions else []
            if not called:
                yield node.op
            for key, value in node.attr.items():
                if not key.startswith("_"):
                    called += [function.name for function in (value.func, *value.list.func) if function.name]
            for name in called:
                if name not in functions:
                    yield name
                elif name not in visited:
                    visited.add(name)
                    yield from self._ops(functions[name].node_def, visited)

    def _open(self, inputs: Sequence[Array]) -> None:
        for index, value in enumerate(inputs):
            self.part.node[index].attr["dtype"].type = self.tf.as_dtype(value.dtype).as_datatype_enum
        with self.tf.Graph().as_default() as graph:
            self.tf.import_graph_def(self.part, name="")
        config = self.tf.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self.session = self.tf.Session(graph=graph, config=config)
        self.reset()

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        if self.session is None:
            self._open(inputs)
        feeds = {f"opfit_input_{index}:0": value for index, value in enumerate(inputs)}
        return [_numpy().asarray(each) for each in self.session.run([*map(self._fed, self.fetches)], feeds)]

    def reset(self) -> None:
        if self.session is not None and self.saver and self.folder:
            prefix = str(self.folder / "variables/variables")
            self.session.run(self.saver.restore_op_name, {self.saver.filename_tensor_name: prefix})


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
            with _import("h5py", package="tensorflow").File(path, "r") as file:
                config, version = file.attrs["model_config"], file.attrs.get("keras_version", "2")
        self.path.symlink_to(path.absolute())
        json.loads(config, object_hook=self._refuse_code)
        is_version_3 = os.fsdecode(version).startswith("3")
        if is_version_3:
            os.environ.setdefault("KERAS_BACKEND", "tensorflow")
            if os.environ["KERAS_BACKEND"] == "tensorflow":
                _tensorflow()
            self.keras = _import("keras", package="keras")
        else:
            _tensorflow()
            self.keras = _import("tf_keras", "keras", package="tf-keras")
        if _version(self.keras).startswith("3") != is_version_3:  # the two differ, as in hard_sigmoid
            raise Missing(f"Keras {_version(self.keras)} is not the Keras of this file; tf-keras is Keras 2")
        self._describe("Keras", _version(self.keras), "eager")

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
        to_numpy = self.keras.ops.convert_to_numpy if hasattr(self.keras, "ops") else _numpy().asarray
        return [to_numpy(result) for result in (results if isinstance(results, (list, tuple)) else [results])]

    def reset(self) -> None:
        for layer in self.whole._flatten_layers(include_self=False):
            if getattr(layer, "stateful", False) and hasattr(layer, "reset_states"):
                layer.reset_states()


class Torch(Runtime):
    """Runs the graph of a .pt2 archive on PyTorch's own ops, node by node.

    torch.export.load is not used, since it unpickles the sample inputs and evaluates text from the file.
    """

    DTYPES = "- uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
    MEMORY_FORMATS = "- contiguous_format channels_last channels_last_3d preserve_format"
    SIZE_FUNCTIONS = """
        add and_ ceil eq floor floordiv ge getitem gt le lshift lt mod mul ne neg or_ pos pow rshift sub truediv trunc
        sym_float sym_int sym_ite sym_max sym_min sym_not sym_sqrt _sym_sqrt"""
    TOUCH_FILES = ("from_file", "save")

    def __init__(self, path: Path, reference: bool = False) -> None:
        self.torch = _import("torch", package="torch")
        self.path = path
        self._describe("PyTorch", _version(self.torch), "op by op")

    def choose_ports(self, ports: Ports) -> None:
        if not set(ports.inputs) <= set(ports.file_inputs):
            raise ValueError("it can feed only the model's own inputs")
        self.ports = ports
        self.reset()

    def reset(self) -> None:
        self.weights: dict[str, Any] = {}
        with zipfile.ZipFile(self.path) as archive:
            top = archive.namelist()[0].partition("/")[0]
            self.module = json.loads(archive.read(f"{top}/models/model.json"))["graph_module"]
            for kind in ("weights", "constants"):
                listing = f"{top}/data/{kind}/model_{kind}_config.json"
                entries = json.loads(archive.read(listing))["config"] if listing in archive.namelist() else {}
                for name, entry in entries.items():
                    self.weights[name] = self._weight(entry, archive.read(f"{top}/data/{kind}/{entry['path_name']}"))

    def _weight(self, entry: dict[str, Any], storage: bytes) -> Any:
        if entry["use_pickle"]:
            raise ValueError("it holds a pickle")
        meta = entry["tensor_meta"]
        dtype = self._value({"as_scalar_type": meta["dtype"]}, {})
        sizes, strides = ([size["as_int"] for size in meta[key]] for key in ("sizes", "strides"))
        if not storage:
            return self.torch.zeros(sizes, dtype=dtype)
        flat = self.torch.frombuffer(bytearray(storage), dtype=dtype)
        return flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])

    def _value(self, argument: dict[str, Any], values: dict[str, Any]) -> Any:
        ((kind, content),) = argument.items()
        if kind in ("as_tensor", "as_name"):
            return values[content["name"] if kind == "as_tensor" else content]
        if kind in ("as_tensors", "as_floats", "as_optional_tensors", "as_sym_ints", "as_sym_bools", "as_sym_floats"):
            return [self._value({kind[:-1]: item}, values) for item in content]
        if kind in ("as_optional_tensor", "as_sym_int", "as_sym_bool", "as_sym_float"):
            return self._value(content, values)
        if kind in ("as_scalar_type", "as_memory_format"):
            names = self.DTYPES if kind == "as_scalar_type" else self.MEMORY_FORMATS
            return getattr(self.torch, names.split()[content])
        if kind == "as_float":
            return float(content)  # infinity is a string
        if kind == "as_graph":
            return lambda *operands: self._call(content["graph"], operands)
        return {"as_none": None, "as_device": "cpu", "as_layout": self.torch.strided}.get(kind, content)

    def _bind(self, argument: dict[str, Any], result: Any, values: dict[str, Any]) -> None:
        ((kind, content),) = argument.items()
        if kind == "as_tensor":
            values[content["name"]] = result
        elif kind == "as_name":
            values[content] = result
        elif kind in ("as_tensors", "as_sym_ints"):
            for index, item in enumerate(content):
                self._bind({kind[:-1]: item}, result[index], values)
        elif kind.startswith("as_sym_"):
            self._bind(content, result, values)

    def _function(self, target: str) -> Any:
        *modules, name = target.split(".")
        if modules[:3] == ["torch", "ops", "aten"] and len(modules) == 4 and modules[3] not in self.TOUCH_FILES:
            return getattr(getattr(self.torch.ops.aten, modules[3]), name)
        if name in self.SIZE_FUNCTIONS.split() and modules in (["_operator"], ["math"], ["torch"]):
            return getattr({"_operator": operator, "math": math, "torch": self.torch}[modules[0]], name)
        if target == "torch.ops.higher_order.cond":
            return lambda condition, then, otherwise, operands: (then if condition else otherwise)(*operands)
        if target == "torch.ops.higher_order.wrap_with_set_grad_enabled":
            return lambda _, body, *operands: body(*operands)
        if target == "torch.ops.higher_order.wrap_with_autocast":
            return self._with_autocast
        raise ValueError(f"opfit does not call {target}")

    def _with_autocast(self, device: str, dtype: Any, is_on: bool, cache: Any, body: Any, *operands: Any) -> Any:
        with self.torch.autocast(device, dtype, is_on, cache):
            return body(*operands)

    def _run_nodes(self, graph: dict[str, Any], values: dict[str, Any]) -> None:
        for node in graph["nodes"]:
            function = self._function(node["target"])
            given = [(each["name"], self._value(each["arg"], values)) for each in node["inputs"]]
            is_aten = node["target"].startswith("torch.ops.aten.")
            result = function(**dict(given)) if is_aten else function(*(value for _, value in given))
            outputs = node["outputs"]
            is_one = len(outputs) == 1 and not (isinstance(result, tuple) and "as_tensors" not in outputs[0])
            for index, output in enumerate(outputs):
                self._bind(output, result if is_one else result[index], values)

    def _call(self, graph: dict[str, Any], operands: Sequence[Any]) -> tuple[Any, ...]:
        values: dict[str, Any] = {}
        for index, argument in enumerate(graph["inputs"]):
            self._bind(argument, operands[index], values)
        self._run_nodes(graph, values)
        return tuple(self._value(output, values) for output in graph["outputs"])

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        values = {name: self.torch.from_numpy(inputs[index].copy()) for index, name in enumerate(self.ports.inputs)}
        signature = self.module["signature"]
        for spec in signature["input_specs"]:
            for kind in spec.keys() & {"parameter", "buffer", "tensor_constant"}:
                values[spec[kind]["arg"]["name"]] = self.weights[spec[kind][f"{kind}_name"]]
        with self.torch.no_grad():
            self._run_nodes(self.module["graph"], values)
        outputs = [spec["user_output"]["arg"] for spec in signature["output_specs"] if "user_output" in spec]
        own = dict(zip(self.ports.file_outputs, [each for each in outputs if "as_none" not in each]))  # noqa: B905
        results = [self._value(own[name], values) if name in own else values[name] for name in self.ports.outputs]
        arrays = [self.torch.as_tensor(result).numpy().copy() for result in results]
        for spec in signature["output_specs"]:
            if "buffer_mutation" in spec:
                self.weights[spec["buffer_mutation"]["buffer_name"]] = values[spec["buffer_mutation"]["arg"]["name"]]
        return arrays


RUNTIMES: dict[str, type[Runtime]] = {
    "onnxruntime": OnnxRuntime,
    "litert": LiteRt,
    "openvino": OpenVino,
    "tvm": Tvm,
    "tflite-micro": TfliteMicro,
    "tensorflow": TensorFlow,
    "keras": Keras,
    "torch": Torch,
}


def load_model(runtime: str, path: Path, reference: bool = False) -> Runtime:
    return _opened(path, lambda reachable: RUNTIMES[runtime](reachable, reference))


def _opened(path: Path, load: Callable[[Path], Runtime]) -> Runtime:
    """The runtimes take only UTF-8 paths, so any other is reached through a folder of links to the model's files."""
    if _is_utf8(str(path)):
        return load(path)
    links = tempfile.TemporaryDirectory(prefix="opfit-")
    for entry in path.absolute().parent.iterdir():
        Path(links.name, entry.name).symlink_to(entry)  # external data is found by its own name
        if entry.stem == path.stem and not _is_utf8(path.name):
            Path(links.name, quote(os.fsencode(entry.name))).symlink_to(entry)
    name = path.name if _is_utf8(path.name) else quote(os.fsencode(path.name))
    model = load(Path(links.name, name))
    model.links = links
    return model


def _is_utf8(path: str) -> bool:
    return os.fsencode(path) == path.encode(errors="replace")


class Tokenizer:
    """A tokenizer.json, without its truncation and padding."""

    def __init__(self, path: Path) -> None:
        module = _import("tokenizers", package="tokenizers")
        settings = json.loads(path.read_bytes())
        loaded = module.Tokenizer.from_str(json.dumps({**settings, "truncation": None, "padding": None}))
        self.codec = loaded.compile() if hasattr(loaded, "compile") else loaded  # from version 1.0 on

    def encode(self, text: str, special: bool = False) -> list[int]:
        return list(self.codec.encode(text, add_special_tokens=special).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self.codec.decode(tokens))

    def around_text(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        plain, whole = self.encode("a"), self.encode("a", special=True)
        start = next(i for i in range(len(whole) + 1) if whole[i : i + len(plain)] == plain)
        return whole[:start], whole[start + len(plain) :]


def _numbers(tokens: list[int]) -> bytes:
    return ",".join(map(str, tokens)).encode()


class Server:
    """Answers requests. Each public method is one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.models: dict[bytes, Runtime] = {}
        self.paths: dict[bytes, Path] = {}
        self.handles = itertools.count()
        # The signatures of one file share an interpreter while it is loaded, since each one packs all the weights.
        self.twins: MutableMapping[tuple[bytes, bytes, bytes], Runtime] = weakref.WeakValueDictionary()

    def file(self, name: bytes, contents: bytes) -> list[bytes]:
        path = self.folder / os.fsdecode(name)
        if self.folder not in path.resolve().parents:
            raise ValueError(f"{os.fsdecode(name)} is outside the model's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        return [os.fsencode(path)]

    def load(self, runtime: bytes, mode: bytes, path: bytes) -> list[bytes]:
        _numpy()
        twin = self.twins.get((runtime, mode, path))
        handle, model = self._keep(
            path, lambda path: copy.copy(twin) if twin else RUNTIMES[runtime.decode()](path, mode == b"reference")
        )
        if isinstance(model, LiteRt) and not twin and len(model.interpreter.get_signature_list()) > 1:
            self.twins[runtime, mode, path] = model
        return [handle, model.description.encode()]

    def compile(self, name: bytes, chip: bytes, path: bytes, wants_device_file: bytes, limit: bytes) -> list[bytes]:
        if str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        try:
            driver = importlib.import_module(f"opfit_compilers.{name.decode()}")
        except ImportError as error:
            raise Missing(f"{sys.executable} cannot import {name.decode()}: {error}") from error
        settings = (os.fsdecode(chip), bool(wants_device_file), int(limit) if limit else None)
        try:
            handle, build = self._keep(path, lambda path: driver.Driver(driver.Request(path.absolute(), *settings)))
        except driver.UnknownChip as error:
            raise BadUsage(f'{name.decode()} has no chip "{settings[0]}"; {error}') from error
        return [handle, build.description.encode(), build.device_file, *build.records()]

    def _keep(self, path: bytes, load: Callable[[Path], Runtime]) -> tuple[bytes, Any]:
        handle = str(next(self.handles)).encode()
        self.paths[handle] = Path(os.fsdecode(path))
        try:
            self.models[handle] = _opened(self.paths[handle], load)
        except Exception:
            self.close(handle)
            raise
        return handle, self.models[handle]

    def signature(self, handle: bytes, key: bytes, input_count: bytes, *ports: bytes) -> list[bytes]:
        names = [port.decode() for port in ports]
        self.models[handle].choose_signature(key.decode(), names[: int(input_count)], names[int(input_count) :])
        return []

    def ports(self, handle: bytes, signature: bytes, *lists: bytes) -> list[bytes]:
        self.models[handle].choose_ports(Ports(signature.decode(), *(each.decode().splitlines() for each in lists)))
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

    def tokenizer(self, path: bytes) -> list[bytes]:
        self.words = Tokenizer(Path(os.fsdecode(path)))
        return [_numbers(tokens) for tokens in self.words.around_text()]

    def encode(self, *texts: bytes) -> list[bytes]:
        return [_numbers(self.words.encode(text.decode())) for text in texts]

    def decode(self, *tokens: bytes) -> list[bytes]:
        return [self.words.decode([int(token) for token in tokens]).encode()]

    def _answer(self, request: list[bytes]) -> list[bytes]:
        try:
            return [b"ok", *getattr(self, request[0].decode())(*request[1:])]
        except Missing as error:
            return [b"missing", str(error).encode(errors="replace")]
        except BadUsage as error:
            return [b"usage", str(error).encode(errors="replace")]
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
