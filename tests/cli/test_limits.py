"""Past each limit of docs/limits.md the refusal is quick and clear in 2 GB; below them, time follows the node count."""

import os
import resource
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
import samples
from onnx import TensorProto, helper, numpy_helper

GIB = 1 << 30
IMAGE = [1, 4, "h", "w"]


def capped(program, *arguments):
    """The exit status, the messages and the CPU seconds of a run in 2 GB of address space."""
    with open("messages", "w+") as messages:
        process = subprocess.Popen(
            [program.path, *arguments],
            stdout=subprocess.DEVNULL,
            stderr=messages,
            env=program.environment | {"MALLOC_ARENA_MAX": "2"},
            preexec_fn=lambda: [
                resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
                resource.setrlimit(resource.RLIMIT_CPU, (200, 200)),
            ],
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, Path("messages").read_text(), usage.ru_utime + usage.ru_stime


def tensor(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def save(nodes, constants=(), shape=IMAGE, outputs=("y",), functions=()):
    graph = helper.make_graph(nodes, "g", [tensor("x", shape)], [tensor(name) for name in outputs], constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("f", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8, functions=functions), "m.onnx")
    return ["inspect", "m.onnx"]


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), [output], **attributes)


def constant(name, values):
    return numpy_helper.from_array(np.asarray(values), name)


def sparse_file(path, size, start=b""):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def field(number, payload):
    """A protocol buffer field, for files that the onnx package would be slow to write or would refuse."""
    length, size = b"", len(payload)
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def with_graph(graph):
    Path("m.onnx").write_bytes(field(7, graph))
    return ["inspect", "m.onnx"]


def nested_graphs():
    graph = b""
    for _ in range(1000):
        graph = field(1, field(5, field(6, graph)))
    return with_graph(graph)


def functions(count, calls):
    """Each calls the next one `calls` times."""
    made = []
    for index in range(count):
        op, domain = (f"F{index + 1}", "f") if index + 1 < count else ("Relu", "")
        body = [node(op, f"t{step}", f"t{step + 1}", domain=domain) for step in range(calls)]
        made.append(helper.make_function("f", f"F{index}", ["t0"], [f"t{calls}"], body, []))
    return save([node("F0", "x", "y", domain="f")], functions=made)


def external_weights():
    weights = [TensorProto(name=f"w{i}", data_type=1, dims=[1 << 27], data_location=1) for i in range(5)]
    for each in weights:
        each.external_data.add(key="location", value=sparse_file(f"{each.name}.bin", GIB // 2))
    return save([node("Relu", "x", "y")], weights)


def run_on(path):
    return ["run", samples.identity(), "-i", path, "-o", "out.png"]


def huge_picture():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">2I5B", 60000, 60000, 8, 2, 0, 0, 0))
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(99))))
    return run_on("a.png")


def huge_tensor():
    samples.png("a.png", 64, 64, 4)
    nodes = [node("Tile", "x repeats", "t"), node("ReduceMean", "t", "y", axes=[1])]
    save(nodes, [constant("repeats", [1, 1 << 20, 1, 1])])
    return ["run", "m.onnx", "-i", "a.png", "-o", "out.png"]


def written(path, text):
    Path(path).write_text(text)
    return path


