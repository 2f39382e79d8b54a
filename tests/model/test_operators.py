"""Runs the operator table on every target, against ONNX Runtime."""

import pytest
from graphs import Net
from harness import CPU, GPU_TARGETS, INTERPRETER, REWRITTEN, assert_agree, oracle
from operator_table import CASES

# 1x1, primes, and one more and one less than each tile's width and height. One pass runs them all in turn.
SIZES = [(3, 63), (5, 65), (7, 33), (9, 31), (15, 17), (17, 15), (31, 9), (33, 7), (1, 1)]
# On a real GPU each case also runs at a size that fills it, and these at one where each workgroup takes several tiles.
LARGEST_CASES = {"conv_32_to_32", "conv_9_to_12", "conv_stride_2", "shuffle_with_skip", "pool_after_conv", "unet"}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("target", [INTERPRETER, REWRITTEN, CPU, *GPU_TARGETS])
def test_agrees_with_onnxruntime(driver, target, name, on_hardware, pytestconfig):
    case = CASES[name]
    net = Net(case.opset)
    model = net.model(case.build(net))
    reference = oracle(model)
    driver.load(target, model, net.open_shapes(), fp32=case.fp32, tiling=pytestconfig.getoption("--tiling"))
    large = (419, 601) if name in LARGEST_CASES else (131, 197)
    for height, width in SIZES + [large] * on_hardware:
        inputs = net.random_inputs(case.fit(height), case.fit(width))
        assert_agree(driver.run(inputs), reference(inputs), target.is_gpu and not case.fp32, f"at {height}x{width}")
