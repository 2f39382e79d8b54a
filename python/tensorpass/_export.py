"""Exports a PyTorch module as one ONNX file with its bindings, and checks the file against the module."""

import copy
import json
import os
from collections.abc import Callable, Mapping
from fractions import Fraction
from pathlib import Path
from types import MethodType
from typing import Any

import tomli_w

from tensorpass import _models
from tensorpass._arguments import StrPath, printable, real_number
from tensorpass._arrays import as_array, import_torch, is_floating, is_tensor, place_named, type_name
from tensorpass._bindings import Bindings, read_bindings, tables, without_empty_groups
from tensorpass._device import log
from tensorpass._errors import Error, ExportError, InputError, UnavailableError, UnsupportedError
from tensorpass._exporters import EXPORTERS, import_onnx, quietly
from tensorpass._modules import evaluating, module_of
from tensorpass._network import Network
from tensorpass._pass import Options
from tensorpass._tracing import places_that_read_values
from tensorpass._trials import compare, try_sizes, try_values

_METADATA_KEY = "tensorpass"
_LINES_OF_A_FAILURE = 8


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


def _failure(exporter: str, error: Exception) -> str:
    """PyTorch wraps a cause in pages of advice."""
    cause = error if isinstance(error, Error) else error.__cause__ or error
    return f"\n  by {exporter}: " + "\n    ".join(str(cause).strip().splitlines()[:_LINES_OF_A_FAILURE])


def _export_checked(network: Network, options: Options, tolerance: float) -> Any:
    trials = try_values(network, tolerance)
    sizes, free = try_sizes(network)
    trials += sizes
    if places := places_that_read_values(network.run, network.grown(Fraction(1))):
        log.warning(
            "%s takes its inputs' values into Python at %s. An export keeps the example's, and its side of each "
            "branch; use torch.where to choose in each frame",
            network.name,
            ", ".join(places),
        )
    failures = ""
    for exporter, export_with in EXPORTERS.items():
        try:
            with quietly(), evaluating(network.modules):
                model = export_with(network, network.grown(Fraction(1)), free)
            if dropped := network.example.keys() - {each.name for each in model.graph.input}:
                raise InputError(f"{network.name} does not use its input {dropped.pop()!r}\n  leave it out")
        except InputError:
            raise
        except Exception as error:
            failures += _failure(exporter, error)
            continue
        try:
            worst = max(compare(network, trial, model.SerializeToString(), options, tolerance) for trial in trials)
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


def _check_history_sizes(network: Network) -> None:
    for name, binding in network.bindings["inputs"].items():
        first = tables(binding)[0]
        axes = network.picture_axes(name) if name in network.example and network.frame_axes() else None
        if axes and "history" in first and "zoom" not in first:
            size = [network.example[name].shape[axis] for axis in axes]
            if size != network.frame():
                raise InputError(
                    f"the history {name!r} is {size[1]} wide in a frame that is {network.frame()[1]}\n  set its 'zoom'"
                )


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
    import_onnx()
    limit = real_number("tolerance", tolerance, 0, 1e30)
    network = Network(_reference_copy(module), _on_cpu(example), read_bindings(bindings))
    destination = Path(f"{network.name}.onnx" if path is None else path)
    if destination.suffix.lower() in (".toml", ".tpk"):
        raise InputError(f"{destination}: that extension is not an ONNX file's\n  end the name with .onnx")
    if destination.is_dir():
        raise InputError(f"{destination}: that is a folder\n  give a file's name, which ends with .onnx")
    _check_history_sizes(network)
    model = _export_checked(network, Options(network.name, backend, "fp32"), limit)
    _name_free_extents(model)
    model.metadata_props.add(key=_METADATA_KEY, value=tomli_w.dumps(without_empty_groups(network.bindings)))
    data = model.SerializeToString()
    _check_bindings(network, destination, data)
    _write_atomically(destination, data)
    return destination
