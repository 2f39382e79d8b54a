"""A Python function as a pass.

The library is given an ONNX file of one node, whose operator is a callback. So the function takes its bindings, and
what is inferred where they are silent, just as its export will.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from tensorpass import _models, _native
from tensorpass._arrays import Array, Place, TorchPlace, is_floating, type_name
from tensorpass._bindings import Bindings, Table, channels_of, read_bindings, tables, without_empty_groups
from tensorpass._calling import input_names, name_of, parameters_of
from tensorpass._errors import InputError
from tensorpass._modules import module_of
from tensorpass._network import Network
from tensorpass._onnx import one_node_model
from tensorpass._pass import Options, Pass

_OPERATOR = "Python"
_TRIAL_SIDE = 64
_ROUND_SIDE = 192  # a multiple of what networks round to


def _guess_shape(function: object, name: str, binding: Any) -> tuple[int, ...]:
    parts = tables(binding)
    if name == "jitter" or "parameter" in parts[0] or "value" in parts[0]:
        value = parts[0].get("value", [0, 0] if name == "jitter" else 0)
        shape = parts[0].get("shape", [1, len(value) if isinstance(value, list) else 1])
        return tuple(map(abs, shape)) if isinstance(shape, list) else (shape,)  # an open extent is 1
    if any(key in part for part in parts for key in ("history", "buffer", "features", "shape", "zoom", "layout")):
        raise InputError(f"the shape of the input {name!r} of {name_of(function)} is not known\n  give an example")
    channels = sum(channels_of(part, str(image)) for part in parts for image in tables(part.get("image", name)))
    return 1, channels, _TRIAL_SIDE, _TRIAL_SIDE


def _guess_example(function: Any, bindings: Table) -> dict[str, Array]:
    """A module gets tensors like its weights, and a function NumPy arrays."""
    place, dtype = Place(), "float32"
    if (module := module_of(function)) is not None:
        import torch

        weights = [each for each in (*module.parameters(), *module.buffers()) if is_floating(each)]
        like = weights[0] if weights else torch.zeros(())
        place, dtype = TorchPlace(like.device), type_name(like)
    wanted = [each for each in parameters_of(function) if each.default is each.empty or each.name in bindings["inputs"]]
    names = [each.name for each in wanted]
    if not names or not bindings["inputs"].keys() <= set(names):
        names = input_names(function, max(len(names), len(bindings["inputs"]), 1), bindings)
    example = {
        name: place.empty(_guess_shape(function, name, bindings["inputs"].get(name, {})), dtype) for name in names
    }
    for array in example.values():
        array[...] = 0.5
    return example


def _try_guessed(function: Any, bindings: Table) -> Network:
    example = _guess_example(function, bindings)
    try:
        return Network(function, example, bindings)
    except Exception as error:
        given = ", ".join(f"{name}: {type(each).__name__} {tuple(each.shape)}" for name, each in example.items())
        error.add_note(f"It was tried on {given}. For other inputs, such as tensors, give tensorpass.live an example.")
        raise


@dataclass(frozen=True)
class _Extent:
    """An output's extent, in terms of the frame's height (side 0) or width (side 1)."""

    offset: Fraction
    slope: Fraction = Fraction(0)
    side: int = 0

    def at(self, frame: Sequence[int]) -> Fraction:
        return self.slope * frame[self.side] + self.offset

    def as_size(self, sides: Sequence[str]) -> int | str:
        if not self.slope:
            return int(self.offset)
        divisor = math.lcm(self.slope.denominator, self.offset.denominator)
        offset = f"{'-' if self.offset < 0 else '+'} {abs(self.offset) * divisor}"
        return f"({sides[self.side]} * {self.slope * divisor} {offset}) / {divisor}"


class _Sizes:
    """Learns how the outputs' shapes follow the frame's size, by calling the function at a few."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.outputs = [[_Extent(Fraction(extent)) for extent in output.shape] for output in network.example_outputs]
        self.sides: list[str] = []
        frame_axes = network.frame_axes()
        self.is_fixed = frame_axes is None
        if frame_axes is None:
            return
        name, axes = frame_axes
        self.sides = [f"input_{list(network.example).index(name)}[{axis}]" for axis in axes]
        self._frame = network.frame()
        try:
            doubled = network.run(network.grown(Fraction(2)))
        except Exception as error:
            error.add_note("It was tried at twice the example's size. If it takes one size, set the frame's 'size'.")
            raise
        self.outputs = [self._follow(*each) for each in zip(network.output_names, self.outputs, doubled, strict=True)]

    def _follow(self, name: str, extents: list[_Extent], doubled: Array) -> list[_Extent]:
        growth = [after - before.offset for before, after in zip(extents, doubled.shape, strict=False)]
        moving = [axis for axis, grew in enumerate(growth) if grew]
        if len(extents) != doubled.ndim or len(moving) not in (0, 2):
            raise InputError(
                f"the output {name!r} of {self._network.name} neither follows the height and the width nor is fixed"
            )
        for side, axis in enumerate(moving):
            extents[axis] = _Extent(extents[axis].offset - growth[axis], growth[axis] / self._frame[side], side)
        return extents

    def seem_rounded(self) -> bool:
        """Whether an output grows by an odd ratio, as when the function rounds the example's size up or down."""
        return any(min(each.slope.as_integer_ratio()) > 1 for output in self.outputs for each in output)

    def multiple(self) -> int:
        """The least step in the frame's size that the function takes."""
        for step, factors in self._network.steps():
            frame = [side + step for side in self._frame]
            with suppress(Exception):  # that is how a function refuses a size
                shapes = [list(output.shape) for output in self._network.run(self._network.grown(*factors))]
                if shapes == [[extent.at(frame) for extent in output] for output in self.outputs]:
                    return step
        return math.gcd(*self._frame)


