"""A pass's ports, and the arrays that are given to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tensorpass import _native
from tensorpass._arrays import Array, as_array, is_floating, to_numpy
from tensorpass._errors import InputError
from tensorpass._images import CONTENTS, Content, check_image, decode, to_rgba

_KINDS: tuple[Literal["image", "buffer", "parameter"], ...] = ("image", "buffer", "parameter")
_TYPES = ("float32", "int32", "bool")


@dataclass(frozen=True)
class Port:
    """One input or output of a pass."""

    name: str
    kind: Literal["image", "buffer", "parameter"]
    tensor: str
    """The network's tensor that it feeds, or comes from."""
    shape: tuple[int | None, ...]
    """None where it is not fixed. An image's is (height, width, channels)."""
    dtype: str
    content: Content
    default: tuple[float, ...] | None
    """A parameter's value, unless it is given one."""


def list_ports(model: _native.Model, *, outputs: bool) -> tuple[Port, ...]:
    ports = []
    for name, tensor, kind, dtype, extents, content, channels, default in model.ports(outputs):
        if _KINDS[kind] == "image":
            extents[2] = channels
        shape = tuple(extent if extent >= 0 else None for extent in extents)
        ports.append(Port(name, _KINDS[kind], tensor, shape, _TYPES[dtype], CONTENTS[content], tuple(default) or None))
    return tuple(ports)


def storage_type(port: Port) -> str:
    return "float32" if port.dtype == "float32" or port.kind == "parameter" else "int32"


@dataclass
class Given:
    """An array that suits its port."""

    port: Port
    array: Array

    def without_data(self) -> tuple[str, Sequence[int], None]:
        shape = tuple(self.array.shape)
        return self.port.name, (*shape[:2], 4) if self.port.kind == "image" else shape, None

    def on_host(self) -> tuple[str, Sequence[int], NDArray[Any]]:
        if self.port.kind == "image":
            data: NDArray[Any] = to_rgba(self.array)
        else:
            data = np.asarray(to_numpy(self.array), storage_type(self.port), order="C")
        return self.port.name, data.shape, data


def is_needed(port: Port) -> bool:
    return port.kind != "parameter" or (port.default is None and port.name != "jitter")


def by_name(ports: Sequence[Port], inputs: Any) -> Mapping[str, Any]:
    """A lone array is for the first image or buffer."""
    if not isinstance(inputs, Mapping):
        inputs = {next((port.name for port in ports if port.kind != "parameter"), ""): inputs}
    listed = "\n  its inputs are " + ", ".join(repr(port.name) for port in ports)
    if unknown := [name for name in inputs if all(port.name != name for port in ports)]:
        raise InputError(f"the pass has no input {unknown[0]!r}{listed}")
    if missing := [port.name for port in ports if is_needed(port) and port.name not in inputs]:
        raise InputError(f"the input {missing[0]!r} was not given{listed}")
    return dict(inputs)


def give(port: Port, value: Any) -> Given:
    name = f"the input {port.name!r}"
    array = as_array(value, name)
    if port.kind == "image":
        return Given(port, decode(check_image(array, name), port.content))
    if port.kind == "buffer" and port.dtype != "float32" and is_floating(array):
        raise InputError(f"{name} takes {port.dtype}, and was given floats")
    return Given(port, array != 0 if port.dtype == "bool" else array)


def give_all(ports: Sequence[Port], inputs: Any) -> list[Given]:
    named = by_name(ports, inputs)
    return [give(port, named[port.name]) for port in ports if port.name in named]
