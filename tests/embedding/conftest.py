"""The build under test, and running examples/host as a user would."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENSORPASS_BUILD", ROOT / "build"))
UPSCALER = ROOT / "examples/upscaler/upscaler.onnx"


def setting(name):
    """One of the build's CMake variables."""
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return found[1] if found else ""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="session")
def check_host(tmp_path_factory):
    """Runs a build of examples/host with validation on, and holds its last frame to ONNX Runtime's result."""
    environment = os.environ | {
        "TENSORPASS_CACHE_DIR": str(tmp_path_factory.mktemp("cache")),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
    }

    def check(program, backend="vulkan", model=UPSCALER):
        folder = tmp_path_factory.mktemp("run")
        assert run(program, model, backend, cwd=folder, env=environment) == "", "validation had something to say"
        scene = np.asarray(Image.open(folder / "scene.ppm"), np.float32).transpose(2, 0, 1)[None] / 255
        expected = onnxruntime.InferenceSession(UPSCALER).run(None, {"color": scene})[0][0].transpose(1, 2, 0)
        result = np.asarray(Image.open(folder / "result.ppm"), np.float32)
        assert result.shape == (108, 192, 3)
        assert np.abs(result - expected.clip(0, 1) * 255).max() < 1.5

    return check
