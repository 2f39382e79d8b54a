"""Trains a temporal denoiser for one-ray AO, as builtin:ao-denoiser was. README.md has the capture that it needs."""

import torch
from layers import convolutions, quiet_head, squash
from tensorpass.training import Clip
from torch import Tensor, nn
from torch.nn import functional
from trainer import Recipe, main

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


def depth_step(depth: Tensor, other: Tensor, gain: float) -> Tensor:
    """A ratio, so the scene's unit does not matter."""
    return squash(gain * (other - depth) / (other + depth + 1e-30))


class AoDenoiser(nn.Module):
    """A small U-Net at half the resolution, which blends its estimate into the last result."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = convolutions(32 + MEMORY, WIDTH, WIDTH)
        self.middle = convolutions(WIDTH, WIDTH)
        self.coarse = convolutions(WIDTH, WIDTH, WIDTH)
        self.middle_again = convolutions(2 * WIDTH, WIDTH)
        self.fine_again = convolutions(2 * WIDTH, WIDTH, WIDTH)
        self.head = quiet_head(WIDTH, 8 + MEMORY)

    def forward(
        self, noisy: Tensor, normal: Tensor, depth: Tensor, previous: Tensor, previous_depth: Tensor, remembered: Tensor
    ) -> dict[str, Tensor]:
        padded = functional.pad(depth, (0, 1, 0, 1), mode="replicate")
        slopes = [depth_step(depth, padded[:, :, :-1, 1:], 200), depth_step(depth, padded[:, :, 1:, :-1], 200)]
        change = depth_step(depth, previous_depth, 30)
        features = torch.cat([noisy - previous, 2 * previous - 1, normal, *slopes, change], 1)

        fine = self.fine(torch.cat([functional.pixel_unshuffle(features, 2), remembered], 1))
        middle = self.middle(functional.max_pool2d(fine, 2))
        coarse = self.coarse(functional.max_pool2d(middle, 2))
        middle = self.middle_again(torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.fine_again(torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        result = self.head(fine).float()

        proposal = 0.3 + functional.pixel_shuffle(result[:, :4], 2)
        share = functional.pixel_shuffle(result[:, 4:8], 2).sigmoid()
        output = torch.where(depth > 0, previous + share * (proposal - previous), 0)
        return {"output": output.clamp(0, 1), "kept_depth": depth, "memory": result[:, 8:].tanh()}


def turn_normals(clips: Clip) -> None:
    """Each clip gets axes of its own, so the network works in any engine's."""
    normals = clips["inputs"]["normal"]
    axes = torch.linalg.qr(torch.randn(len(normals), 3, 3)).Q * torch.randn(len(normals), 1, 3).sign()
    clips["inputs"]["normal"] = torch.einsum("bij,btjyx->btiyx", axes.to(normals), normals)


if __name__ == "__main__":
    main(
        __doc__, Recipe(AoDenoiser, BINDINGS, {"output": 1, "kept_depth": 1, "memory": MEMORY}, turn_normals, crop=128)
    )
