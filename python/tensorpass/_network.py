"""A Python function seen as a network: its tensors' names, and how to call it at any size."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

from tensorpass._arrays import Array, as_array, is_floating, place_of, to_numpy, type_name
from tensorpass._bindings import Table, history_names, tables
from tensorpass._errors import InputError

_MOST_CHANNELS_IN_AN_IMAGE = 4


def is_module(function: object) -> bool:
    return any(kind.__module__ == "torch.nn.modules.module" for kind in type(function).__mro__)


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def parameters_of(function: Any) -> list[inspect.Parameter]:
    """Those that have names."""
    try:
        parameters = inspect.signature(function.forward if is_module(function) else function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def input_names(function: object, count: int, bindings: Table) -> list[str]:
    """The parameters' names, unless the bindings have other names for them all."""
    names = [parameter.name for parameter in parameters_of(function)][:count]
    names += [f"input_{index}" if index else "input" for index in range(len(names), count)]
    bound = list(bindings["inputs"])
    return bound if len(bound) == count and not set(bound) <= set(names) else names


def _output_names(count: int, bindings: Table) -> list[str]:
    """Those that are listed, and then those that are only fed back."""
    names = list(dict.fromkeys([*bindings["outputs"], *history_names(bindings)]))
    if len(names) < count and not bindings["outputs"] and "output" not in names:
        names.insert(0, "output")
    if len(names) > count:
        raise InputError(f"the bindings name the outputs {', '.join(names)}, and the function returns {count}")
    return names + [f"output_{index}" for index in range(len(names), count)]


@contextmanager
def evaluating(function: Any) -> Iterator[None]:
    training = [each for each in function.modules() if each.training] if is_module(function) else []
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


class Network:
    """Calls the function once, on the example, to learn its outputs."""

    def __init__(self, function: Callable[..., Any], example: Any, bindings: Table) -> None:
        if not callable(function):
            raise InputError(f"a module or a function is needed, and a {type(function).__name__} is not callable")
        self.function = function
        self.name = name_of(function)
        self.bindings = bindings
        if not isinstance(example, Mapping):
            listed = example if isinstance(example, list | tuple) else [example]
            example = dict(zip(input_names(function, len(listed), bindings), listed, strict=True))
        self.example = {name: as_array(value, f"the example's {name!r}") for name, value in example.items()}
        if not self.example:
            raise InputError(f"{self.name} has no inputs")
        self._drop_batch()
        self.place = place_of(self.example.values())
        keywords = [each.name for each in parameters_of(function) if each.kind != each.POSITIONAL_ONLY]
        self._by_keyword = self.example.keys() <= set(keywords)
        self.output_names: list[str] = []
        self.example_outputs = self.run(self.grown(Fraction(1)))
        if shared := self.example.keys() & set(self.output_names):
            raise InputError(
                f"an input and an output of {self.name} are both named {shared.pop()!r}\n"
                "  rename the output, and give it that name as its 'image'"
            )

    def call(self, inputs: Sequence[Array]) -> list[Array]:
        """As it is, for a tracer."""
        if self._by_keyword:
            result = self.function(**dict(zip(self.example, inputs, strict=True)))
        else:
            result = self.function(*inputs)
        result = result._asdict() if hasattr(result, "_asdict") else result
        if isinstance(result, Mapping):
            self.output_names = self.output_names or list(result)
            return [result.get(name) for name in self.output_names]
        outputs = list(result) if isinstance(result, list | tuple) else [result]
        self.output_names = self.output_names or _output_names(len(outputs), self.bindings)
        if len(outputs) != len(self.output_names):
            raise InputError(f"{self.name} returned {len(outputs)} outputs, and {len(self.output_names)} before")
        return outputs

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """With no gradients, and with a module in evaluation mode."""
        with self.place.without_gradients(), evaluating(self.function):
            outputs = self.call(inputs)
        names = (f"the output {name!r} of {self.name}" for name in self.output_names)
        return [as_array(output, name) for output, name in zip(outputs, names, strict=True)]

    def _as_picture(self, name: str) -> tuple[int, int] | None:
        shape = self.example[name].shape
        parts = tables(self.bindings["inputs"].get(name, {}))
        if len(shape) < 3 or any(key in part for part in parts for key in ("buffer", "parameter", "shape")):
            return None
        layout = next((str(part["layout"]).lower() for part in parts if "layout" in part), None)
        channels_last = layout == "nhwc" if layout else shape[-1] <= _MOST_CHANNELS_IN_AN_IMAGE < shape[-3]
        height = len(shape) - (3 if channels_last else 2)
        return height, height + 1

    def _is_image(self, name: str) -> bool:
        if not (axes := self._as_picture(name)):
            return False
        shape = self.example[name].shape
        channels = shape[-3] if axes[1] == len(shape) - 1 else shape[-1]
        return name in self.bindings["inputs"] or bool(channels <= _MOST_CHANNELS_IN_AN_IMAGE)

    def picture_axes(self, name: str) -> tuple[int, int] | None:
        """The axes of an input's height and width, if those are free. Beside an image, a buffer's are not."""
        return self._as_picture(name) if self._is_image(name) or not any(map(self._is_image, self.example)) else None

    def _drop_batch(self) -> None:
        """An example is often a batch from training, and a frame is one of those."""
        batches = {len(each) for name, each in self.example.items() if each.ndim > 3 and self._is_image(name)}
        if len(batches) == 1:
            self.example = {
                name: each[:1] if each.ndim > 1 and len(each) in batches else each
                for name, each in self.example.items()
            }

    def grown(self, taller: Fraction, wider: Fraction | None = None) -> list[Array]:
        """Copies of the example's inputs. Pictures that grow are random, since an example is often zeros."""
        generator = np.random.default_rng(0)
        inputs = []
        for name, array in self.example.items():
            axes = self.picture_axes(name)
            values = array
            if axes and taller != 1:
                shape = list(array.shape)
                shape[axes[0]] = int(shape[axes[0]] * taller)
                shape[axes[1]] = int(shape[axes[1]] * (wider or taller))
                values = generator.random(shape) if is_floating(array) else np.resize(to_numpy(array), shape)
            inputs.append(self.place.copy(values, type_name(array)))
        return inputs
