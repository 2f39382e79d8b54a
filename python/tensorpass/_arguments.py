"""Checks of the arguments that several functions take."""

import math
import numbers
import operator
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

from tensorpass._errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]

_LONGEST_SIDE = 65536


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InputError(f"{path!r}: a path cannot hold a null character")
    return encoded


def printable(path: StrPath) -> str:
    """Without the surrogates that stand for bytes which are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def choose(name: str, value: object, choices: Sequence[object]) -> int:
    """The index of `value` among the choices, in any letter case."""
    wanted = value.lower() if isinstance(value, str) else value
    if wanted not in choices:
        raise InputError(f"{name} cannot be {value!r}\n  choose one of {', '.join(map(repr, choices))}")
    return choices.index(wanted)


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= operator.index(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, and is {value!r}")
    return operator.index(value)


def real_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value) or not least <= float(value) <= most:
        limits = f" from {least:g} to {most:g}" if math.isfinite(least) else ""
        raise InputError(f"{name} must be a finite number{limits}, and is {value!r}")
    return float(value)


def width_and_height(size: Any) -> tuple[int, int]:
    if isinstance(size, str) or not hasattr(size, "__len__") or len(size) != 2:
        raise InputError(f"size must be (width, height), and is {size!r}")
    return whole_number("the width", size[0], 1, _LONGEST_SIDE), whole_number("the height", size[1], 1, _LONGEST_SIDE)
