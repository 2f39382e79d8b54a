"""Trains a temporal denoiser for one-ray AO, as builtin:ao-denoiser was. docs/builtin-passes.md has its capture."""

import torch
from layers import convolutions, quiet_head, saturate, squash
from torch import Tensor, nn
from torch.nn import functional
from trainer import Recipe, main

from tensorpass.training import Clip

MEMORY = 8
WIDTH = 32

# The tensors hold 1 - AO, so that a history of zeros is open sky.
OCCLUSION = {"image": "ao", "content": "data", "channels": "r", "scale": -1, "offset": 1}
BINDINGS = {
    "inputs": {
        "noisy": OCCLUSION,
        "normal": {"image": "normal", "scale": 1, "offset": 0},
        "depth": {"image": "depth", "channels": "r"},
        "previous": {"history": "output", "warp": {"image": "motion", "filter": "cubic", "outside": "zero"}},
        "previous_depth": {"history": "kept_depth", "warp": {"image": "motion", "outside": "zero"}},
        "remembered": {"history": "memory", "zoom": 0.5, "warp": {"image": "motion", "outside": "zero"}},
    },
    "outputs": {"output": OCCLUSION},
}


# Neighbours, as (y, x). One filter after the other reaches 25 pixels, each once.
NEAR = [(0, -1), (0, 1), (-1, 0), (1, 0)]
FAR = [(-1, -2), (1, 2), (-2, 1), (2, -1)]
REACH = 2


def neighbour(picture: Tensor, y: int, x: int) -> Tensor:
    padded = functional.pad(picture, (REACH,) * 4, mode="replicate")
    return padded[:, :, REACH + y : y - REACH or None, REACH + x : x - REACH or None]


def depth_step(depth: Tensor, other: Tensor) -> Tensor:
    """A ratio, so the scene's unit does not matter."""
    return (other - depth) / (other + depth + 1e-30)


def prominence(depth: Tensor, stencil: list[tuple[int, int]]) -> Tensor:
    """Above 0 on a ridge and below it in a groove. The slope of a plane cancels."""
    steps = [squash(1000 * depth_step(depth, neighbour(depth, y, x))) for y, x in stencil]
    return sum(steps[1:], steps[0])


def smooth(values: Tensor, normal: Tensor, depth: Tensor, stencil: list[tuple[int, int]]) -> tuple[Tensor, Tensor]:
    """The mean over the pixel and those neighbours that lie on its surface, and how many that is."""
    total, count = values, torch.ones_like(values)
    for y, x in stencil:
        product = normal * neighbour(normal, y, x)
        facing = (product[:, :1] + product[:, 1:2] + product[:, 2:]).clamp(min=0).square().square()
        weight = facing / (1 + (200 * depth_step(depth, neighbour(depth, y, x))).square())
        total, count = total + weight * neighbour(values, y, x), count + weight
    return total / count, count


class AoDenoiser(nn.Module):
    """Corrects a small edge-aware filter, and blends that into the last result.

    A U-Net at half the resolution sees the surroundings and remembers. Thin layers at full resolution keep the detail.
    """

    def __init__(self) -> None:
        super().__init__()
        self.full = convolutions(8, 16)
        self.fine = convolutions(16 + MEMORY, WIDTH)
        self.middle = convolutions(WIDTH, WIDTH)
        self.coarse = convolutions(WIDTH, WIDTH, WIDTH)
        self.middle_again = convolutions(2 * WIDTH, WIDTH)
        self.fine_again = convolutions(2 * WIDTH, 16 + MEMORY)
        self.full_again = convolutions(32, 16)
        self.head = quiet_head(16, 2)

    def forward(
        self, noisy: Tensor, normal: Tensor, depth: Tensor, previous: Tensor, previous_depth: Tensor, remembered: Tensor
    ) -> dict[str, Tensor]:
        near, count = smooth(noisy, normal, depth, NEAR)
        far, _ = smooth(near, normal, depth, FAR)
        news = [noisy - previous, 2 * (near - previous), 3 * (far - previous), 2 * previous - 1]
        # None of these depends on the normals' axes.
        shape = [2.5 - count / 2, prominence(depth, NEAR), prominence(depth, FAR)]
        uncovered = squash(300 * depth_step(depth, previous_depth.detach()))

        full = self.full(torch.cat([*news, *shape, uncovered], 1))
        fine = self.fine(torch.cat([functional.avg_pool2d(full, 2), remembered], 1))
        middle = self.middle(functional.avg_pool2d(fine, 2))
        coarse = self.coarse(functional.avg_pool2d(middle, 2))
        middle = self.middle_again(torch.cat([doubled(coarse), middle], 1))
        fine = self.fine_again(torch.cat([doubled(middle), fine], 1))
        result = self.head(self.full_again(torch.cat([doubled(fine[:, :16]), full], 1))).float()

        proposal = far + result[:, :1]
        output = saturate(previous + (result[:, 1:] - 1).sigmoid() * (proposal - previous))
        memory = squash(fine[:, 16:].float())
        return {"output": torch.where(depth > 0, output, 0), "kept_depth": depth, "memory": memory}


def doubled(picture: Tensor) -> Tensor:
    return functional.interpolate(picture, scale_factor=2)


def narrow_the_view(clips: Clip) -> None:
    """A power of the depth shrinks its steps from pixel to pixel, as a frame larger than the captured one does."""
    depth = clips["inputs"]["depth"]
    powers = 16 ** -torch.rand(len(depth), 1, 1, 1, 1, device=depth.device)
    clips["inputs"]["depth"] = depth**powers


if __name__ == "__main__":
    history = {"output": 1, "kept_depth": 1, "memory": MEMORY}
    main(__doc__, Recipe(AoDenoiser, BINDINGS, history, narrow_the_view, crop=96, knee=0.5))
