"""What the importer makes of exporters' habits, and how it refuses what it cannot run."""

import numpy as np
import pytest
from graphs import Net
from harness import CPU, INTERPRETER, REWRITTEN, DriverError, assert_agree, oracle
from onnx import AttributeProto, TensorProto, helper
from operator_table import CASES


def operations(driver, net, outputs):
    """The rewritten graph's operations, but for constants and inputs."""
    driver.load(REWRITTEN, net.model(outputs), net.open_shapes())
    return [line.split()[0] for line in driver.describe() if not line.startswith(("Constant", "Input"))]


def check(driver, net, model):
    inputs = net.random_inputs(6, 8)
    driver.load(REWRITTEN, model, net.open_shapes())
    assert_agree(driver.run(inputs), oracle(model)(inputs), fp16=False)


@pytest.mark.parametrize(
    ("coordinates", "rounding", "replicates"),
    [("asymmetric", "floor", True), ("half_pixel", "round_prefer_floor", True), ("half_pixel", "floor", False)],
)
def test_nearest_resize_is_an_upsample_when_it_replicates(driver, coordinates, rounding, replicates):
    net = Net()
    x = net.image(3)
    sizes = net.Shape(x) * [1, 1, 2, 3]
    y = net.Resize(x, None, None, sizes, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
    assert (operations(driver, net, y) == ["Upsample"]) == replicates
    check(driver, net, net.model(y))


@pytest.mark.parametrize(
    ("split", "order"),
    [
        ("N3bbhw", [0, 1, 4, 2, 5, 3]),
        ("Nbb3hw", [0, 3, 4, 1, 5, 2]),
        ("3bbhw", [0, 3, 1, 4, 2]),
        ("Nhwbb3", [0, 1, 3, 2, 4, 5]),
        ("Nhw3bb", [0, 1, 4, 2, 5, 3]),
    ],
)
def test_reshape_and_transpose_become_a_shuffle(driver, split, order):
    net = Net()
    nhwc = split.startswith("Nh")
    x = net.input(1, "h", "w", 12) if nhwc else net.image(12)
    h, w = (net.extent(x, axis) for axis in ((1, 2) if nhwc else (2, 3)))
    extents = {"N": 1, "3": 3, "b": 2, "h": h, "w": w}
    moved = net.Transpose(net.Reshape(x, net.shape(*(extents[letter] for letter in split))), perm=order)
    y = net.Reshape(moved, net.shape(1, h * 2, w * 2, 3) if nhwc else net.shape(1, 3, h * 2, w * 2))
    assert [name for name in operations(driver, net, y) if name != "Transpose"] == ["DepthToSpace"]
    check(driver, net, net.model(y))


def test_nhwc_network_transposes_only_its_ends(driver):
    net = Net()
    found = operations(driver, net, CASES["nhwc"].build(net))
    inner = found[found.index("Conv") : len(found) - found[::-1].index("Conv")]
    assert found.count("Conv") == 3 and "MatMul" not in found
    assert inner.count("Transpose") == 1  # of the input, which is joined to an inner tensor


def test_shape_arithmetic_leaves_no_nodes(driver):
    net = Net()
    found = operations(driver, net, CASES["pad_to_multiple"].build(net))
    assert set(found) == {"Pad", "Conv", "Elementwise", "Pool", "Upsample", "Slice"}


def test_functions_with_attributes_and_defaults(driver):
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT))
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    default = [helper.make_attribute("slope", 0.5)]
    inner = helper.make_function("local", "Leak", ["a"], ["b"], [leaky], opsets, attribute_protos=default)
    calls = [
        helper.make_node("Leak", ["a"], ["t"], domain="local", slope=0.25),
        helper.make_node("Leak", ["t"], ["b"], domain="local"),
    ]
    net = Net()
    model = net.model(net.Twice(net.image(1), domain="local"))
    model.functions.extend([inner, helper.make_function("local", "Twice", ["a"], ["b"], calls, opsets)])
    assert driver.load_and_run(INTERPRETER, model, [np.array([[[[-8.0, 8.0]]]])])[0].ravel().tolist() == [-1, 8]


def test_branch_on_a_shape_and_sequences(driver):
    net = Net()
    x = net.image(4)

    def branch(op_type):
        result = helper.make_tensor_value_info(op_type, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op_type, [x.name], [op_type])], op_type, [], [result])

    chosen = net.If(net.Equal(net.Gather(net.Shape(x), 1), 4), then_branch=branch("Neg"), else_branch=branch("Abs"))
    parts = net.SplitToSequence(chosen, 2, axis=1)
    swapped = net.SequenceConstruct(net.SequenceAt(parts, -1), net.SequenceAt(parts, 0))
    check(driver, net, net.model(net.ConcatFromSequence(swapped, axis=1)))


def test_unsorted_nodes_and_dead_unknown_ones(driver):
    net = Net()
    x = net.image(3)
    y = net.Relu(net.conv(x, 4)) + net.conv(x, 4)
    net.NonZero(x)
    net.nodes.reverse()
    check(driver, net, net.model(y))


def test_every_unsupported_node_is_reported_at_once(driver):
    net = Net()
    x = net.image(3)
    indices = net.MaxPool(x, kernel_shape=[2, 2], outputs=2)[1]
    unknown = net.Mystery(net.Relu(net.NonZero(x)), domain="com.example", level=7)
    outputs = [net.Relu(unknown, future=1.5), net.Neg(indices), net.Reshape(x, net.ArgMax(x))]
    with pytest.raises(DriverError) as caught:
        driver.load(INTERPRETER, net.model(outputs))
    assert caught.value.code == "Unsupported"
    for part in ["5 nodes", "(NonZero)", "com.example.Mystery, level=7", "'future'", "output 1", "(Reshape)", "cpu"]:
        assert part in str(caught.value)


