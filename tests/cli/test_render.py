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
from samples import identity, model, pass_file, psnr, read_picture, upscaler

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


@pytest.mark.parametrize("name", ["builtin:courtyard", "builtin:courtyard:2001", "dutch_ship_medium"])
def test_the_upscaler_beats_bicubic_on_scenes_that_it_was_not_trained_on(on_vulkan, name, request):
    built_in = name.startswith("builtin:")
    render = ["render", name if built_in else request.getfixturevalue("data") / f"scenes/{name}/{name}_1k.gltf"]
    on_vulkan(*render, "--size", "2880x1620", "-o", "samples.npy")
    on_vulkan(*render, "--size", "480x270", "-o", "input.png")
    on_vulkan(*render, "--size", "480x270", "--pass", UPSCALER, "-o", "network.png")
    target = srgb(np.load("samples.npy").reshape(540, 3, 960, 3, 3).mean((1, 3))) * 255
    Path("samples.npy").unlink()
    bicubic, bilinear = (
        psnr(np.asarray(Image.open("input.png").resize((960, 540), method)), target)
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
    assert "use .png" in on_vulkan.refusal(*RENDER, "-o", "a.png", "-o", "b.bmp")
    assert "nothing to compare" in on_vulkan.refusal(*RENDER, "-o", "comparison=a.png")
    assert "cannot render 65536x1" in on_vulkan.refusal(*RENDER[:2], "--size", "65536x1", "-o", "a.png")
    identity()
    unbound = pass_file('inputs.x = { image = "shine", content = "data" }')
    assert "no image for the input 'shine'" in on_vulkan.refusal(*RENDER, "--pass", unbound, "-o", "a.png")
    assert "needs a Vulkan device" in tensorpass(*RENDER, "-o", "a.png", status=1).stderr
    assert not Path("a.png").exists()
