"""Layers that the recipes share."""

from itertools import pairwise

from torch import Tensor, nn


def convolutions(*widths: int) -> nn.Sequential:
    """3x3, each with a ReLU."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layer = nn.Conv2d(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        layers.extend([layer, nn.ReLU()])
    return layers


def quiet_head(inputs: int, outputs: int) -> nn.Conv2d:
    """A last layer that starts near 0, so that history is stable from the first step."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.normal_(layer.weight, std=1e-3)
    return layer


def squash(values: Tensor) -> Tensor:
    """Into -1..1, and far more gently than tanh."""
    return values / (1 + values.abs())


def saturate(values: Tensor) -> Tensor:
    """Clamps to 0..1. Gradients pass as if it did not, so a value that has strayed outside can come back."""
    clamped = values.clamp(0, 1)
    return values + (clamped - values).detach() if values.requires_grad else clamped
