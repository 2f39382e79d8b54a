"""Times the step of `tensorpass fit` as PyTorch runs it: the same shading, shadows, losses and priors, and Adam.

PyTorch has no rasteriser, so each pixel's triangle and nearest contour edge are given, and cost it nothing. The mesh is
a sphere with random occlusion, since the time does not depend on the values.
"""

import argparse
import json
import math
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

LOBE = [math.pi, *[2 * math.pi / 3] * 3, *[math.pi / 4] * 5]
BANDS = [0, 1, 1, 1, 2, 2, 2, 2, 2]
DISTANCE, FOCAL = 4.0, 1.55


def harmonics(direction: Tensor) -> Tensor:
    x, y, z = direction.unbind(-1)
    first = [torch.full_like(x, 0.282095), 0.488603 * y, 0.488603 * z, 0.488603 * x]
    second = [1.092548 * x * y, 1.092548 * y * z, 0.315392 * (3 * z * z - 1), 1.092548 * x * z]
    return torch.stack([*first, *second, 0.546274 * (x * x - y * y)], -1)


def on_sphere(u: Tensor, v: Tensor) -> Tensor:
    ring = torch.sin(math.pi * v)
    return torch.stack([ring * torch.cos(math.tau * u), ring * torch.sin(math.tau * u), torch.cos(math.pi * v)], -1)


def spiral(count: int) -> Tensor:
    index = torch.arange(count)
    return on_sphere(index * 0.618034, torch.acos(1 - (2 * index + 1) / count) / math.pi)


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def soft_abs(x: Tensor, knee: float) -> Tensor:
    return torch.sqrt(x * x + knee * knee) - knee


