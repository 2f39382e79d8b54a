"""What bindings do to pictures, in PyTorch. Pictures are (count, channels, height, width).

Each function mirrors one in src/model/bindings, and the tests hold the two together.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tensorpass.training._resolve import Depth, Encoding, Warp

BRIGHTEST = 65504
EXPOSURE_BLOCK = 16


def pu_curve(light: Tensor) -> Tensor:
    gain, bias, shift = 0.192653254, 0.00626026094, 0.998620152
    power = 1.64593172 * light**0.431384981 - 0.00294139609
    bright = torch.where(light <= 0.0322087631, power, gain * torch.log(light + bias) + shift)
    return torch.where(light <= 1.5794576e-6, light * 1412.83765, bright) / (gain * math.log(BRIGHTEST + bias) + shift)


def pq_curve(light: Tensor) -> Tensor:
    x = (light / 100).clamp(max=1) ** (2610 / 16384)
    return ((x * (2413 / 128) + 3424 / 4096) / (x * (2392 / 128) + 1)) ** (2523 / 32)


def apply_transfer(light: Tensor, transfer: str) -> Tensor:
    if transfer == "linear":
        return light
    if transfer == "srgb":
        return torch.where(light <= 0.0031308, light * 12.92, light ** (1 / 2.4) * 1.055 - 0.055)
    light = torch.where(light > 0, light, 0)
    if transfer == "reinhard":
        return 1 - 1 / (light + 1)
    return light.log1p() if transfer == "log" else pu_curve(light) if transfer == "pu" else pq_curve(light)


def per_channel(values: Sequence[float], like: Tensor) -> Tensor:
    return like.new_tensor(values).view(1, -1, 1, 1)


def block_means(extent: int, like: Tensor) -> Tensor:
    """The matrix that averages an axis over the fewest near-equal blocks."""
    count = -(-extent // EXPOSURE_BLOCK)
    edges = (torch.arange(count + 1, device=like.device) * extent // count)[:, None]
    pixels = torch.arange(extent, device=like.device)
    return ((pixels >= edges[:-1]) & (pixels < edges[1:])) / (edges[1:] - edges[:-1])


def auto_exposure(rgba: Tensor) -> Tensor:
    light = torch.where(rgba[:, :3] > 0, rgba[:, :3], 0).clamp(max=1e30)
    luminance = (light * per_channel((0.212671, 0.715160, 0.072169), light)).sum(1, keepdim=True)
    rows, columns = (block_means(extent, light).double() for extent in light.shape[2:])
    blocks = rows @ luminance.double() @ columns.T
    lit = blocks > 1e-8
    count = lit.sum((2, 3), keepdim=True)
    mean_log = torch.where(lit, blocks.log(), 0).sum((2, 3), keepdim=True) / count
    return torch.where(count > 0, 0.18 * torch.exp(-mean_log), 1).float()


def linear_depth(stored: Tensor, depth: Depth) -> Tensor:
    nearness = stored if depth.reversed else 1 - stored
    return 1 / (nearness * (1 / depth.near - 1 / depth.far) + 1 / depth.far).clamp(min=1 / depth.limit)


def encode(rgba: Tensor, encoding: Encoding, exposure: Tensor | float, clamp: bool = False) -> Tensor:
    code = apply_transfer(rgba[:, :3] * exposure, encoding.transfer)
    if clamp:
        code = code.clamp(0, 1)
    if encoding.channels == "y":
        picked = (code * per_channel((0.299, 0.587, 0.114), code)).sum(1, keepdim=True)
    else:
        picked = torch.cat([code, rgba[:, 3:]], dim=1)[:, ["rgba".index(letter) for letter in encoding.channels]]
    return picked * per_channel(encoding.scale, code) + per_channel(encoding.offset, code)


def units_across(unit: str, picture: Tensor) -> Tensor:
    """How many span it, along x and along y."""
    spans = {"pixels": (picture.shape[3], picture.shape[2]), "uv": (1, 1), "ndc": (2, 2)}
    return per_channel(spans[unit], picture)


def moves_of(motion: Tensor, jitter_change: Tensor, warp: Warp) -> Tensor:
    """From each pixel to where it was, in the frame's pixels. `jitter_change` is (count, 2)."""
    signs = (-1 if warp.forward else 1, -1 if warp.forward != warp.flip_y else 1)
    scale = units_across("pixels", motion) / units_across(warp.units, motion) * per_channel(signs, motion)
    share = {"ignore": 0, "add": 1, "remove": -1}[warp.jitter]
    return motion[:, :2] * scale + share * jitter_change[:, :, None, None]


def taps_along(pixels: Tensor, move: Tensor, extent: int, warp: Warp) -> list[tuple[Tensor, Tensor]]:
    move = torch.where(move.abs() < 1e6, move, 0)
    whole = move.floor()
    t = move - whole
    weights = [1 - t, t]
    if warp.cubic:
        weights = [((1 - 0.5 * t) * t - 0.5) * t, (1.5 * t - 2.5) * t * t + 1, ((2 - 1.5 * t) * t + 0.5) * t]
        weights.append((0.5 * t - 0.5) * t * t)
    taps = []
    for step, weight in enumerate(weights, start=-1 if warp.cubic else 0):
        index = pixels + whole.long() + step
        inside = index.clamp(0, extent - 1)
        taps.append((inside, weight * (index == inside) if warp.zero_outside else weight))
    return taps


def warp_picture(picture: Tensor, moves: Tensor, warp: Warp) -> Tensor:
    """`moves` may be of another size; the nearest is used. Differentiable in the picture."""
    count, channels, height, width = picture.shape
    across, down = width / moves.shape[3], height / moves.shape[2]
    moves = functional.interpolate(moves, (height, width), mode="nearest-exact")
    rows = taps_along(torch.arange(height, device=moves.device)[:, None], moves[:, 1] * down, height, warp)
    columns = taps_along(torch.arange(width, device=moves.device), moves[:, 0] * across, width, warp)
    total = torch.zeros_like(picture)
    for row, row_weight in rows:
        for column, column_weight in columns:
            index = (row * width + column).view(count, 1, -1).expand(-1, channels, -1)
            total = total + picture.flatten(2).gather(2, index).view_as(total) * (row_weight * column_weight)[:, None]
    return total