def _element(array: Array) -> str:
    return "float32" if is_floating(array) else "int32"


def _describe(network: Network) -> tuple[bytes, Table]:
    """The ONNX file, and its pass file less the `model`."""
    sizes = _Sizes(network)
    if sizes.seem_rounded():
        network.grow_example(*(Fraction(math.ceil(side / _ROUND_SIDE) * _ROUND_SIDE, side) for side in network.frame()))
        sizes = _Sizes(network)
    inputs: dict[str, tuple[str, list[int | None]]] = {}
    for name, array in network.example.items():
        free = () if sizes.is_fixed else network.picture_axes(name) or ()
        inputs[name] = type_name(array), [None if axis in free else extent for axis, extent in enumerate(array.shape)]
    outputs = {
        name: (type_name(array), [None if extent.slope else int(extent.offset) for extent in extents])
        for name, array, extents in zip(network.output_names, network.example_outputs, sizes.outputs, strict=True)
    }
    operator = {
        "callback": "python",
        "backend": "cuda-interop" if network.place.is_cuda else "cpu",
        "inputs": {f"input_{index}": {"type": _element(each)} for index, each in enumerate(network.example.values())},
        "outputs": {
            f"output_{index}": {"type": _element(array), "shape": [extent.as_size(sizes.sides) for extent in extents]}
            for index, (array, extents) in enumerate(zip(network.example_outputs, sizes.outputs, strict=True))
        },
    }
    frame = dict(network.bindings.get("frame", {}))
    if not sizes.is_fixed and "multiple" not in frame:
        frame["multiple"] = sizes.multiple()
    settings = without_empty_groups({**network.bindings, "frame": frame, "operators": {_OPERATOR: operator}})
    settings.pop("fp32_nodes", None)  # they name nodes of the export
    return one_node_model(_OPERATOR, network.name, inputs, outputs), settings


@dataclass
class _Callback:
    network: Network

    def __call__(self, stream: int, inputs: list[_native.View], outputs: list[_native.View]) -> None:
        """The function gets copies, which it may change or keep."""
        network, place = self.network, self.network.place
        with place.on_stream(stream):
            types = map(type_name, network.example.values())
            results = network.run([place.copy(place.open(view, stream), next(types)) for view in inputs])
            for name, result, view in zip(network.output_names, results, outputs, strict=True):
                if list(result.shape) != view.shape:
                    raise InputError(
                        f"the output {name!r} of {network.name} has the shape {tuple(result.shape)}, and "
                        f"{tuple(view.shape)} was expected\n  if it rounds sizes, set the frame's 'multiple'"
                    )
                place.open(view, stream)[...] = place.adopt(result)


def live(module: Callable[..., Any], example: Any = None, bindings: Bindings = None, *, gpu: str | None = None) -> Pass:
    """Makes a pass of an `nn.Module` or any function, with the arguments that `export` takes.

    In each frame the function is given arrays of the example's kind, type and device; CUDA tensors never leave the
    GPU. With no example, each parameter is the image of its name, as (1, channels, height, width), or is
    (1, values) if the bindings make it a parameter. The function is called a few times here, to learn its outputs'
    shapes.
    """
    parsed = read_bindings(bindings)
    network = _try_guessed(module, parsed) if example is None else Network(module, example, parsed)
    model = _models.open_with_bindings(network.name, *_describe(network))
    backend = "cuda-interop" if network.place.is_cuda else "vulkan"
    return Pass(model, Options(network.name, backend, gpu=gpu, callback=_Callback(network)))
