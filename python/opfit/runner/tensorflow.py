"""TensorFlow, as the reference for its own files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Ports, Runtime, import_first, import_numpy, version_of

if TYPE_CHECKING:
    from .runtime import Array


def saved_model_folder(path: Path) -> Path | None:
    return path if path.is_dir() else path.parent if path.stem == "saved_model" else None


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

    @staticmethod
    def import_package() -> Any:
        # These are read on import. oneDNN's kernels round differently from CPU to CPU.
        os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="-1")
        return import_first("tensorflow", package="tensorflow")

    def __init__(self, path: Path, reference: bool = False) -> None:
        self.tf = self.import_package().compat.v1
        self.folder = saved_model_folder(path)
        self.meta_graph = self._served_graph(self.folder) if self.folder else None
        self.graph = self.meta_graph.graph_def if self.meta_graph else self.tf.GraphDef.FromString(path.read_bytes())
        self.session: Any = None
        self._describe("TensorFlow", version_of(self.tf), "not optimised")

    def _served_graph(self, folder: Path) -> Any:
        loader = import_first("tensorflow.python.saved_model.loader_impl", package="tensorflow")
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
        return [import_numpy().asarray(each) for each in self.session.run([*map(self._fed, self.fetches)], feeds)]

    def reset(self) -> None:
        if self.session is not None and self.saver and self.folder:
            prefix = str(self.folder / "variables/variables")
            self.session.run(self.saver.restore_op_name, {self.saver.filename_tensor_name: prefix})
