"""Baked textures, read back by decoders that are not ours, and then drawn."""

import copy
import json
from pathlib import Path

import ispc_texcomp
import numpy as np
import pytest
import texture2ddecoder
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data as photos
from textured_scenes import Baked, data_uri, dds_levels, encoded, material, psnr, split_dds, squares

FIRST_RELEASE = Path(__file__).with_name("first_textures.glb")
ASTRONAUT = photos.astronaut()


def crop(left, top, width=64, height=64):
    return ASTRONAUT[top : top + height, left : left + width].copy()


def unit(pixels):
    normals = pixels / 127.5 - 1
    return np.round((normals / np.linalg.norm(normals, axis=2, keepdims=True) + 1) * 127.5)


def bumps(pixels):
    down, across = np.gradient(pixels[..., 1] / 40)
    return unit(127.5 * (np.dstack([-across, down, np.ones_like(down)]) + 1)).astype("B")


def hull(data):
    folder = data / "scenes/dutch_ship_medium/textures"
    names = "diff", "nor_gl", "arm"
    return [np.array(Image.open(folder / f"dutch_ship_medium_hull_{name}_1k.jpg").convert("RGB")) for name in names]


def bake(program, scene, *options):
    """The file, and the report's textures."""
    Path("scene.gltf").write_text(json.dumps(scene))
    report = program.json("bake", "scene.gltf", "-o", "baked.glb", "--no-lods", "--no-measure", *options)
    return Baked("baked.glb"), report["textures"]


def draw(program, scene, size, *options):
    """The base colour as sRGB codes, and the normals."""
    outputs = "-o", "albedo=a.npy", "-o", "normal=n.npy"
    done = program("render", scene, "--size", size, "--no-shadows", *outputs, *options)
    light, normals = (
        np.load(name).reshape(*map(int, size.split("x")[::-1]), -1)[..., :3] for name in ("a.npy", "n.npy")
    )
    return 255 * np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055), normals, done.stderr


def expect_bc7_near_ispc(program, images):
    materials = [material({"baseColor": i}, alphaMode="BLEND") for i in range(len(images))]
    baked, report = bake(program, squares(images, materials), "--textures", "bc7")
    for index, image in enumerate(images):
        height, width, channels = image.shape

        def decoded(blocks, size=(width, height), channels=channels):
            bgra = np.frombuffer(texture2ddecoder.decode_bc7(blocks, *size), "B").reshape(*size[::-1], 4)
            return bgra[..., [2, 1, 0, 3][:channels]]

        rgba = Image.fromarray(image).convert("RGBA").tobytes()
        settings = ispc_texcomp.BC7EncSettings.from_profile("alpha_slow" if channels == 4 else "slow")
        theirs = decoded(ispc_texcomp.compress_blocks_bc7(ispc_texcomp.RGBASurface(rgba, width, height), settings))
        file = baked.dds(index, "baseColor")
        ours = decoded(split_dds(file)[1])
        print(f"image {index}: {psnr(ours, image):.2f} dB, and ispc-texcomp {psnr(theirs, image):.2f} dB")
        assert psnr(ours, image) > psnr(theirs, image) - 0.5
        assert_array_equal(dds_levels(file)[0][..., :channels], ours)
        assert report[index]["psnr"] == pytest.approx(psnr(ours, image), abs=0.01)


def test_bc7_is_as_good_as_an_established_encoder(on_vulkan):
    face, flag, suit = crop(180, 80), crop(20, 150), crop(130, 320)
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), "B")
    veiled, cut = np.dstack([face, suit[..., 0]]), np.dstack([flag, (face[..., 0] > 170).astype("B") * 255])
    expect_bc7_near_ispc(on_vulkan, [face, flag, suit, bumps(suit), noise, veiled, cut])


def test_bc7_of_the_ships_hull(on_vulkan, data, on_gpu):
    expect_bc7_near_ispc(on_vulkan, [each if on_gpu else each[300:428, 700:828].copy() for each in hull(data)])


