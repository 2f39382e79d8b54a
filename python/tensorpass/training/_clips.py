"""Puts a run of a capture's frames through bindings."""

import functools
import math
from dataclasses import replace
from typing import TypedDict

import torch
from torch import Tensor
from torch.nn import functional

from tensorpass._errors import InputError
from tensorpass.training._capture import Capture, Recording
from tensorpass.training._resolve import History, Input, Output, Resolved, Source, Warp
from tensorpass.training._transforms import auto_exposure, encode, linear_depth, moves_of, units_across, warp_picture


class Clip(TypedDict):
    """Consecutive frames. Each tensor's first axis is time, and a DataLoader puts the batch before it."""

    inputs: dict[str, Tensor]  # by the network's names, without what comes from history
    targets: dict[str, Tensor]  # what each image output should be
    moves: dict[str, Tensor]  # for Unrolled: how each history that is warped has moved


def moves_key(tensor: str, part: int) -> str:
    return f"{tensor}/{part}"


class Names:
    """Which of a capture's images each port gets: the one that the renderer would give it."""

    def __init__(self, capture: Capture, bindings: Resolved) -> None:
        sources = bindings.sources()
        ports = [each.port for each in sources]
        self.capture = capture
        self.present = {each.port for each in sources if each.step <= 0}
        self.output_ports = [output.port for output in bindings.outputs.values()]
        self.transfers = {each.port: each.encoding.transfer for each in reversed(sources)}  # the first of each port
        colors = [each for each in sources if each.encoding.content == "color"]
        is_hdr = any(self.transfers[each.port] not in ("linear", "srgb") for each in colors)
        is_hdr = is_hdr or "radiance" in ports + self.output_ports
        self.main = "ao" if "ao" in self.output_ports else "radiance" if is_hdr else "color"
        if self.main == "ao" and "ao" in ports:
            self.main_port = "ao"
        elif {"color", self.main} & set(ports):
            self.main_port = "color"
        else:
            suited = sources if self.main == "ao" else colors
            unnamed = (
                each.port for each in suited if not named_image(each.port, each.encoding.content, capture.images)
            )
            self.main_port = next(unnamed, "")

    def image(self, source: Source) -> str:
        port, content = source.port, source.encoding.content
        if source.step < 0 and port in self.output_ports and port not in [*self.capture.images, self.main_port]:
            raise InputError(f"'{port}@{source.step}' is the network's own result\n  bind it with history = TENSOR")
        name = self.main if port == self.main_port else named_image(port, content, self.capture.images) or port
        if name == "radiance" and content == "color" and self.transfers[port] == "srgb":
            raise InputError(
                f"'{port}' is radiance in sRGB, before which the renderer puts a curve that other hosts do not\n"
                "  set its 'transfer' to log, pu, pq, reinhard or linear"
            )
        if source.exposure is None and name in ("ao", "depth"):
            raise InputError(f"the automatic exposure of '{port}' depends on the host's format\n  give it a number")
        return self.held(name, "images")

    def target(self, output: Output) -> str:
        content, picture = output.encoding.content, "color" if self.main == "ao" else self.main
        named = None if output.port == "color" else named_image(output.port, content, self.capture.targets)
        return self.held(named or (picture if "color" in (content, output.port) else output.port), "targets")

    def held(self, name: str, kind: str) -> str:
        names = self.capture.images if kind == "images" else self.capture.targets
        if name not in names:
            raise InputError(
                f"{self.capture.folder}: its {kind} have no '{name}'\n"
                f"  capture it with --{kind}, or set 'image' to one of: {', '.join(names)}"
            )
        return name


def named_image(port: str, content: str, captured: list[str]) -> str | None:
    """The one that a port's name or content asks for."""
    if port in captured or port == "ao":
        return port
    words = (name for name in ("albedo", "depth", "motion") if name in port.lower())
    return "normal" if content == "normal" else next(words, None)


