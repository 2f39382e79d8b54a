"""Reads a .glb, and checks the rules of glTF 2.0 that a writer is likely to break. It shares no code with ours."""

import io
import json
import re
import struct
from pathlib import Path

import numpy as np
from PIL import Image

TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
SHAPES = {
    "POSITION": {"VEC3"},
    "NORMAL": {"VEC3"},
    "TANGENT": {"VEC4"},
    "TEXCOORD": {"VEC2"},
    "COLOR": {"VEC3", "VEC4"},
    "JOINTS": {"VEC4"},
    "WEIGHTS": {"VEC4"},
}
# The list that a key's value is an index into.
LISTS = {"bufferView": "bufferViews", "buffer": "buffers", "mesh": "meshes", "material": "materials", "skin": "skins"}
LISTS |= {"camera": "cameras", "source": "images", "index": "textures", "scene": "scenes", "node": "nodes"}


def members(value):
    """Each key and value at any depth, but for those inside extras."""
    if isinstance(value, dict):
        for key, child in value.items():
            if key != "extras":
                yield key, child
                yield from members(child)
    elif isinstance(value, list):
        for child in value:
            yield from members(child)


class Glb:
    def __init__(self, path):
        data = Path(path).read_bytes()
        magic, version, length, text_bytes, kind = struct.unpack_from("<4s3I4s", data)
        assert (magic, version, length, kind) == (b"glTF", 2, len(data), b"JSON"), "header"
        self.root = json.loads(data[20 : 20 + text_bytes].decode())
        binary_bytes, kind = struct.unpack_from("<I4s", data, 20 + text_bytes)
        self.binary = data[28 + text_bytes :]
        assert (kind, binary_bytes, text_bytes % 4, binary_bytes % 4) == (b"BIN\0", len(self.binary), 0, 0), "chunks"

    def __getitem__(self, name):
        return self.root.get(name, [])

    def save(self, path):
        text = json.dumps(self.root).encode()
        text += b" " * (-len(text) % 4)
        body = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        )
        Path(path).write_bytes(struct.pack("<4s2I", b"glTF", 2, 12 + len(body)) + body)

    def view(self, index):
        view = self["bufferViews"][index]
        return self.binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def numbers(self, place, component, count, width):
        dtype, view = np.dtype(TYPES[component]), self["bufferViews"][place["bufferView"]]
        offset, stride = place.get("byteOffset", 0), view.get("byteStride", dtype.itemsize * width)
        assert offset % dtype.itemsize == view.get("byteOffset", 0) % dtype.itemsize == 0, "alignment"
        assert offset + stride * (count - 1) + dtype.itemsize * width <= view["byteLength"], "accessor too long"
        return np.ndarray(
            (count, width), dtype, self.view(place["bufferView"]), offset, (stride, dtype.itemsize)
        ).copy()

    def values(self, index):
        """As stored, or None if they are compressed."""
        accessor = self["accessors"][index]
        if "bufferView" not in accessor:
            return None
        component, width = accessor["componentType"], WIDTHS[accessor["type"]]
        values = self.numbers(accessor, component, accessor["count"], width)
        if sparse := accessor.get("sparse"):
            places = self.numbers(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1)
            values[places[:, 0]] = self.numbers(sparse["values"], component, sparse["count"], width)
        return values

    def triangles(self, mesh):
        counts = (each.get("indices", each["attributes"]["POSITION"]) for each in self["meshes"][mesh]["primitives"])
        return sum(self["accessors"][index]["count"] // 3 for index in counts)


def check_structure(glb):
    assert glb["asset"]["version"] == "2.0"
    used = set()
    for key, value in members(glb.root):
        assert value is not None and value != [], f"{key} is empty"
        if key == "extensions":
            used |= value.keys()
        if key in LISTS and isinstance(value, int):
            assert 0 <= value < len(glb[LISTS[key]]), f"{key} is unresolved"
    assert len(set(glb["extensionsUsed"])) == len(glb["extensionsUsed"]), "an extension is declared twice"
    assert used | set(glb["extensionsRequired"]) <= set(glb["extensionsUsed"]), "an extension is undeclared"
    assert all(re.match(r"[A-Z0-9]+_.", name) for name in used), "an extension's name"
    assert "uri" not in glb["buffers"][0] and 0 <= len(glb.binary) - glb["buffers"][0]["byteLength"] < 4, "buffer"
    for view in glb["bufferViews"]:
        assert 0 < view["byteLength"] <= glb["buffers"][view["buffer"]]["byteLength"] - view.get("byteOffset", 0), (
            "view"
        )


def check_accessors(glb):
    for index, accessor in enumerate(glb["accessors"]):
        assert accessor["count"] > 0 and accessor["type"] in WIDTHS, "accessor"
        if (values := glb.values(index)) is None:
            continue
        assert np.isfinite(values).all(), "not finite"
        for key, found in ("min", values.min(0)), ("max", values.max(0)):
            assert key not in accessor or np.array_equal(np.array(accessor[key], values.dtype), found), "bounds"


def check_vertices(glb, attributes):
    read = {name: glb.values(index) for name, index in attributes.items()}
    floats = {name: values for name, values in read.items() if values is not None and values.dtype.kind == "f"}
    for name in {"NORMAL", "TANGENT"} & floats.keys():
        assert np.allclose(np.linalg.norm(floats[name][:, :3], axis=1), 1, atol=0.006), "not of unit length"
    assert "TANGENT" not in floats or (np.abs(floats["TANGENT"][:, 3]) == 1).all(), "handedness"
    assert "COLOR_0" not in floats or (np.abs(floats["COLOR_0"] - 0.5) <= 0.5).all(), "colour"
    if "WEIGHTS_0" in floats:
        weights, joints = (np.hstack([read[name] for name in sorted(read) if kind in name]) for kind in ("WEI", "JOI"))
        assert (weights >= 0).all() and np.allclose(weights.sum(1), 1, rtol=0, atol=2e-7 * weights.shape[1]), "weights"
        named = np.sort(np.where(weights > 0, joints.astype(int), -1 - np.arange(joints.shape[1])), axis=1)
        assert (np.diff(named, axis=1) != 0).all(), "a joint is named twice"


def check_primitive(glb, primitive):
    attributes, accessors = primitive["attributes"], glb["accessors"]
    count = accessors[attributes["POSITION"]]["count"]
    for each in [attributes, *primitive.get("targets", [])]:
        assert each.keys() <= attributes.keys(), "a target has what its primitive lacks"
        assert {accessors[index]["count"] for index in each.values()} == {count}, "unequal counts"
        assert "POSITION" not in each or {"min", "max"} <= accessors[each["POSITION"]].keys(), "no bounds"
    for name, index in attributes.items():
        kind, _, number = name.partition("_")
        assert not kind or accessors[index]["type"] in SHAPES[kind], "attribute"
        assert not kind or number in ("", "0") or f"{kind}_{int(number) - 1}" in attributes, "a gap in the sets"
    check_vertices(glb, attributes)
    if "indices" in primitive and (indices := glb.values(primitive["indices"])) is not None:
        assert indices.dtype.kind == "u" and indices.max() < min(count, np.iinfo(indices.dtype).max), "index"
        assert primitive.get("mode", 4) != 4 or len(indices) % 3 == 0, "a part of a triangle"
    if "material" in primitive:
        for key, use in members(glb["materials"][primitive["material"]]):
            if key.endswith("Texture"):
                assert f"TEXCOORD_{use.get('texCoord', 0)}" in attributes, "too few texture coordinates"


def check_nodes(glb):
    children = [child for node in glb["nodes"] for child in node.get("children", [])]
    assert len(set(children)) == len(children), "two parents"
    assert not {root for scene in glb["scenes"] for root in scene.get("nodes", [])} & set(children), "not a root"
    for node in glb["nodes"]:
        assert "matrix" not in node or not node.keys() & {"translation", "rotation", "scale"}, "matrix and parts"
        assert abs(np.linalg.norm(node.get("rotation", [0, 0, 0, 1])) - 1) < 0.005, "rotation"
        assert all(
            0 <= each < len(glb["nodes"]) for each in node.get("extensions", {}).get("MSFT_lod", {}).get("ids", [])
        )
        for primitive in glb["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
            assert "weights" not in node or len(node["weights"]) == len(primitive["targets"]), "morph weights"
            if "skin" in node and (joints := glb.values(primitive["attributes"]["JOINTS_0"])) is not None:
                assert joints.max() < len(glb["skins"][node["skin"]]["joints"]), "no such joint"


def check_animations(glb):
    for animation in glb["animations"]:
        for channel in animation["channels"]:
            sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
            times, node = glb["accessors"][sampler["input"]], glb["nodes"][target["node"]]
            assert {"min", "max"} <= times.keys() and (np.diff(glb.values(sampler["input"])[:, 0]) > 0).all(), "times"
            each = {"LINEAR": 1, "STEP": 1, "CUBICSPLINE": 3}[sampler.get("interpolation", "LINEAR")]
            if target["path"] == "weights":
                each *= len(glb["meshes"][node["mesh"]]["primitives"][0]["targets"])
            assert "matrix" not in node and glb["accessors"][sampler["output"]]["count"] == each * times["count"], (
                "keys"
            )


def check_materials(glb):
    for material in glb["materials"]:
        assert material.get("alphaMode", "OPAQUE") in ("OPAQUE", "MASK", "BLEND"), "alpha mode"
        for key, value in members(material):
            if key in ("baseColorFactor", "emissiveFactor", "metallicFactor", "roughnessFactor", "strength"):
                assert np.min(value) >= 0 and np.max(value) <= 1, "factor"
    for texture in glb["textures"]:
        image = glb["images"][texture["source"]]
        with Image.open(io.BytesIO(glb.view(image["bufferView"]))) as picture:
            assert Image.MIME[picture.format] == image["mimeType"] in ("image/png", "image/jpeg"), "fallback"
            picture.load()


def check(glb):
    """Fails an assertion that names the rule."""
    for part in check_structure, check_accessors, check_nodes, check_animations, check_materials:
        part(glb)
    for mesh in glb["meshes"]:
        assert len({len(primitive.get("targets", [])) for primitive in mesh["primitives"]}) == 1, "unequal targets"
        for primitive in mesh["primitives"]:
            check_primitive(glb, primitive)
