"""The inputs on which an export is tried, and its comparison with the module."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tensorpass import _models
from tensorpass._arrays import Array, to_numpy
from tensorpass._bindings import tables
from tensorpass._device import log
from tensorpass._errors import ExportError, InputError, UnsupportedError
from tensorpass._exporters import FreeAxes
from tensorpass._network import Network
from tensorpass._pass import Options, Pass

_GROWTH = Fraction(2), Fraction(3)  # of the example's height and width, in the second trial


@dataclass
class Trial:
    """Inputs, and what PyTorch makes of them."""

    inputs: list[Array]
    outputs: list[Array]
    circumstance: str = ""
    may_be_padded: bool = False  # if the file does not take this size


def try_values(network: Network, tolerance: float) -> list[Trial]:
    """The example, and other values with the zeros that history starts from."""
    bindings = [tables(network.bindings["inputs"].get(name, {})) for name in network.example]
    is_history = [all("history" in part for part in parts) for parts in bindings]

    def after_a_cut() -> list[Array]:
        inputs = zip(network.grown(Fraction(1), varied=True), is_history, strict=True)
        return [each.zero_() if is_zero else each for each, is_zero in inputs]

    example = Trial(network.grown(Fraction(1)), [to_numpy(each).copy() for each in network.example_outputs])
    cut = Trial(after_a_cut(), network.run(after_a_cut()), ", with no history yet" if any(is_history) else "")
    for name, before, again in zip(
        network.output_names, example.outputs, network.run(network.grown(Fraction(1))), strict=True
    ):
        if _difference(to_numpy(again), before) > tolerance:
            raise ExportError(
                f"{network.name} gives another {name!r} when it is run again on the same inputs\n"
                "  a file keeps no state and draws no random numbers: take those as inputs, and bind state as 'history'"
            )
    return [example, cut]


def try_sizes(network: Network) -> tuple[list[Trial], FreeAxes]:
    """A larger frame of another shape, and the next size up, if the module takes those."""

    def trial(*factors: Fraction, may_be_padded: bool = False) -> Trial:
        outputs = network.run(network.grown(*factors, varied=True))
        return Trial(network.grown(*factors, varied=True), outputs, may_be_padded=may_be_padded)

    if network.frame_axes() is None:
        return [], {}
    try:
        trials = [trial(*_GROWTH)]
    except Exception as error:
        log.warning("%s is exported at the example's size alone, since it fails at another: %s", network.name, error)
        return [], {}
    for _, factors in () if "multiple" in network.bindings.get("frame", {}) else network.steps():
        with suppress(Exception):  # that is how a function refuses a size
            trials.append(trial(*factors, may_be_padded=True))
            break
    return trials, {name: axes for name in network.example if (axes := network.picture_axes(name))}


def _difference(given: Array, expected: Array) -> float:
    """The largest, as a share of the peak, or of 1 if that is more."""
    expected = expected.astype(np.float64)
    return float(np.abs(given - expected).max(initial=0) / np.abs(expected).max(initial=1))


def compare(network: Network, trial: Trial, data: bytes, options: Options, tolerance: float) -> float:
    inputs = {name: to_numpy(array) for name, array in zip(network.example, trial.inputs, strict=True)}
    shapes = {name: array.shape for name, array in inputs.items()}
    size = "at the size " + "x".join(map(str, next(iter(shapes.values())))) + trial.circumstance
    try:
        outputs = Pass(_models.open_raw("export.onnx", data, shapes, network.output_names), options).run(inputs)
    except (InputError, UnsupportedError):
        if not trial.may_be_padded:
            raise
        log.warning(
            "%s runs %s, and its export does not, so such frames will be padded. Set the frame's 'multiple' to have "
            "a live pass do the same",
            network.name,
            size,
        )
        return 0
    errors = []
    for name, tensor in zip(network.output_names, trial.outputs, strict=True):
        expected = to_numpy(tensor)
        if outputs[name].shape != expected.shape:
            raise ExportError(f"{size}, {name!r} has the shape {outputs[name].shape}, and {expected.shape} in PyTorch")
        if not np.isfinite(expected).all():
            raise InputError(f"{size}, the output {name!r} of {network.name} is not finite in PyTorch itself")
        errors.append(_difference(outputs[name], expected))
        if not errors[-1] <= tolerance:
            raise ExportError(
                f"{size}, {name!r} differs from PyTorch's by {errors[-1]:.3g} of its peak, and the tolerance is "
                f"{tolerance:g}"
            )
    return max(errors)
