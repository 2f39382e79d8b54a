"""tensorpass bake: what it keeps, what it refuses, its report, and --refine."""

import base64
import json
import os
from pathlib import Path

import gltf_readers
import gltf_rules
import numpy as np
import pytest
import textured_scenes
from gltf_rules import Glb
from PIL import Image
from samples import noise

HERE = Path(__file__).parent
PACK_ONLY = ("--no-lods", "--textures", "keep", "--no-measure")
LIGHT_SCENES = ["AnimatedMorphCube.glb", "CornellBox.glb", "EmissiveStrengthTest.glb", "Fox.glb"]
LIGHT_SCENES += ["InterpolationTest.glb", "RiggedFigure.glb", "AnimatedMorphCube-Quantized", "RiggedFigure-Draco"]
LIGHT_SCENES += ["SimpleSparseAccessor", "TextureTransformTest"]
HEAVY_SCENES = [
    "MetalRoughSpheresNoTextures.glb",
    "NegativeScaleTest.glb",
    "NormalTangentTest.glb",
    "dutch_ship_medium",
]


@pytest.fixture(scope="session")
def quick(on_vulkan):
    """Without the validation layer, for the many runs whose work on the device other tests check."""
    return on_vulkan.using(TENSORPASS_VALIDATION="0")


def scene_file(data, name):
    path = data / "scenes" / name
    return next(path.glob("*.gltf")) if path.is_dir() else path


def save(document, path="in.gltf"):
    Path(path).write_text(json.dumps(document))
    return path


def square(side=8):
    pixels = (noise(side, side, 3) * 256).astype(np.uint8)
    return textured_scenes.squares([pixels], [textured_scenes.material({"baseColor": 0})])


def bumpy_ball(path="ball.obj", rows=14):
    """With colours at its vertices, which a simpler mesh cannot keep."""
    up, around = np.meshgrid(np.linspace(0.01, np.pi - 0.01, rows), np.arange(2 * rows) * np.pi / rows, indexing="ij")
    radius = 1 + 0.06 * np.sin(5 * up) * np.sin(5 * around)
    points = np.stack([np.sin(up) * np.cos(around), np.cos(up), np.sin(up) * np.sin(around)], -1) * radius[..., None]
    colors = 0.5 + 0.1 * np.sin(7 * points)
    lines = ["v " + " ".join(map(str, row)) for row in np.concatenate([points, colors], -1).reshape(-1, 6)] + ["s 1"]
    numbers = np.arange(up.size).reshape(up.shape) + 1
    beside = np.roll(numbers, -1, 1)
    quads = np.stack([numbers[:-1], beside[:-1], beside[1:], numbers[1:]], -1).reshape(-1, 4)
    Path(path).write_text("\n".join(lines + ["f " + " ".join(map(str, quad)) for quad in quads]))
    return path


def assert_contains(whole, part, place=""):
    """Lists may have grown, and objects may have more keys."""
    if isinstance(part, dict):
        for key, value in part.items():
            assert_contains(whole[key], value, f"{place}/{key}")
    elif isinstance(part, list):
        for index, value in enumerate(part):
            assert_contains(whole[index], value, f"{place}/{index}")
    else:
        assert whole == part, place


def assert_keeps(baked, root):
    assert_contains(baked.root, {key: root[key] for key in root.keys() - {"buffers", "bufferViews", "images"}})


@pytest.mark.parametrize("name", LIGHT_SCENES + HEAVY_SCENES)
def test_a_third_party_scene_stays_whole_and_valid(quick, on_gpu, data, name):
    source = scene_file(data, name)
    in_full = on_gpu or name in LIGHT_SCENES or "TENSORPASS_SLOW_TESTS" in os.environ
    quick("bake", source, "-o", "out.glb", *(["--no-measure"] if in_full else PACK_ONLY))
    baked = Glb("out.glb")
    gltf_rules.check(baked)
    original = Glb(source).root if source.suffix == ".glb" else json.loads(source.read_text())
    assert_keeps(baked, original)
    assert baked["extensionsRequired"] == original.get("extensionsRequired", [])
    if "Draco" not in name:  # which these builds of the readers lack
        gltf_readers.check_trimesh_reads("out.glb", baked)
        gltf_readers.check_assimp_reads("out.glb", baked)


