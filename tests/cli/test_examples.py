"""The pass files in examples/passes, on their real models."""

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from samples import identity, png, psnr, read_picture

PASSES = ROOT / "examples/passes"


@pytest.fixture
def run_example(tensorpass, data):
    def run(name, *inputs):
        program = tensorpass.using(TENSORPASS_MODEL_DIR=str(data / "models"))
        program("run", PASSES / f"{name}.toml", "-i", *inputs, "-o", "out.png")
        return read_picture("out.png")

    return run


@pytest.fixture
def photo(data):
    return Image.open(data / "photos/astronaut.png").crop((150, 40, 294, 196))


def spheres(data):
    folder = data / "photos/pathtraced-spheres"
    names = {"color": "spp4", "albedo": "albedo", "normal": "normal"}
    return [f"{name}={folder / file}.png" for name, file in names.items()], read_picture(folder / "reference.png")


@pytest.mark.parametrize("backend", ["cpu", "cuda", "cuda-interop", "vulkan"])
def test_the_bare_denoiser_reaches_39_db(on_vulkan, data, backend):
    if backend != "cpu":
        png("in.png")
        if "llvmpipe" in on_vulkan.json("run", identity(), "-i", "in.png", "-o", "out.png")["device"]:
            pytest.skip("there is no GPU")
    inputs, reference = spheres(data)
    on_vulkan("run", data / "models/oidn_rt_ldr_alb_nrm.onnx", "-i", *inputs, "-o", "out.png", "--backend", backend)
    assert psnr(read_picture("out.png")[..., :3], reference[..., :3]) >= 39


@pytest.mark.parametrize("name", ["oidn_rt_ldr_alb_nrm", "oidn_rt_hdr_alb_nrm"])
def test_denoisers(run_example, data, name):
    inputs, reference = spheres(data)
    assert psnr(run_example(name, *inputs)[..., :3], reference[..., :3]) >= 39


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("espcn_x3", 3),
        ("realesr-animevideov3", 4),
        ("span_nomosuni_x2", 2),
        ("sesr_x2_int8_qdq_nhwc", 2),
        ("waifu2x_upresnet10", 2),
    ],
)
def test_upscalers_land_on_the_original(run_example, photo, name, scale):
    photo.resize((photo.width // scale, photo.height // scale), Image.BICUBIC).save("in.png")
    result, original = run_example(name, "in.png"), np.asarray(photo)
    shifted = [np.roll(original, step, axis) for step in (-1, 1) for axis in (0, 1)]
    nearest = np.asarray(Image.open("in.png").resize(photo.size, Image.NEAREST))
    assert psnr(result, original) > max(psnr(nearest, original), *(psnr(result, each) for each in shifted))


@pytest.mark.parametrize("name", ["sci_lowlight", "lytnet_lowlight_nhwc"])
def test_low_light_models_brighten(run_example, photo, name):
    dark = np.asarray(photo) // 8
    Image.fromarray(dark).save("in.png")
    result = run_example(name, "in.png")
    assert result.mean() > 2 * dark.mean() and np.corrcoef(result.ravel(), dark.ravel())[0, 1] > 0.9


def test_the_style_network_uses_the_whole_range(run_example, photo):
    photo.save("in.png")
    result = run_example("style_mosaic", "in.png")
    assert result.std() > 40 and np.isin(result, (0, 255)).mean() < 0.2


def test_a_still_comes_through_the_temporal_filter(run_example, photo):
    photo.save("in.png")
    assert psnr(run_example("temporalfix_gridsample_fp16", "in.png"), np.asarray(photo)) > 40


def test_every_model_has_a_pass_file(data):
    assert {path.stem for path in (data / "models").glob("*.onnx")} <= {path.stem for path in PASSES.glob("*.toml")}
