"""Runs the built program as a user would."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NO_VULKAN = {"VK_DRIVER_FILES": "/nonexistent.json", "VK_ADD_DRIVER_FILES": ""}


class Program:
    def __init__(self, environment):
        self.path = os.environ.get("TENSORPASS_PROGRAM", ROOT / "build/bin/tensorpass")
        self.environment = environment

    def using(self, **environment):
        return Program(self.environment | environment)

    def __call__(self, *arguments, status=0):
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            env=self.environment,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        """The message of a run that ends with status 2."""
        done = self(*arguments, status=2)
        assert done.stdout == ""
        return done.stderr[done.stderr.index("error: ") :]


@pytest.fixture(scope="session")
def on_vulkan(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("cache"))
    return Program({"TENSORPASS_VALIDATION": "1", **os.environ, "TENSORPASS_CACHE_DIR": cache})


@pytest.fixture(scope="session")
def tensorpass(on_vulkan):
    """With no Vulkan driver, which is far quicker: ONNX Runtime runs the network, and the interpreter the rest."""
    return on_vulkan.using(**NO_VULKAN)


@pytest.fixture(scope="session")
def on_gpu(on_vulkan, tmp_path_factory):
    scene, out = ROOT / "tests/cli/first_baked.glb", tmp_path_factory.mktemp("device") / "out.glb"
    report = on_vulkan.json("bake", scene, "-o", out, "--no-lods", "--textures", "keep", "--no-measure")
    return "llvmpipe" not in report["device"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if "TENSORPASS_TEST_DATA" not in os.environ:
        pytest.skip("TENSORPASS_TEST_DATA is not set")
    return Path(os.environ["TENSORPASS_TEST_DATA"])


@pytest.fixture(scope="session")
def require_backend(on_vulkan):
    """Skips the test unless the back end works here."""
    verdicts = {each["name"]: each for each in json.loads(on_vulkan("doctor", "--json").stdout)["backends"]}

    def require(name):
        if not verdicts[name]["usable"]:
            pytest.skip(f"{name} does not run here: {verdicts[name]['reason'].splitlines()[0]}")

    return require
