"""Photos for `tensorpass fit` from Mitsuba 3, and the truth by which to judge what it recovers."""

import io
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mitsuba as mi
import numpy as np
from numpy.typing import NDArray
from PIL import Image

mi.set_variant("scalar_rgb")

Array = NDArray[Any]
FOV = 35.0
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


@dataclass
class Subject:
    """Triangles that share no corner, of about the unit sphere's size. Without normals they are flat."""

    corners: Array
    normals: Array | None
    albedo: tuple[float, float, float]
    uvs: Array | None = None
    texture: Image.Image | None = None
    gloss: dict[str, float] | None = None  # for Mitsuba's principled material; the OBJ is matte all the same

    def save(self, path: Path) -> Path:
        """As OBJ with a matte material, which both programs read."""
        lines = [f"mtllib {path.stem}.mtl", "usemtl matte"]
        for tag, rows in (("v", self.corners), ("vn", self.normals), ("vt", self.uvs)):
            lines += [f"{tag} " + " ".join(f"{x:.6f}" for x in row) for row in ([] if rows is None else rows)]
        form = "{0}/{0}" if self.uvs is not None else "{0}//{0}" if self.normals is not None else "{0}"
        lines += ["f " + " ".join(form.format(at + i) for i in (1, 2, 3)) for at in range(0, len(self.corners), 3)]
        path.write_text("\n".join(lines) + "\n")
        material = "newmtl matte\nillum 1\nKd {} {} {}\nKs 0 0 0\n".format(*self.albedo)
        if self.texture:
            self.texture.save(path.with_suffix(".png"))
            material += f"map_Kd {path.stem}.png\n"
        path.with_suffix(".mtl").write_text(material)
        return path


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20))


def surface(point: Callable[[Array, Array], Array], columns: int, rows: int) -> tuple[Array, Array]:
    """The corners and normals of a function of two numbers from 0 to 1."""
    quad = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 1, 2)
    u, v = ((cells + quad) % [columns, rows + 1] / [columns, rows]).reshape(-1, 2).T
    near = np.clip(v, 1e-3, 1 - 1e-3)
    along_u, along_v = point(u + 1e-5, near) - point(u, near), point(u, near + 1e-5) - point(u, near)
    return point(u, v), unit(np.cross(along_u, along_v))


def on_sphere(u: Array, v: Array) -> Array:
    ring = np.sin(np.pi * v)
    return np.stack([ring * np.cos(2 * np.pi * u), np.cos(np.pi * v), ring * np.sin(2 * np.pi * u)], -1)


def sphere() -> Subject:
    return Subject(*surface(on_sphere, 48, 24), (0.6, 0.6, 0.6))


def blob(seed: int) -> Subject:
    """A ball with five lumps of random size."""
    random = np.random.default_rng(seed)
    lumps, heights = unit(random.normal(size=(5, 3))), random.uniform(0.25, 0.55, 5)

    def point(u: Array, v: Array) -> Array:
        direction = on_sphere(u, v)
        return np.asarray(direction * (0.5 + np.exp(9 * (direction @ lumps.T - 1)) @ heights)[:, None])

    return Subject(*surface(point, 56, 32), (0.7, 0.55, 0.4))


def knot() -> Subject:
    """A trefoil, which shades itself from every side."""

    def curve(angle: Array) -> Array:
        x, y = np.sin(angle) + 2 * np.sin(2 * angle), np.cos(angle) - 2 * np.cos(2 * angle)
        return np.stack([x, y, -1.4 * np.sin(3 * angle)], -1) / 3.7

    def point(u: Array, v: Array) -> Array:
        angle, around = 2 * np.pi * u, 2 * np.pi * v[:, None]
        ahead = unit(curve(angle + 1e-3) - curve(angle))
        side = unit(np.cross(ahead, [0, 0, 1]))
        return np.asarray(curve(angle) + 0.18 * (np.cos(around) * side + np.sin(around) * np.cross(side, ahead)))

    return Subject(*surface(point, 96, 14), (0.45, 0.55, 0.65))


