"""The requests that opfit sends, and their replies.

A message, in either direction, is a count and then that many parts, each a length and its bytes. Counts and lengths
are 64-bit little-endian. Tensors are .npy files. A reply starts with "ok", "missing", "usage", "error" or, if the
runtime took its process down, "ended".

    file NAME BYTES           keeps a file; replies with its path
    prepare RUNTIME...        imports the packages of those that are installed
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
import os
import shutil
import sys
import weakref
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, BinaryIO

from .litert import LiteRt
from .loading import opened, runtime_class
from .runtime import BadUsage, Missing, Ports, Runtime, import_numpy
from .tokenizer import Tokenizer


def _numbers(tokens: list[int]) -> bytes:
    return ",".join(map(str, tokens)).encode()


class Server:
    """Answers requests. Each public method but `answer` is one."""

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

    def prepare(self, *runtimes: bytes) -> list[bytes]:
        import_numpy()
        for runtime in runtimes:
            try:
                runtime_class(runtime.decode()).import_package()
            except Missing as error:  # `load` will say so
                if not isinstance(error.__cause__, ModuleNotFoundError):
                    raise
        return []

    def load(self, runtime: bytes, mode: bytes, path: bytes) -> list[bytes]:
        import_numpy()
        twin = self.twins.get((runtime, mode, path))
        handle, model = self._keep(
            path, lambda path: copy.copy(twin) if twin else runtime_class(runtime.decode())(path, mode == b"reference")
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
            self.models[handle] = opened(self.paths[handle], load)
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
        numpy = import_numpy()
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

    def answer(self, request: list[bytes]) -> list[bytes]:
        try:
            return [b"ok", *getattr(self, request[0].decode())(*request[1:])]
        except Missing as error:
            return [b"missing", str(error).encode(errors="replace")]
        except BadUsage as error:
            return [b"usage", str(error).encode(errors="replace")]
        except Exception as error:
            return [b"error", (" ".join(str(error).split()) or type(error).__name__).encode(errors="replace")]


def receive(stream: BinaryIO) -> list[bytes]:
    def length() -> int:
        return int.from_bytes(stream.read(8), "little")

    return [stream.read(length()) for _ in range(length())]


def send(stream: BinaryIO, parts: list[bytes]) -> None:
    stream.write(len(parts).to_bytes(8, "little"))
    for part in parts:
        stream.write(len(part).to_bytes(8, "little"))
        stream.write(part)
    stream.flush()
