"""The package under test, with Vulkan's validation on and a cache of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
UPSCALER = ROOT / "examples/upscaler/upscaler.onnx"
NO_VULKAN = {"VK_DRIVER_FILES": "/nonexistent.json", "VK_ADD_DRIVER_FILES": "", "TENSORPASS_VALIDATION": "0"}

os.environ.setdefault("TENSORPASS_VALIDATION", "1")
CACHE = tempfile.TemporaryDirectory()
os.environ["TENSORPASS_CACHE_DIR"] = CACHE.name


def random_image(height, width, channels=3, seed=0):
    return np.random.default_rng(seed).random((height, width, channels), np.float32)


def to_srgb(linear):
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 1e-9) ** (1 / 2.4) - 0.055)


def to_linear(srgb):
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


def run_python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request, torch):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def bridged(torch_device, monkeypatch):
    """A device whose tensors take the way that CUDA's do: for the CPU, that is the same but for the stream."""
    from tensorpass import _arrays

    monkeypatch.setitem(_arrays.BRIDGES, "cpu", "cpu")
    return torch_device
