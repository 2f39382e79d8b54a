"""Loads models from files and from memory, and packs their files into bytes."""

import os
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import tomli_w

from tensorpass import _native
from tensorpass._arguments import StrPath, encode_path
from tensorpass._bindings import parse_pass_file
from tensorpass._errors import Error
from tensorpass._ports import list_ports

TensorNames: TypeAlias = tuple[list[str], list[str]]  # of the inputs, and of the outputs


def open_model(path: StrPath, data: bytes | None = None) -> _native.Model:
    """With `data`, the path is not read, but still gives the format, the name and the folder."""
    if data is None and os.path.exists(encode_path(path)):
        path = Path(path).absolute()  # external weights are read later, perhaps from another working folder
    return _native.Model(encode_path(path), data, {}, [])


def open_raw(path: StrPath, data: bytes, shapes: Mapping[str, Sequence[int]], outputs: Sequence[str]) -> _native.Model:
    """With these tensors as buffers, to which no binding is applied."""
    return _native.Model(encode_path(path), data, shapes, outputs)


def open_unbound(path: StrPath) -> tuple[_native.Model, TensorNames]:
    """A lone network with all its tensors. A package, a chain or a kernel has only those of its ports."""
    model, file = open_model(path), Path(path).absolute()
    settings: dict[str, object] = {"model": file.name}
    if file.suffix.lower() == ".toml":
        given = {key.lower(): value for key, value in parse_pass_file(file).items()}
        settings = {key: value for key, value in given.items() if key not in ("frame", "inputs", "outputs")}
    if file.suffix.lower() == ".tpk" or "model" not in settings:
        inputs, outputs = ([port.tensor for port in list_ports(model, outputs=side)] for side in (False, True))
        return model, (list(dict.fromkeys(inputs)), list(dict.fromkeys(outputs)))
    model = open_model(f"{file}.toml", tomli_w.dumps(settings).encode())
    written = tomllib.loads(model.pass_file())  # ports cannot be listed if the inputs' sizes must differ
    return model, (list(written["inputs"]), list(written["outputs"]))


def open_with_bindings(name: str, onnx: bytes, settings: Mapping[str, object]) -> _native.Model:
    """`settings` is a pass file, less its `model`. The result needs no files."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "function").write_bytes(onnx)
        text = tomli_w.dumps({**settings, "model": "function"}).encode()
        try:
            package = pack(open_model(Path(folder, "bindings.toml"), text))
        except Error as error:
            raise type(error)(str(error).replace(folder, name)) from None
    return unpack(name, package)


def pack(model: _native.Model) -> bytes:
    """A package of all the files that the model was read from, as they were then, with no kernels."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pass.tpk")
        model.pack(encode_path(path))
        return path.read_bytes()


def unpack(name: str, package: bytes) -> _native.Model:
    return open_model(package_name(name), package)


def package_name(name: str) -> str:
    return name if name.lower().endswith(".tpk") else name + ".tpk"