@pytest.mark.parametrize(
    ("rule", "spoil"),
    [
        ("bounds", lambda root: root["accessors"][0].update(max=[9, 9, 9])),
        ("too long", lambda root: root["accessors"][0].update(count=10**6)),
        ("undeclared", lambda root: root["extensionsUsed"].pop()),
        ("unresolved", lambda root: root["nodes"][0].update(mesh=999)),
        ("is empty", lambda root: root["nodes"][0].update(children=[])),
        ("fallback", lambda root: root["images"][0].update(mimeType="image/jpeg")),
    ],
)
def test_the_rules_catch_a_fault(rule, spoil):
    glb = Glb(HERE / "first_baked.glb")
    gltf_rules.check(glb)
    spoil(glb.root)
    with pytest.raises(AssertionError, match=rule):
        gltf_rules.check(glb)


def test_what_is_not_understood_is_carried_or_reported(quick):
    document = square()
    document["asset"] |= {"copyright": "© someone", "extras": {"empty": [], "nothing": None}}
    document["buffers"].append({"byteLength": 3, "uri": textured_scenes.data_uri(b"abc"), "name": "second"})
    document["bufferViews"].append({"buffer": 1, "byteLength": 3})
    document["images"].append({"uri": "missing.webp"})
    document["scenes"].append({"name": "another"})
    document["materials"][0]["extensions"] = {"ACME_finish": {"table": 2}}
    document |= {"extensions": {"ACME_sound": {"uri": "bell.wav"}}, "extensionsUsed": ["ACME_finish", "ACME_sound"]}
    warnings = " ".join(quick.json("bake", save(document), "-o", "out.glb", "--no-measure")["warnings"])
    baked = Glb("out.glb")
    assert_keeps(baked, document)
    assert baked.view(2) == b"abc"
    assert all(word in warnings for word in ("missing.webp", "bell.wav", "ACME_finish", "buffers[1]"))


def test_compressed_views_keep_their_data_and_their_empty_buffer(quick):
    document, name = square(), "EXT_meshopt_compression"
    empty = {"byteLength": 48, "extensions": {name: {"fallback": True}}}
    document["buffers"] += [{"byteLength": 4, "uri": textured_scenes.data_uri(b"data")}, empty]
    packed = {"buffer": 1, "byteLength": 4, "byteStride": 12, "count": 4, "mode": "ATTRIBUTES"}
    document["bufferViews"].append({"buffer": 2, "byteLength": 48, "extensions": {name: packed}})
    quick("bake", save(document), "-o", "out.glb", *PACK_ONLY)
    baked = Glb("out.glb")
    view = baked["bufferViews"][2]
    moved = view["extensions"][name]
    assert baked["buffers"][view["buffer"]] == empty
    assert moved["buffer"] == 0 and baked.binary[moved["byteOffset"] :][:4] == b"data"


def test_slips_that_other_readers_refuse_are_mended(quick):
    document = square()
    document["accessors"][0] = {"bufferView": 0, "componentType": 5126, "count": 6, "type": "vec3"}
    document["materials"][0] |= {"alphaMode": "Mask", "extensions": {"KHR_materials_unlit": {}}}
    document["images"][0]["mimeType"] = "image/jpeg"
    document["skins"] = []
    quick("bake", save(document), "-o", "out.glb", *PACK_ONLY)
    gltf_rules.check(Glb("out.glb"))


