"""`tensorpass compile`, and its packages in the other commands."""

import shutil
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import ROOT
from onnx import helper, numpy_helper
from PIL import Image

STORED = Path(__file__).with_name("first_release.tpk")
NO_NVRTC = {"TENSORPASS_NVRTC_LIBRARY": "no-such-library"}
SPIRV, ELF = b"\x03\x02\x23\x07", b"\x7fELF"

PASS_FILE = """[[stages]]
model = "../models/swap.onnx"
inputs.x = { image = "color", content = "data" }
outputs.y = { image = "color", content = "data" }
[[stages]]
kernel = "halve.comp"
inputs.source = { image = "color", content = "data" }
outputs.result = { image = "color", content = "data" }
"""
KERNEL = """#include "include/gain.glsl"
void pixel(Pass pass, int x, int y) { store(pass.result, x, y, load(pass.source, x, y) * vec4(vec3(kGain), 1)); }
"""


def write_pass(folder):
    """A chain with every kind of file: red and blue swap in a network, and a kernel then halves all."""
    for inner in ("passes/include", "models"):
        (folder / inner).mkdir(parents=True)
    weights = np.zeros((3, 3, 3, 3), np.float32)
    weights[:, :, 1, 1] = np.eye(3)[::-1]
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 3, "h", "w"])] for name in "xy"]
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    graph = helper.make_graph([node], "swap", *ports, [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "models/swap.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    (folder / "passes/include/gain.glsl").write_text("const float kGain = 0.5;\n")
    (folder / "passes/halve.comp").write_text(KERNEL)
    (folder / "passes/pass.toml").write_text(PASS_FILE)
    return folder / "passes/pass.toml"


def entries(path):
    """By the format in docs/packages.md."""
    data, texts, at = Path(path).read_bytes(), [], 16
    assert data[:at] == b"\x89TPK\r\n\x1a\n" + struct.pack("<Q", 1)
    while at < len(data) - 32:
        (size,) = struct.unpack_from("<Q", data, at)
        texts.append(data[at + 8 : at + 8 + size])
        at += 8 + size
    return {name.decode(): contents for name, contents in zip(texts[::2], texts[1::2], strict=True)}


def run_and_check(program, package, *options):
    pixels = np.random.default_rng(0).integers(0, 128, (5, 7, 3), np.uint8) * 2
    Image.fromarray(pixels).save("in.png")
    log = program("run", package, "-i", "in.png", "-o", "out.png", "--verbose", *options).stderr
    assert np.array_equal(np.asarray(Image.open("out.png"))[..., :3], pixels[..., ::-1] // 2)
    return log


@pytest.fixture(scope="module")
def package(tensorpass, tmp_path_factory):
    """Made with no Vulkan driver. The files that it was made from are gone."""
    folder = tmp_path_factory.mktemp("package")
    tensorpass("compile", write_pass(folder / "sources"), "--arch", "SM_90a, 7.5", "-o", folder / "游戏.tpk")
    shutil.rmtree(folder / "sources")
    (folder / "游戏.tpk").chmod(0o444)
    return folder / "游戏.tpk"


def test_it_holds_the_files_and_each_kind_of_kernel(package):
    found = entries(package)
    assert {name for name in found if name.startswith("files/")} == {
        f"files/{name}" for name in ("pass.toml", "halve.comp", "include/gain.glsl", "../models/swap.onnx")
    }
    onnx.checker.check_model(onnx.load_from_string(found["files/../models/swap.onnx"]))
    assert found["architectures"] == b"sm_75,sm_90"
    marks = {
        "spirv": SPIRV,
        "sm_75": ELF,
        "sm_90a": ELF,
        "compute_75": b".target sm_75\n",
        "compute_90": b".target sm_90\n",
    }
    for kind, mark in marks.items():
        kernels = [contents for name, contents in found.items() if name.startswith(kind + "/")]
        assert kernels and all(mark in kernel for kernel in kernels), kind
    assert str(package.parent).encode() not in package.read_bytes()


def test_it_runs_with_no_compiler_and_a_cold_cache(on_vulkan, package, tmp_path):
    shutil.copy(package, "renamed.bin")
    cold = on_vulkan.using(TENSORPASS_CACHE_DIR=str(tmp_path / "cache"), **NO_NVRTC)
    for backend in ("vulkan", "auto"):
        log = run_and_check(cold, "renamed.bin", "--backend", backend)
        assert "compiled 0 of" in log and "to compile" not in log and "warning" not in log


def test_other_commands_take_it(on_vulkan, package):
    assert on_vulkan.json("inspect", package)["plan"]["flops"] == 2 * 81 * 1920 * 1080
    on_vulkan("bench", package, "--size", "8x8", "--frames", "2", "--backend", "vulkan")
    assert "package" in on_vulkan.refusal("inspect", package, "--write-pass", "-")


def test_the_same_pass_gives_the_same_bytes(tensorpass, tmp_path):
    for name in "ab":
        report = tensorpass.using(**NO_NVRTC).json(
            "compile", write_pass(tmp_path / name), "--arch", "vulkan", "-o", name + ".tpk"
        )
        assert report["bytes"] == Path(name + ".tpk").stat().st_size
    tensorpass("compile", "a.tpk", "--arch", "vulkan", "-o", "again.tpk")
    assert Path("a.tpk").read_bytes() == Path("b.tpk").read_bytes() == Path("again.tpk").read_bytes()


def test_a_bare_model_keeps_its_precision(tensorpass, tmp_path):
    write_pass(tmp_path)
    tensorpass("compile", "models/swap.onnx", "--arch", "vulkan", "--precision", "fp32", "-o", "m.tpk")
    shutil.rmtree("models")
    assert tensorpass.json("inspect", "m.tpk")["precision"] == "fp32"


def test_a_model_from_the_shared_folder_is_packed(tensorpass, tmp_path):
    write_pass(tmp_path)
    Path("p.toml").write_text('model = "swap.onnx"\n')
    tensorpass.using(TENSORPASS_MODEL_DIR="models")("compile", "p.toml", "--arch", "vulkan", "-o", "p.tpk")
    shutil.rmtree("models")
    assert tensorpass.json("inspect", "p.tpk")["weights"] == 81


@pytest.mark.parametrize("spelling", ["{}/models/p.toml", "models//p.toml", "./passes/../models/p.toml"])
@pytest.mark.parametrize("model", ["swap.onnx", "{}/models/swap.onnx"])
def test_paths_may_be_spelled_in_any_way(tensorpass, tmp_path, spelling, model):
    write_pass(tmp_path)
    Path("models/p.toml").write_text(f'model = "{model.format(tmp_path)}"\n')
    tensorpass("compile", spelling.format(tmp_path), "--arch", "vulkan", "-o", "p.tpk")
    shutil.rmtree("models")
    assert tensorpass.json("inspect", "p.tpk")["weights"] == 81


def test_a_cuda_kernel_is_packed_for_its_architectures(tensorpass):
    blur = ROOT / "examples/kernels/blur.toml"
    assert "needs architectures" in tensorpass.refusal("compile", blur, "--arch", "vulkan", "-o", "p.tpk")
    tensorpass("compile", blur, "--arch", "sm_120", "-o", "p.tpk")
    assert any(b"user_blur" in contents for name, contents in entries("p.tpk").items() if name.startswith("sm_120/"))


def test_the_first_releases_package_still_runs(on_vulkan):
    """Never make this file again: it stands for those that have shipped."""
    run_and_check(on_vulkan, STORED, "--backend", "vulkan")


def test_damage_is_refused(tensorpass):
    whole = STORED.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 9, 17, len(whole) // 2, len(whole) - 1)
    ]
    for broken in (*flipped, whole[:-1], whole[:20], b"", whole + b"\0", whole.replace(b"\r\n", b"\n")):
        Path("p.tpk").write_bytes(broken)
        assert "p.tpk: the package is damaged" in tensorpass.refusal("inspect", "p.tpk")


def test_faults_leave_no_package(tensorpass, tmp_path):
    upscaler = ROOT / "examples/upscaler/upscaler.onnx"
    for name in ("sm_61", "ampere", "86x"):
        assert f"no architecture '{name}'" in tensorpass.refusal("compile", upscaler, "--arch", name, "-o", "p.tpk")
    assert ".tpk" in tensorpass.refusal("compile", upscaler, "-o", "p.onnx")
    source = write_pass(tmp_path / "sources")
    missing = tensorpass.using(TENSORPASS_CACHE_DIR=str(tmp_path / "sources/cache"), **NO_NVRTC)
    assert "NVRTC could not be loaded" in missing("compile", source, "--arch", "sm_86", "-o", "p.tpk", status=1).stderr
    source.with_name("include").joinpath("gain.glsl").write_text("\nconst float kGain = oops;\n")
    assert "gain.glsl:2" in tensorpass.refusal("compile", source, "--arch", "vulkan", "-o", "p.tpk")
    assert [path.name for path in tmp_path.iterdir()] == ["sources"]