def test_each_map_gets_its_format_and_is_drawn_from_it(on_vulkan):
    color, smooth = (
        crop(180, 80, 45, 31),
        np.dstack(np.indices((32, 32, 1)).sum(0, keepdims=True)[[0, 0, 0]]).astype("B"),
    )
    normals, palette = bumps(color), np.random.default_rng(0).integers(0, 256, (4, 4, 3), "B")
    materials = [
        material({"baseColor": 0, "normal": 1, "occlusion": 2}),
        material({"baseColor": 2, "metallicRoughness": 0, "occlusion": 0}),
        material(
            {"baseColor": 0, "emissive": 3}, extensions={"KHR_materials_sheen": {"sheenColorTexture": {"index": 3}}}
        ),
    ]
    scene = squares([color, normals, smooth, palette], materials, {3: {"minFilter": 9728}})
    baked, report = bake(on_vulkan, scene | {"extensionsUsed": ["KHR_materials_sheen"]})
    formats = [(each["format"], each["levels"]) for each in report]
    assert formats == [("bc7", 6), ("bc5", 6), ("bc4", 6), ("bc1", 6), ("bc7", 6), ("rgba8", 1)]
    assert "MSFT_texture_dds" not in baked.root.get("extensionsRequired", [])
    assert baked.dds(0, "baseColor") == baked.dds(2, "baseColor") != baked.dds(1, "occlusion")
    assert baked.texture(1, "occlusion")["source"] == 0
    assert "extensions" not in baked.root["textures"][3]  # the sheen's

    levels = dds_levels(baked.dds(0, "baseColor"))
    assert psnr(levels[0][..., :3], color) > 38
    assert psnr(dds_levels(baked.dds(0, "normal"))[0][..., :2], normals[..., :2]) > 35
    assert psnr(dds_levels(baked.dds(0, "occlusion"))[0][..., 0], smooth[..., 0]) > 50
    assert psnr(dds_levels(baked.dds(1, "baseColor"))[0][..., :3], smooth) > 40
    assert_array_equal(dds_levels(baked.dds(2, "emissive"))[0][..., :3], palette)

    # One pixel for each texel of the first square, with no plain image to fall back on.
    alone = baked.as_gltf()
    for texture in alone["textures"]:
        if "extensions" in texture:
            del texture["source"]
    alone["nodes"][0]["scale"] = [45 / 31, 1, 1]
    alone["nodes"][3]["translation"][0] = 45 / 62
    alone["scenes"][0]["nodes"] = [0, 3]
    Path("alone.gltf").write_text(json.dumps(alone))
    albedo, drawn_normals, _ = draw(on_vulkan, "alone.gltf", "45x31")
    assert_allclose(albedo, levels[0][..., :3], atol=1.5)
    assert psnr((drawn_normals + 1) * 127.5, normals) > 35


def test_anothers_dds_file_is_drawn(on_vulkan):
    pixels = crop(180, 80, 16, 16)
    scene = squares([pixels * 0], [material({"baseColor": 0})])
    Path("ä b.dds").write_bytes(encoded(pixels, "DDS", pixel_format="DXT5"))
    scene["images"].append({"uri": "ä%20b.dds"})
    scene["textures"][0]["extensions"] = {"MSFT_texture_dds": {"source": 1}}
    Path("scene.gltf").write_text(json.dumps(scene))
    assert_allclose(draw(on_vulkan, "scene.gltf", "16x16")[0], np.array(Image.open("ä b.dds"))[..., :3], atol=4)


def fit_hull(program, maps):
    """The PSNR of the first level, and the share of the block textures' bytes."""
    scene = squares(maps, [material({"baseColor": 0, "normal": 1, "metallicRoughness": 2})])
    blocks, _ = bake(program, scene)
    names = "baseColor", "normal", "metallicRoughness"
    block_bytes = sum(len(split_dds(blocks.dds(0, name))[1]) for name in names)
    baked, [report] = bake(program, scene, "--textures", "neural")
    size = sum(len(baked.view(baked.neural(0)[part])) for part in ("latents", "weights"))
    quality = psnr(baked.neural_levels(0)[0], np.dstack([maps[0], maps[2][..., 1:], unit(maps[1])]))
    print(f"{quality:.2f} dB in {size} bytes, against {block_bytes}")
    assert (report["bytes"], report["bc_bytes"]) == (size, block_bytes)
    assert report["psnr"] == pytest.approx(quality, abs=0.05)
    return quality, size / block_bytes


