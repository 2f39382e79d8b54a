"""Renders a plain glTF file in Mitsuba 3, without the product's reader: SCENE SIDE SAMPLES BOUNCES OUT.npy

The nodes are only moved, the camera looks along -z, and the materials are dielectrics without textures.
"""

import json
import sys
from pathlib import Path

import drjit as dr
import mitsuba as mi
import numpy as np

mi.set_variant("llvm_ad_rgb")


def ggx(alpha, view, light, half):
    """The reflection of a perfect GGX mirror times the light's cosine, from three cosines with the normal."""
    distribution = alpha**2 / (np.pi * (half**2 * (alpha**2 - 1) + 1) ** 2)
    roots = light * (view**2 * (1 - alpha**2) + alpha**2) ** 0.5 + view * (light**2 * (1 - alpha**2) + alpha**2) ** 0.5
    return distribution * light / (2 * roots)


def schlick(cosine):
    return 0.04 + 0.96 * (1 - cosine) ** 5


def coat_table(alpha, views):
    """For each cosine of the view: the gain from repeated scattering, and the share of light that the coat reflects."""
    light, turn = np.meshgrid((np.arange(256) + 0.5) / 256, (np.arange(256) + 0.5) / 256 * np.pi)
    for view in views:
        between = view * light + np.sqrt((1 - view**2) * (1 - light**2)) * np.cos(turn)
        length = np.sqrt(2 + 2 * between)
        mirror = 2 * np.pi * ggx(alpha, view, light, (view + light) / length)
        gain = 1 / (1 - (0.04 + 0.96 / 21) * (1 - mirror.mean()))
        yield gain, gain * np.mean(mirror * schlick(length / 2))


class Dielectric(mi.BSDF):
    """glTF's GGX coat over a Lambertian base that gets what the coat leaves. Mitsuba has no such material of its own.

    It shares no code with the product: the table is integrated here, and directions are drawn by the cosine alone.
    """

    VIEWS = 64

    def __init__(self, properties):
        super().__init__(properties)
        self.color, self.alpha = mi.Color3f(*(properties[channel] for channel in "rgb")), properties["alpha"]
        table = np.array(list(coat_table(self.alpha, (np.arange(self.VIEWS) + 0.5) / self.VIEWS)))
        self.gains, self.shares = mi.Float(table[:, 0].tolist()), mi.Float(table[:, 1].tolist())
        self.m_flags = mi.BSDFFlags.DiffuseReflection | mi.BSDFFlags.FrontSide
        self.m_components = [self.m_flags]

    def eval(self, context, hit, wo, active):
        row = mi.UInt32(dr.clip(hit.wi.z * self.VIEWS, 0, self.VIEWS - 1))
        gain, share = (dr.gather(mi.Float, column, row, active) for column in (self.gains, self.shares))
        half = dr.normalize(hit.wi + wo)
        coat = gain * schlick(dr.dot(half, wo)) * ggx(self.alpha, hit.wi.z, wo.z, half.z)
        return dr.select((hit.wi.z > 0) & (wo.z > 0), self.color * (1 - share) * wo.z / np.pi + coat, 0)

    def pdf(self, context, hit, wo, active):
        return dr.maximum(wo.z, 0) / np.pi

    def eval_pdf(self, context, hit, wo, active):
        return self.eval(context, hit, wo, active), self.pdf(context, hit, wo, active)

    def sample(self, context, hit, choice, random, active):
        drawn = mi.BSDFSample3f()
        drawn.wo = mi.warp.square_to_cosine_hemisphere(random)
        drawn.pdf, drawn.eta = self.pdf(context, hit, drawn.wo, active), 1
        drawn.sampled_type, drawn.sampled_component = +mi.BSDFFlags.DiffuseReflection, 0
        return drawn, dr.select(drawn.pdf > 0, self.eval(context, hit, drawn.wo, active) / drawn.pdf, 0)


mi.register_bsdf("gltf_dielectric", Dielectric)


def bsdf(material):
    pbr = material["pbrMetallicRoughness"]
    color = pbr["baseColorFactor"][:3]
    if material.get("extensions", {}).get("KHR_materials_specular") == {"specularFactor": 0}:
        side = {"type": "diffuse", "reflectance": {"type": "rgb", "value": color}}
    else:
        channels = dict(zip("rgb", map(float, color), strict=True))
        side = {"type": "gltf_dielectric", "alpha": pbr["roughnessFactor"] ** 2, **channels}
    return mi.load_dict({"type": "twosided", "side": side}, parallel=False)


def shapes(points, triangles, material):
    sides, emitter = [(points, triangles)], None
    if "emissiveFactor" in material:
        strength = material["extensions"]["KHR_materials_emissive_strength"]["emissiveStrength"]
        light = np.multiply(material["emissiveFactor"], strength)
        emitter = {"type": "area", "radiance": {"type": "rgb", "value": light.tolist()}}
    if emitter and material["doubleSided"]:
        # Mitsuba's emitters have one side, so a flat lamp gets a second just behind the first.
        a, b, c = points[triangles[0]]
        normal = np.cross(b - a, c - a)
        sides.append((points - 0.002 * normal / np.linalg.norm(normal), triangles[:, ::-1]))
    for corners, indices in sides:
        properties = mi.Properties()
        properties["bsdf"] = bsdf(material)
        if emitter:
            properties["emitter"] = mi.load_dict(emitter)
        mesh = mi.Mesh("part", len(corners), len(indices), props=properties)
        parameters = mi.traverse(mesh)
        parameters["vertex_positions"] = corners.astype(np.float32).ravel()
        parameters["faces"] = indices.astype(np.uint32).ravel()
        parameters.update()
        yield mesh


def meshes(root):
    binary = Path(root["buffers"][0]["uri"]).read_bytes()

    def read(index):
        accessor = root["accessors"][index]
        kind = {5123: "<u2", 5126: "<f4"}[accessor["componentType"]]
        count = accessor["count"] * {"SCALAR": 1, "VEC3": 3}[accessor["type"]]
        start = root["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
        return np.frombuffer(binary, kind, count, start).reshape(-1, 3)

    for node in root["nodes"]:
        for primitive in root["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
            points = read(primitive["attributes"]["POSITION"]) + node["translation"]
            yield from shapes(points, read(primitive["indices"]), root["materials"][primitive["material"]])


def render(root, side, samples, bounces):
    eye = next(node["translation"] for node in root["nodes"] if "camera" in node)
    sensor = {
        "type": "perspective",
        "fov": np.degrees(root["cameras"][0]["perspective"]["yfov"]).item(),
        "to_world": mi.ScalarTransform4f().look_at(eye, np.subtract(eye, [0, 0, 1]).tolist(), [0, 1, 0]),
        "film": {"type": "hdrfilm", "width": side, "height": side, "rfilter": {"type": "box"}},
        "sampler": {"type": "multijitter", "sample_count": samples},
    }
    parts = {f"shape{index}": mesh for index, mesh in enumerate(meshes(root))}
    integrator = {"type": "path", "max_depth": bounces + 1}
    return np.array(mi.render(mi.load_dict({"type": "scene", "integrator": integrator, "sensor": sensor, **parts})))


if __name__ == "__main__":
    np.save(sys.argv[5], render(json.loads(Path(sys.argv[1]).read_text()), *map(int, sys.argv[2:5])))
