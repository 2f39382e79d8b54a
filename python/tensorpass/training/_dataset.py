"""A PyTorch Dataset over captures."""

import math
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import Dataset

from tensorpass._bindings import Bindings, read_bindings
from tensorpass._errors import InputError
from tensorpass.training._capture import Capture, Recording, read_capture
from tensorpass.training._check import check_with_library
from tensorpass.training._clips import Clip, ClipReader, Names
from tensorpass.training._resolve import resolve


class CaptureDataset(Dataset[Clip]):
    """Clips of `frames` consecutive frames, which do not overlap, as the bindings will give them to the network.

    `captures` is one folder or several. With `crop`, each access takes a new random square of that many of the frame's
    pixels; exposure is measured before that. With `cache`, a clip is read once and then kept on that device, so use no
    DataLoader workers with it.
    """

    def __init__(
        self,
        captures: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        bindings: Bindings,
        *,
        frames: int = 1,
        crop: int | None = None,
        cache: str | torch.device | None = None,
    ) -> None:
        table = read_bindings(bindings)
        self._bindings = resolve(table)
        check_with_library(table, self._bindings)
        self._crop = crop
        self._crop_step = math.lcm(*(each.zoom.denominator for each in self._bindings.inputs.values()))
        self._cache = None if cache is None else torch.device(cache)
        self._kept: dict[int, Clip] = {}
        self._places: list[tuple[Names, Recording, range]] = []
        for folder in [captures] if isinstance(captures, str | os.PathLike) else captures:
            self._add(read_capture(Path(folder)), frames)
        if not self._places:
            raise InputError("no capture was given")

    def _add(self, capture: Capture, frames: int) -> None:
        if not 1 <= frames <= capture.frames:
            raise InputError(f"{capture.folder}: a clip of it can have 1 to {capture.frames} frames, and not {frames}")
        side = min(capture.width, capture.height)
        if self._crop is not None and (not 1 <= self._crop <= side or self._crop % self._crop_step != 0):
            raise InputError(
                f"{capture.folder}: a crop of {self._crop} must be a multiple of {self._crop_step}, up to {side}"
            )
        takes_jitter = any(not each.parts and each.value is None for each in self._bindings.inputs.values())
        if takes_jitter and not any(any(offset) for each in capture.recordings for offset in each.jitter):
            message = f"{capture.folder}: its jitter is always 0, and the renderer jitters a pass that takes it"
            warnings.warn(f"{message}; capture with --jitter", stacklevel=3)
        names = Names(capture, self._bindings)
        for source in self._bindings.sources():
            names.image(source)
        for output in self._bindings.outputs.values():
            names.target(output)
        starts = range(0, capture.frames - frames + 1, frames)
        self._places += [(names, each, range(start, start + frames)) for each in capture.recordings for start in starts]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Clip:
        names, recording, frames = self._places[index]
        whole = self._kept.get(index)
        if whole is None:
            reader = ClipReader(names, recording, frames, self._cache or torch.device("cpu"), self._crop)
            whole = reader.clip(self._bindings)
        if self._cache is not None:
            self._kept[index] = whole
        height, width = names.capture.height, names.capture.width
        top, bottom = self._random_span(height)
        left, right = self._random_span(width)

        def cut(picture: Tensor, channels_last: bool = False) -> Tensor:
            rows = span_of(top, bottom, height, picture.shape[2])
            columns = span_of(left, right, width, picture.shape[3])
            part = picture[:, :, rows, columns].movedim(1, 3 if channels_last else 1)
            return part.clone(memory_format=torch.contiguous_format)  # the caller may change it

        inputs, outputs = self._bindings.inputs, self._bindings.outputs
        return Clip(
            inputs={
                name: cut(tensor, inputs[name].channels_last) if inputs[name].parts else tensor.clone()
                for name, tensor in whole["inputs"].items()
            },
            targets={name: cut(tensor, outputs[name].channels_last) for name, tensor in whole["targets"].items()},
            moves={name: cut(tensor) for name, tensor in whole["moves"].items()},
        )

    def _random_span(self, extent: int) -> tuple[int, int]:
        if self._crop is None:
            return 0, extent
        start = int(torch.randint((extent - self._crop) // self._crop_step + 1, ())) * self._crop_step
        return start, start + self._crop


def span_of(start: int, end: int, frame: int, picture: int) -> slice:
    """The part of a picture's axis that shows that part of the frame's."""
    if picture >= frame:
        return slice(start * (picture // frame), end * (picture // frame))
    shrink = round(frame / picture)
    return slice(start // shrink, -(-end // shrink))
