"""The inputs from which the fuzzer starts: small valid files that between them use every feature of their format."""

import base64
import io
import json
import struct
import sys
from pathlib import Path

import numpy as np
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "model"))

from graphs import Net  # noqa: E402
from operator_table import CASES  # noqa: E402
from random_graphs import ImageNetwork, TensorProgram  # noqa: E402


def onnx_seeds():
    models = [kind(seed).model for kind in (ImageNetwork, TensorProgram) for seed in range(10)]
    for case in CASES.values():
        net = Net(case.opset)
        models.append(net.model(case.build(net)))
    return [model.SerializeToString() for model in models if model.ByteSize() < 4000]


def package_seeds():
    texts = [b"files/p.toml", b'kernel = "k.comp"', b"pass", b"p.toml"]
    return [b"\x89TPK\r\n\x1a\n" + struct.pack("<Q", 1) + b"".join(struct.pack("<Q", len(t)) + t for t in texts)]


def npy_seeds():
    return [path.read_bytes() for path in (TESTS / "files/samples").glob("*.npy")]


def hdr_seeds():
    header = b"#?RADIANCE\n# a comment\nEXPOSURE=2.0\nCOLORCORR=1 1 2\nFORMAT=32-bit_rle_rgbe\n\n"
    runs = b"\2\2\0\x08" + b"\x88\x40" * 3 + b"\x08" + bytes(range(124, 132))
    return [header + b"-Y 2 +X 8\n" + runs * 2, header + b"+X 1 +Y 4\n" + b"\x40\x50\x60\x80" + b"\1\1\1\3"]


def exif_seeds():
    layout = "2sHIHHHIH2x"
    return [struct.pack(order + layout, mark, 42, 8, 1, 0x112, 3, 1, 6) for order, mark in [("<", b"II"), (">", b"MM")]]


def json_seeds():
    first = {"time": 0, "position": [0, 1, 2.5], "target": [0, 0, 0], "roll": 5, "fov": 40}
    keys = [first, first | {"time": 1.5, "cut": True}]
    text = json.dumps({"version": 1, "interpolation": "linear", "keys": keys}, indent=1)
    lens = {"size": [64, 48], "focal": [50, 50], "principal": [32, 24]}
    cameras = [{"position": [0, 1, 3], "rotation": [0, 0, 0, 1], "intrinsics": lens}]
    track = {"format": "tensorpass-track", "version": 1, "cameras": cameras}
    light = track | {"format": "tensorpass-light", "ambient": [[1, 1, 1]] * 9, "ground": {"point": [0, 0, 0]}}
    light["sun"] = {"to_sun": [0, 1, 0], "irradiance": [3, 3, 3], "radius_degrees": 1}
    light["materials"] = [{"name": "a", "albedo": [1, 1, 1], "roughness": 0.5, "metalness": 0}]
    paths = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    variant = {"name": "original", "file": "a.glsl", "ms": 1, "flip": 0, "held_out_flip": 0, "needs_float16": False}
    variants = {"version": 1, "kind": "material", "width": 8, "height": 8, "variants": [variant, variant]}
    return [*paths, *(json.dumps(each).encode() for each in (track, light, variants))]


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def gltf_with_everything():
    """The document, without its buffer's URI, and the buffer."""
    buffer, views, accessors = bytearray(), [], []

    def view(data):
        views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": len(data)})
        buffer.extend(data + bytes(-len(data) % 4))
        return len(views) - 1

    def accessor(values, kind, dtype="f4", **more):
        array = np.array(values, dtype)
        component = {"f4": 5126, "u1": 5121, "u2": 5123}[dtype]
        more |= {"bufferView": view(array.tobytes()), "componentType": component, "count": len(array), "type": kind}
        accessors.append(more)
        return len(accessors) - 1

    png = io.BytesIO()
    Image.new("RGB", (2, 2)).save(png, "PNG")
    corners, turns = accessor(np.eye(3), "VEC3"), accessor(np.eye(4)[1:], "VEC4")
    times, order = accessor([0, 1, 2], "SCALAR"), accessor([0, 1, 2], "SCALAR", "u2")
    changes = {"count": 1, "indices": {"bufferView": order, "componentType": 5123}, "values": {"bufferView": turns}}
    attributes = {"POSITION": accessor(np.eye(3), "VEC3", sparse=changes), "NORMAL": corners, "TANGENT": turns}
    attributes |= {"TEXCOORD_0": accessor(np.eye(3, 2), "VEC2", "u2", normalized=True), "COLOR_0": corners}
    attributes |= {"JOINTS_0": accessor(np.zeros((3, 4)), "VEC4", "u1"), "WEIGHTS_0": turns}
    texture = {"index": 0, "texCoord": 0, "extensions": {"KHR_texture_transform": {"scale": [2, 2], "rotation": 1}}}
    instances = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": corners, "ROTATION": turns}}}
    tracks = [("translation", corners, "LINEAR"), ("rotation", turns, "LINEAR"), ("weights", times, "STEP")]
    tracks += [("scale", accessor(np.ones((9, 3)), "VEC3"), "CUBICSPLINE")]
    primitive = {"attributes": attributes, "indices": order, "material": 0, "mode": 4, "targets": [{"POSITION": 0}]}
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0, 3]}],
        "nodes": [
            {"mesh": 0, "skin": 0, "children": [1, 2], "weights": [0.5]},
            {"camera": 0, "translation": [0, 0, 3], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]},
            {"matrix": np.eye(4).ravel().tolist(), "extensions": {"KHR_lights_punctual": {"light": 0}}},
            {"mesh": 0, "extensions": instances},
        ],
        "meshes": [{"primitives": [primitive]}],
        "skins": [{"joints": [1], "inverseBindMatrices": accessor([np.eye(4)], "MAT4")}],
        "animations": [
            {
                "samplers": [{"input": times, "output": values, "interpolation": how} for _, values, how in tracks],
                "channels": [{"sampler": i, "target": {"node": 0, "path": track[0]}} for i, track in enumerate(tracks)],
            }
        ],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": texture}, "alphaMode": "MASK", "alphaCutoff": 0.5}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"wrapS": 33071, "magFilter": 9728}],
        "images": [{"bufferView": view(png.getvalue()), "mimeType": "image/png"}],
        "cameras": [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}],
        "extensions": {"KHR_lights_punctual": {"lights": [{"type": "spot", "spot": {"outerConeAngle": 0.5}}]}},
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(buffer)}],
    }
    card = {"attributes": {"POSITION": corners}, "indices": accessor([0, 1, 2] * 2, "SCALAR", "u2"), "material": 1}
    document["meshes"].append({"primitives": [card]})
    maps = {"baseColorTexture": texture, "metallicRoughnessTexture": texture}
    document["materials"].append({"pbrMetallicRoughness": maps, "normalTexture": texture})
    document["nodes"].append({"mesh": 1})
    document["nodes"][0]["extensions"] = {"TP_lod": {"version": 1, "levels": [{"mesh": 0, "error": 1}, {"error": 2}]}}
    document["nodes"][3]["extras"] = {"MSFT_screencoverage": [0.5, 0.01]}
    instances["MSFT_lod"] = {"ids": [4]}
    levels = [{"mesh": 1, "error": 1}, {"mesh": 1, "error": 3, "impostorViews": 2}]
    proxies = [{"nodes": [3], "parent": 1, "levels": levels}, {"proxies": [0], "levels": levels}]
    document["extensions"]["TP_lod"] = {"version": 1, "proxies": proxies}
    views[corners]["byteStride"] = 12
    document["images"].append({"bufferView": view(dds_seeds()[0])})
    document["textures"][0]["extensions"] = {"MSFT_texture_dds": {"source": 1}}
    neural = {"width": 2, "height": 2, "maps": ["occlusion"], "alpha": False, "latentsPerCell": 1}
    neural |= {"latents": view(bytes(2)), "weights": view(bytes(2 * (32 * 5 + 5 * 37)))}
    document["extensions"]["TP_neural_texture"] = {"version": 1, "neuralTextures": [neural]}
    document["materials"][0]["extensions"] = {"TP_neural_texture": {"index": 0}}
    document["buffers"][0]["byteLength"] = len(buffer)
    return document, bytes(buffer)