def test_an_obj_file_looks_the_same_as_gltf(quick):
    Image.fromarray((noise(4, 4, 3) * 256).astype(np.uint8)).save("map.png")
    Path("m.mtl").write_text("newmtl a\nKd 1 1 1\nKe 0 0 3\nmap_Kd -s 2 3 1 -o 0.2 0 0 map.png\n")
    corners = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 1\nvt 0 0\nvt 1 0\nvt 1 1\nvn 0 0.6 0.8\n"
    Path("in.obj").write_bytes(
        f"mtllib m.mtl\no caf\xe9\n{corners}usemtl a\nf 1/1/1 2/2/1 3/3/1\nf 1/1 3/3 4/2\n".encode("latin-1")
    )
    quick("bake", "in.obj", "-o", "out.glb", *PACK_ONLY)
    gltf_rules.check(Glb("out.glb"))
    for name in "in.obj", "out.glb":
        quick("render", name, "--size", "24x24", "--no-shadows", "-o", f"{name}.npy")
    assert np.load("in.obj.npy").std() > 0.05
    np.testing.assert_allclose(np.load("out.glb.npy"), np.load("in.obj.npy"), atol=0.004)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("target", "output"), [("in.gltf", "o.glb"), ("data.bin", "o.glb"), ("map.png", "o.report.png")]
)
def test_no_file_of_the_input_is_replaced(tensorpass, link, target, output):
    document = square()
    for name, item in ("data.bin", document["buffers"][0]), ("map.png", document["images"][0]):
        Path(name).write_bytes(base64.b64decode(item["uri"].partition(",")[2]))
        item["uri"] = name
    save(document)
    link(target, output)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = tensorpass.refusal("bake", "in.gltf", "-o", "o.glb")
    assert "would replace an input" in message
    assert ("give --picture another name" in message) == output.endswith(".png")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "out.gltf"], "ends in .glb"),
        (["-o", "out.glb", "--error", "5"], "--error"),
        (["-o", "out.glb", "--error", "nan"], "--error"),
        (["-o", "out.glb", "--refine", "many"], "not a number of views"),
        (["-o", "out.glb", "--refine", "--no-lods"], "not both"),
        (["-o", "out.glb", "--picture", "report.txt"], "report.txt"),
    ],
)
def test_bad_usage_is_refused(tensorpass, arguments, message):
    assert message in tensorpass("bake", save(square()), *arguments, status=2).stderr
    assert os.listdir() == ["in.gltf"]


def test_a_damaged_scene_is_refused_by_its_own_names(tensorpass):
    document = square()
    document["images"][0]["uri"] = "lost.png"
    assert "lost.png" in tensorpass.refusal("bake", save(document), "-o", "out.glb")


def test_a_baked_file_is_baked_again_from_its_original(quick):
    """first_baked.glb was written by the first release, and must stay readable."""
    first = Glb(HERE / "first_baked.glb")
    assert {"TP_lod", "MSFT_texture_dds"} <= set(first["extensionsUsed"])
    assert "baked already" in quick("bake", HERE / "first_baked.glb", "-o", "plain.glb", *PACK_ONLY).stderr
    assert Glb("plain.glb")["extensionsUsed"] == ["TP_bake"]
    assert len(Glb("plain.glb").binary) < len(first.binary) / 2
    gltf_rules.check(Glb("plain.glb"))
    for source, output in (HERE / "first_baked.glb", "a.glb"), ("plain.glb", "b.glb"):
        quick("bake", source, "-o", output, "--no-measure", "--no-impostors")
    assert Path("a.glb").read_bytes() == Path("b.glb").read_bytes()


@pytest.fixture(scope="session")
def fresh_bake(quick, tmp_path_factory):
    """It has levels, and a texture that was copied since it serves as both colour and data."""
    folder = tmp_path_factory.mktemp("fresh")
    quick("bake", HERE / "first_baked.glb", "-o", folder / "plain.glb", *PACK_ONLY)
    plain = Glb(folder / "plain.glb")
    del plain.root["extensions"]
    plain["materials"][0]["occlusionTexture"] = {"index": 0}
    plain["textures"].append({"source": 0, "name": "spare"})
    plain.save(folder / "plain.glb")
    quick("bake", folder / "plain.glb", "-o", folder / "baked.glb", "--no-measure", "--no-impostors")
    return folder / "baked.glb"


@pytest.mark.parametrize("fresh", [True, False])
def test_edits_to_a_baked_file_outlive_the_next_bake(quick, fresh_bake, fresh):
    edited = Glb(fresh_bake if fresh else HERE / "first_baked.glb")
    node, texture, physics = edited["nodes"][0], edited["textures"][0], {"ACME_physics": {"mass": 3}}
    node["extras"]["gameId"] = 42
    node["translation"] = [0, 3, 0]
    for owner in node, texture, edited.root:
        owner["extensions"] |= physics
    edited["extensionsUsed"].append("ACME_physics")
    edited["cameras"].append(edited["cameras"][0])
    edited.save("edited.glb")

    quick("bake", "edited.glb", "-o", "plain.glb", *PACK_ONLY)
    plain = Glb("plain.glb")
    gltf_rules.check(plain)
    assert plain["nodes"][0] == {"mesh": 0, "translation": [0, 3, 0], "extras": {"gameId": 42}, "extensions": physics}
    assert plain["textures"][0]["extensions"] == physics
    assert plain["extensions"].keys() == set(plain["extensionsUsed"]) == {"ACME_physics", "TP_bake"}
    assert len(plain["cameras"]) == 2 and len(plain["meshes"]) == 1