PAST_A_LIMIT = {
    "model_bytes": lambda: ["inspect", sparse_file("m.onnx", 3 * GIB)],
    "endless_model": lambda: ["inspect", "/dev/zero"],
    "pass_file_bytes": lambda: ["inspect", sparse_file("p.toml", GIB - 1)],
    "array_bytes": lambda: run_on(sparse_file("a.npy", 5 * GIB, b"\x93NUMPY")),
    "scene_bytes": lambda: ["render", sparse_file("a.glb", 5 * GIB, b"glTF"), "-o", "out.png"],
    "nodes": lambda: with_graph(field(1, node("Relu", "x", "y").SerializeToString()) * 2_000_000),
    "fields": lambda: with_graph(field(1, field(5, field(8, bytes(100_000_000))))),
    "inlined_nodes": lambda: functions(30, 2),
    "outputs": lambda: save([node("Relu", "x", "y")], outputs=["y"] * 2000),
    "weights": external_weights,
    "graph_depth": nested_graphs,
    "call_depth": lambda: functions(1000, 1),
    "toml_depth": lambda: ["inspect", written("p.toml", "a = " + "[" * 100_000)],
    "toml_key_depth": lambda: ["inspect", written("p.toml", "a." * 100_000 + "a = 1")],
    "json_depth": lambda: ["render", written("a.gltf", '{"extras":' + "[" * 100_000), "-o", "out.png"],
    "extent": lambda: save([node("Relu", "x", "y")], shape=[1, 4, 1 << 31, 1 << 31]),
    "frame_extent": lambda: ["bench", samples.identity(), "--size", "60000x60000"],
    "pixels": huge_picture,
    "tensor_bytes": huge_tensor,
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit(tensorpass, case):
    status, messages, seconds = capped(tensorpass, *PAST_A_LIMIT[case]())
    assert status == 2 and "the limit" in messages and len(messages) < 1000, messages[:1000]
    assert seconds < 10


def chain(count, op, operands="", **attributes):
    names = ["x", *(f"t{index}" for index in range(count - 1)), "y"]
    return [node(op, f"{names[i]} {operands}", names[i + 1], **attributes) for i in range(count)]


def branches(count, join, **attributes):
    nodes = [node("Add", f"x c{index}", f"a{index}") for index in range(count)]
    nodes += [node("Conv", f"a{index} w", f"t{index}", pads=[1] * 4) for index in range(count)]
    nodes += [node(join, " ".join(f"t{index}" for index in range(count)), "j", **attributes)]
    offsets = [constant(f"c{index}", np.float32(index + 1)) for index in range(count)]
    return save([*nodes, node("ReduceMean", "j", "y", axes=[1])], [WEIGHTS, *offsets])


def many_functions(count):
    body = [node("Sin", "a", "b")]
    made = [helper.make_function("f", f"F{index}", ["a"], ["b"], body, []) for index in range(count)]
    nodes = chain(count, "", domain="f")
    for each, function in zip(nodes, made, strict=True):
        each.op_type = function.name
    return save(nodes, functions=made)


WEIGHTS = constant("w", np.full((4, 4, 3, 3), 0.03, np.float32))
# Each has the smaller of its two counts, which takes about a tenth of a second.
GRAPHS = {
    "elementwise_chain": (1000, lambda count: save(chain(count, "Sin"))),
    "convolution_chain": (100, lambda count: save(chain(count, "Conv", "w", pads=[1] * 4), [WEIGHTS])),
    "shrinking_chain": (100, lambda count: save(chain(count, "Conv", "w", pads=[1, 0, 1, 0]), [WEIGHTS])),
    "growing_chain": (100, lambda count: save(chain(count, "Conv", "w", pads=[1, 2, 1, 2]), [WEIGHTS])),
    "wide_sum": (100, lambda count: branches(count, "Sum")),
    "wide_concat": (100, lambda count: branches(count, "Concat", axis=1)),
    "functions": (1000, many_functions),
}


@pytest.mark.parametrize("graph", GRAPHS)
def test_ten_times_the_nodes_take_about_ten_times_as_long(tensorpass, graph):
    """`inspect` imports, rewrites, plans, generates kernels and lays out memory."""

    def seconds(count):
        status, messages, used = capped(tensorpass, *make(count), "--json", "--size", "30000x2")
        assert status == 0, messages
        return used

    count, make = GRAPHS[graph]
    count *= int(os.environ.get("TENSORPASS_TEST_SCALE", "1"))
    small, large = seconds(count), seconds(10 * count)
    print(f"{graph}: {count} take {small:.2f} s, and {10 * count} take {large:.2f} s")
    assert large < 20 * small
