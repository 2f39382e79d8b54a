"""Times a network in PyTorch: fp16, channels last, cuDNN's fastest algorithms, replayed as a CUDA graph.

Without a GPU the same steps run on the CPU in fp32, which serves only to test them.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch._inductor.config
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import nn
from torch_module import load_module

Shape = Sequence[int]

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
ELEMENT = torch.float16 if HAS_GPU else torch.float32
REPLAYS = 30

torch.set_grad_enabled(False)
# A launch shape chosen while other processes share the GPU must not outlive its process.
torch._inductor.config.autotune_local_cache = False


def describe() -> dict[str, str]:
    device = torch.cuda.get_device_name() if HAS_GPU else "CPU"
    return {"torch": torch.__version__, "cudnn": str(torch.backends.cudnn.version()), "torch_device": device}


def on_device(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(ELEMENT).contiguous(memory_format=torch.channels_last)


def median_milliseconds(work: Callable[[], object]) -> float:
    if not HAS_GPU:
        work()
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1000
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    samples: list[float] = []
    for _ in range(REPLAYS):
        before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        before.record()
        graph.replay()
        after.record()
        after.synchronize()
        samples.append(before.elapsed_time(after))
    return statistics.median(samples)


def bare_convolution(conv: nn.Conv2d, input_shape: Shape) -> Callable[[], torch.Tensor]:
    """The layer on random data of its own, with no bias, and with its channels padded to 8 as tensor cores like."""
    inputs, outputs = (-(-channels // 8) * 8 for channels in (conv.in_channels, conv.out_channels))
    groups = inputs if 1 < conv.groups == conv.in_channels else conv.groups
    x = on_device(torch.randn(1, inputs, *input_shape[2:], device=DEVICE))
    weights = on_device(torch.randn(outputs, inputs // groups, *conv.kernel_size, device=DEVICE))
    return partial(F.conv2d, x, weights, None, conv.stride, conv.padding, conv.dilation, groups)


class Peer:
    def __init__(self, path: Path, shapes: Sequence[Shape], peak: float) -> None:
        self.module = load_module(path).to(DEVICE, ELEMENT, memory_format=torch.channels_last)
        self.inputs = [on_device(torch.rand(*shape, device=DEVICE) * peak) for shape in shapes]

    def eager(self) -> Callable[[], object]:
        return partial(self.module, *self.inputs)

    def compiled(self) -> Callable[[], object]:
        torch.compiler.reset()
        return partial(torch.compile(self.module, dynamic=False, fullgraph=True), *self.inputs)

    def convolutions(self) -> Callable[[], object]:
        """Every other operation counts as free, so this bounds any engine that calls cuDNN layer by layer."""
        calls: list[Callable[[], torch.Tensor]] = []
        hooks = [
            layer.register_forward_pre_hook(lambda conv, inputs: calls.append(bare_convolution(conv, inputs[0].shape)))
            for layer in self.module.modules()
            if isinstance(layer, nn.Conv2d)
        ]
        self.module(*self.inputs)
        for hook in hooks:
            hook.remove()
        return lambda: [call() for call in calls]

    def time(self, column: str) -> float:
        torch.backends.cudnn.benchmark = True
        work = {"cudnn": self.convolutions, "compile": self.compiled, "eager": self.eager}[column]()
        return median_milliseconds(work)


def run_in_fp32(path: Path, inputs: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.allow_tf32 = False
    result = load_module(path).to(DEVICE)(*(torch.from_numpy(x).to(DEVICE) for x in inputs))
    return np.asarray(result.cpu().numpy())


def release_memory() -> None:
    torch.compiler.reset()
    torch.cuda.empty_cache()


if __name__ == "__main__":
    # peers.py MODEL SHAPE...: fills torch.compile's cache on disk, and times nothing.
    Peer(Path(sys.argv[1]), [[int(n) for n in shape.split("x")] for shape in sys.argv[2:]], 1).compiled()()
