"""pip installs the package from a git URL, and from the wheel which that builds, and each runs a network."""

import os
import re
import shutil
import sys
import zipfile

import numpy as np
import onnxruntime
import pytest
from conftest import UPSCALER, run, setting, settings_for_the_cache
from PIL import Image

# What a machine has without the project: no compiler, library or driver of its environment.
BARE = {"PATH": "/usr/bin:/bin", "VK_DRIVER_FILES": "/nonexistent.json"}
SYSTEM = re.compile(r"lib(c|m|dl|pthread|rt|gcc_s)\.so|ld-linux")

SCRIPT = """
import sys, tensorpass
tensorpass.write_image("api.png", tensorpass.load(sys.argv[1]).run(tensorpass.read_image("in.png")))
print(tensorpass.__file__)
"""


def make_environment(folder, *pip_arguments):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    project = os.environ.get("CONDA_PREFIX", sys.prefix)
    environment = {name: value for name, value in os.environ.items() if project not in value and "CONDA" not in name}
    environment = {name: value for name, value in environment.items() if not name.startswith("PIXI_")}
    environment["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if ".pixi/envs" not in each)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-compile", *pip_arguments, cwd=folder, env=environment)
    return folder


@pytest.fixture(scope="module")
def from_git(origin, tmp_path_factory):
    """The URL names a commit, so pip keeps the wheel in its cache."""
    if "CONDA_PREFIX" not in os.environ or not setting("CMAKE_CXX_COMPILER_LAUNCHER"):
        pytest.skip("without the compiler cache of ./dev, building the wheel takes too long")
    folder = tmp_path_factory.mktemp("wheel")
    settings = settings_for_the_cache("..", ".")
    settings["CMAKE_CXX_COMPILER_LAUNCHER"] = re.sub(
        r"[^;]+$", lambda found: shutil.which(found[0]), settings["CMAKE_CXX_COMPILER_LAUNCHER"]
    )
    options = ["-Cbuild-dir=build", *(f"-Ccmake.define.{name}={value}" for name, value in settings.items())]
    url = f"git+{origin.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=origin).strip()}"
    return make_environment(folder / "first", "--cache-dir", folder / "cache", *options, url)


@pytest.fixture(scope="module")
def wheel(from_git):
    return next((from_git.parent / "cache").rglob("tensorpass-*.whl"))


@pytest.fixture(scope="module")
def from_wheel(wheel, from_git):
    return make_environment(from_git.parent / "second ü", "--cache-dir", from_git.parent / "cache", wheel)


@pytest.mark.parametrize(("source", "vulkan"), [("from_git", False), ("from_wheel", True)])
def test_the_package_and_the_command_run_a_network(source, vulkan, request, tmp_path):
    folder = request.getfixturevalue(source)
    picture = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(picture).save(tmp_path / "in.png")
    model = shutil.copy(UPSCALER, tmp_path)
    environment = BARE | {"TENSORPASS_CACHE_DIR": str(tmp_path / "cache")}
    assert run(folder / "bin/python", "-c", SCRIPT, model, cwd=tmp_path, env=environment).startswith(str(folder))
    if vulkan:
        del environment["VK_DRIVER_FILES"]
        environment |= {name: value for name, value in os.environ.items() if name.startswith("VK_")}
    command = ["run", model, "-i", "in.png", "-o", "command.png", "--backend", "vulkan" if vulkan else "cpu"]
    run(folder / "bin/tensorpass", *command, cwd=tmp_path, env=environment)

    tensor = picture.transpose(2, 0, 1)[None].astype(np.float32) / 255
    expected = onnxruntime.InferenceSession(UPSCALER).run(None, {"color": tensor})[0][0].transpose(1, 2, 0) * 255
    for name in ("api.png", "command.png"):
        assert np.abs(np.asarray(Image.open(tmp_path / name)) - expected).max() < 1.5


def test_the_wheel_is_typed_and_under_40_mb(wheel):
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")
    assert wheel.stat().st_size < 40e6
    expected = ["py.typed", "_native.pyi", "lib/libtensorpass_viewer.so", "licenses/onnxruntime-cpp/NOTICE"]
    assert {f"tensorpass/{name}" for name in expected} <= set(zipfile.ZipFile(wheel).namelist())


def test_its_code_needs_only_itself_and_the_c_library(from_wheel):
    package = next(from_wheel.glob("lib/python*/site-packages/tensorpass"))
    own = {path.name for path in (package / "lib").iterdir()}
    for path in [*package.glob("*.so"), *package.glob("bin/*"), *package.glob("lib/*")]:
        dynamic = run("readelf", "--dynamic", path)
        assert all(name in own or SYSTEM.match(name) for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)), path
        assert all(each.startswith("$ORIGIN") for each in re.search(r"R(?:UN)?PATH.*\[(.*)\]", dynamic)[1].split(":"))
        assert not re.findall(r" (?!tensorpass)\S+@+(?:GLIBCXX|CXXABI)", run("nm", "--dynamic", path)), path
        assert not re.findall(r"undefined symbol: (?!_?Py)\S+", run("sh", "-c", 'ldd -r "$0" 2>&1', path, env=BARE))
