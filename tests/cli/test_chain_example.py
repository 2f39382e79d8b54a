"""examples/chain: two networks, a CUDA kernel and a cuSOLVER callback, against ONNX Runtime and NumPy."""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from conftest import ROOT
from samples import noise

SIZES = [(64, 96)] * 4 + [(37, 53)] * 3 + [(1080, 1920)] * 3 + [(1, 1)] + [(64, 96)] * 2


@pytest.fixture(autouse=True)
def example(in_empty_folder):
    shutil.copytree(ROOT / "examples/chain", ".", dirs_exist_ok=True)
    runpy.run_path("make_networks.py", run_name="__main__")


def infer(path, **pictures):
    feeds = {name: picture.transpose(2, 0, 1)[None].astype(np.float32) for name, picture in pictures.items()}
    return onnxruntime.InferenceSession(path).run(None, feeds)[0][0].transpose(1, 2, 0).astype(np.float64)


def reference(color, albedo, normal, motion, last):
    height, width = color.shape[:2]
    even = [(0, height % 2), (0, width % 2), (0, 0)]
    guides = infer("guide.onnx", albedo=np.pad(albedo, even, "edge"), normal=np.pad(normal / 2 + 0.5, even, "edge"))
    guides = guides[:height, :width].reshape(-1, 8)
    light = (color / (albedo + 0.25)).reshape(-1, 3)
    weights = np.linalg.solve(guides.T @ guides / len(guides) + 0.01 * np.eye(8), guides.T @ light / len(guides))
    rows, columns = np.mgrid[:height, :width] + motion[..., 1::-1].transpose(2, 0, 1).astype(int)
    previous = last[rows.clip(0, height - 1), columns.clip(0, width - 1)] if last.shape == color.shape else 0 * color
    return infer("accumulate.onnx", smooth=(guides @ weights).reshape(color.shape), albedo=albedo, previous=previous)


def test_its_ports_are_a_g_buffer(tensorpass):
    report = tensorpass.json("inspect", "chain.toml")
    assert [port["name"] for port in report["inputs"]] == ["albedo", "normal", "color", "ridge", "motion"]
    assert [port["name"] for port in report["outputs"]] == ["color"]
    assert [stage["kind"] for stage in report["stages"]] == ["network", "CUDA kernel", "callback", "network"]


def test_it_runs_in_one_split_survives_resizes_and_matches_the_reference(on_vulkan, require_backend):
    require_backend("cuda-interop")
    program = Path(on_vulkan.path).with_name("chain_example")
    if not program.exists():
        pytest.skip("chain_example is built only where there is a CUDA toolkit")
    frames = []
    for index, size in enumerate(SIZES):
        color, albedo, normal, motion = (noise(*size, 4, seed=4 * index + each) for each in range(4))
        frames.append({"color": color, "albedo": albedo, "normal": 2 * normal - 1, "motion": np.floor(motion * 7 - 3)})
        for name, pixels in frames[-1].items():
            np.save(f"{index}.{name}.npy", pixels)
    done = subprocess.run(
        [program, "chain.toml", "."], capture_output=True, text=True, env=on_vulkan.environment, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "backend: cuda-interop, splits: 1\n"), done.stderr

    expected = np.zeros(0)
    for index, frame in enumerate(frames):
        expected = reference(**{name: pixels[..., :3] for name, pixels in frame.items()}, last=expected)
        error = np.load(f"{index}.result.npy")[..., :3] - expected
        print(f"frame {index}: {-10 * np.log10(np.mean(error**2)):.1f} dB, largest error {np.abs(error).max():.5f}")
        assert np.abs(error).max() < 0.01 and np.mean(error**2) < 1e-6, f"frame {index}"
