"""Has the library judge bindings before training does, so that they are not first refused by `export`."""

from tensorpass import _models
from tensorpass._bindings import Table, without_empty_groups
from tensorpass._onnx import one_node_model
from tensorpass.training._resolve import History, Input, Resolved, Source

Shape = list[int | None]


def picture(channels: int, channels_last: bool) -> Shape:
    return [1, None, None, channels] if channels_last else [1, channels, None, None]


def input_shape(binding: Input, history_channels: dict[str, int]) -> Shape:
    if binding.shape is not None:
        return list(binding.shape)
    if not binding.parts:
        return [1, 2 if binding.value is None else len(binding.value)]
    counts = (
        len(part.encoding.channels) if isinstance(part, Source) else history_channels.get(part.output, 1)
        for part in binding.parts
    )
    return picture(sum(counts), binding.channels_last)


def check_with_library(table: Table, bindings: Resolved) -> None:
    """They are put on a model that has the tensors that they imply, and that is never run."""
    channels = {name: len(output.encoding.channels) for name, output in bindings.outputs.items()}
    inputs = {name: input_shape(binding, channels) for name, binding in bindings.inputs.items()}
    outputs = {name: picture(1, False) for name in table["outputs"]}
    for binding in bindings.inputs.values():
        fed_back: Shape = list(binding.shape) if binding.shape else picture(1, binding.channels_last)
        outputs |= {part.output: fed_back for part in binding.parts if isinstance(part, History)}
    outputs |= {name: picture(channels[name], output.channels_last) for name, output in bindings.outputs.items()}
    model = one_node_model(
        "Network",
        "network",
        {name: ("float32", shape) for name, shape in inputs.items()},
        {name: ("float32", shape) for name, shape in (outputs or {"output": picture(3, False)}).items()},
    )
    settings = without_empty_groups(table)
    settings.pop("fp32_nodes", None)  # they name nodes of the export
    _models.open_with_bindings("the Dataset", model, settings)
