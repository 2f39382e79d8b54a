"""Trains a temporal 2x upscaler, as builtin:temporal-upscaler was. docs/builtin-passes.md has its capture."""

import torch
from layers import convolutions, quiet_head, saturate, squash
from torch import Tensor, nn
from torch.nn import functional
from trainer import Recipe, main

from tensorpass.training import Clip

MEMORY = 8
WIDTH = 32

BINDINGS = {
    "inputs": {
        "color": {"image": "color"},
        "motion": {"image": "motion", "channels": "rg"},
        "jitter": {"parameter": "jitter"},
        "previous": {
            "history": "output",
            "zoom": 2,
            "warp": {"image": "motion", "filter": "cubic", "outside": "zero"},
        },
        "remembered": {"history": "memory", "warp": {"image": "motion", "outside": "zero"}},
    },
    "outputs": {"output": {"image": "color"}},
}


class TemporalUpscaler(nn.Module):
    """Blends each new frame into its last result. All convolutions run at the low resolution.

    For each of a pixel's four parts it predicts a colour, and how far to move the result towards that. A few channels
    of memory tell it how much it has seen of each place.
    """

    def __init__(self) -> None:
        super().__init__()
        self.body = convolutions(24 + MEMORY, *[WIDTH] * 6)
        self.head = quiet_head(WIDTH, 16 + MEMORY)

    def forward(
        self, color: Tensor, motion: Tensor, jitter: Tensor, previous: Tensor, remembered: Tensor
    ) -> dict[str, Tensor]:
        color = color.clamp(0, 1)
        past = functional.pixel_unshuffle(previous, 2)
        present = color.repeat_interleave(4, dim=1)
        centred = 2 * color - 1
        across, down = 2 * jitter[:, 0, None, None, None], 2 * jitter[:, 1, None, None, None]
        speed = squash((motion[:, :1].abs() + motion[:, 1:].abs()) / 2)
        ones = torch.ones_like(speed)
        features = [centred, centred * across, centred * down, ones * across, ones * down, speed]
        result = self.head(self.body(torch.cat([*features, 4 * (past - present), remembered], 1))).float()

        proposal = functional.pixel_shuffle(present + result[:, :12], 2)
        share = functional.pixel_shuffle(result[:, 12:16], 2).sigmoid()
        output = previous + share * (proposal - previous)
        return {"output": saturate(output), "memory": result[:, 16:].tanh()}


def shuffle_colors(clips: Clip) -> None:
    order = torch.randperm(3).tolist()
    clips["inputs"]["color"] = clips["inputs"]["color"][:, :, order]
    clips["targets"]["output"] = clips["targets"]["output"][:, :, order]


if __name__ == "__main__":
    main(
        __doc__, Recipe(TemporalUpscaler, BINDINGS, {"output": 3, "memory": MEMORY}, shuffle_colors, crop=72, knee=0.05)
    )
