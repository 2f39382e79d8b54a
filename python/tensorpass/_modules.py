"""Finds the PyTorch modules behind a callable, and holds them in evaluation mode. Never imports PyTorch."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def is_module(function: object) -> bool:
    return any(kind.__module__ == "torch.nn.modules.module" for kind in type(function).__mro__)


def unwrapped(module: Any) -> Any:
    """Out of DistributedDataParallel's or torch.compile's wrapper."""
    parallel = sys.modules["torch"].nn.parallel
    if isinstance(module, parallel.DataParallel | parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def module_of(function: Any) -> Any:
    """The module that it is, or is a method of; or else None."""
    owner = function if is_module(function) else getattr(function, "__self__", None)
    return unwrapped(owner) if is_module(owner) else None


@contextmanager
def evaluating(modules: Iterable[Any]) -> Iterator[None]:
    """Through `train`, in which a module may fuse its weights. That sets its parts too, so they come after it."""
    modes = [(each, each.training) for module in modules for each in module.modules()]
    try:
        for module, _ in modes:
            if module.training:
                module.train(False)
        yield
    finally:
        for module, was_training in modes:
            if module.training != was_training:
                module.train(was_training)


@contextmanager
def finding_modules(found: list[Any]) -> Iterator[None]:
    """Adds the outermost modules that this thread calls meanwhile, and evaluates them from their first call."""
    torch, thread = sys.modules.get("torch"), threading.get_ident()

    def note(module: Any, _: Any) -> None:
        if threading.get_ident() == thread and not any(module is part for each in found for part in each.modules()):
            found.append(module)
            stack.enter_context(evaluating([module]))

    with ExitStack() as stack:
        if torch is not None:
            stack.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(note))
        yield
