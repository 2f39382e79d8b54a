"""Each way of getting the library builds examples/host outside the checkout, and runs a network."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, UPSCALER, run, setting, settings_for_the_cache

VULKAN_PREFIX = Path(setting("TENSORPASS_VULKAN_INCLUDE_DIR")).parent
# Every Linux system has these.
C_LIBRARY = re.compile(r"lib(c|m|dl|pthread|rt)\.so|ld-linux")


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples/host", tmp_path / "engine")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Moved after it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "second")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if "CONDA_PREFIX" not in os.environ:
        pytest.skip("a bundle is made from the environment of ./dev")
    folder = tmp_path_factory.mktemp("bundle")
    run(ROOT / "tools/bundle.sh", "--build", BUILD, "--no-onnxruntime", "--output", folder / "b.tgz", "host")
    run("tar", "-xf", "b.tgz", cwd=folder)
    return folder / "tensorpass"


def build(project, prefixes, *options):
    path = ";".join(map(str, [*prefixes, VULKAN_PREFIX]))
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={path}", *options)
    run("cmake", "--build", project / "build")
    return project / "build/host"


def libraries_of(path):
    return [Path(found).resolve() for found in re.findall(r"=> (/.*) \(0x", run("ldd", path))]


def links_library_in(program, folder):
    return [path.is_relative_to(folder) for path in libraries_of(program) if "libtensorpass" in path.name] == [True]


def test_find_package(installed, project, check_host):
    program = build(project, [installed])
    assert links_library_in(program, installed)
    check_host(program)


def test_pkg_config(installed, project, check_host):
    folders = [next(installed.rglob("pkgconfig")), VULKAN_PREFIX / "lib/pkgconfig"]
    environment = os.environ | {"PKG_CONFIG_PATH": os.pathsep.join(map(str, folders))}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "tensorpass", "vulkan", env=environment))
    search = [f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L")]
    run(setting("CMAKE_C_COMPILER"), "main.c", "engine.c", *flags, *search, "-o", "host", cwd=project)
    assert links_library_in(project / "host", installed)
    check_host(project / "host")


def test_the_installed_program_runs(installed):
    assert links_library_in(installed / "bin/tensorpass", installed)
    assert "conv 3x3" in run(installed / "bin/tensorpass", "inspect", UPSCALER)


def test_the_bundle(bundle, check_host):
    program = build(bundle / "examples/host", [bundle])
    assert links_library_in(program, bundle)
    check_host(program, model=bundle / "examples/upscaler/upscaler.onnx")


def test_the_core_is_under_20_mb_with_all_that_vulkan_needs(bundle):
    core = bundle / "lib/libtensorpass.so"
    needed = [path for path in libraries_of(core) if not C_LIBRARY.match(path.name)]
    assert any("glslang" in path.name for path in needed)
    assert all(path.is_relative_to(bundle) for path in needed)
    total = sum(path.stat().st_size for path in [core, *needed])
    print(f"{total / 1e6:.1f} MB")
    assert total < 20e6


def test_fetch_content(project, origin, check_host):
    recipe = re.search(r"```cmake\n(include\(FetchContent\).*?)```", (ROOT / "docs/building.md").read_text(), re.S)[1]
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("find_package(Vulkan", recipe + "find_package(Vulkan"))

    fetched = project / "build/_deps"
    settings = settings_for_the_cache(fetched / "tensorpass-src", fetched / "tensorpass-build")
    settings |= {name: setting(name) for name in ("CMAKE_CXX_COMPILER", "CMAKE_BUILD_TYPE", "CMAKE_CXX_FLAGS")}
    options = [f"-D{name}={value}" for name, value in settings.items()]
    program = build(project, setting("CMAKE_PREFIX_PATH").split(";"), f"-DTENSORPASS_URL={origin.as_uri()}", *options)
    assert links_library_in(program, fetched)
    check_host(program)

    cache = (project / "build/CMakeCache.txt").read_text()
    assert not re.findall(r"^\w*(?:PNG|OpenEXR|CLI11|glm|GTest|VMA|glfw|draco|Python)\w*:", cache, re.M)
    assert [path.name for path in (fetched / "tensorpass-build").iterdir() if path.name in ("kit", "apps")] == []
