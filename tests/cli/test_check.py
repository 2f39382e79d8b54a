"""`tensorpass check` finds planted faults at their nodes, and `--fix` mends those of precision."""

import codecs
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from samples import model, noise, png, read_tensor, write_exr

DATA = '[inputs.x]\ncontent = "data"\n'


def network(*nodes, **constants):
    """Each node is "name = Operator input...", and the last gives the output."""
    made = []
    for text in nodes:
        name, _, operator, *inputs = text.split()
        made.append(helper.make_node(operator, inputs, ["y" if text is nodes[-1] else name], name))
    tensors = [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, "h", "w"]) for name in "xy")
    graph = helper.make_graph(made, "m", [x], [y], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "m.onnx")
    Path("p.toml").write_text(f'model = "m.onnx"\n{DATA}')


def spread(gain):
    """A 1x1 convolution from three channels to the first three of eight."""
    return np.eye(8, 3)[..., None, None] * gain


def gather(gain):
    return np.eye(3, 8)[..., None, None] * gain


def picture(odd=None):
    """Values of 0.5 to 1, with `odd` in the green of pixel (5, 3)."""
    pixels = noise(6, 9, 3) / 2 + 0.5
    if odd is not None:
        pixels[3, 5, 1] = odd
    return write_exr("in.exr", pixels)


def check(program, *arguments, status=1, path="p.toml"):
    return json.loads(program("check", path, "--json", *arguments, status=status).stdout)


def only_fault(report):
    (fault,) = report["faults"]
    assert not report["ok"]
    return fault["kind"], fault["node"], fault["channel"], fault["x"], fault["y"]


def overflowing():
    nodes = ["first = Conv x a", "large = Conv first b", "relu = Relu large", "small = Conv relu c", "end = Abs small"]
    network(*nodes, a=spread(1), b=np.eye(8)[..., None, None] * 2000, c=gather(1 / 2048))


@pytest.fixture(params=["vulkan", "cuda", "cuda-interop"])
def backend(request, require_backend):
    require_backend(request.param)
    return ["--backend", request.param]


def test_a_log_of_a_negative_value_is_found_inside_its_fused_kernel(on_vulkan, backend):
    # A ReLU turns the NaN into 0 on most devices, so nothing that the plan stores need show it.
    network("in = Conv x a", "log = Log in", "relu = Relu log", "out = Conv relu b", a=spread(1) + 0.01, b=gather(1))
    report = check(on_vulkan, "-i", picture(-0.5), *backend)
    assert only_fault(report) == ("nan", "log", 1, 5, 3)
    assert {layer["name"]: layer["stored_at"] for layer in report["layers"]}["log"] == "relu"
    assert check(on_vulkan, "-i", picture(), *backend, status=0)["faults"] == []


def test_a_log_is_found_without_vulkan_too(tensorpass):
    network("log = Log x", "twice = Add log log")
    done = tensorpass("check", "p.toml", "-i", picture(-1), status=1)
    assert "node 'log' gives NaN in channel 1, at pixel (5, 3) of 9x6\n  its input runs from -1 to" in done.stdout
    assert "overflow in fp16 is not looked for" in done.stderr
    assert only_fault(check(tensorpass, "-i", picture(0)))[:2] == ("infinity", "log")
    assert only_fault(check(tensorpass, "-i", picture(np.nan))) == ("nan", "x", 1, 5, 3)


def test_nans_that_the_network_means_to_discard_are_no_fault(tensorpass):
    nodes = ["log = Log x", "is = Greater x zero", "safe = Where is log zero", "masked = Add safe mask"]
    network(*nodes, "end = Exp masked", zero=0, mask=np.reshape([0, 0, -np.inf], (3, 1, 1)))
    layers = {layer["name"]: layer for layer in check(tensorpass, "-i", picture(-1), status=0)["layers"]}
    assert (layers["log"]["nans"], layers["masked"]["infinities"]) == (1, 54)


def test_an_overflowing_conv_is_blamed_and_fixed(on_vulkan, backend):
    overflowing()
    report = check(on_vulkan, "-i", picture(100), "--fix", *backend, status=0)
    assert only_fault(report) == ("overflow", "large", 1, 5, 3)
    assert {layer["name"]: layer["max"] for layer in report["layers"]}["large"] == 200000
    assert report["outputs"][0]["lost"] > 0 and report["outputs"][0]["error"] is None
    assert report["fix"]["nodes"] == tomllib.loads(Path("p.toml").read_text())["fp32_nodes"]
    assert {"relu", "small"} <= set(report["fix"]["nodes"]) <= {"large", "relu", "small"}
    on_vulkan("run", "p.toml", "-i", "in.exr", "-o", "out.npy", *backend)
    assert_allclose(read_tensor("out.npy")[3, 5, 1], 100 * 2000 / 2048, rtol=2e-3)


