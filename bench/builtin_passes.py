"""Scores the built-in upscaler and AO denoiser against their usual rivals, on moving frames of the scenes given.

Every method is captured in the renderer along the same random paths. docs/builtin-passes.md defines the figures.
"""

import argparse
import itertools
import json
import math
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

import tensorpass

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
BILATERAL_RADIUS = 9
# Each is a spatial deviation and a power of the normals' cosine. A scene is given whichever does best on it.
BILATERALS = list(itertools.product((1.5, 3.0, 6.0), (2.0, 8.0, 32.0)))

Read = Callable[[str], Tensor]  # a folder of one sequence, as (frames, channels, height, width)
Scores = dict[str, dict[str, float]]


def srgb(light: Tensor) -> Tensor:
    light = light.clamp(0, 1)
    return torch.where(light <= 0.0031308, light * 12.92, light ** (1 / 2.4) * 1.055 - 0.055)


def bilateral(ao: Tensor, normal: Tensor, depth: Tensor) -> Tensor:
    """With SVGF's weights for depth and normals (Schied et al. 2017). Gives a channel for each of BILATERALS."""
    deviations, powers = torch.tensor(BILATERALS, device=ao.device).T[:, None, :, None, None]
    slope_y, slope_x = torch.gradient(depth, dim=(2, 3))
    padded = functional.pad(torch.cat([ao, depth, normal], 1), (BILATERAL_RADIUS,) * 4, mode="replicate")
    total, weights = 1e-6 * ao.repeat(1, len(BILATERALS), 1, 1), 1e-6 * torch.ones_like(ao * powers)
    for y, x in itertools.product(range(-BILATERAL_RADIUS, BILATERAL_RADIUS + 1), repeat=2):
        other = padded.narrow(2, y + BILATERAL_RADIUS, ao.shape[2]).narrow(3, x + BILATERAL_RADIUS, ao.shape[3])
        gap = (other[:, 1:2] - depth).abs() / ((slope_x * x + slope_y * y).abs() + 3e-3 * depth + 1e-30)
        cosine = (other[:, 2:] * normal).sum(1, keepdim=True).clamp(1e-6, 1)
        weight = torch.addcmul(-gap - (x * x + y * y) / (2 * deviations**2), cosine.log(), powers).exp_()
        total.addcmul_(weight, other[:, :1])
        weights += weight
    return total / weights


def follow(earlier: Tensor, motion: Tensor) -> Tensor:
    """Each picture, moved to where its content is a frame later."""
    height, width = motion.shape[2:]
    rows, columns = torch.meshgrid(*(torch.arange(n, device=DEVICE) + 0.5 for n in (height, width)), indexing="ij")
    grid = torch.stack([(columns + motion[:, 0]) / width, (rows + motion[:, 1]) / height], 1) * 2 - 1
    grid = functional.interpolate(grid, earlier.shape[2:], mode="bilinear").movedim(1, 3)
    return functional.grid_sample(earlier, grid, padding_mode="border", align_corners=False)


def sum_errors(results: dict[str, Tensor], target: Tensor, motion: Tensor, counted: Tensor) -> dict[str, Tensor]:
    """For each method: the squared error and its count, and the flicker and its count."""
    sums = {}
    for method, result in results.items():
        error = (result - target) * counted
        flicker = (error[1:] - follow(error[:-1], motion[1:])).abs() * counted[1:]
        sums[method] = torch.stack([error.square().sum(), counted.sum(), flicker.sum(), counted[1:].sum()]).double()
    return sums


def judge_upscaling(read: Read) -> dict[str, Tensor]:
    target = srgb(read("truth/targets/color"))
    enlarged = functional.interpolate(srgb(read("taa/images/color")), scale_factor=2, mode="bicubic").clamp(0, 1)
    results = {"TAA, bicubic": enlarged, "network": srgb(read("network/images/color"))}
    return sum_errors(results, target, read("truth/images/motion"), torch.ones_like(target))


def judge_denoising(read: Read) -> dict[str, Tensor]:
    noisy, depth = read("truth/images/ao"), read("truth/images/depth")
    filtered = bilateral(noisy, read("truth/images/normal"), depth)
    results = {"one ray": noisy, "SSAO": read("ssao/images/ao"), "network": read("network/images/ao")}
    results |= {f"bilateral {each}": filtered[:, index, None] for index, each in enumerate(BILATERALS)}
    return sum_errors(results, read("truth/targets/ao"), read("truth/images/motion"), (depth > 0).float())


