"""Writes the smallest of ONNX files, so that a live pass does not need the onnx package."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

# Each tensor's type, as NumPy names it, and its shape, with None for a free extent.
Tensors: TypeAlias = Mapping[str, tuple[str, Sequence[int | None]]]

_DOMAIN = "tensorpass"
_IR_VERSION = 8
_OPSET = 17
_FLOAT, _INT32 = 1, 6
_OTHER_TYPES = {"uint8": 2, "bool": 9}


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _value_info(name: str, dtype: str, shape: Sequence[int | None]) -> bytes:
    element = _FLOAT if "float" in dtype else _OTHER_TYPES.get(dtype, _INT32)
    dims = b"".join(_field(1, b"" if extent is None else _field(1, extent)) for extent in shape)
    return _field(1, name) + _field(2, _field(1, _field(1, element) + _field(2, dims)))


def one_node_model(operator: str, node_name: str, inputs: Tensors, outputs: Tensors) -> bytes:
    """The numbers are those of the fields in onnx.proto."""
    node = b"".join([*(_field(1, name) for name in inputs), *(_field(2, name) for name in outputs)])
    graph = _field(1, node + _field(3, node_name) + _field(4, operator) + _field(7, _DOMAIN))
    graph += b"".join(_field(11, _value_info(name, *tensor)) for name, tensor in inputs.items())
    graph += b"".join(_field(12, _value_info(name, *tensor)) for name, tensor in outputs.items())
    opsets = _field(8, _field(2, _OPSET)) + _field(8, _field(1, _DOMAIN) + _field(2, 1))
    return _field(1, _IR_VERSION) + _field(7, graph) + opsets
