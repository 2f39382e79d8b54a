"""Faults that users of similar tools have met, each with a small input and the right result."""

import numpy as np
import pytest
from graphs import Net
from harness import CPU, GPU_TARGETS, REWRITTEN, DriverError, assert_agree, oracle
from onnx import TensorProto, helper

pytestmark = pytest.mark.parametrize("target", [REWRITTEN, CPU, *GPU_TARGETS])


def run(driver, target, net, output, *inputs):
    return driver.load_and_run(target, net.model(output), [np.array(x, np.float32) for x in inputs])[0]


@pytest.mark.parametrize("spelled_out", [False, True])
def test_norm_does_not_overflow_fp16(driver, target, spelled_out):
    net = Net()
    # The convolution makes the norm's input an fp16 activation.
    x = net.Conv(net.image(1), np.ones((8, 1, 1, 1)))
    if spelled_out:
        centred = x - net.ReduceMean(x, [2, 3])
        y = centred / net.Sqrt(net.ReduceMean(net.Pow(centred, 2.0), [2, 3]) + 1e-5)
    else:
        y = net.InstanceNormalization(x, np.ones(8), np.zeros(8))
    signs = np.indices((1, 1, 16, 16)).sum(0) % 2 * 2 - 1
    np.testing.assert_allclose(run(driver, target, net, y, 300 * signs), np.tile(signs, (1, 8, 1, 1)), atol=1e-3)


@pytest.mark.parametrize(
    ("coordinates", "row"),
    [("half_pixel", [0, 3, 9, 12]), ("asymmetric", [0, 6, 12, 12]), ("align_corners", [0, 4, 8, 12])],
)
def test_resize_coordinates(driver, target, coordinates, row):
    net = Net()
    y = net.resize(net.image(1), (1, 2), "linear", coordinates)
    np.testing.assert_allclose(run(driver, target, net, y, [[[[0, 12]]]]).ravel(), row, atol=1e-5)


@pytest.mark.parametrize(("mode", "planes"), [("CRD", [0, 1, 2, 3, 4, 5, 6, 7]), ("DCR", [0, 2, 4, 6, 1, 3, 5, 7])])
def test_pixel_shuffle_order(driver, target, mode, planes):
    net = Net()
    y = run(driver, target, net, net.shuffle(net.image(8), 2, mode), np.arange(8).reshape(1, 8, 1, 1))
    np.testing.assert_array_equal(y, np.reshape(planes, (1, 2, 2, 2)))


@pytest.mark.parametrize(("row", "after", "padded"), [([1, 2, 3], 2, [3, 2, 1, 2, 3, 2, 1]), ([5, 7], 0, [5, 7, 5, 7])])
def test_reflect_padding(driver, target, row, after, padded):
    net = Net()
    y = net.Pad(net.image(1), [0, 0, 0, 2, 0, 0, 0, after], mode="reflect")
    try:
        result = run(driver, target, net, y, [[[row]]])
    except DriverError:
        assert target == CPU and len(row) == 2  # ONNX Runtime cannot reflect more than once
    else:
        assert result.ravel().tolist() == padded


def test_declared_shapes_are_not_believed(driver, target):
    net = Net()
    model = net.model(net.Relu(net.resize(net.Relu(net.Neg(net.image(3))), 2)))
    inputs = net.random_inputs(5, 7)
    expected = oracle(model)(inputs)
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    model.graph.value_info.append(helper.make_tensor_value_info("Resize2:0", TensorProto.FLOAT, [1, 3, "h", "w"]))
    assert_agree(driver.load_and_run(target, model, inputs), expected, target.is_gpu)


def test_no_stale_border_after_a_larger_frame(driver, target):
    net = Net()
    box = np.ones((1, 1, 3, 3))
    model = net.model(net.Conv(net.Conv(net.image(1), box, pads=[1] * 4), box, pads=[1] * 4))
    driver.load(target, model, net.open_shapes())
    for size in (32, 20):
        ones = [np.ones((1, 1, size, size), np.float32)]
        np.testing.assert_array_equal(driver.run(ones)[0], oracle(model)(ones)[0])


def test_unselected_value_does_not_leak(driver, target):
    net = Net()
    x = net.image(1)
    y = net.Where(net.Greater(x, 0.0), net.Sqrt(x) / x, 0.0)
    np.testing.assert_allclose(run(driver, target, net, y, [[[[-1, 0, 4]]]]).ravel(), [0, 0, 0.5], atol=1e-6)


def test_results_may_pass_the_range_of_fp16(driver, target):
    net = Net()
    x = net.conv(net.image(3), 8, 1)
    model = net.model([net.Sigmoid(x) * 2e5, net.Exp(x * 0.5 + 12.0), net.Tanh(x) / 1e-5 + 1.0])
    inputs = net.random_inputs(5, 9)
    assert_agree(driver.load_and_run(target, model, inputs), oracle(model)(inputs), target.is_gpu)
