"""The rewrites and the fused plans against the interpreter, and that against ONNX Runtime."""

import pytest
from harness import GPU_TARGETS, INTERPRETER, REWRITTEN, assert_agree, oracle
from random_graphs import ImageNetwork, TensorProgram


def pytest_generate_tests(metafunc):
    asked = metafunc.config.getoption("--seeds")
    counts = {INTERPRETER: 100, REWRITTEN: 100} | dict.fromkeys(GPU_TARGETS, 8)
    metafunc.parametrize("target, seed", [(each, seed) for each in counts for seed in range(asked or counts[each])])


@pytest.mark.parametrize("kind", [ImageNetwork, TensorProgram])
def test_random_graph(driver, target, seed, kind, pytestconfig):
    graph = kind(seed)
    frames = graph.inputs()
    if target == INTERPRETER:
        reference = oracle(graph.model)
    else:
        driver.load(INTERPRETER, graph.model, graph.net.open_shapes())
        reference = driver.run
    expected = [reference(inputs) for inputs in frames]
    fp32 = seed % 4 == 3
    driver.load(target, graph.model, graph.net.open_shapes(), fp32=fp32, tiling=pytestconfig.getoption("--tiling"))
    for inputs, outputs in zip(frames, expected, strict=True):
        assert_agree(driver.run(inputs), outputs, target.is_gpu and not fp32, f"for {inputs[0].shape}")
