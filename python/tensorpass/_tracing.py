"""Finds where a function takes its inputs' values into Python. A tracer keeps only what they were in the example."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorpass._arrays import Array, import_torch, is_tensor

_READERS = {"__array__", "__bool__", "__float__", "__index__", "__int__"}
_READERS |= {"allclose", "equal", "is_nonzero", "item", "numpy", "tolist"}


def _tensors_in(value: Any) -> Iterator[Array]:
    if is_tensor(value):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(each)


def places_that_read_values(run: Callable[[Sequence[Array]], object], inputs: Sequence[Array]) -> list[str]:
    """Each as FILE:LINE."""
    torch = import_torch()
    derived = {id(each): each for each in inputs}  # held, so that no id is used again
    ours = str(Path(torch.__file__).parent), __file__
    places: list[str] = []

    class Following(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
            result = function(*arguments, **(keywords or {}))
            if not any(id(each) in derived for each in _tensors_in([arguments, keywords])):
                return result
            name = getattr(function, "__name__", "")
            written = arguments[0] if name == "__setitem__" else result
            derived.update((id(each), each) for each in _tensors_in(written))
            if name in _READERS:
                caller = next(each for each in traceback.extract_stack()[::-1] if not each.filename.startswith(ours))
                places.append(f"{caller.filename}:{caller.lineno}")
            return result

    with Following():
        run(inputs)
    return list(dict.fromkeys(places))
