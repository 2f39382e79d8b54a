"""The build under test, and running examples/host as a user would."""

import os
import re
import shutil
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


def settings_for_the_cache(copy, copy_build):
    """With these CMake variables, the compiler cache has every object of a copy of the sources already."""
    names = [f"CMAKE_CXX_FLAGS_{setting('CMAKE_BUILD_TYPE').upper()}", "TENSORPASS_WARNINGS_AS_ERRORS"]
    settings = {name: setting(name) for name in names}
    settings["CMAKE_UNITY_BUILD"] = setting("CMAKE_UNITY_BUILD") or "OFF"
    settings["CMAKE_UNITY_BUILD_BATCH_SIZE"] = setting("CMAKE_UNITY_BUILD_BATCH_SIZE") or "8"
    launcher = ["bash", Path(__file__).with_name("as_checkout.sh"), copy, copy_build, ROOT, BUILD]
    launcher += [setting("CMAKE_CXX_COMPILER_LAUNCHER")]
    return settings | {"CMAKE_CXX_COMPILER_LAUNCHER": ";".join(map(str, launcher))}


@pytest.fixture(scope="session")
def origin(tmp_path_factory):
    """A git repository of the checkout's files as they are now."""
    if not (ROOT / ".git").exists():
        pytest.skip("the sources are not a git checkout")
    folder = tmp_path_factory.mktemp("origin")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", "--all", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "All", cwd=folder)
    return folder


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
