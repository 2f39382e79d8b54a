"""Exports a PyTorch module as one ONNX file with its bindings, and checks the file against the module."""

import copy
import io
import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from types import MethodType
from typing import Any, TypeAlias

import numpy as np
import tomli_w

from tensorpass import _models
from tensorpass._arguments import StrPath, printable, real_number
from tensorpass._arrays import Array, as_array, import_torch, is_floating, is_tensor, place_named, to_numpy, type_name
from tensorpass._bindings import Bindings, read_bindings, without_empty_groups
from tensorpass._device import log
from tensorpass._errors import Error, ExportError, InputError, UnavailableError, UnsupportedError
from tensorpass._modules import evaluating, module_of
from tensorpass._network import Network
from tensorpass._pass import Options, Pass

# For each input whose height and width are free, their axes.
FreeAxes: TypeAlias = Mapping[str, tuple[int, int]]

_METADATA_KEY = "tensorpass"
_GROWTH = Fraction(2), Fraction(3)  # of the example's height and width, in the second trial


@dataclass
class _Trial:
    """Inputs, and what PyTorch makes of them."""

    inputs: list[Array]
    outputs: list[Array]
    may_be_padded: bool = False  # if the file does not take this size


def _import_onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise UnavailableError(f"exporting needs the onnx package: {error}\n  pip install onnx") from error
    return onnx


def _on_cpu(value: Any) -> Any:
    """Each array as a tensor on the CPU, with floats in 32 bits."""
    if isinstance(value, Mapping):
        return {name: _on_cpu([each])[0] for name, each in value.items()}
    if not isinstance(value, list | tuple):
        return _on_cpu([value])[0]
    arrays = [as_array(each, "the example") for each in value]
    return [place_named("cpu").copy(each, "float32" if is_floating(each) else type_name(each)) for each in arrays]


def _reference_copy(function: Any) -> Any:
    """Of a module or its method: in fp32 on the CPU, and out of any wrapper."""
    module = module_of(function)
    if module is None:
        return function
    # Tensors that were computed from weights, as weight_norm keeps, cannot be copied with their history.
    computed = [each for part in module.modules() for each in vars(part).values() if is_tensor(each)]
    with import_torch().no_grad():
        copied = copy.deepcopy(module, {id(each): each.clone() for each in computed}).cpu().float().eval()
    is_own_method = isinstance(function, MethodType) and function.__self__ is module
    return MethodType(function.__func__, copied) if is_own_method else copied


