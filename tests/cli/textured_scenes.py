"""glTF files of textured squares, and a reader of baked ones that shares no code with the program."""

import base64
import io
import struct

import numpy as np
from gltf_rules import Glb
from PIL import Image

USES = {
    "baseColor": ("pbrMetallicRoughness", "baseColorTexture"),
    "emissive": ("emissiveTexture",),
    "metallicRoughness": ("pbrMetallicRoughness", "metallicRoughnessTexture"),
    "normal": ("normalTexture",),
    "occlusion": ("occlusionTexture",),
}
COMPONENTS = {"baseColor": 3, "emissive": 3, "metallicRoughness": 2, "normal": 3, "occlusion": 1}


def data_uri(data, kind="application/octet-stream"):
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def material(maps, **fields):
    """`maps` gives each map's texture, or its whole textureInfo."""
    made = {"pbrMetallicRoughness": {}, **fields}
    for name, use in maps.items():
        *parent, key = USES[name]
        (made[parent[0]] if parent else made)[key] = use if isinstance(use, dict) else {"index": use}
    return made


def squares(images, materials, samplers=None):
    """A row of unit squares, one for each material, that fills the view. Texture i shows image i."""
    corners = np.array([[0, 1], [1, 1], [1, 0], [0, 1], [1, 0], [0, 0]], "<f4")
    data = np.column_stack([corners[:, 0], 1 - corners[:, 1], np.zeros(6, "<f4")]).tobytes() + corners.tobytes()
    lens = {"xmag": len(materials) / 2, "ymag": 0.5, "znear": 0.5, "zfar": 2}
    places = range(len(materials))
    attributes = {"POSITION": 0, "TEXCOORD_0": 1}
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(range(len(materials) + 1))}],
        "nodes": [{"mesh": i, "translation": [i, 0, 0]} for i in places]
        + [{"camera": 0, "translation": [len(materials) / 2, 0.5, 1]}],
        "cameras": [{"type": "orthographic", "orthographic": lens}],
        "meshes": [{"primitives": [{"attributes": attributes, "material": i}]} for i in places],
        "materials": materials,
        "textures": [{"source": i, "sampler": i} for i in range(len(images))],
        "samplers": [(samplers or {}).get(i, {}) for i in range(len(images))],
        "images": [{"uri": data_uri(encoded(pixels), "image/png")} for pixels in images],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]},
            {"bufferView": 1, "componentType": 5126, "count": 6, "type": "VEC2"},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 72}, {"buffer": 0, "byteOffset": 72, "byteLength": 48}],
        "buffers": [{"byteLength": len(data), "uri": data_uri(data)}],
    }


class Baked(Glb):
    def as_gltf(self):
        return self.root | {"buffers": [{"byteLength": len(self.binary), "uri": data_uri(self.binary)}]}

    def texture(self, index, name):
        use = self.root["materials"][index]
        for key in USES[name]:
            use = use[key]
        return self.root["textures"][use["index"]]

    def dds(self, index, name):
        image = self.texture(index, name)["extensions"]["MSFT_texture_dds"]["source"]
        return self.view(self.root["images"][image]["bufferView"])

    def neural(self, index):
        item = self.root["materials"][index]["extensions"]["TP_neural_texture"]["index"]
        return self.root["extensions"]["TP_neural_texture"]["neuralTextures"][item]

    def neural_levels(self, index):
        """Each level as rows of channels from 0 to 255, by the words of docs/textures.md."""
        item = self.neural(index)
        count = item["latentsPerCell"]
        packed = np.frombuffer(self.view(item["latents"]), np.uint8)
        latents = np.column_stack([packed & 15, packed >> 4]).ravel().astype("f") / 7.5 - 1
        weights = np.frombuffer(self.view(item["weights"]), "<f2").astype("f")
        first, second = np.split(weights, [32 * (4 * count + 1)])
        first, second = first.reshape(32, -1), second.reshape(-1, 4 * count + 33)
        assert len(second) == 5 * (sum(COMPONENTS[name] for name in item["maps"]) + item["alpha"])
        sizes = level_sizes(item["width"], item["height"])
        levels = []
        for width, height in sizes[::2]:
            rows, columns = (height + 1) // 2, (width + 1) // 2
            cells, latents = np.split(latents, [(rows + 1) * (columns + 1) * count])
            windows = np.lib.stride_tricks.sliding_window_view(cells.reshape(rows + 1, -1, count), (2, 2), (0, 1))
            inputs = windows.reshape(rows * columns, -1)
            hidden = np.maximum(inputs @ first[:, :-1].T + first[:, -1], 0)
            blocks = (np.hstack([inputs, hidden]) @ second[:, :-1].T + second[:, -1]).reshape(rows, columns, 5, -1)
            blocks = np.round(np.clip(blocks, 0, 1) * 255)
            fine = blocks[:, :, :4].reshape(rows, columns, 2, 2, -1).swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)
            levels += [fine, blocks[:, :, 4]]
        return [level[:height, :width] for level, (width, height) in zip(levels, sizes, strict=False)]


def level_sizes(width, height):
    return [(max(width >> i, 1), max(height >> i, 1)) for i in range(max(width, height).bit_length())]


def split_dds(file):
    """Its headers, and its levels."""
    start = 148 if file[84:88] == b"DX10" else 128
    return bytearray(file[:start]), file[start:]


def dds_levels(file):
    """Each level as RGBA, decoded by Pillow, which reads only a file's first."""
    height, width, _, _, count = struct.unpack_from("<5I", file, 12)
    header, rest = split_dds(file)
    levels = []
    for across, down in level_sizes(width, height)[:count]:
        struct.pack_into("<2I", header, 12, down, across)
        levels.append(np.array(Image.open(io.BytesIO(header + rest)).convert("RGBA")))
        block = 8 if file[84:88] in (b"DXT1", b"ATI1") else 16
        plain = len(header) == 148 and file[128] in (28, 29)
        rest = rest[4 * across * down if plain else (across + 3) // 4 * ((down + 3) // 4) * block :]
    assert not rest
    return levels


def psnr(one, other):
    return 10 * np.log10(255**2 / max(np.mean((one.astype("f") - other) ** 2), 1e-9))
