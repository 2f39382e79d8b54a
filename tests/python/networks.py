"""Small modules, and their bindings."""

import torch
from torch import nn
from torch.nn import functional

PLAIN = {"transfer": "linear"}


class Filter(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 3, 1))

    def forward(self, color):
        return color + 0.2 * self.layers(color)


class UNet(nn.Module):
    """Takes multiples of 4."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.down = nn.Conv2d(3, 4, 3, padding=1)
        self.up = nn.Conv2d(7, 3, 3, padding=1)

    def forward(self, color):
        coarse = functional.interpolate(functional.max_pool2d(self.down(color), 4), scale_factor=4)
        return self.up(torch.cat([color, coarse], 1)).sigmoid()


class Accumulator(nn.Module):
    """A temporal upscaler that is simple enough to follow by hand."""

    def forward(self, color, previous, state, jitter):
        enlarged = functional.interpolate(color, scale_factor=2)
        return {"upscaled": enlarged + 0.5 * previous + jitter[0] - 2 * jitter[1], "next_state": state + color[:, :1]}

    @staticmethod
    def example():
        shapes = {"color": (1, 3, 8, 8), "previous": (1, 3, 16, 16), "state": (1, 1, 8, 8), "jitter": (2,)}
        return {name: torch.zeros(shape) for name, shape in shapes.items()}

    @staticmethod
    def bindings():
        return {
            "inputs": {
                "color": PLAIN,
                "previous": {"history": "upscaled", "zoom": 2, "warp": "motion"},
                "state": {"history": "next_state"},
                "jitter": {"parameter": "jitter"},
            },
            "outputs": {"upscaled": {"image": "color"}, "next_state": {"image": "sum", "content": "data"}},
        }
