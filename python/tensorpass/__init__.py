"""Runs ONNX networks and PyTorch modules as passes in a Vulkan frame. Importing it does not import PyTorch."""

from tensorpass import _native
from tensorpass._errors import (
    DeviceError,
    Error,
    ExportError,
    ForkError,
    InputError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
)
from tensorpass._export import export
from tensorpass._images import read_image, write_image
from tensorpass._live import live
from tensorpass._pass import Pass, Timing, load
from tensorpass._ports import Port
from tensorpass._renderer import Camera, Renderer, RenderSettings

__version__ = _native.version()

__all__ = [
    "Camera",
    "DeviceError",
    "Error",
    "ExportError",
    "ForkError",
    "InputError",
    "OutOfMemoryError",
    "Pass",
    "Port",
    "RenderSettings",
    "Renderer",
    "Timing",
    "UnavailableError",
    "UnsupportedError",
    "export",
    "live",
    "load",
    "read_image",
    "write_image",
]
