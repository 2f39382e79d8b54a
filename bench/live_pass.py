"""Runs a PyTorch module as a pass in the renderer, checks every frame, and prints what the pass costs as JSON.

Each frame is rendered with the pass and without it, and the module is then run alone on the second picture, which must
give the first. The overhead is the first time less the other two. All are by the clock, and wait for the GPU.
A stall that both frames share would cancel, so the whole pass, module included, is also timed by the GPU's timestamps.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm

import tensorpass


class Sharpen(nn.Module):
    """`level` changes in every frame, so that a stale result is a wrong one."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Conv2d(3, 3, 3, padding=1, groups=3)
        self.level = nn.Parameter(torch.zeros(()), requires_grad=False)

    def forward(self, color: Tensor) -> Tensor:
        result: Tensor = (color + 0.25 * self.detail(color) + self.level).tanh()
        return result


def timed(work: Callable[[], Tensor], device: str) -> tuple[Tensor, float]:
    """The result, and its milliseconds."""
    wait = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return result, 1000 * (time.perf_counter() - start)


def measure_frame(module: Sharpen, live: tensorpass.Renderer, plain: tensorpass.Renderer) -> dict[str, float]:
    device = module.level.device.type
    result, frame_ms = timed(lambda: live.render(device=device)["color"], device)
    picture, plain_ms = timed(lambda: plain.render(device=device)["color"], device)
    color = picture.permute(2, 0, 1)[None].contiguous()
    expected, module_ms = timed(lambda: module(color), device)
    return {
        "error": float((result - expected[0].permute(1, 2, 0)).abs().nan_to_num(1e30).max()),
        "frame_ms": frame_ms,
        "plain_frame_ms": plain_ms,
        "module_ms": module_ms,
        "overhead_ms": frame_ms - plain_ms - module_ms,
        "whole_pass_on_gpu_ms": live.times["Sharpen"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scene", default="builtin:courtyard", help="a file")
    parser.add_argument("--size", default="1920x1080", help="WxH")
    parser.add_argument("--frames", type=int, default=1000, help="how many")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="PyTorch's")
    options = parser.parse_args()
    width, height = map(int, options.size.split("x"))

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    module = Sharpen().to(options.device).eval()
    as_pass = tensorpass.live(module, bindings={"inputs": {"color": {"transfer": "linear"}}})
    live = tensorpass.Renderer(options.scene, (width, height), [as_pass], orbit=0.36, shadows=False)
    plain = tensorpass.Renderer(options.scene, (width, height), orbit=0.36, shadows=False)
    frames = []
    for frame in tqdm(range(options.frames), unit="frame"):
        module.level.fill_(frame % 7 / 16)
        frames.append(measure_frame(module, live, plain))
    medians = {key: statistics.median(each[key] for each in frames) for key in frames[0] if key != "error"}
    largest_error = max(each["error"] for each in frames)
    print(json.dumps({"frames": len(frames), "largest_error": largest_error, **medians}, indent=2))


if __name__ == "__main__":
    main()
