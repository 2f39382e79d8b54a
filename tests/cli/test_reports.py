"""`tensorpass inspect` and `tensorpass bench`, and the scripts in bench/."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from samples import identity, model


def convolution():
    """One 3x3 layer from 3 channels to 12, then a pixel shuffle."""
    return model(
        f"(float[1,3,h,w] x) => (float[1,3,h,w] y) <float[12,3,3,3] k = {{{'0.1,' * 323}0.2}}>",
        '[layer] a = Conv<pads=[1,1,1,1]>(x, k) b = Relu(a) y = DepthToSpace<blocksize=2, mode="CRD">(b)',
    )


FLOPS_AT_20X10 = 2 * 20 * 10 * 12 * 3 * 9


@pytest.mark.parametrize("backend", ["cuda", "vulkan"])
def test_inspect_shows_inferred_shapes_and_the_fused_plan(tensorpass, backend):
    arguments = ["inspect", convolution(), "--size", "20x10", "--backend", backend]
    report = tensorpass.json(*arguments)
    assert (report["outputs"][0]["width"], report["outputs"][0]["height"]) == (40, 20)
    assert report["plan"]["flops"] == FLOPS_AT_20X10
    assert [launch["label"] for launch in report["plan"]["launches"] if launch["flops"]] == ["layer"]
    text = tensorpass(*arguments).stdout
    assert "40x20" in text and f"arena {report['plan']['arena_bytes']} bytes" in text


@pytest.mark.parametrize("size", ["0x4", "12", "4x-1", "4x4x4", "99999999999x1"])
def test_a_bad_size_is_refused(tensorpass, size):
    assert "WIDTHxHEIGHT" in tensorpass.refusal("inspect", identity(), "--size", size)


def test_usage(tensorpass):
    assert "inspect" in tensorpass("--help").stdout
    assert "inspect" in tensorpass(status=2).stderr
    assert "'rnu' is not a command" in tensorpass.refusal("rnu")


def test_bench_times_frames_and_kernels_on_each_back_end(on_vulkan):
    options = (
        "--size 20x10 --frames 3 --backend vulkan --backend cpu --layers --trace t.json --peak-tflops 1 --peak-gbps 1"
    )
    report = on_vulkan.json("bench", convolution(), *options.split())
    vulkan, cpu = report["results"]
    assert (vulkan["backend"], vulkan["splits"], cpu["backend"], cpu["splits"]) == ("vulkan", 0, "cpu", 1)
    assert 0 < vulkan["median_ms"] <= vulkan["p99_ms"] and vulkan["record_ms"] > 0 and cpu["median_ms"] > 0
    assert report["flops"] == sum(layer["flops"] for layer in vulkan["layers"]) == FLOPS_AT_20X10
    for layer in vulkan["layers"]:
        assert layer["roofline_ms"] == pytest.approx(max(layer["flops"] / 1e9, layer["bytes"] / 1e6))
    events = [event for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["tid"] == 1]
    assert [event["dur"] for event in events[1:]] == pytest.approx([layer["ms"] * 1000 for layer in vulkan["layers"]])


def test_bench_reports_the_other_back_ends_when_one_fails(tensorpass):
    done = tensorpass("bench", convolution(), "--size", "8x8", "--backend", "vulkan", "--backend", "cpu", status=1)
    rows = [line.split() for line in done.stdout.splitlines()[2:]]
    assert rows[0] == ["vulkan", "failed"] and rows[1][0] == "cpu" and float(rows[1][1]) > 0


def test_the_benchmark_networks_have_their_published_arithmetic(tensorpass):
    subprocess.run([sys.executable, ROOT / "bench/networks.py", "."], check=True)
    for name, size, gigaflops in [
        ("unet-base", "1920x1088", 524),
        ("unet-small", "1920x1088", 260),
        ("compact-64x16", "1920x1080", 2482),
        ("compact-24x8", "1920x1080", 185),
        ("espcn", "1280x720", 110),
    ]:
        assert round(tensorpass.json("inspect", f"{name}.onnx", "--size", size)["plan"]["flops"] / 1e9) == gigaflops


def test_the_benchmark_script_writes_its_table_and_reports_a_failed_column(on_vulkan):
    program = on_vulkan.using(TENSORPASS_CUDA_LIBRARY="/nonexistent.so")
    options = f"--networks espcn --columns vulkan cuda --size 16x8 --frames 2 --output . --program {program.path}"
    command = [sys.executable, ROOT / "bench/run.py", *options.split()]
    done = subprocess.run(command, capture_output=True, text=True, env=program.environment)
    assert done.returncode == 1 and "espcn on cuda" in done.stderr
    median = json.loads(Path("results.json").read_text())["networks"][0]["columns"]["vulkan"]["median_ms"]
    assert done.stdout == Path("results.md").read_text()
    assert f"| {median:.3f} (" in done.stdout and "| failed |" in done.stdout


@pytest.mark.parametrize("order", ["0,1,2,3", "0,1,3,2"])
def test_an_axis_of_all_the_pixels_fits_a_launch(tensorpass, order):
    signature = "(float[1,4,h,w] x) => (float[1,1,a,b] y) <int64[4] tokens = {1,1,4,-1}, int64[4] many = {1,1,8,1}>"
    body = f"a = Reshape(x, tokens) b = Tile(a, many) y = Transpose<perm=[{order}]>(b)"
    Path("p.toml").write_text(f'model = "{model(signature, body)}"\noutputs.y.buffer = "y"')
    assert 3840 * 2160 in tensorpass.json("inspect", "p.toml", "--size", "3840x2160")["outputs"][0]["shape"]
