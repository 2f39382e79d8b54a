"""PyTorch's two ONNX exporters, behind one interface."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from tensorpass._arrays import Array, import_torch
from tensorpass._errors import UnavailableError
from tensorpass._network import Network

# For each input whose height and width are free, their axes.
FreeAxes: TypeAlias = Mapping[str, tuple[int, int]]


def import_onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise UnavailableError(f"exporting needs the onnx package: {error}\n  pip install onnx") from error
    return onnx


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
def quietly() -> Iterator[None]:
    """The exporters warn of what might go wrong. The check finds what did."""
    from unittest import mock  # slow to import, and only an export needs it

    torch = import_torch()
    # The tracer prints its whole graph whenever it fails, and has no switch for that.
    with warnings.catch_warnings(), torch.no_grad(), mock.patch.object(torch._C, "_jit_onnx_log", create=True):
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
        opset_version=20,
        dynamo=False,
    )
    return import_onnx().load_from_string(file.getvalue())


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
EXPORTERS: dict[str, Callable[[Network, Sequence[Array], FreeAxes], Any]] = {
    "PyTorch's tracer": _by_tracing,
    "torch.export": _by_torch_export,
}
