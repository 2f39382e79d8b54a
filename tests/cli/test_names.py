"""Names from a model or a pass file stay text: never shader code, a path or an option of ffmpeg."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import samples
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

MARK = "awkward"
TAIL = f" */\n#error {MARK}\n\" = 1\r\n[x]\\ {{}} {{0}} %d %s %n $(touch {MARK}) `touch {MARK}` ' é大🙂 \\"
PLAIN = {part: part for part in ["input", "output", "node", "tensor", "weights", "height"]}
AWKWARD = {part: f"{part} {TAIL}" for part in PLAIN} | {"input": f"../{MARK}{TAIL}", "output": f"-y {MARK}.mp4{TAIL}"}


def save_model(names, path="m.onnx"):
    weights = numpy_helper.from_array(samples.noise(3, 3, 3, 3) / 14, names["weights"])
    nodes = [
        helper.make_node("Conv", [names["input"], names["weights"]], [names["tensor"]], names["node"], pads=[1] * 4),
        helper.make_node("Relu", [names["tensor"]], [names["output"]]),
    ]
    shape = [1, 3, names["height"], "w"]
    ports = [[helper.make_tensor_value_info(names[side], TensorProto.FLOAT, shape)] for side in ("input", "output")]
    graph = helper.make_graph(nodes, names["node"], *ports, [weights])
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name=names["node"]), path)


@pytest.fixture
def program(on_vulkan, tmp_path, monkeypatch):
    """Runs two folders down. Afterwards, no name may be in a file's name or in a kernel's source."""
    (tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a/b")
    save_model(AWKWARD)
    samples.png("in.png", 8, 8)
    yield on_vulkan.using(TENSORPASS_CACHE_DIR=str(tmp_path / "cache"))
    assert not [path for path in tmp_path.rglob("*") if MARK in str(path.relative_to(tmp_path))]
    for source in [*tmp_path.glob("cache/*/*.comp"), *tmp_path.glob("cache/*/*.cu")]:
        assert MARK not in source.read_text()


def kernel_sources(program):
    return {path.name for path in Path(program.environment["TENSORPASS_CACHE_DIR"]).glob("*/*.comp")}


@pytest.mark.parametrize("backend", ["vulkan", "cpu"])
def test_names_change_neither_the_kernels_nor_the_picture(program, backend):
    save_model(PLAIN, "plain.onnx")
    program("run", "plain.onnx", "-i", "in.png", "-o", "plain.png", "--backend", backend)
    sources = kernel_sources(program)
    report = program.json("run", "m.onnx", "-i", "in.png", "-o", "out/", "--backend", backend)
    assert sources and kernel_sources(program) == sources
    assert report["outputs"][0]["name"] == AWKWARD["output"]
    assert_array_equal(samples.read_picture("out/in.png"), samples.read_picture("plain.png"))


def test_names_pass_through_a_written_pass_file(program):
    program("inspect", "m.onnx", "--write-pass", "p.toml")
    report = program.json("inspect", "p.toml")
    assert report["inputs"][0]["tensor"] == AWKWARD["input"]
    assert AWKWARD["node"] in [launch["label"] for launch in report["plan"]["launches"]]


def test_names_from_a_pass_file(program):
    save_model(PLAIN)
    image, result = (json.dumps(AWKWARD[side], ensure_ascii=False) for side in ("input", "output"))
    samples.pass_file(f"[inputs.input]\nimage = {image}\n[outputs.output]\nimage = {result}")
    report = program.json("run", "p.toml", "-i", "in.png", "-o", "out/", "--backend", "vulkan")
    assert report["outputs"][0]["name"] == AWKWARD["output"]


@pytest.mark.parametrize(
    "command",
    [
        "bench m.onnx --size 8x8 --frames 1 --backend vulkan --layers --trace trace.json --json",
        "check m.onnx -i in.png --backend vulkan --json",
        "compile m.onnx --arch sm_86 -o m.tpk --json",
        "render builtin:courtyard --pass m.onnx --size 8x8 -o frames/ --json",
    ],
    ids=lambda command: command.split()[0],
)
def test_other_commands(program, command):
    assert json.loads(program(*command.split()).stdout)["version"]
    if "--trace" in command:
        assert AWKWARD["node"] in [
            event.get("name") for event in json.loads(Path("trace.json").read_text())["traceEvents"]
        ]


@pytest.mark.parametrize("table", ["inputs", "outputs", "parameters"])
def test_a_kernel_is_given_only_names_that_are_identifiers(program, table):
    Path("k.comp").write_text("void pixel(Pass pass, ivec2 at) {}")
    name = json.dumps(f"x; }}\n#error {MARK}\n")
    value = "1" if table == "parameters" else '{ image = "a" }'
    Path("p.toml").write_text(
        f'kernel = "k.comp"\n{table}.{name} = {value}\ninputs.x.image = "x"\noutputs.y.image = "y"'
    )
    assert "is not a name that code can use" in program.refusal("inspect", "p.toml")


def test_names_that_are_not_utf8(program):
    save_model({part: f"{part}@@" for part in PLAIN})
    Path("m.onnx").write_bytes(Path("m.onnx").read_bytes().replace(b"@@", b"\xff\xfe"))
    assert program.json("inspect", "m.onnx")["inputs"][0]["name"].startswith("input")
    assert program.json("run", "m.onnx", "-i", "in.png", "-o", "out.png", "-q", "--backend", "vulkan")["frames"] == 1


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
def test_ffmpeg_sees_no_name(program):
    spy = Path("bin/ffmpeg").absolute()
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >>arguments\nexec "{shutil.which("ffmpeg")}" "$@"\n')
    spy.chmod(0o755)
    program = program.using(PATH=f"{spy.parent}{os.pathsep}{os.environ['PATH']}")
    program("run", "m.onnx", "-i", "in.png", "-o", "./-an option: 'a'.mp4")
    program("run", "m.onnx", "-i", "./-an option: 'a'.mp4", "-o", "out/")
    assert np.shape(samples.read_picture("out/000000.png")) == (8, 8, 3)
    arguments = Path("arguments").read_text()
    assert "rawvideo" in arguments and MARK not in arguments
