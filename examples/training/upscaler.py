"""Trains a 2x upscaler of single frames, as the demo's was. examples/upscaler/README.md has its capture."""

import torch
from layers import quiet_head, saturate
from torch import Tensor, nn
from torch.nn import functional
from trainer import Recipe, main

from tensorpass.training import Clip

WIDTH = 16
DEPTH = 7

BINDINGS = {"inputs": {"color": {"image": "color"}}, "outputs": {"upscaled": {}}}


class Upscaler(nn.Module):
    """Adds a learned correction to the input, enlarged by repeating its pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.correction = nn.Sequential()
        for inputs in [3] + [WIDTH] * (DEPTH - 1):
            layer = nn.Conv2d(inputs, WIDTH, 3, padding=1)
            nn.init.kaiming_normal_(layer.weight, a=0.25)
            self.correction.extend([layer, nn.PReLU(WIDTH)])
        self.correction.extend([quiet_head(WIDTH, 12), nn.PixelShuffle(2)])

    def forward(self, color: Tensor) -> Tensor:
        return saturate(self.correction(color).float() + functional.interpolate(color, scale_factor=2))


def turn_and_shuffle_colors(clips: Clip) -> None:
    order = torch.randperm(3).tolist()
    mirrored = [axis for axis in (3, 4) if torch.rand(()) < 0.5]
    axes = (3, 4) if torch.rand(()) < 0.5 else (4, 3)
    for tensors in (clips["inputs"], clips["targets"]):
        for name, pictures in tensors.items():
            tensors[name] = pictures[:, :, order].flip(mirrored).permute(0, 1, 2, *axes).contiguous()


if __name__ == "__main__":
    main(__doc__, Recipe(Upscaler, BINDINGS, {}, turn_and_shuffle_colors, crop=64, knee=0.05))