def test_a_divisor_that_fp16_rounds_to_zero_is_blamed_on_its_division(on_vulkan):
    network(
        "tiny = Conv x a",
        "pass = Conv tiny b",
        "div = Div one pass",
        "end = Neg div",
        a=spread(1e-4),
        b=gather(1),
        one=1e-6,
    )
    assert only_fault(check(on_vulkan, "-i", picture(1e-5))) == ("infinity", "div", 1, 5, 3)


def test_drift_is_found_where_it_starts(on_vulkan):
    nodes = ["up = Conv x a bias", "down = Conv up b unbias", "again = Conv down c", "end = Conv again d"]
    same = np.eye(8)[..., None, None]
    network(*nodes, a=spread(1), bias=[500] * 8, b=same, unbias=[-500] * 8, c=same, d=gather(1))
    report = check(on_vulkan, "-i", picture())
    assert only_fault(report)[:2] == ("drift", "down")
    errors = {layer["name"]: layer["error"] for layer in report["layers"]}
    assert errors["up"] < 1e-3 and 0.05 < errors["down"] < 0.13  # halves near 500 are a quarter apart
    check(on_vulkan, "-i", "in.exr", "--tolerance", 20, status=0)
    assert check(on_vulkan, "-i", "in.exr", "--fix", status=0)["fix"]["nodes"] == ["up", "down"]


NOTES = '# fp32_nodes = ["no"] ü\nmodel = "m.onnx" # [one]\n'
EDITS = {
    "none": (NOTES, NOTES + "fp32_nodes = [NEW]\n"),
    "empty": ("'FP32_nodes' = []\n" + NOTES, "'FP32_nodes' = [NEW]\n" + NOTES),
    "text": (NOTES + "fp32_nodes = 'end' # why\n", NOTES + "fp32_nodes = ['end', NEW] # why\n"),
    "lines": (NOTES + 'fp32_nodes = [\n  "end" # ]\n]\n', NOTES + 'fp32_nodes = [\n  "end", # ]\n  NEW,\n]\n'),
}
FORMS = {
    "none": (codecs.BOM_UTF8, "utf-8", "\r\n"),
    "empty": (b"", "utf-8", "\n"),
    "text": (codecs.BOM_UTF16_BE, "utf-16-be", "\n"),
    "lines": (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
}


@pytest.mark.parametrize("kind", EDITS)
def test_a_fix_changes_nothing_else_in_the_file(on_vulkan, kind):
    overflowing()
    mark, encoding, line_end = FORMS[kind]
    before, after = (mark + f"{text}\n{DATA}".replace("\n", line_end).encode(encoding) for text in EDITS[kind])
    Path("real.toml").write_bytes(before)
    Path("link.toml").symlink_to("real.toml")
    nodes = check(on_vulkan, "-i", picture(100), "--fix", status=0, path="link.toml")["fix"]["nodes"]
    names = (f",{line_end}  " if kind == "lines" else ", ").join(f'"{name}"' for name in nodes)
    assert Path("real.toml").read_bytes() == after.replace("NEW".encode(encoding), names.encode(encoding))


def test_a_bare_model_gets_a_pass_file_and_none_is_replaced(on_vulkan):
    overflowing()
    np.save("x.npy", np.full((1, 3, 6, 9), 100, np.float32))
    assert "wrote m.toml" in on_vulkan("check", "m.onnx", "-i", "x.npy", "--fix").stdout
    assert "image" in tomllib.loads(Path("m.toml").read_text())["inputs"]["x"]
    on_vulkan("check", "m.toml", "-i", "x.npy")
    assert "m.toml: the fix would replace" in on_vulkan.refusal("check", "m.onnx", "-i", "x.npy", "--fix")


def test_a_fault_that_fp32_has_too_is_not_fixed(on_vulkan):
    network("log = Log x")
    before = Path("p.toml").read_text()
    assert "no fix" in on_vulkan("check", "p.toml", "-i", picture(-1), "--fix", status=1).stdout
    assert Path("p.toml").read_text() == before


def test_history_is_checked_and_the_frame_is_named(on_vulkan):
    model("(float[1,3,h,w] x, float[1,3,h,w] last) => (float[1,3,h,w] y)", "d = Sub(x, last) y = Sqrt(d)")
    Path("p.toml").write_text(f'model = "m.onnx"\n{DATA}[inputs.last]\nhistory = "y"\n')
    report = check(on_vulkan, "-i", picture())
    assert (report["frame"], only_fault(report)[0]) == (1, "nan")


def test_every_layout_of_a_real_network_reads_back_right(on_vulkan):
    shutil.copy(ROOT / "examples/upscaler/upscaler.onnx", "m.onnx")
    png("in.png", 11, 13)
    layers = check(on_vulkan, "-i", "in.png", status=0, path="m.onnx")["layers"]
    halves = [layer["error"] for layer in layers if layer["stored_as"] == "fp16"]
    assert len(halves) > 8 and min(halves) > 0 and max(halves) < 0.01
