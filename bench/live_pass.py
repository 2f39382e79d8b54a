"""Runs a PyTorch module as a pass in the renderer, checks every frame, and prints what the pass costs as JSON.

The overhead is the median time of a frame with the pass, less that of a frame without it and that of the module alone.
All three are by the clock, and wait for the GPU.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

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


def largest_error(module: Sharpen, live: tensorpass.Renderer, plain: tensorpass.Renderer, frames: int) -> float:
    """Against the module itself, on the picture of a renderer that has no pass."""
    device = module.level.device
    largest = torch.zeros((), device=device)
    for frame in range(frames):
        module.level.fill_(frame % 7 / 16)
        result = live.render(device=device)["color"]
        expected = module(plain.render(device=device)["color"].permute(2, 0, 1)[None])[0].permute(1, 2, 0)
        largest = torch.maximum(largest, (result - expected).abs().max())
    return float(largest)


def median_ms(work: Callable[[], object], frames: int, device: str) -> float:
    times = []
    for _ in range(frames):
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scene", default="builtin:courtyard", help="a file")
    parser.add_argument("--size", default="1920x1080", help="WxH")
    parser.add_argument("--frames", type=int, default=1000, help="to check, and to time")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="PyTorch's")
    options = parser.parse_args()
    width, height = map(int, options.size.split("x"))

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    module = Sharpen().to(options.device).eval()
    as_pass = tensorpass.live(module, bindings={"inputs": {"color": {"transfer": "linear"}}})
    live = tensorpass.Renderer(options.scene, (width, height), [as_pass], orbit=0.36, shadows=False)
    plain = tensorpass.Renderer(options.scene, (width, height), orbit=0.36, shadows=False)
    report = {"frames": options.frames, "largest_error": largest_error(module, live, plain, options.frames)}

    color = torch.rand(1, 3, height, width, device=options.device)
    report["frame_ms"] = median_ms(lambda: live.render([]), options.frames, options.device)
    report["plain_frame_ms"] = median_ms(lambda: plain.render([]), options.frames, options.device)
    report["module_ms"] = median_ms(lambda: module(color), options.frames, options.device)
    report["overhead_ms"] = report["frame_ms"] - report["plain_frame_ms"] - report["module_ms"]
    report["last_pass_ms"] = live.times["Sharpen"]
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