def test_the_record_names_keys_and_leaves_an_edited_index(quick, fresh_bake):
    edited = Glb(fresh_bake)
    record = edited["extensions"]["TP_bake"]
    assert {"/nodes/0/extensions/TP_lod", "/nodes/0/extras/MSFT_screencoverage"} < set(record["added"])
    assert record["changed"] == {"/materials/0/occlusionTexture/index": [0, 2]}
    for index, wanted in (2, 0), (1, 1):
        edited["materials"][0]["occlusionTexture"]["index"] = index
        edited.save("edited.glb")
        quick("bake", "edited.glb", "-o", "out.glb", *PACK_ONLY)
        assert Glb("out.glb")["materials"][0]["occlusionTexture"] == {"index": wanted}
        assert Glb("out.glb")["nodes"][0].keys() == {"mesh", "translation"}


def test_the_checksums_are_those_of_the_format_however_numbers_are_spelled(quick, fresh_bake):
    def leaves(value, place=""):
        if isinstance(value, dict | list):
            for key, child in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(child, f"{place}/{key}")
        elif not place.endswith("/byteOffset"):
            yield place, value if isinstance(value, str) else np.float32(value + 0).view("u4")

    baked = Glb(fresh_bake)
    record = baked["extensions"]["TP_bake"]
    for name in "accessors", "bufferViews", "nodes":
        checksum = 2166136261
        for place, value in sorted(leaves(baked[name][record["lists"][name][0] :])):
            for byte in f"{place}={value}".encode():
                checksum = (checksum ^ byte) * 16777619 % 2**32
        assert record["checksums"][name] == checksum
    baked["nodes"][-1].update(translation=[0.0, -0.0, 0.0], extras={})
    baked.save("respelled.glb")
    quick("bake", "respelled.glb", "-o", "out.glb", *PACK_ONLY)


@pytest.mark.parametrize(
    ("message", "edit"),
    [
        ('items in "nodes"', lambda root: root["nodes"].append({"name": "marker"})),
        ("have changed", lambda root: root["nodes"][-1].update(extras={"gameId": 1})),
        ("have changed", lambda root: root.update(nodes=[*root["nodes"][:-1], {"name": "marker"}])),
        ("names meshes[1]", lambda root: root["nodes"][0].update(mesh=1)),
        ("names nodes[2]", lambda root: root["scenes"].append({"nodes": [2]})),
        ("version 2", lambda root: root["extensions"]["TP_bake"].update(version=2)),
    ],
)
def test_an_edit_that_a_new_bake_would_lose_is_refused(quick, fresh_bake, message, edit):
    edited = Glb(fresh_bake)
    edit(edited.root)
    edited.save("edited.glb")
    refusal = quick.refusal("bake", "edited.glb", "-o", "out.glb", *PACK_ONLY)
    assert message in refusal and "the original scene" in refusal
    assert os.listdir() == ["edited.glb"]


def test_levels_and_textures_with_no_record_are_kept_with_a_warning(quick):
    unrecorded = Glb(HERE / "first_baked.glb")
    del unrecorded.root["extensions"]
    unrecorded.save("0.glb")
    for step in range(2):
        report = quick.json("bake", f"{step}.glb", "-o", f"{step + 1}.glb", "--no-measure")
        assert ["not held to the budget" in warning for warning in report["warnings"]] == [True, True]
        assert not report["meshes"][0]["measured"]


def test_a_dropped_proxy_leaves_no_textures(quick):
    pixels = (noise(64, 64, 3) * 256).astype(np.uint8)
    scene = save(textured_scenes.squares([pixels], [textured_scenes.material({"baseColor": 0})] * 2))
    report = quick.json("bake", scene, "-o", "out.glb", "--no-measure", "--error", "0.001")
    assert not report["meshes"] and len(report["textures"]) == 1
    assert len(Glb("out.glb")["materials"]) == 2


