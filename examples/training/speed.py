"""What makes a step fast on a GPU. Without it, launching a small network's kernels takes far longer than they do."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

WARM_UP_CALLS = 3  # which compile, and choose cuDNN's kernels

Result = TypeVar("Result")
Tensors = dict[str, Tensor]
Step = Callable[[Tensors, Tensors, Tensors], Tensors]


def compiled(step: Step) -> Step:
    """All history is made to want gradients, so that one compilation serves a clip's first frame and the rest."""
    # PyTorch would leave thin layers with their channels first, and transpose round each convolution.
    fast: Step = torch.compile(step, dynamic=False, options={"force_layout_optimization": True})

    def run(inputs: Tensors, moves: Tensors, history: Tensors) -> Tensors:
        wanting = {
            name: each if each.requires_grad else each.detach().requires_grad_() for name, each in history.items()
        }
        return fast(inputs, moves, {name: each.contiguous() for name, each in wanting.items()})

    return run


class Replayed(Generic[Result]):
    """Runs a function as one CUDA graph. Its arguments keep their shapes, and each call overwrites the last result."""

    def __init__(self, work: Callable[..., Result]) -> None:
        self.work = work
        self.graph = torch.cuda.CUDAGraph()
        self.arguments: list[Tensors] = []

    def __call__(self, *arguments: Tensors) -> Result:
        if not self.arguments:
            self.arguments = [{name: each.clone() for name, each in given.items()} for given in arguments]
            self.record()
        for kept, given in zip(self.arguments, arguments, strict=True):
            for name, each in given.items():
                kept[name].copy_(each)
        self.graph.replay()
        return self.result

    def record(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALLS):
                self.work(*self.arguments)
        # Under torchrun, NCCL's own thread goes on calling CUDA meanwhile.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.result = self.work(*self.arguments)
