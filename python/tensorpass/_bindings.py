"""Bindings as Python values: a pass file, parsed."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tensorpass._arguments import StrPath
from tensorpass._errors import InputError

Table: TypeAlias = dict[str, Any]
Bindings: TypeAlias = Mapping[str, Any] | StrPath | None

_KEYS = ("version", "precision", "fp32_nodes", "frame", "inputs", "outputs")
_NARROW_IMAGES = {"ao": 1, "depth": 1, "motion": 2}


def parse_pass_file(path: Path) -> Table:
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} was given as the bindings, which are a dict or a pass file\n  to write it, say path=")
    try:
        data = path.read_bytes()
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def _plain(value: Any, where: str) -> Any:
    """Of TOML's types, with keys in lower case. A key whose value is None is left out."""
    if isinstance(value, Mapping):
        return {str(key).lower(): _plain(each, f"{where}.{key}") for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each, where) for each in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), where)
    if not isinstance(value, str | int | float):
        raise InputError(f"{where} is of the type {type(value).__name__}, which a pass file cannot hold")
    return value


def _tensors(group: Any, where: str, *, lists: bool) -> Table:
    if not isinstance(group, Mapping):
        raise InputError(f"{where} must map each tensor's name to its table")
    tensors = {str(name): _plain(binding, f"{where}.{name}") for name, binding in group.items()}
    for name, binding in tensors.items():
        parts = tables(binding) if lists else [binding]
        if not parts or not all(isinstance(part, dict) for part in parts):
            raise InputError(f"{where}.{name} must be a table, such as {{'image': 'color'}}")
    return tensors


def read_bindings(bindings: Bindings) -> Table:
    """A fresh dict of plain values, from a mapping that is shaped like a pass file, or from such a file.

    It has "inputs" and "outputs", and no "model". Keys are in lower case, except tensors' names. What is inferred is
    not filled in, and the values are left for the library to judge.
    """
    if isinstance(bindings, str | os.PathLike):
        bindings = parse_pass_file(Path(bindings))
    if not isinstance(bindings, Mapping | None):
        raise InputError(f"bindings must be a mapping or a pass file's path, and are a {type(bindings).__name__}")
    given = {str(key).lower(): value for key, value in (bindings or {}).items()}
    given.pop("model", None)
    if unknown := [key for key in given if key not in _KEYS]:
        raise InputError(f"bindings have no key {unknown[0]!r}\n  their keys are {', '.join(_KEYS)}")
    inputs = _tensors(given.pop("inputs", {}), "inputs", lists=True)
    outputs = _tensors(given.pop("outputs", {}), "outputs", lists=False)
    if not isinstance(given.get("frame", {}), Mapping):
        raise InputError("frame must be a table, such as {'multiple': 16}")
    return {"version": 1, **_plain(given, "bindings"), "inputs": inputs, "outputs": outputs}


def tables(binding: Any) -> list[Table]:
    """An input is one table, or a list of those that share its channels."""
    return binding if isinstance(binding, list) else [binding]


def words_of(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def channels_of(table: Mapping[str, Any], image: str) -> int:
    """How many an image has where no model says."""
    narrow = (count for words in (table, words_of(image)) for name, count in _NARROW_IMAGES.items() if name in words)
    return len(table.get("channels", "")) or next(narrow, 3)


def history_names(bindings: Table) -> Iterator[str]:
    """The output tensors that are fed back."""
    for binding in bindings["inputs"].values():
        yield from (table["history"] for table in tables(binding) if isinstance(table.get("history"), str))


def without_empty_groups(bindings: Table) -> Table:
    return {key: value for key, value in bindings.items() if value != {}}