def test_a_view_over_the_budget_is_warned_of(quick):
    run = quick("bake", save(square()), "-o", "out.glb", "--size", "16x16", "--textures", "bc1", "--error", "0.01")
    assert "error budget of 0.01" in run.stdout
    assert all(words in run.stderr for words in ("over the budget", "'its camera'", "--textures keep"))


@pytest.mark.parametrize("mode", ["bc", "neural"])
def test_a_map_that_its_material_amplifies_is_stored_more_exactly(quick, mode):
    dim = np.random.default_rng(0).integers(0, 14, (64, 64, 3), np.uint8)
    strong = {"KHR_materials_emissive_strength": {"emissiveStrength": 200}}
    materials = [
        textured_scenes.material({"emissive": 0}, emissiveFactor=[1, 1, 1]),
        textured_scenes.material({"emissive": 1}, emissiveFactor=[1, 1, 1], extensions=strong),
    ]
    flat = dim + np.array([121, 121, 240], np.uint8)
    materials += [textured_scenes.material({"normal": {"index": 2 + at, "scale": 50**at}}) for at in range(2)]
    scene = save(textured_scenes.squares([dim, dim[::-1].copy(), flat, flat[::-1].copy()], materials))
    options = "--no-lods", "--no-measure", "--textures", mode, "--neural-steps", "20"
    textures = quick.json("bake", scene, "-o", "out.glb", *options)["textures"]
    assert [each["format"] == "rgba8" for each in textures] == [False, True, False, True]


def test_small_fallbacks_shrink_the_file(quick):
    save(square(256))
    for output, flags in ("full.glb", []), ("small.glb", ["--small-fallbacks"]):
        quick("bake", "in.gltf", "-o", output, "--textures", "bc1", "--no-measure", *flags)
    full, small = Glb("full.glb"), Glb("small.glb")
    gltf_rules.check(small)
    assert len(small.binary) < len(full.binary) / 2
    changed = [index for index in range(len(full["bufferViews"])) if full.view(index) != small.view(index)]
    assert changed == [full["images"][0]["bufferView"]]
    assert "bake the original" in quick.refusal("bake", "small.glb", "-o", "again.glb")


def test_refining_lowers_flip_and_the_report_shows_it(on_vulkan):
    options = "--refine", "24", "--error", "0.08", "--size", "48x48", "--no-impostors"
    report = on_vulkan.json("bake", bumpy_ball(), "-o", "out.glb", *options)
    gltf_rules.check(Glb("out.glb"))
    flips = [level["refined"]["flip"] for level in report["meshes"][0]["levels"] if level["refined"]]
    assert report["meshes"][0]["measured"] and not report["warnings"]
    assert flips and all(flip["after"] < 0.75 * flip["before"] for flip in flips)

    assert report["bytes"]["files"] == {"before": os.path.getsize("ball.obj"), "after": os.path.getsize("out.glb")}
    half = report["views"][1]
    assert 0 < half["triangles"]["after"] <= half["triangles"]["before"] / 2
    assert 0 < half["flip"] < 0.75 * half["unrefined_flip"]
    assert min(half["gpu_ms"].values()) > 0
    picture = np.array(Image.open(report["picture"]))
    assert picture.shape[0] > 480 * len(report["views"]) and picture.shape[1] > 4 * 480 and picture.std() > 20


def test_the_printed_report(quick):
    text = quick("bake", save(square()), "-o", "out.glb", "--size", "16x16", "--picture", "look.jpg").stdout
    assert all(
        word in text for word in ("its camera", "triangles", "GPU ms", "FLIP", "textures on the GPU", "look.jpg")
    )
    assert Image.open("look.jpg").format == "JPEG"


def test_refining_the_ship_lowers_flip_by_a_quarter(quick, on_gpu, data):
    if not on_gpu:
        pytest.skip("refining the ship needs a GPU")
    views = quick.json("bake", scene_file(data, "dutch_ship_medium"), "-o", "out.glb", "--refine")["views"]
    (tenth,) = (view for view in views if view["name"] == "a tenth")
    assert tenth["flip"] < min(0.05, 0.75 * tenth["unrefined_flip"])
