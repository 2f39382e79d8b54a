"""`tensorpass render`: how passes meet the frame's images, and the files that come out."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from samples import identity, model, pass_file, psnr, read_picture, upscaler, write_exr

UPSCALER = Path(__file__).resolve().parents[2] / "examples/upscaler/upscaler.onnx"
RENDER = ["render", "scene.gltf", "--size", "24x16"]


@pytest.fixture(autouse=True)
def scene(in_empty_folder):
    """One orange triangle that faces +Z."""
    positions = base64.b64encode(np.array([-1, 0, 0, 1, 0, 0, 0, 1, 0], "<f4").tobytes()).decode()
    document = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [0.5, 0.25, 0, 1], "metallicFactor": 0}}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"byteLength": 36, "uri": f"data:;base64,{positions}"}],
    }
    Path("scene.gltf").write_text(json.dumps(document))
    return document


def outputs(*files):
    return [part for file in files for part in ("-o", file)]


def srgb(light):
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def test_each_image_is_written_in_its_convention(on_vulkan):
    on_vulkan(*RENDER, *outputs("c.png", "c.npy", "normal=n.png", "albedo=a.npy", "depth=d.npy", "depth=d.png"))
    assert_allclose(read_picture("c.png"), srgb(np.load("c.npy")) * 255, atol=0.51)
    assert_allclose(read_picture("n.png")[9, 12], [127.5, 127.5, 255], atol=0.5)
    assert_allclose(np.load("a.npy")[9, 12], [0.5, 0.25, 0], rtol=2**-10)  # one step of a half
    depth = np.load("d.npy")
    assert depth.shape == (16, 24, 1)
    assert_allclose(read_picture("d.png"), depth / depth.max() * 255, atol=0.51)


@pytest.mark.parametrize("backend", ["vulkan", "cpu", "cuda", "cuda-interop"])
def test_a_chain_runs_on_each_frame_and_may_change_the_size(on_vulkan, backend):
    if backend.startswith("cuda") and not shutil.which("nvidia-smi"):
        pytest.skip("needs an NVIDIA GPU")
    frames = ["--frames", 3, "--orbit", 20]
    on_vulkan(*RENDER, *frames, "-o", "plain%d.npy")
    chain = ["--pass", upscaler(), "--pass", "m.onnx", "--backend", backend]
    report = on_vulkan.json(*RENDER, *frames, *chain, *outputs("big%02d.npy", "color=last.npy", "comparison=both.png"))
    assert [stage["backend"] for stage in report["passes"]] == [backend, backend]
    assert np.abs(np.load("plain0.npy") - np.load("plain1.npy")).max() > 0.1
    for frame in range(3):
        assert_allclose(
            np.load(f"big{frame:02}.npy"), np.load(f"plain{frame}.npy").repeat(4, 0).repeat(4, 1), atol=3e-3
        )
    assert_array_equal(np.load("last.npy"), np.load("big02.npy"))
    assert_allclose(read_picture("both.png")[-64:, -96:], srgb(np.load("last.npy")) * 255, atol=0.51)


def test_inputs_find_their_images_by_name(on_vulkan):
    image = "float[1,3,h,w]"
    model(
        f"({image} noisy, {image} in_albedo, {image} normals, float[1,1,h,w] depth) => ({image} y)",
        "a = Mul(noisy, in_albedo)  b = Mul(a, normals)  y = Mul(b, depth)",
    )
    names = ["color", "albedo", "normal", "depth"]
    passes = ["--pass", pass_file('outputs.y.content = "data"'), "--precision", "fp32"]
    on_vulkan(*RENDER, *passes, *outputs("y.npy", *(f"{name}={name}.npy" for name in names)))
    color, albedo, normal, depth = (np.load(f"{name}.npy") for name in names)
    assert_allclose(np.load("y.npy"), srgb(color) * albedo * (normal / 2 + 0.5) * depth, atol=1e-4)


def test_an_ldr_network_before_tone_mapping_gets_a_reversible_curve(on_vulkan):
    sky = np.geomspace(0.01, 5000, 32, dtype=np.float32)[:, None, None] * np.array([1, 0.7, 0.4]) + np.zeros((1, 2, 1))
    render = [*RENDER, "--env", write_exr("sky.exr", sky), "--exposure", -1]
    on_vulkan(*render, *outputs("radiance=plain.npy", "color.npy"))
    plain = np.load("plain.npy")
    assert plain.max() > 50
    signature = "(float[1,3,h,w] x) => (float[1,3,h,w] y) <float low = {0}, float high = {1}, float gain = {%s}>"
    model(signature % 1, "c = Clip(x, low, high)  y = Mul(c, gain)")
    render += ["--pass", "before-tone-map=m.onnx", *outputs("radiance=r.npy", "c.npy")]

    assert on_vulkan.json(*render)["passes"][0]["curve"]
    assert_allclose(np.load("r.npy"), plain, rtol=0.01)
    assert_allclose(np.load("c.npy"), np.load("color.npy"), atol=2e-3)
    on_vulkan(*render, "--no-curve")
    assert np.load("r.npy").max() < 1.01
    model(signature % 1.2, "c = Clip(x, low, high)  y = Mul(c, gain)")
    on_vulkan(*render)
    assert np.load("r.npy").max() < 2.1 * plain.max(), "an overshoot makes no firefly"


def test_a_pass_goes_where_it_suits_and_may_change_the_size_there(on_vulkan):
    upscaler()
    hdr = pass_file('inputs.x.transfer = "pu"')
    on_vulkan(*RENDER, "-o", "plain.npy")
    report = on_vulkan.json(*RENDER, "--pass", hdr, "--bloom", *outputs("radiance=r.npy", "c.npy"))
    assert [(each["point"], each["curve"]) for each in report["passes"]] == [("before-tone-map", False)]
    assert [time["name"] for time in report["times"]][-3:] == [hdr, "bloom", "tone map"]
    assert report["frame_ms"] == pytest.approx(sum(time["ms"] for time in report["times"]))
    assert np.load("r.npy").shape == (32, 48, 3)
    assert_allclose(np.load("c.npy")[::2, ::2], np.load("plain.npy"), atol=0.03)


def test_a_pass_after_ao_changes_the_light_and_takes_parameters(on_vulkan):
    model("(float[1,1,h,w] ao, float amount) => (float[1,1,h,w] y)", "y = Mul(ao, amount)")
    darken = pass_file('inputs.ao.content = "data"\noutputs.y = { image = "ao", content = "data" }')
    render = [*RENDER, "--env", write_exr("white.exr", np.ones((1, 2, 3))), *outputs("radiance=r.npy", "ao=ao.npy")]
    on_vulkan(*render)
    plain = np.load("r.npy")
    assert on_vulkan.json(*render, "--pass", darken, "--set", "amount=0.25")["passes"][0]["point"] == "after-ao"
    assert_allclose(np.load("ao.npy"), np.full((16, 24, 1), 0.25))
    assert_allclose(np.load("r.npy")[9, 12], plain[9, 12] / 4, rtol=0.01)
    on_vulkan(*render, "--pass", f"after-ao={UPSCALER}")
    assert_allclose(np.load("ao.npy"), np.ones((32, 48, 1)), atol=0.1)
    assert "--set amount=" in on_vulkan.refusal(*render, "--pass", darken)
    assert "'1x' is not a number" in on_vulkan.refusal(*render, "--pass", darken, "--set", "amount=1x")


def test_a_camera_path_sets_the_frames_and_a_cut_has_no_motion(on_vulkan):
    keys = [
        {"position": [0, 0.4, 2], "target": [0, 0.4, 0], "fov": 90},
        {"time": 1, "position": [0.5, 0.4, 2], "target": [0.5, 0.4, 0]},
        {"time": 1.5, "position": [0, 0.4, 1], "target": [0, 0.4, 0], "cut": True},
    ]
    Path("path.json").write_text(json.dumps({"version": 1, "keys": keys}))
    render = [*RENDER, "--camera-path", "path.json", "--fps", 2, *outputs("motion=m%d.npy", "depth=d.npy")]
    assert on_vulkan.json(*render)["frames"] == 4
    motions = [np.load(f"m{frame}.npy")[8, 11] for frame in range(4)]
    assert_allclose(motions, [[0, 0], [1, 0], [1, 0], [0, 0]], atol=1e-4)
    assert np.load("d.npy")[8, 12] == pytest.approx(1)


def test_the_scenes_cameras_and_animations_are_chosen_by_name(on_vulkan, scene):
    keys = base64.b64encode(np.array([0, 1, 0, 0, 0, 0, 0, -1], "<f4").tobytes()).decode()
    scene["buffers"].append({"byteLength": 32, "uri": f"data:;base64,{keys}"})
    scene["bufferViews"].append({"buffer": 1, "byteLength": 32})
    for offset, kind in ((0, "SCALAR"), (8, "VEC3")):
        scene["accessors"].append(
            {"bufferView": 1, "byteOffset": offset, "componentType": 5126, "count": 2, "type": kind}
        )
    channel = {"sampler": 0, "target": {"node": 0, "path": "translation"}}
    scene["animations"] = [{"name": "Recede", "channels": [channel], "samplers": [{"input": 1, "output": 2}]}]
    lens = {"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}
    scene["cameras"] = [lens | {"name": "close"}, lens | {"name": "wide"}]
    scene["nodes"] += [{"camera": index, "translation": [0, 0.4, 2 + index]} for index in range(2)]
    Path("scene.gltf").write_text(json.dumps(scene))

    def depth(*options):
        on_vulkan(*RENDER, *options, "-o", "depth=d.npy")
        return np.load("d.npy")[8, 12, 0]

    assert depth("--time", 0.25, "--frames", 2, "--fps", 4) == pytest.approx(2.5)
    assert depth("--time", 0.5, "--camera", "wide", "--animation", "none") == pytest.approx(3)
    assert 'did you mean "Recede"' in on_vulkan.refusal(*RENDER, "--animation", "Recde", "-o", "a.png")


@pytest.mark.parametrize("name", ["builtin:courtyard", "builtin:courtyard:2001", "dutch_ship_medium"])
def test_the_upscaler_beats_bicubic_on_scenes_that_it_was_not_trained_on(on_vulkan, name, request):
    built_in = name.startswith("builtin:")
    render = ["render", name if built_in else request.getfixturevalue("data") / f"scenes/{name}/{name}_1k.gltf"]
    on_vulkan(*render, "--size", "640x360", "--spp", 9, "-o", "target.png")
    on_vulkan(*render, "--size", "320x180", "-o", "input.png")
    on_vulkan(*render, "--size", "320x180", "--pass", UPSCALER, "-o", "network.png")
    target = read_picture("target.png")
    bicubic, bilinear = (
        psnr(np.asarray(Image.open("input.png").resize((640, 360), method)), target)
        for method in (Image.Resampling.BICUBIC, Image.Resampling.BILINEAR)
    )
    network = psnr(read_picture("network.png"), target)
    print(f"{name}: bilinear {bilinear:.1f} dB, bicubic {bicubic:.1f} dB, network {network:.1f} dB")
    assert network > bicubic + 0.5
    assert network > bilinear


def test_a_video_gets_every_frame(on_vulkan):
    if not shutil.which("ffprobe"):
        pytest.skip("ffmpeg is not on PATH")
    on_vulkan(*RENDER, "--frames", 4, *outputs("a.mp4", "motion=frames/"))
    probe = "ffprobe -v error -count_frames -of csv=p=0 -show_entries stream=width,height,nb_read_frames a.mp4"
    assert subprocess.check_output(probe.split(), text=True).strip() == "24,16,4"
    assert len(list(Path("frames").iterdir())) == 4


def test_refusals_name_the_cause_and_write_nothing(on_vulkan, tensorpass):
    assert "none.glb: cannot read" in on_vulkan.refusal("render", "none.glb", "-o", "a.png")
    assert "albedo" in on_vulkan.refusal(*RENDER, "-o", "a.png", "-o", "shine=b.png")
    assert "two outputs" in on_vulkan.refusal(*RENDER, "-o", "a.png", "-o", "depth=./a.png")
    assert "use .png" in on_vulkan.refusal(*RENDER, "-o", "a.png", "-o", "b.bmp")
    assert "nothing to compare" in on_vulkan.refusal(*RENDER, "-o", "comparison=a.png")
    assert "cannot render 65536x1" in on_vulkan.refusal(*RENDER[:2], "--size", "65536x1", "-o", "a.png")
    assert "none.hdr: cannot read" in on_vulkan.refusal(*RENDER, "--env", "none.hdr", "-o", "a.png")
    assert 'did you mean "aces"' in on_vulkan.refusal(*RENDER, "--tone-map", "ace", "-o", "a.png")
    identity()
    assert "after-ao" in on_vulkan.refusal(*RENDER, "--pass", "early=m.onnx", "-o", "a.png")
    unbound = pass_file('inputs.x = { image = "shine", content = "data" }')
    assert "no image for the input 'shine'" in on_vulkan.refusal(*RENDER, "--pass", unbound, "-o", "a.png")
    assert "needs a Vulkan device" in tensorpass(*RENDER, "-o", "a.png", status=1).stderr
    assert not Path("a.png").exists()


def test_no_file_that_a_scene_is_drawn_from_is_replaced(on_vulkan):
    Path("clip").mkdir()
    for name in ("crate1.png", "room.png", "clip/0.png"):
        Image.new("RGB", (8, 8), "red").save(name)
    write_exr("sky.exr", np.ones((2, 4, 3), np.float32))
    Path("crate.mtl").write_text("newmtl a\nmap_Kd crate1.png\n")
    Path("crate.obj").write_text("mtllib crate.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\n")
    camera = {"position": [0, 1, 3], "rotation": [0, 0, 0, 1], "intrinsics": {"size": [8, 8], "focal": [8, 8]}}
    light = {"format": "tensorpass-light", "version": 1, "ambient": [[1, 1, 1]] * 9, "cameras": [camera]}
    Path("light.json").write_text(json.dumps(light))
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    render = ["render", "crate.obj", "--size=8x8", "--no-shadows"]
    composite = ["composite", "crate.obj", "--light=light.json", "--position=0,0,0", "--height=1"]
    for arguments in (
        [*render, "-o", "depth=new/../crate1.png"],
        [*render, "--frames=2", "-o", "crate%d.png"],
        [*render, "--env=sky.exr", "-o", "sky.exr"],
        [*composite, "--background=room.png", "-o", "crate1.png"],
        [*composite, "--background=clip", "-o", "clip/%d.png"],
        ["fit", "crate.obj", "--photo=room.png", "-o", "crate1.png"],
    ):
        assert "would replace an input" in on_vulkan.refusal(*arguments)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
