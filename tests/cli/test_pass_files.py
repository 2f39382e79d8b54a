"""Pass files as people write and save them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import identity, model, pass_file, png, read_tensor

CLEAN = """# Größe 大小 🙂
version = 1
model = "nets/up.onnx"
[inputs.x]
channels = "bgr"
transfer = "srgb"
scale = 255
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("nets/", ".\\nets\\").encode(),
        CLEAN.replace("nets/", "nets\\\\").encode(),
        CLEAN.replace('"nets/up.onnx"', "'nets\\up.onnx'").encode(),
        CLEAN.replace("up.onnx", "\\u0075p.onnx").encode(),
        CLEAN.replace("srgb", "sRGB")
        .replace("bgr", "BGR")
        .replace("scale", "Scale")
        .replace("inputs", "INPUTS")
        .encode(),
    ],
    ids=["bom", "utf16le", "utf16be", "crlf", "cr", "backslash", "doubled", "literal", "escape", "case"],
)
def test_a_file_reads_the_same_however_it_was_saved(tensorpass, saved):
    identity(path="nets/up.onnx")
    samples = png("in.png")
    Path("P.TOML").write_bytes(saved)
    tensorpass("run", "P.TOML", "-i", "in.png", "-o", "out.npy")
    assert_allclose(read_tensor("out.npy"), samples[..., ::-1], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('[inputs.x]\ntranfser = "pu"', 3, ["unknown key 'tranfser'", 'did you mean "transfer"']),
        ("[input.x]", 2, ['did you mean "inputs"']),
        ('[inputs.x]\n\ntransfer = "gamma"', 4, ['"gamma"', '"linear", "srgb"']),
        ("[inputs.colour]", 2, ["no input 'colour'", '"x"']),
        ('[outputs.y]\nsource = "z"', 3, ["no input image is called 'z'"]),
        ('[inputs.x]\nchannels = "rg"', 2, ["has 3 channels, and its binding has 2"]),
        ('[inputs.x]\nchannels = "rrb"', 3, ["each at most once"]),
        ('[inputs.x]\nimage = ["a", "b"]', 2, ["has 3 channels"]),
        ("[inputs.x]\nscale = [1, 2]", 3, ["must have 1 or 3"]),
        ("[inputs.x]\nscale = 0", 3, ["cannot be 0"]),
        ("[inputs.x]\nscale = nan", 3, ["finite number"]),
        ("[inputs.x]\nscale = 1\nScale = 2", 4, ["given twice"]),
        ("[inputs.x]\nzoom = 2", 2, ["none gives the frame its size"]),
        ("[inputs.x]\ndepth = { near = 1 }", 3, ["'limit'"]),
        ('[outputs.y]\nalpha = "no"', 3, ["true or false"]),
        ("[frame]\nmultiple = 0", 3, ["whole number from 1"]),
        ("inputs = 3", 2, ["must be a table"]),
        ("version = 2\nchain = []", 2, ["version 2", "upgrade"]),
        ("[inputs.x\n", 2, ["not TOML"]),
    ],
)
def test_a_mistake_is_refused_with_its_line(tensorpass, text, line, words):
    identity()
    message = tensorpass.refusal("inspect", pass_file(text))
    assert message.startswith(f"error: p.toml:{line}: ")
    assert all(word in message for word in words), message


def test_a_model_is_found_beside_its_pass_file_or_in_the_model_folder(tensorpass):
    identity(path="nets/m.onnx")
    assert "p.toml:1: there is no model at m.onnx" in tensorpass.refusal("inspect", pass_file(""))
    assert tensorpass.using(TENSORPASS_MODEL_DIR="nets").json("inspect", "p.toml")["model"] == "nets/m.onnx"
    assert tensorpass.json("inspect", pass_file("", "nets/p.toml"))["model"] == "nets/m.onnx"