OBJ = b"""# a quad
mtllib fuzz.mtl
o quad
v 0 0 0 1 0 0
v 1 0 0
v 1 1 0
v 0 1 0
vt 0 1
vn 0 0 1
usemtl red
s 1
f 1/1/1 2/1/1 3//1 -1/1
f 1 2 \\
4
newmtl red
Kd 1 0 0
Ks 0.5 0.5 0.5
Ke 0 0 1
Ns 50
d 0.5
map_Kd -s 2 2 1 -clamp on none.png
"""
PLY = """ply
format {} 1.0
comment a triangle
element vertex 3
property float x
property float y
property float z
property uchar red
element face 1
property list uchar int vertex_indices
end_header
"""


def dds_seeds():
    picture = Image.fromarray(np.arange(6 * 9 * 3, dtype="B").reshape(6, 9, 3))
    seeds = []
    for coding in "DXT1", "DXT5", "BC5":
        file = io.BytesIO()
        picture.save(file, "DDS", pixel_format=coding)
        seeds.append(file.getvalue())
    return [*seeds, seeds[-1][:128] + struct.pack("<I", 98) + seeds[-1][132:]]  # the same bits as BC7


def scene_seeds():
    document, buffer = gltf_with_everything()
    text = json.dumps(document).encode()
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN") + buffer
    document["buffers"][0]["uri"] = data_uri(buffer)
    seeds = [struct.pack("<4s2I", b"glTF", 2, 12 + len(chunks)) + chunks, json.dumps(document).encode(), OBJ]
    numbers = [0, 0, 0, 9, 1, 0, 0, 9, 0, 1, 0, 9, 3, 0, 1, 2]
    seeds.append((PLY.format("ascii") + " ".join(map(str, numbers))).encode())
    for order, name in ("<", "little"), (">", "big"):
        seeds.append(PLY.format(f"binary_{name}_endian").encode() + struct.pack(order + "3fB" * 3 + "B3i", *numbers))
    return seeds


def bake_seeds():
    document, buffer = gltf_with_everything()
    document["buffers"][0]["uri"] = data_uri(buffer)
    document["nodes"][1]["extras"] = {"a": [1, 2]}
    lists, added = {"cameras": [1, 1], "samplers": [1, 1]}, ["/nodes/1/extras/a/1", "/nodes/1/extras"]
    record = {"version": 1, "bytes": 8, "lists": lists, "added": added, "changed": {"/nodes/3/mesh": 0}}
    document["extensions"]["TP_bake"] = record
    return [*scene_seeds(), json.dumps(document).encode()]


SEEDS = {
    "onnx": onnx_seeds,
    "pass": lambda: [path.read_bytes() for path in (TESTS / "fuzz/passes").iterdir()],
    "package": package_seeds,
    "cache": lambda: [b"", b"an entry that is longer than its checksum"],
    "npy": npy_seeds,
    "hdr": hdr_seeds,
    "dds": dds_seeds,
    "exif": exif_seeds,
    "json": json_seeds,
    "glsl": lambda: [path.read_bytes() for path in (TESTS / "simplify/shaders").glob("*.comp")],
    "scene": scene_seeds,
    "bake": bake_seeds,
}