@pytest.mark.parametrize("side", [256, 1024])
def test_the_hull_takes_a_third_of_its_blocks_at_35_db(on_vulkan, data, on_gpu, side):
    if side > 256 and not on_gpu:
        pytest.skip("the whole hull takes minutes without a GPU")
    middle = slice(512 - side // 2, 512 + side // 2)
    quality, share = fit_hull(on_vulkan, [each[middle, middle].copy() for each in hull(data)])
    assert quality >= 35 and share <= 1 / 3


def test_a_material_of_unlike_maps_becomes_one_neural_texture(on_vulkan):
    color, rough = crop(180, 80, 101, 75), crop(130, 320, 20, 30)
    leaf = np.dstack([color, np.where(np.hypot(*np.indices((75, 101)) - 37) < 30, 255, 0).astype("B")])
    turned = {"index": 2, "extensions": {"KHR_texture_transform": {"rotation": 1}}}
    maps = {"baseColor": 0, "normal": 1, "metallicRoughness": turned, "occlusion": 2, "emissive": 0}
    materials = [material(maps, alphaMode="MASK"), material(maps, alphaMode="MASK"), material({"baseColor": 2})]
    scene = squares([leaf, bumps(color), rough], materials) | {"extensionsUsed": ["KHR_texture_transform"]}
    baked, report = bake(on_vulkan, scene, "--textures", "neural", "--error", 0.12, "--neural-steps", 150)
    assert [each["format"] for each in report] == ["neural", "bc1"]  # the last is too small to gain
    assert baked.root["materials"][0]["extensions"] == baked.root["materials"][1]["extensions"]
    assert report[0]["bytes"] < report[0]["bc_bytes"] * 0.6

    levels = baked.neural_levels(0)
    assert psnr(levels[0][..., :3], color) > 27 and psnr(levels[0][..., 4:7], color) > 27
    assert psnr(levels[0][..., 7:9], np.array(Image.fromarray(rough).resize((101, 75), Image.BILINEAR))[..., 1:]) > 25
    assert np.mean((levels[0][..., 3] > 127) != (leaf[..., 3] > 127)) < 0.002
    for level in levels[1:4]:
        assert np.mean(level[..., 3] > 127) == pytest.approx(np.mean(leaf[..., 3] > 127), abs=0.02)
        assert_allclose(level[..., 4:7].mean((0, 1)), color.mean((0, 1)), atol=10)


@pytest.mark.parametrize("decoding", ["load", "sample"])
def test_the_first_releases_textures_still_open(on_vulkan, decoding):
    """Two squares: a neural texture of 64x64 texels, and BC7 of 16x16."""
    baked = Baked(FIRST_RELEASE)
    blocks = dds_levels(baked.dds(1, "baseColor"))[0].repeat(4, 0).repeat(4, 1)
    wanted = np.hstack([baked.neural_levels(0)[0][..., :3], blocks[..., :3]])
    albedo, _, messages = draw(on_vulkan, FIRST_RELEASE, "128x64", "--neural", decoding)
    assert_allclose(albedo, wanted, atol=1.5)
    assert "warning" not in messages


def test_damaged_textures_are_refused_by_name(tensorpass):
    sound = Baked(FIRST_RELEASE).as_gltf()

    def refusal(**fields):
        scene = copy.deepcopy(sound)
        scene["images"][-1] = {"uri": fields.pop("uri")} if "uri" in fields else scene["images"][-1]
        scene["extensions"]["TP_neural_texture"]["neuralTextures"][0] |= fields
        Path("scene.gltf").write_text(json.dumps(scene))
        return tensorpass.refusal("render", "scene.gltf", "-o", "out.png")

    assert "neuralTextures[0]: its latents have" in refusal(width=48)
    assert "its weights have" in refusal(alpha=True)
    assert "'width' is 100000" in refusal(width=100000)
    assert "'latentsPerCell' is 0" in refusal(latentsPerCell=0)
    assert '"height" is not a map' in refusal(maps=["height"])
    assert "does not exist" in refusal(latents=999)
    assert "ends inside its header" in refusal(uri=data_uri(b"DDS |"))


def test_a_later_version_falls_back_with_a_warning(on_vulkan):
    baked = Baked(FIRST_RELEASE)
    scene = baked.as_gltf()
    scene["extensions"]["TP_neural_texture"]["version"] = 2
    Path("scene.gltf").write_text(json.dumps(scene))
    Path("plain.png").write_bytes(baked.view(scene["images"][baked.texture(0, "baseColor")["source"]]["bufferView"]))
    albedo, _, messages = draw(on_vulkan, "scene.gltf", "128x64")
    assert "TP_neural_texture is ignored: its version is 2" in messages
    assert_allclose(albedo[:, :64], np.array(Image.open("plain.png")), atol=1.5)
