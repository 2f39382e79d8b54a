"""NumPy arrays and PyTorch tensors behind one interface, and their exchange with the library through DLPack."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensorpass._errors import InputError, UnavailableError
from tensorpass._native import View

# Of NumPy or of PyTorch, which need not be installed.
Array: TypeAlias = Any

_DLPACK_CUDA = 2
# For each of PyTorch's devices whose tensors never visit NumPy, the back end of the callback that shares them.
BRIDGES = {"cuda": "cuda-interop"}


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def import_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise UnavailableError(f"this needs PyTorch: {error}\n  pip install torch") from error
    return torch


def as_array(value: Any, name: str) -> Array:
    """Another library's CUDA array becomes a tensor on the same memory."""
    if is_tensor(value):
        return value.detach()
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == _DLPACK_CUDA:
        return import_torch().from_dlpack(value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of numbers, and is of the type {type(value).__name__}")
    return array


def type_name(array: Array) -> str:
    """Such as 'float32'."""
    return str(array.dtype).removeprefix("torch.") if is_tensor(array) else str(array.dtype.name)


def is_floating(array: Array) -> bool:
    return "float" in type_name(array)


def to_numpy(array: Array) -> NDArray[Any]:
    if not is_tensor(array):
        return np.asarray(array)
    tensor = array.detach().cpu()
    return np.asarray((tensor.float() if is_floating(tensor) else tensor).numpy())


class Place:
    """Where arrays are: this one is NumPy."""

    bridge = ""  # empty if its arrays travel through host memory
    is_cuda = False

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def copy(self, array: Array, dtype: str) -> Array:
        """A dense copy that is here."""
        return np.array(to_numpy(array), dtype, order="C")

    def adopt(self, array: Array) -> Array:
        """The array itself, if it is here already."""
        return to_numpy(array)

    def without_gradients(self) -> AbstractContextManager[object]:
        return nullcontext()

    def open(self, view: View, stream: int, dtype: str | None = None) -> Array:
        """An array on the view's memory, whose bits it reads as `dtype`. It must not outlive the callback."""
        return view.numpy().view(dtype) if dtype else view.numpy()

    def on_stream(self, stream: int) -> AbstractContextManager[object]:
        """What is enqueued inside goes to that stream, between the earlier and the later work of the caller's."""
        return nullcontext()

    def hand_over(self, arrays: Iterable[Array]) -> None:
        """Lets the caller's stream use arrays that were made on another, and drop them while it does."""


@dataclass
class TorchPlace(Place):
    device: Any

    def __post_init__(self) -> None:
        self.torch = import_torch()
        self.bridge = BRIDGES.get(self.device.type, "")
        self.is_cuda = self.device.type == "cuda"

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchPlace, (self.device,)

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        return self.torch.empty(tuple(shape), dtype=getattr(self.torch, dtype), device=self.device)

    def copy(self, array: Array, dtype: str) -> Array:
        return self.empty(array.shape, dtype).copy_(self._tensor(array))

    def adopt(self, array: Array) -> Array:
        return self._tensor(array).to(self.device)

    def _tensor(self, array: Array) -> Array:
        if is_tensor(array):
            return array
        return self.torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))

    def without_gradients(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = self.torch.no_grad()
        return context

    def open(self, view: View, stream: int, dtype: str | None = None) -> Array:
        if stream:  # in a callback, the current device is the one that Vulkan's is paired with
            tensor = self.torch.from_dlpack(view.cuda_capsule(self.torch.cuda.current_device()))
        else:
            tensor = self.torch.from_numpy(view.numpy())
        return tensor.view(getattr(self.torch, dtype)) if dtype else tensor

    @contextmanager
    def on_stream(self, stream: int) -> Iterator[None]:
        if not stream:
            yield
            return
        ours, theirs = self.torch.cuda.ExternalStream(stream), self.torch.cuda.current_stream()
        # Work on the caller's stream, waiting for ours, would keep the GPU from Vulkan for 2 ms of each frame.
        ours.wait_stream(theirs)
        try:
            with self.torch.cuda.stream(ours):
                yield
        finally:
            theirs.wait_stream(ours)

    def hand_over(self, arrays: Iterable[Array]) -> None:
        for array in arrays:
            if array.is_cuda:
                array.record_stream(self.torch.cuda.current_stream(array.device))


def place_of(arrays: Iterable[Array]) -> Place:
    """That of the first CUDA tensor, or else of the first tensor, or else NumPy."""
    tensors = [array for array in arrays if is_tensor(array)]
    return TorchPlace(max(tensors, key=lambda tensor: tensor.is_cuda).device) if tensors else Place()


def place_named(device: Any) -> Place:
    """NumPy for None, or else PyTorch's device of that name."""
    if device is None:
        return Place()
    torch = import_torch()
    try:
        place = TorchPlace(torch.device(device))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{device!r} is not a PyTorch device\n  say 'cuda', 'cpu', or None for NumPy") from error
    if place.is_cuda and not torch.cuda.is_available():
        raise UnavailableError("PyTorch has no CUDA device\n  leave the device out, for NumPy arrays")
    return place
