"""Trains the demo's 2x upscaler on renders of the built-in scene, and exports it to ONNX.

The input is a frame as the renderer gives it, with one sample a pixel. The target is the same view at twice the size,
with nine samples a pixel. Both are sRGB-encoded, which is what tensorpass feeds a bare .onnx file.
"""

import argparse
import math
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

SCALE = 2
SAMPLES_PER_SIDE = 3
FIRST_TRAINING_SEED = 1  # seed 0 is the demo's scene
FIRST_HELD_OUT_SEED = 1000
PEAK_LEARNING_RATE = 5e-3


class Upscaler(nn.Module):
    """Adds a learned correction to the input, enlarged by repeating its pixels."""

    def __init__(self, channels: int = 16, hidden_layers: int = 6) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs in [3] + [channels] * hidden_layers:
            convolution = nn.Conv2d(inputs, channels, 3, padding=1)
            nn.init.kaiming_normal_(convolution.weight, a=0.25)
            layers += [convolution, nn.PReLU(channels)]
        last = nn.Conv2d(channels, 3 * SCALE**2, 3, padding=1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.correction = nn.Sequential(*layers, last, nn.PixelShuffle(SCALE))

    def forward(self, color: Tensor) -> Tensor:
        result: Tensor = self.correction(color) + functional.interpolate(color, scale_factor=SCALE)
        return result if self.training else result.clamp(0, 1)


@dataclass
class Pairs:
    """Inputs and targets, as NCHW."""

    inputs: Tensor
    targets: Tensor


def render(options: argparse.Namespace, seed: int, zoom: int) -> list[Tensor]:
    """One scene's views, as CHW bytes."""
    size = f"{options.width * zoom}x{options.height * zoom}"
    with tempfile.TemporaryDirectory() as folder:
        command = [options.program, "render", f"builtin:courtyard:{seed}", "--size", size]
        command += ["--frames", str(options.views), "--orbit", "83", "-o", f"{folder}/%03d.png"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        files = sorted(Path(folder).iterdir())
        return [torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) for file in files]


def average_samples(srgb: Tensor) -> Tensor:
    """Averages each pixel's samples as light, and not as encoded values."""
    linear = torch.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    mean = functional.avg_pool2d(linear, SAMPLES_PER_SIDE)
    return torch.where(mean <= 0.0031308, mean * 12.92, 1.055 * mean ** (1 / 2.4) - 0.055)


def render_pairs(options: argparse.Namespace, seeds: list[int]) -> Pairs:
    def views(seed: int) -> list[tuple[Tensor, Tensor]]:
        return list(zip(render(options, seed, 1), render(options, seed, SCALE * SAMPLES_PER_SIDE), strict=True))

    inputs, targets = [], []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for scene in tqdm(pool.map(views, seeds), "rendering", len(seeds), unit="scene", disable=None):
            inputs += [small.to(options.device) / 255 for small, _ in scene]
            targets += [average_samples(large.to(options.device) / 255) for _, large in scene]
    return Pairs(torch.stack(inputs), torch.stack(targets))


def random_patches(pairs: Pairs, count: int, side: int) -> Pairs:
    """Patches, all mirrored, transposed and recoloured in one random way."""
    device = pairs.inputs.device
    images, _, height, width = pairs.inputs.shape
    image = torch.randint(images, (count, 1, 1), device=device)
    top = torch.randint(height - side + 1, (count, 1, 1), device=device)
    left = torch.randint(width - side + 1, (count, 1, 1), device=device)
    channel_order = torch.rand(3, device=device).argsort()
    mirrored = [axis for axis in (1, 2) if torch.rand(()) < 0.5]
    transposed = torch.rand(()) < 0.5

    def cut(source: Tensor, zoom: int) -> Tensor:
        steps = torch.arange(side * zoom, device=device)
        patches = source[image, :, top * zoom + steps[:, None], left * zoom + steps][..., channel_order].flip(mirrored)
        patches = patches.permute(0, 3, 2, 1) if transposed else patches.permute(0, 3, 1, 2)
        return patches.contiguous(memory_format=torch.channels_last)

    return Pairs(cut(pairs.inputs, 1), cut(pairs.targets, SCALE))


def train(network: Upscaler, pairs: Pairs, options: argparse.Namespace) -> int:
    """Trains for the allowed time, and returns the number of steps."""
    on_gpu = pairs.inputs.is_cuda
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=on_gpu)
    steps = 0
    start = time.monotonic()
    with tqdm(desc="training", total=100, bar_format="{l_bar}{bar}| {remaining}", disable=None) as bar:
        while (progress := (time.monotonic() - start) / options.seconds) < 1:
            warm_up = min(steps / 200, 1)
            optimizer.param_groups[0]["lr"] = PEAK_LEARNING_RATE * warm_up * (1 + math.cos(math.pi * progress)) / 2
            batch = random_patches(pairs, options.batch, min(64, options.height))
            with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
                result = network(batch.inputs)
            optimizer.zero_grad()
            torch.autograd.backward(functional.smooth_l1_loss(result, batch.targets, beta=0.05))
            nn.utils.clip_grad_norm_(network.parameters(), 0.1)
            optimizer.step()
            steps += 1
            bar.update(int(progress * 100) - bar.n)
    return steps


