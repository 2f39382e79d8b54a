"""Runs a network over a clip's frames, and feeds its history back as a pass does."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tensorpass._bindings import Bindings, read_bindings
from tensorpass._calling import Caller
from tensorpass._errors import InputError
from tensorpass.training._clips import Clip, moves_key
from tensorpass.training._resolve import History, Input, Source, resolve
from tensorpass.training._transforms import warp_picture

Tensors = dict[str, Tensor]


class Unrolled(nn.Module):
    """A network over batches of clips.

    `network` is given one frame's tensors, and its results are named, as by `export`. `history`
    gives the number of channels of each output that is read back as a picture.
    """

    def __init__(self, network: nn.Module, bindings: Bindings, history: Mapping[str, int] | None = None) -> None:
        super().__init__()
        self.network = network
        table = read_bindings(bindings)
        self._bindings = resolve(table)
        self._caller = Caller(network, list(self._bindings.inputs), table)
        self._channels = dict(history or {})
        self._histories = {
            part.output: binding
            for binding in self._bindings.inputs.values()
            for part in binding.parts
            if isinstance(part, History)
        }
        for output, binding in self._histories.items():
            if binding.shape is None and output not in self._channels:
                raise InputError(f"it is not known how many channels '{output}' has\n  give history={{'{output}': N}}")

    def forward(self, clips: Clip, history: Tensors | None = None) -> tuple[Tensors, Tensors]:
        """Gives each output as (batch, time, ...), and the history with which later frames would go on.

        With no `history` the clips start as after a cut.
        """
        history = self.no_history(clips) if history is None else history
        frames = []
        for time in range(next(iter(clips["inputs"].values())).shape[1]):
            outputs = self.step(at_time(clips["inputs"], time), at_time(clips["moves"], time), history)
            history = {name: outputs[name] for name in self._histories}
            frames.append(outputs)
        wanted = self._bindings.outputs or frames[0]
        return {name: torch.stack([frame[name] for frame in frames], 1) for name in wanted}, history

    def no_history(self, clips: Clip) -> Tensors:
        """The zeros that a pass starts from."""
        name, picture = min(
            ((name, tensor) for name, tensor in clips["inputs"].items() if self._bindings.inputs[name].parts),
            key=lambda item: self._bindings.inputs[item[0]].zoom != 1,
        )
        if picture.dim() != 5:
            raise InputError(
                f"'{name}' has {picture.dim()} axes, and a batch of clips has 5\n  take clips through a DataLoader"
            )
        given = self._bindings.inputs[name]
        frame = [side / given.zoom for side in (picture.shape[2:4] if given.channels_last else picture.shape[3:])]

        def zeros(output: str, binding: Input) -> Tensor:
            if binding.shape is not None:
                return picture.new_zeros(len(picture), *binding.shape[1:])
            sides = [math.ceil(side * binding.zoom) for side in frame]
            return picture.new_zeros(len(picture), self._channels[output], *sides).movedim(1, channel_axis(binding))

        return {output: zeros(output, binding) for output, binding in self._histories.items()}

    def step(self, inputs: Tensors, moves: Tensors, history: Tensors) -> Tensors:
        """One frame. This is the method to give to torch.compile."""
        complete = {name: self._complete(name, inputs, moves, history) for name in self._bindings.inputs}
        outputs: Tensors = self._caller(self.network, complete)
        for name in [*self._bindings.outputs, *self._histories]:
            if name not in outputs:
                raise InputError(f"the network must return a dict with the key '{name}'")
        return outputs

    def _complete(self, name: str, inputs: Tensors, moves: Tensors, history: Tensors) -> Tensor:
        binding = self._bindings.inputs[name]
        if not any(isinstance(part, History) for part in binding.parts):
            return inputs[name]
        axis, taken, pieces = channel_axis(binding), 0, []
        for index, part in enumerate(binding.parts):
            if isinstance(part, Source):
                pieces.append(inputs[name].narrow(axis, taken, len(part.encoding.channels)))
                taken += len(part.encoding.channels)
            elif part.warp is None:
                pieces.append(history[part.output])
            else:
                last = history[part.output].movedim(axis, 1).float()
                vectors = covering(moves[moves_key(name, index)], binding.zoom.denominator)
                pieces.append(warp_picture(last, vectors, part.warp).movedim(1, axis))
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces, axis)


def channel_axis(binding: Input) -> int:
    return 3 if binding.channels_last else 1


def covering(moves: Tensor, shrink: int) -> Tensor:
    """As far as the last pixels of a smaller history reach."""
    below, right = (-side % shrink for side in moves.shape[2:])
    return nn.functional.pad(moves, (0, right, 0, below), mode="replicate") if below or right else moves


def at_time(tensors: Tensors, time: int) -> Tensors:
    return {name: tensor[:, time].contiguous() for name, tensor in tensors.items()}