def _traceable(network: Network) -> Any:
    """A module that takes and returns tensors in order."""

    class Ordered(import_torch().nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.parts = import_torch().nn.ModuleList(network.modules)  # so that their weights are known

        def forward(self, *inputs: Array) -> tuple[Array, ...]:
            return tuple(network.call(inputs))

    return Ordered().eval()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn of what might go wrong. The check finds what did."""
    with warnings.catch_warnings(), import_torch().no_grad():
        warnings.simplefilter("ignore")
        yield


def _by_tracing(network: Network, inputs: Sequence[Array], free: FreeAxes) -> Any:
    torch = import_torch()
    module = _traceable(network)
    if any(isinstance(each, torch.jit.ScriptModule) for each in module.modules()):
        module = torch.jit.trace(module, tuple(inputs), check_trace=False)  # the exporter cannot trace into scripts
    file = io.BytesIO()
    torch.onnx.export(
        module,
        tuple(inputs),
        file,
        input_names=list(network.example),
        output_names=network.output_names,
        dynamic_axes={name: {axes[0]: f"{name}_height", axes[1]: f"{name}_width"} for name, axes in free.items()},
        opset_version=17,
        dynamo=False,
    )
    return _import_onnx().load_from_string(file.getvalue())


def _by_torch_export(network: Network, inputs: Sequence[Array], free: FreeAxes) -> Any:
    torch = import_torch()
    shapes = tuple(dict.fromkeys(free.get(name, ()), torch.export.Dim.AUTO) for name in network.example)
    program = torch.onnx.export(
        _traceable(network),
        tuple(inputs),
        input_names=list(network.example),
        output_names=network.output_names,
        dynamic_shapes=(shapes,),
        dynamo=True,
        verbose=False,
    )
    return program.model_proto


# The tracer is many times quicker, and each takes modules that the other does not.
_EXPORTERS: dict[str, Callable[[Network, Sequence[Array], FreeAxes], Any]] = {
    "PyTorch's tracer": _by_tracing,
    "torch.export": _by_torch_export,
}


def _try_sizes(network: Network) -> tuple[list[_Trial], FreeAxes]:
    """The example; other values, in a larger frame of another shape if the module takes that; and the next size up."""

    def trial(*factors: Fraction, may_be_padded: bool = False) -> _Trial:
        outputs = network.run(network.grown(*factors, varied=True))
        return _Trial(network.grown(*factors, varied=True), outputs, may_be_padded)

    example = _Trial(network.grown(Fraction(1)), network.example_outputs)
    if network.frame_axes() is None:
        return [example, trial(Fraction(1))], {}
    try:
        trials = [example, trial(*_GROWTH)]
    except Exception as error:
        log.warning("%s is exported at the example's size alone, since it fails at another: %s", network.name, error)
        return [example, trial(Fraction(1))], {}
    for _, factors in () if "multiple" in network.bindings.get("frame", {}) else network.steps():
        with suppress(Exception):  # that is how a function refuses a size
            trials.append(trial(*factors, may_be_padded=True))
            break
    return trials, {name: axes for name in network.example if (axes := network.picture_axes(name))}


def _compare(network: Network, trial: _Trial, data: bytes, options: Options, tolerance: float) -> float:
    """The largest error of any output, as a share of its peak, or of 1 if that is more."""
    inputs = {name: to_numpy(array) for name, array in zip(network.example, trial.inputs, strict=True)}
    shapes = {name: array.shape for name, array in inputs.items()}
    size = "at the size " + "x".join(map(str, next(iter(shapes.values()))))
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
        expected = to_numpy(tensor).astype(np.float64)
        if outputs[name].shape != expected.shape:
            raise ExportError(f"{size}, {name!r} has the shape {outputs[name].shape}, and {expected.shape} in PyTorch")
        if not np.isfinite(expected).all():
            raise InputError(f"{size}, the output {name!r} of {network.name} is not finite in PyTorch itself")
        errors.append(float(np.abs(outputs[name] - expected).max(initial=0) / np.abs(expected).max(initial=1)))
        if not errors[-1] <= tolerance:
            raise ExportError(
                f"{size}, {name!r} differs from PyTorch's by {errors[-1]:.3g} of its peak, and the tolerance is "
                f"{tolerance:g}"
            )
    return max(errors)


def _failure(exporter: str, error: Exception) -> str:
    return f"\n  by {exporter}: " + str(error).strip().replace("\n", "\n    ")


def _export_checked(network: Network, options: Options, tolerance: float) -> Any:
    trials, free = _try_sizes(network)
    failures = ""
    for exporter, export_with in _EXPORTERS.items():
        try:
            with _quietly(), evaluating(network.modules):
                model = export_with(network, network.grown(Fraction(1)), free)
            if dropped := network.example.keys() - {each.name for each in model.graph.input}:
                raise InputError(f"{network.name} does not use its input {dropped.pop()!r}\n  leave it out")
        except InputError:
            raise
        except Exception as error:
            failures += _failure(exporter, error)
            continue
        try:
            worst = max(_compare(network, trial, model.SerializeToString(), options, tolerance) for trial in trials)
        except UnavailableError:
            raise
        except Error as error:
            failures += _failure(exporter, error)
            continue
        log.info("%s, by %s, is within %.2g of PyTorch%s", network.name, exporter, worst, failures)
        return model
    raise ExportError(f"{network.name} could not be exported so that it gives PyTorch's results{failures}")


def _name_free_extents(model: Any) -> None:
    """The tracer names an output's after its last node."""
    for output in model.graph.output:
        free = [extent for extent in output.type.tensor_type.shape.dim if not extent.HasField("dim_value")]
        for extent, side in zip(free, ("height", "width"), strict=True) if len(free) == 2 else ():
            extent.dim_param = f"{output.name}_{side}"


def _check_bindings(network: Network, path: Path, data: bytes) -> None:
    model = _models.open_model(path, data)
    try:
        report = model.inspect(0, 0)
    except (InputError, UnsupportedError) as error:
        if network.frame_axes() is None:
            raise
        report = model.inspect(*reversed(network.frame()))
        log.warning("%s will not run at 1920x1080: %s", printable(path), error)
    for node in json.loads(report)["unsupported"]:
        log.warning("%s will run only on the cpu back end: node %r: %s", printable(path), node["name"], node["reason"])


def _write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def export(
    module: Callable[..., Any],
    example: Any,
    bindings: Bindings = None,
    path: StrPath | None = None,
    *,
    tolerance: float = 1e-3,
    backend: str = "auto",
) -> Path:
    """Writes one ONNX file, of any height and width, with the bindings as its metadata, and gives its path.

    `example` is a tensor, a tuple of them or a mapping by name, and may be small. `bindings` is a mapping that is
    shaped like a pass file, or such a file's path. The default `path` is the module's class name with `.onnx`.

    First the file is run in fp32 on `backend`, on the example and on other values at other sizes. Nothing is written
    if an output differs from PyTorch's by more than `tolerance` of its peak, or of 1 if that is more. The module is
    left as it was.
    """
    _import_onnx()
    limit = real_number("tolerance", tolerance, 0, 1e30)
    network = Network(_reference_copy(module), _on_cpu(example), read_bindings(bindings))
    destination = Path(f"{network.name}.onnx" if path is None else path)
    if destination.suffix.lower() in (".toml", ".tpk"):
        raise InputError(f"{destination}: that extension is not an ONNX file's\n  end the name with .onnx")
    if destination.is_dir():
        raise InputError(f"{destination}: that is a folder\n  give a file's name, which ends with .onnx")
    model = _export_checked(network, Options(network.name, backend, "fp32"), limit)
    _name_free_extents(model)
    model.metadata_props.add(key=_METADATA_KEY, value=tomli_w.dumps(without_empty_groups(network.bindings)))
    data = model.SerializeToString()
    _check_bindings(network, destination, data)
    _write_atomically(destination, data)
    return destination