class ClipReader:
    """Reads each file of one clip once. Motion in uv or ndc is given for a picture of the crop's size."""

    def __init__(
        self, names: Names, recording: Recording, frames: range, device: torch.device, crop: int | None
    ) -> None:
        self.names, self.recording, self.frames, self.device, self.crop = names, recording, frames, device, crop
        self.read = functools.cache(recording.read)

    def stack(self, kind: str, name: str, step: int = 0) -> Tensor:
        """As a host's RGBA images: (frames, 4, height, width). The sequence's ends are held."""
        last = len(self.recording.jitter) - 1
        files = [self.read(kind, name, min(max(frame + step, 0), last)) for frame in self.frames]
        stored = torch.stack(files).to(self.device)
        return torch.cat([stored.expand(-1, 3, -1, -1), torch.ones_like(stored[:, :1])], dim=1)

    def jitter(self, step: int = 0) -> Tensor:
        return torch.tensor([self.recording.jitter[max(frame + step, 0)] for frame in self.frames], device=self.device)

    def moves(self, warp: Warp, step: int = 0) -> Tensor:
        motion = self.stack("images", self.names.held("motion", "images"), step)
        return moves_of(motion, self.jitter(step) - self.jitter(step - 1), warp)

    def pixels(self, source: Source) -> Tensor:
        """A past image has been warped once for each frame since, but not before the sequence began."""
        pixels = self.stack("images", self.names.image(source), source.step)
        if source.warp is None:
            return pixels
        for step in range(source.step + 1, 1):
            has_history = torch.tensor([frame + step > 0 for frame in self.frames], device=self.device)
            warped = warp_picture(pixels, self.moves(source.warp, step), source.warp)
            pixels = torch.where(has_history.view(-1, 1, 1, 1), warped, pixels)
        return pixels

    def exposure(self, source: Source) -> Tensor | float:
        if source.exposure is not None:
            return source.exposure
        return auto_exposure(self.pixels(replace(source, step=0) if source.port in self.names.present else source))

    def picture(self, source: Source, extent: tuple[int, int]) -> Tensor:
        pixels = self.pixels(source)
        if source.depth is not None:
            pixels = torch.cat([linear_depth(pixels[:, :3], source.depth), pixels[:, 3:]], dim=1)
        if source.motion is not None:
            given, wanted = source.motion
            factor = units_across(wanted, pixels.new_empty(0, 0, *extent)) / units_across(given, pixels)
            if self.crop is not None and wanted != "pixels":
                factor = factor * units_across("pixels", pixels) / self.crop
            pixels = torch.cat([pixels[:, :2] * factor, pixels[:, 2:]], dim=1)
        picture = encode(pixels, source.encoding, self.exposure(source))
        if picture.shape[2:] == extent:
            return picture
        if not source.resample:
            raise InputError(
                f"'{source.port}' is {picture.shape[3]}x{picture.shape[2]}, and its tensor is {extent[1]}x{extent[0]}\n"
                "  set its 'zoom' to match, or set 'resample'"
            )
        return functional.interpolate(picture, extent, mode="bilinear")

    def input(self, binding: Input) -> Tensor | None:
        """None if it is all history."""
        if not binding.parts:
            given = binding.value
            values = self.jitter() if given is None else torch.tensor([given], device=self.device).float()
            shape = binding.shape or (1, values.shape[1])
            values = values.expand(len(self.frames), math.prod(shape))
            return values.reshape(len(values), *(shape[1:] if len(shape) > 1 and shape[0] == 1 else shape))
        capture = self.names.capture
        extent = (math.ceil(capture.height * binding.zoom), math.ceil(capture.width * binding.zoom))
        pictures = [self.picture(part, extent) for part in binding.parts if isinstance(part, Source)]
        return torch.cat(pictures, dim=1) if pictures else None

    def target(self, output: Output) -> Tensor:
        pixels = self.stack("targets", self.names.target(output))
        exposure = self.exposure(output.source) if output.source and output.shares_exposure() else 1
        return encode(pixels, output.encoding, exposure, output.clamp)

    def clip(self, bindings: Resolved) -> Clip:
        """Of whole frames, with channels first."""
        inputs = {tensor: self.input(binding) for tensor, binding in bindings.inputs.items()}
        moves = {
            moves_key(tensor, index): part.warp
            for tensor, binding in bindings.inputs.items()
            for index, part in enumerate(binding.parts)
            if isinstance(part, History) and part.warp is not None
        }
        by_warp = {warp: self.moves(warp) for warp in set(moves.values())}
        return Clip(
            inputs={tensor: value for tensor, value in inputs.items() if value is not None},
            targets={tensor: self.target(output) for tensor, output in bindings.outputs.items()},
            moves={key: by_warp[warp] for key, warp in moves.items()},
        )