def chair() -> Subject:
    """Boxes, which have only six normals."""
    boxes = [((-0.45, -0.1, -0.45), (0.45, 0.05, 0.45)), ((-0.45, 0.05, -0.45), (0.45, 0.75, -0.3))]
    boxes += [((x, -0.7, z), (x + 0.16, -0.1, z + 0.16)) for x in (-0.45, 0.29) for z in (-0.45, 0.29)]
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    faces = [np.roll(np.c_[np.full(6, side), square[:: 2 * side - 1]], axis, 1) for axis in range(3) for side in (0, 1)]
    cube = np.concatenate(faces)
    return Subject(np.concatenate([np.where(cube, high, low) for low, high in boxes]), None, (0.6, 0.45, 0.3))


def fox(path: Path) -> Subject:
    """Khronos's sample, which is one textured primitive with no indices."""
    data = path.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    gltf, binary = json.loads(data[20 : 20 + length]), data[28 + length :]

    def attribute(name: str, width: int) -> Array:
        accessor = gltf["accessors"][gltf["meshes"][0]["primitives"][0]["attributes"][name]]
        start = gltf["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
        return np.frombuffer(binary, np.float32, accessor["count"] * width, start).reshape(-1, width)

    view = gltf["bufferViews"][gltf["images"][0]["bufferView"]]
    texture = Image.open(io.BytesIO(binary[view["byteOffset"] :][: view["byteLength"]])).convert("RGB")
    corners = attribute("POSITION", 3)
    corners = (corners - (corners.min(0) + corners.max(0)) / 2) / 80
    return Subject(corners, None, (1, 1, 1), attribute("TEXCOORD_0", 2) * [1, -1] + [0, 1], texture)


def eye_at(azimuth: float, elevation: float, distance: float = 3.8) -> Array:
    """From degrees; an azimuth of 0 is on +Z."""
    a, e = np.radians([azimuth, elevation])
    return np.asarray(distance * np.array([np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)]))


def photograph(subject: Subject, mesh: Path, environment: Path, eye: Array, size: int, samples: int) -> Array:
    """Linear RGB on black, and coverage. The environment is mapped as tensorpass maps it."""
    transform = mi.ScalarTransform4f
    color = {"type": "rgb", "value": subject.albedo}
    if subject.texture:
        color = {"type": "bitmap", "filename": str(mesh.with_suffix(".png"))}
    glossy = {"type": "principled", "base_color": color, **(subject.gloss or {})}
    film = {"type": "hdrfilm", "width": size, "height": size, "pixel_format": "rgba", "rfilter": {"type": "tent"}}
    scene = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 6, "hide_emitters": True},
        "sky": {"type": "envmap", "filename": str(environment), "to_world": transform().rotate([0, 1, 0], 90)},
        "camera": {
            "type": "perspective",
            "fov": FOV,
            "to_world": transform().look_at(eye.tolist(), [0, 0, 0], [0, 1, 0]),
            "film": film,
            "sampler": {"type": "multijitter"},
        },
        "subject": {
            "type": "obj",
            "filename": str(mesh),
            "face_normals": subject.normals is None,
            "bsdf": glossy if subject.gloss else {"type": "diffuse", "reflectance": color},
        },
    }
    return np.array(mi.render(mi.load_dict(scene), spp=samples))


def save_exr(path: Path, pixels: Array) -> Path:
    mi.Bitmap(pixels.astype(np.float32)).write(str(path))
    return path


def camera_axes(eye: Array) -> Array:
    """The columns are right, up and back."""
    right = unit(np.cross([0, 1, 0], eye))
    return np.stack([right, np.cross(unit(eye), right), unit(eye)], 1)


def rotated(vectors: Array, axis: Array, radians: float) -> Array:
    across = np.cross(unit(axis), vectors)
    return np.asarray(vectors + np.sin(radians) * across + (1 - np.cos(radians)) * np.cross(unit(axis), across))


