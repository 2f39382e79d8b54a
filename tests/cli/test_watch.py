"""What `run` and `render` say of NaNs and infinities, and what they make of them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import identity, model, pass_file, read_tensor, write_exr

DATA = '[inputs.x]\nimage = "color"\ncontent = "data"\n'


@pytest.fixture(params=["vulkan", "cuda", "cuda-interop", "cpu", "no device"])
def run(request, on_vulkan, tensorpass, require_backend):
    if request.param == "no device":
        return lambda *arguments: tensorpass("run", *arguments)
    require_backend(request.param)
    return lambda *arguments: on_vulkan("run", *arguments, "--backend", request.param)


def read_exr(tensorpass, path):
    identity(path="same/m.onnx", metadata='inputs.x.content = "data"')
    tensorpass.using(TENSORPASS_NO_SANITIZE="1")("run", "same/m.onnx", "-i", path, "-o", "same.npy")
    return read_tensor("same.npy")


def box_with_history():
    """Three frames of 0.5, with a bright corner, and +Inf at (5, 7) in the first."""
    box = ",".join(["0.111111111"] * 27)
    signature = f"(float[1,3,h,w] x, float[1,3,h,w] last) => (float[1,3,h,w] y) <float[3,1,3,3] w = {{{box}}}"
    body = "b = Conv<group=3, pads=[1,1,1,1]>(x, w) s = Add(b, last) y = Mul(s, half)"
    model(signature + ", float half = {0.5}>", body)
    Path("in").mkdir()
    for index in range(3):
        frame = np.full((16, 16, 3), 0.5, np.float32)
        frame[12:, 12:] = 1000
        frame[7, 5] = np.inf if index == 0 else 0.5
        write_exr(f"in/{index}.exr", frame)
    return [pass_file(f'{DATA}[inputs.last]\nhistory = "y"'), "-i", "in/", "-o", "out/"]


def test_one_bad_pixel_is_reported_and_neither_spreads_nor_lives_on(run, tensorpass):
    done = run(*box_with_history(), "--json")
    assert "warning: input 'color' has a NaN or an infinity at pixel (5, 7) of frame 0" in done.stderr
    first = {"port": "color", "direction": "input", "frame": 0, "x": 5, "y": 7, "frames": 1, "count": 1}
    assert json.loads(done.stdout)["non_finite"] == [first]
    last = read_exr(tensorpass, "out/2.exr")
    assert_allclose(last[14, 14], 875, rtol=2e-3)
    assert_allclose(last[7, 5], 0.4375 - 0.5 / 9 / 8, atol=1e-3)
    assert_allclose(last[7, 7], 0.4375, atol=1e-3)


def test_without_sanitising_it_does_both(on_vulkan):
    unsafe = on_vulkan.using(TENSORPASS_NO_SANITIZE="1")
    seen = {each["port"]: each for each in unsafe.json("run", *box_with_history(), "--backend", "vulkan")["non_finite"]}
    assert {key: seen["y"][key] for key in ("x", "y", "frames", "count")} == {"x": 4, "y": 6, "frames": 3, "count": 27}
    assert seen["history of y"]["count"] == 81


def test_a_networks_own_nan_is_kept_out_of_history_but_not_out_of_a_raw_tensor(run, tensorpass):
    model("(float[1,3,h,w] x, float[1,3,h,w] last) => (float[1,3,h,w] y)", "r = Sqrt(x) y = Add(r, last)")
    Path("in").mkdir()
    for index, value in enumerate([-1, 4]):
        write_exr(f"in/{index}.exr", np.float32([[[9, value, 9]]]))
    path = pass_file(f'{DATA}[inputs.last]\nhistory = "y"')
    seen = json.loads(run(path, "-i", "in/", "-o", "out/", "--json").stdout)["non_finite"]
    assert [(each["port"], each["frame"], each["count"]) for each in seen] == [("y", 0, 1), ("history of y", 0, 1)]
    assert_allclose([read_exr(tensorpass, f"out/{i}.exr").ravel() for i in (0, 1)], [[3, 0, 3], [6, 2, 6]], rtol=1e-6)
    run(path, "-i", "in/0.exr", "-o", "raw.npy")
    assert_allclose(np.load("raw.npy").ravel(), [3, np.nan, 3], rtol=1e-6)


def test_a_final_power_may_pass_the_range_of_fp16(on_vulkan):
    ones = ",".join(["1"] * 27 * 3)
    signature = f"(float[1,3,h,w] x) => (float[1,3,h,w] y) <float[3,3,3,3] w = {{{ones}}}, float p = {{4}}>"
    model(signature, "c = Conv<pads=[1,1,1,1]>(x, w) y = Pow(c, p)")
    np.save("x.npy", np.ones((1, 3, 4, 4), np.float32))
    assert not on_vulkan.json("run", "m.onnx", "-i", "x.npy", "-o", "y.npy", "--backend", "vulkan")["non_finite"]
    assert_allclose(np.load("y.npy").max(), 27**4, rtol=1e-5)


def test_render_reports_a_passs_nans(on_vulkan):
    model("(float[1,3,h,w] x) => (float[1,3,h,w] y) <float two = {2}>", "n = Sub(x, two) y = Sqrt(n)")
    Path("t.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    done = on_vulkan("render", "t.obj", "--pass", "m.onnx", "--size", "8x4", "--frames", 2, "-o", "f.png", "--json")
    (seen,) = json.loads(done.stdout)["passes"][0]["non_finite"]
    assert (seen["direction"], seen["frames"], seen["count"]) == ("output", 2, 64)
    assert "warning: m.onnx: output 'y' has a NaN" in done.stderr
