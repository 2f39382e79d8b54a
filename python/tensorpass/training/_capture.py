"""Reads a capture's folder. docs/capture.md gives the format."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tensorpass._errors import InputError
from tensorpass._images import read_image

VERSION = 1


@dataclass(frozen=True)
class Recording:
    """One sequence of frames."""

    folder: Path
    jitter: list[tuple[float, float]]

    def read(self, kind: str, name: str, frame: int) -> torch.Tensor:
        """Of "images" or "targets", as the file has it: (channels, height, width)."""
        try:
            return torch.from_numpy(read_image(self.folder / kind / name / f"{frame:05}.exr")).permute(2, 0, 1)
        except InputError as error:
            raise InputError(f"{error}\n  remove it, and run the same 'tensorpass capture' again") from None


@dataclass(frozen=True)
class Capture:
    folder: Path
    width: int
    height: int
    frames: int
    images: list[str]
    targets: list[str]
    recordings: list[Recording]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not JSON: {error}") from None


def read_recording(folder: Path, frames: int, capture_id: str | None) -> Recording:
    sequence = read_json(folder / "sequence.json")
    jitter = [(float(frame["jitter"][0]), float(frame["jitter"][1])) for frame in sequence["frames"]]
    if capture_id is not None and sequence.get("capture", capture_id) != capture_id:
        raise InputError(f"{folder}: it was captured with other options than the rest\n  move it out of this capture")
    if len(jitter) != frames:
        raise InputError(f"{folder}: it has {len(jitter)} frames, and the capture's manifest says {frames}")
    return Recording(folder, jitter)


def read_capture(folder: Path) -> Capture:
    """Leaves out sequences that are not finished, with a warning."""
    path = folder / "capture.json"
    if not path.is_file():
        raise InputError(f"{folder}: not a capture, since it has no capture.json\n  'tensorpass capture' writes one")
    manifest = read_json(path)
    try:
        if manifest["version"] > VERSION:
            raise InputError(f"{path}: this is a version {manifest['version']} capture\n  upgrade tensorpass")
        width, height = manifest["size"]
        frames, planned = manifest["frames"], manifest["sequences"]
        finished = [file for file in sorted(folder.glob("[0-9]" * 5 + "/sequence.json")) if file.stat().st_size > 0]
        recordings = [read_recording(file.parent, frames, manifest.get("id")) for file in finished]
        capture = Capture(folder, width, height, frames, manifest["images"], manifest["targets"], recordings)
    except (LookupError, TypeError) as error:
        raise InputError(f"{folder}: a key of its JSON files is missing or of the wrong kind: {error}") from None
    advice = "run the same 'tensorpass capture' again to finish it"
    if not recordings:
        raise InputError(f"{folder}: no sequence is finished\n  {advice}")
    if len(recordings) != planned:
        warnings.warn(f"{folder}: {len(recordings)} of {planned} sequences are finished; {advice}", stacklevel=4)
    return capture