def start_off(eye: Array, degrees: float, seed: int) -> str:
    """A --camera that is turned about a random axis through the subject, and is also 8% too far and badly aimed."""
    random = np.random.default_rng(seed)
    axis, aim = random.normal(size=3), 0.08 * unit(random.normal(size=3))
    moved, up = rotated(np.stack([1.08 * eye, camera_axes(eye)[:, 1]]), axis, np.radians(degrees))
    return ",".join(f"{x:.6f}" for x in [*(moved + aim), *aim, *up])


def degrees_between(a: Array, b: Array) -> float:
    return float(np.degrees(2 * np.arcsin(np.linalg.norm(unit(a) - unit(b)) / 2)))


def pose_error(camera: dict[str, Any], eye: Array) -> float:
    """The angle in degrees of the rotation between a light file's camera and the true one."""
    *axis, w = camera["rotation"]
    axes = rotated(np.eye(3), np.array(axis), 2 * np.arctan2(np.linalg.norm(axis), w)).T
    return float(np.degrees(2 * np.arcsin(np.linalg.norm(axes - camera_axes(eye)) / np.sqrt(8))))


def sphere_directions(count: int) -> Array:
    index = np.arange(count)
    return on_sphere(index * 0.618034, np.arccos(1 - (2 * index + 1) / count) / np.pi)


class Environment:
    """An equirectangular file, as a direction and an irradiance for each texel."""

    def __init__(self, path: Path) -> None:
        radiance = np.array(mi.Bitmap(str(path)), dtype=np.float64)[..., :3]
        height, width = radiance.shape[:2]
        u, v = np.meshgrid((np.arange(width) + 0.5) / width - 0.5, (np.arange(height) + 0.5) / height)
        self.directions = on_sphere(u, v).reshape(-1, 3).astype(np.float32)
        power = radiance * (np.sin(np.pi * v) * 2 * np.pi**2 / u.size)[..., None]
        self.power = power.reshape(-1, 3).astype(np.float32)

    def irradiance(self, normals: Array) -> Array:
        return np.stack([np.maximum(self.directions @ n, 0) @ self.power for n in normals.astype(np.float32)])

    def sun(self) -> Array | None:
        """Towards the brightest spot, if a third of the light comes from within three degrees of it."""
        power = self.power @ LUMINANCE
        near = self.directions @ self.directions[power.argmax()] > np.cos(np.radians(3))
        return unit(power[near] @ self.directions[near]) if power[near].sum() > power.sum() / 3 else None


def fitted_irradiance(light: dict[str, Any], normals: Array) -> Array:
    """By the formulas in docs/lighting.md."""
    x, y, z = normals.T
    basis = np.stack([x * 0 + 1, y, z, x, x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y], 1)
    factors = np.array([0.282095, *[0.488603] * 3, 1.092548, 1.092548, 0.315392, 1.092548, 0.546274])
    lobe = np.pi * np.array([1, *[2 / 3] * 3, *[1 / 4] * 5])
    sun = np.maximum(normals @ light["sun"]["to_sun"], 0)[:, None] * light["sun"]["irradiance"]
    return np.asarray(basis * factors * lobe @ np.array(light["ambient"]) + sun)


def relative_error(values: Array, truth: Array) -> float:
    """The root mean square of the difference over that of the truth."""
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))


def to_srgb(linear: Array) -> Array:
    light = np.clip(linear, 0, 1)
    return np.asarray(np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


def relit_psnr(picture: Array, truth: Array) -> float:
    """Of sRGB codes, on the subject alone, exposed so that the truth's brightest hundredth is white."""
    inside = truth[..., 3] > 0.5
    white = np.quantile(truth[inside, :3].max(-1), 0.99)

    def encode(pixels: Array) -> Array:
        return to_srgb(pixels[inside, :3] / white)

    return float(-10 * np.log10(np.mean((encode(picture) - encode(truth)) ** 2)))
