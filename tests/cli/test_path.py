"""The path tracer on the Cornell box: against Mitsuba 3, and through a denoiser."""

import importlib.util
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

BOUNCES = 8


@pytest.fixture
def box(data):
    """The sample file's JSON, with a camera whose view the box fills."""
    file = (data / "scenes/CornellBox.glb").read_bytes()
    (size,) = struct.unpack_from("<I", file, 12)
    root = json.loads(file[20 : 20 + size])
    Path("box.bin").write_bytes(file[28 + size :])
    root["buffers"][0]["uri"] = "box.bin"
    root["cameras"] = [{"type": "perspective", "perspective": {"yfov": 0.64, "znear": 1}}]
    root["scenes"][0]["nodes"].append(len(root["nodes"]))
    root["nodes"].append({"camera": 0, "translation": [-278, 273, 800]})
    return root


def trace(tensorpass, box, side, samples, *options):
    """Linear light, from the box's own lamp alone."""
    Path("box.gltf").write_text(json.dumps(box))
    tensorpass(
        *("render", "box.gltf", "--mode", "path", "--size", f"{side}x{side}", "--spp", samples),
        *("--bounces", BOUNCES, "--env-intensity", 0, "-o", "radiance=ours.npy", *options),
    )
    return np.load("ours.npy")[..., :3]


def trace_in_mitsuba(box, side, samples):
    if not importlib.util.find_spec("mitsuba"):
        pytest.skip("Mitsuba is not installed")
    Path("box.gltf").write_text(json.dumps(box))
    # lavapipe brings a recent LLVM. The system's, which Mitsuba would take, may be too old for it.
    library = next(Path(sys.prefix).glob("lib/libLLVM.so*"), None)
    llvm = {"DRJIT_LIBLLVM_PATH": str(library)} if library else {}
    arguments = [ROOT / "tests/cli/mitsuba_reference.py", "box.gltf", side, samples, BOUNCES, "theirs.npy"]
    subprocess.run([sys.executable, *map(str, arguments)], check=True, env=os.environ | llvm, timeout=300)
    return np.load("theirs.npy")


@pytest.fixture
def fast(on_vulkan):
    """Validation takes longer than the samples. The renderer's own tests have it on."""
    return on_vulkan.using(TENSORPASS_VALIDATION="0")


def shrink(picture, side):
    """Many pixels of few samples are quicker on a software device than few of many."""
    factor = len(picture) // side
    return picture.reshape(side, factor, side, factor, 3).mean(axis=(1, 3))


def mean_error(picture, reference):
    """Each pixel against its own brightness, or the lamp would outweigh all the rest."""
    error = np.mean(np.abs(picture - reference).sum(axis=2) / reference.sum(axis=2))
    print(f"mean relative error {error:.2%}")
    return error


def test_the_cornell_box_agrees_with_mitsuba(fast, box):
    # Light that leaks from above the lamp is so noisy that either renderer needs some 16,000 samples for each value.
    ours = shrink(trace(fast, box, 64, 256), 8)
    assert mean_error(ours, trace_in_mitsuba(box, 8, 65536)) < 0.03


def test_a_matte_cornell_box_agrees_with_mitsuba(fast, box):
    # Lambertian surfaces and a lamp with one side need nothing but Mitsuba's own parts.
    for material in box["materials"]:
        material["doubleSided"] = "emissiveFactor" not in material
        material.setdefault("extensions", {})["KHR_materials_specular"] = {"specularFactor": 0}
    assert mean_error(shrink(trace(fast, box, 64, 128), 16), trace_in_mitsuba(box, 16, 4096)) < 0.03


def psnr(picture, reference):
    """As displayed: clipped, and through a gamma of 2.2."""
    shown, expected = (np.clip(light, 0, 1) ** (1 / 2.2) for light in (picture, reference))
    return -10 * np.log10(np.mean((shown - expected) ** 2))


def test_one_sample_gains_ten_decibels_from_the_denoiser(fast, box, data):
    denoising = fast.using(TENSORPASS_MODEL_DIR=str(data / "models"))
    converged = trace(fast, box, 64, 256, "--seed", 1)
    noisy = trace(fast, box, 64, 1)
    clean = trace(denoising, box, 64, 1, "--pass", ROOT / "examples/passes/oidn_rt_hdr_alb_nrm.toml")
    print(f"{psnr(noisy, converged):.1f} dB becomes {psnr(clean, converged):.1f} dB")
    assert psnr(clean, converged) >= psnr(noisy, converged) + 10