def capture_options(job: str, options: argparse.Namespace) -> dict[str, list[str]]:
    width, height = (int(side) for side in options.size.split("x"))
    if job == "upscaler":
        size = f"--size {width // 2}x{height // 2}"
        return {
            "truth": f"{size} --images motion --targets color --scale 2 --target-spp {options.target_spp}".split(),
            "taa": f"{size} --images color --targets none --taa".split(),
            "network": [*f"{size} --images color --targets none --pass".split(), options.upscaler],
        }
    size, rays = f"--size {width}x{height} --no-shadows", f"--target-spp 1 --target-ao-rays {options.target_ao_rays}"
    return {
        "truth": f"{size} --ao traced --images ao,depth,motion,normal --targets ao {rays}".split(),
        "ssao": f"{size} --ao screen --images ao --targets none".split(),
        "network": [*f"{size} --ao traced --images ao --targets none --pass".split(), options.denoiser],
    }


def score(job: str, scene: str, options: argparse.Namespace, pool: ThreadPoolExecutor) -> Scores:
    sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(4, dtype=torch.float64, device=DEVICE))
    with tempfile.TemporaryDirectory() as folder:
        common = [options.program, "capture", scene, "--quiet", "--seed", options.seed, "--frames", options.frames]
        common += ["--sequences", options.sequences, "--warm-up", options.warm_up]
        commands = [
            [*map(str, common), *arguments, "--shard", f"{shard}/{options.shards}", "-o", f"{folder}/{name}"]
            for name, arguments in capture_options(job, options).items()
            for shard in range(options.shards)
        ]
        list(pool.map(lambda command: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), commands))
        for sequence in range(options.sequences):

            def read(name: str, sequence: int = sequence) -> Tensor:
                capture, images = name.split("/", 1)
                files = sorted(Path(folder, capture, f"{sequence:05}", images).glob("*.exr"))
                pictures = [torch.from_numpy(each).to(DEVICE) for each in pool.map(tensorpass.read_image, files)]
                return torch.stack(pictures).movedim(3, 1)

            for method, each in (judge_upscaling if job == "upscaler" else judge_denoising)(read).items():
                sums[method] += each
    scores = {
        method: {"psnr_db": -10 * math.log10(each[0] / each[1]), "flicker": float(255 * each[2] / each[3])}
        for method, each in sums.items()
    }
    if bilaterals := [scores.pop(method) for method in list(scores) if method.startswith("bilateral")]:
        scores["bilateral"] = max(bilaterals, key=lambda each: each["psnr_db"])
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("scenes", nargs="+")
    parser.add_argument("--jobs", nargs="+", choices=["upscaler", "denoiser"], default=["upscaler", "denoiser"])
    parser.add_argument("--upscaler", default="builtin:temporal-upscaler", help="the pass to score")
    parser.add_argument("--denoiser", default="builtin:ao-denoiser", help="the pass to score")
    parser.add_argument("--program", default="tensorpass", help="the command")
    parser.add_argument("--size", default="1920x1080", help="of the output")
    parser.add_argument("--sequences", type=int, default=3, help="of each scene")
    parser.add_argument("--frames", type=int, default=8, help="of each sequence")
    parser.add_argument("--warm-up", type=int, default=16, help="frames before those, which are not scored")
    parser.add_argument("--target-spp", type=int, default=32, help="of the upscaler's truth")
    parser.add_argument("--target-ao-rays", type=int, default=256, help="of the denoiser's truth")
    parser.add_argument("--seed", type=int, default=0, help="of the paths")
    parser.add_argument("--shards", type=int, default=1, help="processes for each capture")
    options = parser.parse_args()
    if options.frames < 2:
        parser.error("flicker needs at least two --frames")
    with ThreadPoolExecutor() as pool:
        for job, scene in itertools.product(options.jobs, options.scenes):
            print(json.dumps({"job": job, "scene": scene, "scores": score(job, scene, options, pool)}), flush=True)


if __name__ == "__main__":
    main()
