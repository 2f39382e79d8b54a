"""External weights, and files that are missing, cut short or damaged."""

import random

import numpy as np
import onnx
import pytest
from graphs import Net
from harness import CPU, INTERPRETER, REWRITTEN, DriverError
from node_cases import all_cases, with_constants
from onnx import helper
from operator_table import CASES


def save_scaling_model(folder, factor, location="w.bin"):
    net = Net()
    model = net.model(net.image(1) * np.full((1, 1, 1, 1), factor))
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    model.graph.initializer[0].external_data[0].value = location
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def refusal(driver, model):
    with pytest.raises(DriverError) as caught:
        driver.load(INTERPRETER, model)
    assert caught.value.code == "InvalidInput"
    return str(caught.value)


@pytest.mark.parametrize("target", [INTERPRETER, CPU])
def test_each_model_reads_its_own_weights(driver, target, tmp_path):
    paths = {factor: save_scaling_model(tmp_path / name, factor) for name, factor in [("a", 2.0), ("模型 b", 3.0)]}
    for factor, path in paths.items():
        assert driver.load_and_run(target, path, [np.ones((1, 1, 1, 1), np.float32)])[0].item() == factor


def test_missing_or_short_weights_are_named(driver, tmp_path):
    path = save_scaling_model(tmp_path / "a", 2.0)
    assert "load the model from its path" in refusal(driver, path.read_bytes())
    (tmp_path / "a/w.bin").write_bytes(b"ab")
    assert "'w.bin' is truncated" in refusal(driver, path)
    (tmp_path / "a/w.bin").unlink()
    assert "w.bin' is missing" in refusal(driver, path)


@pytest.mark.parametrize("location", ["../a/w.bin", "sub/../../a/w.bin", "{root}/a/w.bin", "link.bin"])
def test_weights_outside_the_folder_are_refused(driver, tmp_path, location):
    save_scaling_model(tmp_path / "a", 2.0)
    path = save_scaling_model(tmp_path / "b", 3.0, location.format(root=tmp_path))
    (tmp_path / "b/link.bin").symlink_to(tmp_path / "a/w.bin")
    assert "outside the model's folder" in refusal(driver, path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" * 9, "not a whole ONNX"),
        (b"PK\3\4" * 9, "zip"),
        (b"version https://git-lfs", "LFS"),
    ],
)
def test_other_files_are_named(driver, tmp_path, contents, cause):
    path = tmp_path / "m.onnx"
    assert str(path) in refusal(driver, path)
    path.write_bytes(contents)
    assert str(path) in refusal(driver, path) and cause in refusal(driver, path)


def test_every_truncation_is_refused(driver):
    net = Net()
    whole = net.model(net.Relu(net.conv(net.image(1), 2))).SerializeToString()
    for length in range(len(whole)):
        assert "not a whole ONNX model" in refusal(driver, whole[:length])


def test_cycles_and_runaway_functions_are_refused(driver):
    net = Net()
    model = net.model(net.Relu(net.Neg(net.image(1))))
    model.graph.node[0].input[0] = "Relu1:0"
    assert "depends on its own output" in refusal(driver, model)

    def doubling(name, callee):
        calls = [helper.make_node(callee, ["a"], ["t"]), helper.make_node(callee, ["t"], ["b"])]
        return helper.make_function("", name, ["a"], ["b"], calls, [])

    net = Net()
    model = net.model(net.F0(net.image(1)))
    model.functions.extend(doubling(f"F{i}", f"F{i + 1}" if i < 29 else "Identity") for i in range(30))
    assert "nodes, once its functions are inlined" in refusal(driver, model)
    model.functions[1].CopyFrom(doubling("F1", "F0"))
    assert "inside one another" in refusal(driver, model)


def test_huge_constants_are_not_made(driver):
    net = Net()
    driver.load(REWRITTEN, net.model(net.Exp(net.Range(0.0, 2.0**36, 1.0)) + net.ConstantOfShape([2**36])))
    assert "past the limit" in refusal(driver, net.model(net.ConstantOfShape([2**40] * 3)))


def damage_fields(model, rng):
    """Keeps the file well formed, so that the damage reaches the operators."""
    extreme = [0, -1, 1, 2, 3, 7, -5, 255, 2**15, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
    graph = model.graph
    node = rng.choice(graph.node)
    lists = [attribute.ints for attribute in node.attribute if attribute.ints]
    dims = [dim for value in graph.input for dim in value.type.tensor_type.shape.dim]
    integers = [
        tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.INT64 and tensor.raw_data
    ]
    kind = rng.randrange(8)
    if kind == 0 and node.attribute:
        rng.choice(node.attribute).i = rng.choice(extreme)
    elif kind == 1 and lists:
        values = rng.choice(lists)
        values[rng.randrange(len(values))] = rng.choice(extreme)
    elif kind == 2 and (fields := [each for each in [*lists, node.input, node.attribute] if each]):
        rng.choice(fields).pop()
    elif kind == 3 and node.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(
            [each.name for each in [*graph.input, *graph.initializer]]
        )
    elif kind == 4 and dims:
        rng.choice(dims).dim_value = rng.choice(extreme)
    elif kind == 5 and integers:
        tensor = rng.choice(integers)
        values = np.frombuffer(tensor.raw_data, np.int64).copy()
        values[rng.randrange(values.size)] = rng.choice(extreme)
        tensor.raw_data = values.tobytes()
    elif kind == 6 and graph.input:
        del rng.choice(graph.input).type.tensor_type.shape.dim[rng.randrange(4) :]
    else:
        node.op_type = rng.choice(all_cases()).operator
        del node.attribute[rng.randrange(3) :]


def damaged(model, rng):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    if rng.random() < 0.8:
        for _ in range(rng.randint(1, 3)):
            damage_fields(copy, rng)
        return copy.SerializeToString()
    data = bytearray(copy.SerializeToString())
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(min(len(data), 4000))] = rng.randrange(256)
    return bytes(data)


def test_damaged_models_load_or_are_refused(driver, pytestconfig):
    known = set(driver.operators())
    models = [with_constants(each)[0] for each in all_cases() if each.operator in known]
    for case in CASES.values():
        net = Net(case.opset)
        models += [net.model(case.build(net))] * 4
    rng = random.Random(1)
    outcomes = set()
    for model in models * (pytestconfig.getoption("--seeds") or 3):
        data = damaged(model, rng)
        try:
            driver.load(REWRITTEN, data, rng.choice([[], [[1, 3, -1, -2]] * len(model.graph.input)]))
            outcomes.add("loaded")
        except DriverError as error:
            outcomes.add(error.code)
    assert outcomes == {"loaded", "InvalidInput", "Unsupported"}