def mean_psnr(results: Tensor, targets: Tensor) -> float:
    return float((-10 * (results.clamp(0, 1) - targets).square().mean((1, 2, 3)).log10()).mean())


@torch.no_grad()
def report(network: Upscaler, pairs: Pairs) -> None:
    print(f"PSNR on {len(pairs.inputs)} views of scenes that were held out:")
    for mode in ("bilinear", "bicubic"):
        enlarged = functional.interpolate(pairs.inputs, scale_factor=SCALE, mode=mode)
        print(f"  {mode:8} {mean_psnr(enlarged, pairs.targets):.2f} dB")
    print(f"  network  {mean_psnr(network(pairs.inputs), pairs.targets):.2f} dB")


def export(network: Upscaler, path: Path) -> None:
    torch.onnx.export(
        network.cpu(),
        (torch.zeros(1, 3, 16, 16),),
        path,
        input_names=["color"],
        output_names=["upscaled"],
        dynamic_axes={"color": {2: "height", 3: "width"}, "upscaled": {2: "double_height", 3: "double_width"}},
        opset_version=17,
        dynamo=False,
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument("--program", default="tensorpass", help="the tensorpass program")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu", help="PyTorch's")
    parser.add_argument("--scenes", type=int, default=28, help="to train on")
    parser.add_argument("--held-out-scenes", type=int, default=4, help="to measure on")
    parser.add_argument("--views", type=int, default=3, help="of each scene")
    parser.add_argument("--width", type=int, default=480, help="of an input")
    parser.add_argument("--height", type=int, default=270, help="of an input")
    parser.add_argument("--batch", type=int, default=64, help="patches in each step")
    parser.add_argument("--seconds", type=float, default=75, help="of training")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    seeds = [FIRST_TRAINING_SEED + index for index in range(options.scenes)]
    held_out = [FIRST_HELD_OUT_SEED + index for index in range(options.held_out_scenes)]
    if set(seeds) & set(held_out):
        raise SystemExit(f"--scenes must be below {FIRST_HELD_OUT_SEED}")
    start = time.monotonic()
    pairs = render_pairs(options, seeds + held_out)
    print(f"rendered {len(pairs.inputs)} views in {time.monotonic() - start:.0f} s")

    split = len(seeds) * options.views
    network = Upscaler().to(options.device)
    steps = train(network, Pairs(pairs.inputs[:split], pairs.targets[:split]), options)
    print(f"trained {sum(parameter.numel() for parameter in network.parameters())} parameters for {steps} steps")
    report(network.eval(), Pairs(pairs.inputs[split:], pairs.targets[split:]))
    export(network, options.output)


if __name__ == "__main__":
    main()