def test_wrong_channel_count_is_named(driver):
    net = Net()
    with pytest.raises(DriverError, match=r"model.onnx: node 'Conv0' has 4 channels and weights for 3\n.*declared as"):
        driver.load(INTERPRETER, net.model(net.conv(net.image(3), 8)), [[1, 4, 8, 8]])


def test_size_that_does_not_fit_is_named_with_one_that_does(driver):
    net = Net()
    driver.load(REWRITTEN, net.model(CASES["unet"].build(net)))
    with pytest.raises(DriverError, match=r"'Concat\d+' joins 4 rows to 5 rows\n.* h is 10, .* would take 12$"):
        driver.run(net.random_inputs(10, 8))


def baked_shuffles(net, x, h, w):
    y = net.Transpose(net.Reshape(x, [1, 4, h // 2, 2, w // 2, 2]), perm=[0, 1, 3, 5, 2, 4])
    y = net.conv(net.Reshape(y, [1, 16, h // 2, w // 2], channels=16), 9)
    y = net.Transpose(net.Reshape(y, [-1, 1, 3, 3, h // 2, w // 2]), perm=[0, 1, 4, 2, 5, 3])
    return net.Reshape(y, [-1, 1, h // 2 * 3, w // 2 * 3])


def baked_tokens(net, x, h, w):
    rows = net.Reshape(x, [1, 4, h * w])
    rows = rows / net.Expand(net.ReduceL2(rows, [2]), [1, 4, h * w])
    tokens = net.linear(net.Transpose(rows, perm=[0, 2, 1]), 4, 6)
    return net.conv(net.Reshape(net.Transpose(tokens, perm=[0, 2, 1]), [1, 6, h, w], channels=6), 3)


def baked_windows(net, x, h, w):
    windows = net.Transpose(net.Reshape(x, [1, 4, h // 4, 4, w // 4, 4]), perm=[0, 2, 4, 3, 5, 1])
    mixed = net.Softmax(net.Reshape(windows, [h * w // 16, 16, 4]), axis=1)
    return net.Reshape(
        net.Transpose(net.Reshape(mixed, [1, h // 4, w // 4, 4, 4, 4]), perm=[0, 5, 1, 3, 2, 4]), [1, 4, h, w]
    )


def baked_resizes(net, x, h, w):
    halved = net.Resize(net.pool(x), None, None, [1, 4, h, w])
    pooled = net.Resize(net.GlobalAveragePool(x), None, None, [1, 4, h, w], mode="linear")
    return net.concat(halved, pooled, net.Expand(net.GlobalMaxPool(x), [1, 4, h, w]), x)


def baked_crops(net, x, h, w):
    return net.Slice(x, [1, 1], [h - 1, w - 1], [2, 3]) + net.Slice(x, [2, 2], [h, w], [2, 3])


def exported_at(build, height, width):
    net = Net()
    return net, net.model(build(net, net.input(1, 4, height, width), height, width))


@pytest.mark.parametrize("exported", [(20, 20), (24, 32)])
@pytest.mark.parametrize("build", [baked_shuffles, baked_tokens, baked_windows, baked_resizes, baked_crops])
@pytest.mark.parametrize("target", [INTERPRETER, REWRITTEN, CPU])
def test_fixed_size_network_runs_as_if_exported_at_the_new_size(driver, target, build, exported):
    model = exported_at(build, *exported)[1]
    for size in [(8, 12), (32, 24), (exported[0], 40), exported]:
        net, reference = exported_at(build, *size)
        inputs = net.random_inputs(*size)
        driver.load(target, model, [[1, 4, -1, -2] if target == REWRITTEN else [1, 4, *size]])
        assert_agree(driver.run(inputs), oracle(reference)(inputs), fp16=False, context=f"at {size}")


@pytest.mark.parametrize(
    "build",
    [
        lambda net, x, h, w: x + net.random(1, 1, h, w),
        lambda net, x, h, w: net.Gemm(net.Flatten(x), net.random(4 * h * w, 2)),
        lambda net, x, h, w: x * net.pool(x, "AveragePool", (h, w), (h, w)),
        lambda net, x, h, w: net.Slice(x, [0], [h // 2], [2]),
        lambda net, x, h, w: net.Reshape(x, [1, 4, 2, h // 2, w]),
        lambda net, x, h, w: net.GatherND(x, [[0, 0, h - 1]]),
    ],
    ids=["table", "dense", "pool", "half", "stripes", "last_row"],
)
@pytest.mark.parametrize("target", [REWRITTEN, CPU])
def test_fixed_size_network_that_cannot_adapt_is_refused(driver, target, build):
    with pytest.raises(DriverError, match=r"node '.*\n.*declared as float \[1, 4, 16, 16\]") as caught:
        driver.load_and_run(target, exported_at(build, 16, 16)[1], [np.zeros((1, 4, 20, 16), np.float32)])
    assert caught.value.code == "InvalidInput"


def test_node_that_needs_constant_extents_keeps_the_exported_size(driver):
    def build(net, x, h, w):
        return net.Resize(x, None, None, [7, 7], axes=[2, 3], keep_aspect_ratio_policy="not_larger")

    net, model = exported_at(build, 16, 32)
    driver.load(REWRITTEN, model, [[1, 4, -1, -2]])
    assert driver.run(net.random_inputs(16, 32))[0].shape == (1, 4, 4, 7)
    with pytest.raises(DriverError, match="needs the input's exported extent of 16, and has 20"):
        driver.run([np.zeros((1, 4, 20, 32), np.float32)])
