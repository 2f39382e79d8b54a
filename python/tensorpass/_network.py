"""A Python function seen as a network: its tensors' names, and how to call it at any size."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from fractions import Fraction
from typing import Any

import numpy as np

from tensorpass._arrays import Array, as_array, is_floating, place_of, to_numpy, type_name
from tensorpass._bindings import Table, tables
from tensorpass._calling import Caller, input_names, name_of
from tensorpass._errors import InputError
from tensorpass._modules import evaluating, finding_modules, module_of

_MOST_CHANNELS_IN_AN_IMAGE = 4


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
        batch = self.example
        self._drop_batch()
        self.place = place_of(self.example.values())
        self._caller = Caller(function, list(self.example), bindings)
        self.output_names: list[str] = []
        own = module_of(function)
        self.modules = [] if own is None else [own]
        with finding_modules(self.modules) if own is None else nullcontext():
            self.example_outputs = self.run(self.grown(Fraction(1)))
        self._check_dropped(batch)
        if shared := self.example.keys() & set(self.output_names):
            raise InputError(
                f"an input and an output of {self.name} are both named {shared.pop()!r}\n"
                "  rename the output, and give it that name as its 'image'"
            )

    def call(self, inputs: Sequence[Array]) -> list[Array]:
        """As it is, for a tracer."""
        outputs = self._caller(self.function, dict(zip(self.example, inputs, strict=True)))
        self.output_names = self.output_names or list(outputs)
        if missing := [name for name in self.output_names if name not in outputs]:
            raise InputError(f"{self.name} did not return its output {missing[0]!r}, which it did before")
        return [outputs[name] for name in self.output_names]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """With no gradients, and with its modules in evaluation mode."""
        with self.place.without_gradients(), evaluating(self.modules):
            outputs = self.call(inputs)
        names = (f"the output {name!r} of {self.name}" for name in self.output_names)
        return [as_array(output, name) for output, name in zip(outputs, names, strict=True)]

    def _as_picture(self, name: str) -> tuple[int, int] | None:
        shape = self.example[name].shape
        if len(shape) < 3 or self._has_key(name, "buffer", "parameter", "shape"):
            return None
        height = len(shape) - (3 if self._has_channels_last(name) else 2)
        return height, height + 1

    def _has_key(self, name: str, *keys: str) -> bool:
        return any(key in part for part in tables(self.bindings["inputs"].get(name, {})) for key in keys)

    def _has_channels_last(self, name: str) -> bool:
        shape = self.example[name].shape
        if self._has_key(name, "layout"):
            return str(tables(self.bindings["inputs"][name])[0].get("layout")).lower() == "nhwc"
        if not shape[-1] <= _MOST_CHANNELS_IN_AN_IMAGE < shape[-3]:
            return False
        if not self._has_key(name, "history", "zoom"):
            return True
        # A small state of many channels looks as if they were last. It is then like the other pictures.
        others = [
            each for each in self.example if not self._has_key(each, "history", "zoom") and self._as_picture(each)
        ]
        return not others or self._has_channels_last(others[0])

    def _is_image(self, name: str) -> bool:
        if not (axes := self._as_picture(name)):
            return False
        shape = self.example[name].shape
        channels = shape[-3] if axes[1] == len(shape) - 1 else shape[-1]
        return name in self.bindings["inputs"] or bool(channels <= _MOST_CHANNELS_IN_AN_IMAGE)

    def picture_axes(self, name: str) -> tuple[int, int] | None:
        """The axes of an input's height and width, if those are free. Beside an image, a buffer's are not."""
        return self._as_picture(name) if self._is_image(name) or not any(map(self._is_image, self.example)) else None

    def frame_axes(self) -> tuple[str, tuple[int, int]] | None:
        """The input that has the frame's size, and its axes. None if no size follows the frame's."""
        pictures = [(name, axes) for name in self.example if (axes := self.picture_axes(name))]
        if not pictures or "size" in self.bindings.get("frame", {}):
            return None
        return next((each for each in pictures if not self._has_key(each[0], "zoom")), pictures[0])

    def frame(self) -> list[int]:
        """The example's height and width. There must be frame_axes."""
        name, axes = self.frame_axes() or ("", ())
        return [self.example[name].shape[axis] for axis in axes]

    def steps(self) -> Iterator[tuple[int, list[Fraction]]]:
        """Each multiple that the example has, from the least, and the factors that grow the frame by it once."""
        frame = self.frame()
        pictures = [(each.shape, axes) for name, each in self.example.items() if (axes := self.picture_axes(name))]
        for step in (each for each in range(1, math.gcd(*frame) + 1) if math.gcd(*frame) % each == 0):
            factors = [Fraction(side + step, side) for side in frame]
            if all((shape[axes[side]] * factors[side]).denominator == 1 for shape, axes in pictures for side in (0, 1)):
                yield step, factors

    def _drop_batch(self) -> None:
        """An example is often a batch from training, and a frame is one of those."""
        batches = {len(each) for name, each in self.example.items() if each.ndim > 3 and self._is_image(name)}
        if len(batches) == 1:
            self.example = {
                name: each[:1] if each.ndim > 1 and len(each) in batches else each
                for name, each in self.example.items()
            }

    def _check_dropped(self, batch: Mapping[str, Array]) -> None:
        """The first axis of what is no image may have had the batch's length by chance."""
        cut = [name for name, each in batch.items() if each.shape != self.example[name].shape]
        if not (doubtful := [name for name in cut if not self._is_image(name)]):
            return
        outputs = self.run([self.place.copy(each, type_name(each)) for each in batch.values()])
        if [each.shape[1:] for each in outputs] != [each.shape[1:] for each in self.example_outputs]:
            raise InputError(
                f"it is not clear whether {doubtful[0]!r} has a batch axis\n  give an example of one frame"
            )

    def grow_example(self, taller: Fraction, wider: Fraction) -> None:
        self.example = dict(zip(self.example, self.grown(taller, wider), strict=True))
        self.example_outputs = self.run(self.grown(Fraction(1)))

    def grown(self, taller: Fraction, wider: Fraction | None = None, *, varied: bool = False) -> list[Array]:
        """Copies of the example's inputs. Since an example is often zeros, pictures that grow are random.

        With `varied`, all other floats change too.
        """
        generator = np.random.default_rng(0)
        inputs = []
        for name, array in self.example.items():
            axes = self.picture_axes(name)
            values = array
            if axes and (taller != 1 or (wider or taller) != 1):
                shape = list(array.shape)
                shape[axes[0]] = math.ceil(shape[axes[0]] * taller)
                shape[axes[1]] = math.ceil(shape[axes[1]] * (wider or taller))
                values = generator.random(shape) if is_floating(array) else np.resize(to_numpy(array), shape)
            elif varied and is_floating(array):
                values = to_numpy(array) + generator.uniform(0.1, 0.4, tuple(array.shape))
            inputs.append(self.place.copy(values, type_name(array)))
        return inputs