class Fit(torch.nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, rows = size, size // 3
        v, u = torch.meshgrid(torch.linspace(0.01, 0.99, rows + 1), torch.linspace(0, 1, 2 * rows + 1), indexing="ij")
        self.positions, self.uvs = on_sphere(u, v).reshape(-1, 3), torch.stack([u, v], -1).reshape(-1, 2)
        self.directions, self.prior_basis = spiral(8 * size), harmonics(spiral(64))
        self.cosines = (self.positions @ self.directions.T).clamp(min=0)
        self.lost = self.cosines * (torch.rand_like(self.cosines) < 0.2)
        self.blocked = self.lost @ harmonics(self.directions) * (4 * math.pi / len(self.directions))
        self.texture, self.photo = torch.rand(1, 3, size, size), torch.rand(1, 3, size, size)
        self.lobe, self.blur = torch.tensor(LOBE), torch.tensor([0, 0.42, 1.26])[BANDS]
        self.band_weights = torch.tensor([0.0, 1, 3])[BANDS][:, None]
        self.identity, self.mask = torch.eye(3), torch.rand(size * size)
        self.rates, self.offsets = torch.tensor([[-1, -0.0275, -0.572, 0.022], [1, 0.0425, 1.04, -0.04]])
        self.find_visibility(rows)

        self.ambient = torch.nn.Parameter(0.2 * torch.rand(9, 3) + 2 * torch.eye(9)[:, :1])
        self.sun, self.to_sun = torch.nn.Parameter(torch.ones(3)), torch.nn.Parameter(torch.tensor([0.3, -0.5, -0.8]))
        self.softness, self.view = torch.nn.Parameter(torch.tensor(0.2)), torch.nn.Parameter(torch.zeros(7))
        self.material = torch.nn.Parameter(torch.tensor([0.7, 0.6, 0.5, 0.6, 0.2]))

    def find_visibility(self, rows: int) -> None:
        places = (torch.cartesian_prod(*[torch.arange(self.size)] * 2).flip(-1) + 0.5) / self.size - 0.5
        rays = F.normalize(F.pad(places / FOCAL, (0, 1), value=1), dim=-1)
        depth = (DISTANCE * rays[:, 2:]) ** 2 - DISTANCE**2 + 1
        hits = rays * (DISTANCE * rays[:, 2:] - depth.clamp(min=0).sqrt()) - self.identity[2] * DISTANCE
        row = (torch.acos(F.normalize(hits, dim=-1)[:, 2].clamp(-1, 1)) / math.pi * rows).long().clamp(max=rows - 1)
        column = (torch.atan2(hits[:, 1], hits[:, 0]) / math.tau % 1 * 2 * rows).long().clamp(max=2 * rows - 1)
        corners = (row * (2 * rows + 1) + column)[:, None] + torch.tensor([0, 1, 2 * rows + 1])
        self.inside = (depth[:, 0] > 0.02).nonzero()[:, 0]
        self.fringe = ((depth[:, 0] <= 0) & (depth[:, 0] > -15 / self.size)).nonzero()[:, 0]
        self.places, self.triangles, self.edges = places, corners[self.inside], corners[self.fringe, :2]

    def camera(self) -> tuple[Tensor, Tensor, Tensor]:
        half, zoom = self.view[:3] / 2, self.view[6].exp()
        skew = torch.linalg.cross(self.identity, half.expand(3, 3))
        rotation = self.identity + (skew + skew @ skew) * (2 / (1 + half @ half))
        return rotation, torch.cat([self.view[3:5], DISTANCE * zoom[None]]) * self.view[5].exp(), FOCAL * zoom

    def shade(self, rotation: Tensor, center: Tensor, focal: Tensor) -> Tensor:
        corners = self.positions[self.triangles]
        ray = F.pad(self.places[self.inside] / focal, (0, 1), value=1) @ rotation
        from_eye = corners + center @ rotation
        weights = dot(torch.linalg.cross(from_eye.roll(1, 1), from_eye.roll(2, 1)), ray[:, None])
        weights = weights / weights.sum(1, keepdim=True)

        def interpolate(values: Tensor) -> Tensor:
            return (weights * values.index_select(0, self.triangles.flatten()).unflatten(0, (-1, 3))).sum(1)

        to_sun = F.normalize(self.to_sun, dim=0)
        kernel = (1 - (1 - self.directions @ to_sun) / (1 - self.softness.cos())).clamp(min=0) ** 2
        sunlit = interpolate((1 - self.lost @ kernel / (self.cosines @ kernel + 1e-3))[:, None])
        normal, to_eye = F.normalize(interpolate(self.positions), dim=-1), -F.normalize(ray, dim=-1)
        texel = F.grid_sample(self.texture, interpolate(self.uvs)[None, None] * 2 - 1, align_corners=False)[0, :, 0].T
        albedo, roughness, metal = self.material[:3] * texel, self.material[3], self.material[4]
        blocked, halfway = interpolate(self.blocked), F.normalize(to_sun + to_eye, dim=-1)
        nl, nv = dot(normal, to_sun).clamp(min=0), dot(normal, to_eye).clamp(min=1e-3)
        alpha, hidden, sun = 0.01 + 0.99 * roughness**2, blocked[:, :1] / (math.pi * 0.282095), self.sun * nl * sunlit
        direct = sun + (self.lobe * harmonics(normal) - blocked) @ self.ambient
        mean = math.pi * 0.282095 * self.ambient[0] + self.sun / 4
        irradiance = direct + hidden * 0.5 * (0.45 * direct + 0.4 * mean)
        reflected = harmonics(2 * nv * normal - to_eye) * torch.exp(-(alpha**2) * self.blur) @ self.ambient
        f0 = 0.04 + (albedo - 0.04) * metal
        fresnel = f0 + (1 - f0) * (1 - dot(to_eye, halfway)).clamp(min=1e-6) ** 5
        spread = dot(normal, halfway) ** 2 * (alpha**2 - 1) + 1
        lobe = 0.5 * alpha**2 / (math.pi * spread**2 * torch.lerp(2 * nl * nv, nl + nv, alpha))
        r = roughness * self.rates + self.offsets
        grazing = 1.04 * (torch.minimum(r[0] ** 2, torch.exp2(-9.28 * nv)) * r[0] + r[1])
        gloss = f0 * (r[2] - grazing) + r[3] + grazing
        diffuse = albedo * (1 - metal) * 0.96
        return diffuse * irradiance / math.pi + fresnel * lobe * sun + gloss * reflected * (1 - hidden)

    def color_loss(self, colors: Tensor) -> Tensor:
        y = self.photo
        x = y.reshape(3, -1).index_copy(1, self.inside, colors.T).reshape(y.shape)
        mx, my, squares, products = F.avg_pool2d(torch.cat([x, y, x * x + y * y, x * y]), 5, 1, 2)
        similarity = (2 * mx * my + 4e-4) * (2 * (products - mx * my) + 3.6e-3)
        similarity = similarity / ((mx * mx + my * my + 4e-4) * (squares - mx * mx - my * my + 3.6e-3))
        return (0.8 * soft_abs(x - y, 0.02).sum() + 0.2 * (1 - similarity).sum()) / colors.numel()

    def mask_loss(self, rotation: Tensor, center: Tensor, focal: Tensor) -> Tensor:
        ends = self.positions[self.edges] @ rotation.T + center
        a, b = (ends[..., :2] / ends[..., 2:] * focal).unbind(1)
        offset = self.places[self.fringe] - a
        nearest = (dot(offset, b - a) / dot(b - a, b - a)).clamp(0, 1) * (b - a)
        x = ((offset - nearest).norm(dim=-1) * self.size / 3).clamp(max=1)
        return soft_abs(1 - x * x * (3 - 2 * x) - self.mask[self.fringe], 0.2).sum() / len(self.inside)

    def forward(self) -> Tensor:
        camera = self.camera()
        radiance = (self.prior_basis @ self.ambient).clamp(max=0)
        irradiance = (self.prior_basis * self.lobe / math.pi @ self.ambient).clamp(max=0)
        negative = (radiance**2 + 30 * irradiance**2).sum() / 64
        prior = 1e-3 * (self.band_weights * self.ambient**2).sum() + 0.05 * negative + 1e-4 * self.sun.sum()
        return self.color_loss(self.shade(*camera)) + self.mask_loss(*camera) + prior


def seconds_for(steps: int, step: Callable[[], object], wait: Callable[[], object]) -> float:
    for _ in range(min(steps, 20)):
        step()
    wait()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    wait()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--steps", type=int, default=600)
    arguments = parser.parse_args()
    gpu = torch.cuda.is_available()
    with torch.device("cuda" if gpu else "cpu"):
        fit = Fit(arguments.size)
    optimizer = torch.optim.Adam(fit.parameters(), 1e-5, (0.85, 0.97), fused=gpu, capturable=gpu)

    def step() -> None:
        optimizer.zero_grad()
        fit().backward()
        optimizer.step()

    result = {"torch": torch.__version__, "device": torch.cuda.get_device_name() if gpu else "CPU"}
    if gpu:
        with torch.cuda.stream(torch.cuda.Stream()):
            print(json.dumps(result | {"eager_s": seconds_for(arguments.steps, step, torch.cuda.synchronize)}))
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step()
        print(json.dumps(result | {"graph_s": seconds_for(arguments.steps, graph.replay, torch.cuda.synchronize)}))
    else:
        print(json.dumps(result | {"eager_s": seconds_for(arguments.steps, step, lambda: None)}))
    if not fit().isfinite():
        raise SystemExit("the loss is not finite")


if __name__ == "__main__":
    main()