def test_a_model_can_hold_its_own_bindings(tensorpass):
    samples = png("in.png")
    tensorpass("run", identity(metadata="inputs.x.scale = 255"), "-i", "in.png", "-o", "out.npy")
    assert_allclose(read_tensor("out.npy"), samples, atol=1e-3)
    assert "m.onnx (metadata):1: unknown key" in tensorpass.refusal("inspect", identity(metadata="modle = 1"))


def test_precision_is_set_for_the_pass_or_for_named_nodes(tensorpass):
    model(
        "(float[1,3,h,w] x) => (float[1,3,h,w] y)"
        f"<float[32,3,1,1] j = {{{'1,' * 95}2}}, float[3,32,3,3] k = {{{'1,' * 863}2}}>",
        "[wide] a = Conv(x, j) y = Conv(a, k)",
    )
    assert tensorpass.json("inspect", pass_file('precision = "FP32"'))["precision"] == "fp32"
    arena = [
        tensorpass.json("inspect", pass_file(f"fp32_nodes = {nodes}"))["plan"]["arena_bytes"]
        for nodes in ([], ["wide"])
    ]
    assert arena[1] > arena[0]
    assert "'wise'" in tensorpass.refusal("inspect", pass_file('fp32_nodes = ["wise"]'))


def test_a_written_pass_file_reads_back_the_same(tensorpass):
    model(
        '(float[1,h,w,6] "in.1", float[2] gain, float[n,20] table) => (float[1,h,w,6] y, float[1,3,h,w] "a \\"b")'
        " <int64[1] i = {0}, int64[1] j = {3}, int64[1] k = {1}>",
        'y = Relu("in.1") t = Transpose<perm=[0,3,1,2]>(y) "a \\"b" = Slice(t, i, j, k)',
    )
    settings = """
        frame = { multiple = 4, border = 1, padding = "reflect" }
        inputs.gain.value = [1.5, 1e-7]
        inputs."in.1" = [
            { image = "color", transfer = "pu", exposure = "auto", scale = [1, 2, 3] },
            { image = "z", depth = { range = "reversed", near = 0.1, limit = 9 }, resample = true },
            { image = "v", motion = { from = "uv" } },
        ]"""
    assert "wrote sub/q.toml" in tensorpass("inspect", pass_file(settings), "--write-pass", "sub/q.toml").stderr
    tensorpass("inspect", "sub/q.toml", "--write-pass", "sub/r.toml")
    assert Path("sub/r.toml").read_text() == Path("sub/q.toml").read_text()

    png("in.png")
    np.save("table.npy", np.zeros((2, 20)))
    for path, output in (("p.toml", "p.npy"), ("sub/q.toml", "q.npy")):
        tensorpass("run", path, "-i", "in.png", "in.png", "in.png", "table.npy", "-o", output)
    assert_array_equal(np.load("p.npy"), np.load("q.npy"))


def test_write_pass_goes_beside_the_model_and_replaces_nothing(tensorpass):
    tensorpass("inspect", identity(), "--write-pass")
    assert tensorpass("inspect", "m.onnx", "--write-pass", "-").stdout == Path("m.toml").read_text()
    Path("m.toml").write_text("mine")
    assert "already" in tensorpass.refusal("inspect", "m.onnx", "--write-pass")
    assert Path("m.toml").read_text() == "mine"


def test_a_path_has_backslashes_wherever_its_key_stands(tensorpass):
    identity(path="nets/up.onnx")
    Path("p.toml").write_text('stages = [{ name = "\\"a\\"", Model = "nets\\up.onnx" }]  # model = "')
    assert tensorpass.json("inspect", "p.toml")["plan"]


def test_a_capital_starts_a_word_of_a_name(tensorpass):
    contents = {
        "worldNormal": "normal",
        "WSNormal": "normal",
        "rawAO": "data",
        "Normalized": "color",
        "NORMAL": "normal",
    }
    model(
        f"({', '.join(f'float[1,3,h,w] {name}' for name in contents)}) => (float[1,3,h,w] y)",
        f"y = Sum({','.join(contents)})",
    )
    assert {each["name"]: each["content"] for each in tensorpass.json("inspect", "m.onnx")["inputs"]} == contents
