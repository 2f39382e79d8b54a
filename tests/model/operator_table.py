"""The cases that every target runs. Each builds a network whose height and width are open."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto


@dataclass(frozen=True)
class Case:
    build: Callable
    multiple: int = 1  # of the height and the width
    least: int = 1
    opset: int = 18
    fp32: bool = False

    def fit(self, extent):
        return -(-max(extent, self.least) // self.multiple) * self.multiple


CASES: dict[str, Case] = {}


def case(**options):
    def register(build):
        CASES[build.__name__] = Case(build, **options)
        return build

    return register


def add_conv_case(name, given, made, batch=1, least=1, fp32=False, **options):
    """With an operation on each side, so that the convolution reads and writes the layout that inner layers do."""

    def build(net):
        return net.conv(net.Relu(net.conv(net.conv(net.image(3, batch), given, 1), made, **options)), 4, 1)

    CASES[f"conv_{name}"] = Case(build, least=least, fp32=fp32)


for given, made in [(1, 9), (9, 12), (12, 24), (24, 40), (32, 32), (40, 48), (48, 1), (64, 64), (96, 128), (128, 96)]:
    add_conv_case(f"{given}_to_{made}", given, made)
add_conv_case("1x1", 40, 64, size=1)
add_conv_case("5x5", 24, 32, size=5)
add_conv_case("9x9", 32, 3, size=9)
add_conv_case("1x7", 16, 24, size=(1, 7))
add_conv_case("4x2", 16, 16, size=(4, 2))
add_conv_case("unpadded", 32, 32, least=3, pads=[0] * 4)
add_conv_case("overpadded", 16, 16, pads=[3, 0, 1, 4])
add_conv_case("stride_2", 32, 48, stride=2)
add_conv_case("stride_3x1", 12, 16, size=5, stride=(3, 1))
add_conv_case("patches", 8, 32, least=4, size=4, stride=4, pads=[0] * 4)
add_conv_case("same_upper", 16, 16, stride=2, auto_pad="SAME_UPPER")
add_conv_case("same_lower", 16, 16, size=4, stride=3, auto_pad="SAME_LOWER")
add_conv_case("dilated", 32, 32, dilation=2)
add_conv_case("dilated_far", 16, 16, dilation=(12, 5))
add_conv_case("groups", 48, 24, group=3)
add_conv_case("depthwise", 40, 40, group=40)
add_conv_case("depthwise_7x7_strided", 12, 24, size=7, stride=2, group=12)
add_conv_case("batch", 24, 24, batch=2)
add_conv_case("fp32", 24, 40, fp32=True)
add_conv_case("fp32_strided_groups", 12, 8, fp32=True, size=5, stride=2, group=2)


@case()
def conv_on_inputs(net):
    return [net.conv(net.image(1), 64, 5), net.conv(net.image(3), 32, 9), net.conv(net.image(9), 48, bias=False)]


@case()
def conv_wide_input(net):
    return net.conv(net.image(40, batch=2), 3)


@case(least=3)
def conv_reflect_and_edge(net):
    x = net.conv(net.pad(net.image(3), 2, "reflect"), 32, 5, pads=[0] * 4)
    x = net.conv(net.pad(net.Relu(x), 1, "reflect"), 24, stride=2, pads=[0] * 4)
    return net.conv(net.pad(x, 1, "edge"), 3, pads=[0] * 4)


@case()
def conv_after_value_pad(net):
    x = net.Sigmoid(net.conv(net.image(3), 16))
    return net.conv(net.Pad(x, [0, 0, 1, 2, 0, 0, 1, 0], 1.5), 8) + net.conv(net.pad(x, 1, "constant"), 8)


@case()
def conv_after_concat(net):
    x = net.image(3)
    a = net.Relu(net.conv(x, 12))
    b = net.Relu(net.conv(net.concat(a, x), 32))
    return net.conv(net.concat(x, a, b), 3)


@case()
def conv_after_wide_concat(net):
    x = net.conv(net.image(3), 4)
    return net.conv(net.concat(*(x * float(i + 1) for i in range(8))), 3)


@case(multiple=4)
def unet(net):
    x = net.image(9)
    a = net.Relu(net.conv(x, 32))
    b = net.Relu(net.conv(net.pool(a), 48))
    c = net.Relu(net.conv(net.pool(b), 64))
    d = net.Relu(net.conv(net.concat(net.resize(c, 2), b), 48))
    return net.conv(net.Relu(net.conv(net.concat(net.resize(d, 2), x), 32)), 3)


@case()
def conv_after_upsample(net):
    x = net.conv(net.image(3, batch=2), 24)
    return [net.conv(net.resize(x, 2), 16), net.conv(net.resize(x, (3, 1)), 3, 5)]


@case()
def pixel_shuffles(net):
    x = net.conv(net.image(3), 16)
    inner = net.conv(net.LeakyRelu(net.shuffle(net.conv(x, 64), 2)), 3)
    return [inner, net.shuffle(net.conv(x, 27), 3, "DCR"), net.conv(net.shuffle(net.conv(x, 32), 2, "DCR"), 3)]


@case()
def shuffle_with_skip(net):
    x = net.image(3)
    return net.Clip(net.shuffle(net.conv(net.prelu(net.conv(x, 24)), 48), 4) + net.resize(x, 4), -1.0, 1.0)


@case()
def shuffle_by_reshape(net):
    x = net.conv(net.image(3), 12)
    h, w = net.extent(x, 2), net.extent(x, 3)
    blocks = net.Transpose(net.Reshape(x, net.shape(-1, 3, 2, 2, h, w)), perm=[0, 1, 4, 2, 5, 3])
    return net.Reshape(blocks, net.shape(-1, 3, h * 2, w * 2))


@case(multiple=2)
def space_to_depth(net):
    return net.conv(
        net.SpaceToDepth(net.conv(net.SpaceToDepth(net.image(3), blocksize=2, channels=12), 8), blocksize=1), 3
    )


@case(least=2)
def pool_after_conv(net):
    x = net.conv(net.image(3), 32)
    return [net.conv(net.pool(net.Relu(net.conv(x, 32))), 3), net.pool(net.conv(x, 12), "AveragePool")]


@case()
def pool_to_a_fixed_extent_of_one(net):
    x, y = net.input(1, 4, 2, 2), net.input(1, 4, 1, 6)
    return [net.Tanh(net.pool(net.conv(x, 8, 1))), net.pool(net.conv(y, 8, 1), size=(1, 2), stride=(1, 2))]


@case()
def trailing_pads_after_padded_upsample(net):
    return net.conv(net.pad(net.resize(net.image(4), 2), 1, "edge"), 8, 2, pads=[0, 0, 1, 1])


@case(least=2)
def pool_and_unpooled(net):
    x = net.conv(net.conv(net.image(3, batch=2), 16), 40)
    return [net.conv(net.pool(x), 3), net.conv(x, 3)]


@case(least=3, opset=19)
def padded_pools(net):
    x = net.conv(net.image(3), 12)
    return [
        net.pool(x, size=3, pads=[1] * 4),
        net.pool(x, ceil_mode=1),
        net.pool(x, size=2, stride=1, dilations=[2, 2]),
        net.pool(x, size=3, auto_pad="SAME_UPPER"),
        net.pool(x, "AveragePool", 3, 1, pads=[1] * 4),
        net.pool(x, "AveragePool", 3, 2, pads=[1] * 4, count_include_pad=1, ceil_mode=1),
    ]


@case()
def transposed_convs(net):
    x = net.Relu(net.conv(net.image(3), 32))
    return [
        net.conv(net.deconv(x, 16, 2, 2), 3),
        net.deconv(x, 3, 4, 2, pads=[1] * 4),
        net.deconv(x, 12, 3, 2, pads=[1] * 4, output_padding=[1, 1]),
    ]


@case()
def odd_transposed_convs(net):
    x = net.conv(net.image(3, batch=2), 12)
    return [
        net.deconv(x, 6, (5, 2), (3, 4), group=3),
        net.deconv(x, 4, 3, 1, dilations=[2, 3]),
        net.deconv(x, 12, 3, 2, group=12, auto_pad="SAME_UPPER"),
    ]


@case()
def residuals_and_gates(net):
    x = net.conv(net.image(3), 48)
    y = net.conv(net.prelu(net.conv(x, 48)), 48)
    gated = (y + x) * (net.Sigmoid(y) - 0.5)
    return [net.conv(gated * 0.2 + x, 3), net.Tanh(y)]


@case(opset=20)
def activations(net):
    x = net.conv(net.image(3), 12)
    kinds = [net.Gelu, net.HardSwish, net.Mish, net.Elu, net.Selu, net.Softplus, net.Softsign, net.HardSigmoid, net.Erf]
    return net.conv(net.concat(*(kind(x) for kind in kinds), net.Gelu(x, approximate="tanh"), net.Tanh(x * 40.0)), 3, 1)


@case()
def parameters(net):
    x = net.conv(net.image(3), 16) * net.input() + net.input(1, 16, 1, 1)
    plane = net.Expand(
        net.Reshape(net.input(2), [1, 2, 1, 1]), net.shape(1, 2, net.extent(x, 2), net.extent(x, 3)), channels=2
    )
    return net.conv(net.concat(x, plane), 3)


@case(least=5)
def crops_and_splits(net):
    x = net.conv(net.image(3), 24)
    inner = net.conv(net.conv(x, 24, pads=[0] * 4), 24, pads=[0] * 4) + net.Slice(x, [2, 2], [-2, -2], [2, 3])
    first, second = net.Split(inner, [5, 19], axis=1, outputs=2, channels=19)
    flipped = net.Slice(x, [-1, 1], [-(2**62), 2**62], [2, 3], [-1, 2])
    return [first, net.conv(second, 3), net.conv(flipped, 3)]


@case(least=4)
def norms(net):
    x = net.conv(net.image(3, batch=2), 24)
    x = net.Relu(net.InstanceNormalization(x, net.random(24), net.random(24)))
    x = net.BatchNormalization(net.conv(x, 24), *(net.random(24) for _ in range(3)), net.random(24) ** 2 + 0.5)
    grouped = net.InstanceNormalization(net.Reshape(x, [0, 4, -1]), np.ones(4), np.zeros(4))
    return net.conv(net.Reshape(grouped, net.Shape(x)) * net.random(24, 1, 1), 3)


def channel_norm(net, x):
    centred = x - net.ReduceMean(x, [1])
    return centred / net.Sqrt(net.ReduceMean(net.Pow(centred, 2.0), [1]) + 1e-6) * net.random(x.channels, 1, 1)


@case()
def nafnet_block(net):
    x = net.conv(net.image(3), 16)
    y = net.conv(net.conv(channel_norm(net, x), 32, 1), 32, group=32)
    left, right = net.Split(y, axis=1, num_outputs=2, outputs=2, channels=16)
    gated = left * right
    return net.conv(x + net.conv(gated * net.conv(net.GlobalAveragePool(gated), 16, 1), 16, 1), 3)


@case()
def channel_attention(net):
    x = net.conv(net.image(3, batch=2), 32)
    squeezed = net.Flatten(net.GlobalAveragePool(x) + net.GlobalMaxPool(x))
    hidden = net.Relu(net.Gemm(squeezed, net.random(8, 32, scale=0.1), net.random(8), transB=1))
    return net.conv(x * net.Unsqueeze(net.Sigmoid(net.linear(hidden, 8, 32)), [2, 3]), 3)


@case(least=2)
def transposed_attention(net):
    x = net.conv(net.image(3), 48)
    q, k, v = (net.Reshape(part, [1, 2, 8, -1]) for part in net.Split(x, axis=1, num_outputs=3, outputs=3))
    q, k = (each / net.Max(net.ReduceL2(each, [3]), 1e-6) for each in (q, k))
    mixed = net.MatMul(net.Softmax(net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2]))), v)
    return net.conv(net.Reshape(mixed, net.shape(1, 16, net.extent(x, 2), -1), channels=16), 3, 1)


@case()
def products_that_fill_no_block(net):
    """Over all the pixels, with each operand either way round; and then short ones, with a reduction of each row."""
    x = net.conv(net.image(3), 38)
    a, b = (net.Reshape(net.Tanh(net.Slice(x, [i], [j], [1])), [1, 1, j - i, -1]) for i, j in [(0, 11), (11, 38)])
    count = net.ReduceSum(a * 0.0 + 1.0, [3])
    columns = net.Transpose(b, perm=[0, 1, 3, 2])
    grams = [net.MatMul(a, each) / count for each in (columns, net.Abs(columns))]
    mixed = net.Softmax(net.MatMul(columns, net.Transpose(grams[0] + grams[1], perm=[0, 1, 3, 2])))
    return [*grams, net.MatMul(mixed, grams[0])]


def roll(net, x, axis, shift):
    return net.Concat(net.Slice(x, [shift], [2**62], [axis]), net.Slice(x, [0], [shift], [axis]), axis=axis)


@case(multiple=4)
def window_attention(net):
    image = net.conv(net.image(3), 16)
    h, w = net.extent(image, 2), net.extent(image, 3)
    tokens = net.Transpose(net.Reshape(image, [1, 16, -1]), perm=[0, 2, 1])
    x = net.Reshape(net.LayerNormalization(tokens, net.random(16), net.random(16)), net.shape(1, h, w, 16))
    x = net.Reshape(roll(net, roll(net, x, 1, 2), 2, 2), net.shape(1, h / 4, 4, w / 4, 4, 16))
    windows = net.Reshape(net.Transpose(x, perm=[0, 1, 3, 2, 4, 5]), [-1, 16, 16])
    heads = net.Transpose(net.Reshape(net.linear(windows, 16, 48), [-1, 16, 3, 2, 8]), perm=[2, 0, 3, 1, 4])
    q, k, v = (net.Gather(heads, i) for i in range(3))
    bias = net.Transpose(net.Gather(net.random(49, 2), net.rng.integers(0, 49, (16, 16))), perm=[2, 0, 1])
    weights = net.Softmax(net.MatMul(q * 8**-0.5, net.Transpose(k, perm=[0, 1, 3, 2])) + bias)
    mixed = net.linear(net.Reshape(net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3]), [-1, 16, 16]), 16, 16)
    x = net.Transpose(net.Reshape(mixed, net.shape(1, h / 4, w / 4, 4, 4, 16)), perm=[0, 1, 3, 2, 4, 5])
    x = roll(net, roll(net, net.Reshape(x, net.shape(1, h, w, 16)), 1, -2), 2, -2)
    tokens = net.linear(tokens + net.Reshape(x, [1, -1, 16]), 16, 3)
    return net.Reshape(net.Transpose(tokens, perm=[0, 2, 1]), net.shape(1, 3, h, w))


@case(least=2)
def nhwc(net):
    def conv(x, given, made):
        return net.Transpose(net.conv(net.Transpose(x, perm=[0, 3, 1, 2], channels=given), made), perm=[0, 2, 3, 1])

    x = net.input(1, "h", "w", 3)
    a = net.Relu(conv(x * 0.5, 3, 16) + net.random(16))
    b = net.linear(net.LayerNormalization(a, net.random(16)), 16, 8) * net.Sigmoid(net.ReduceMean(a, [1, 2, 3]))
    joined = net.Pad(net.Concat(a, b, x, axis=3), [0, 1, 0, 0, 0, 0, 1, 0], mode="reflect")
    return net.Resize(conv(joined, 27, 3), None, [1.0, 2.0, 2.0, 1.0], mode="linear")


@case(least=4, opset=19)
def resizes(net):
    x = net.conv(net.image(3), 4)
    return [
        net.conv(net.resize(x, 2, "linear"), 3),
        net.resize(x, 0.5, "linear", "pytorch_half_pixel"),
        net.resize(x, (3, 1.5), "linear", "align_corners"),
        net.resize(x, 2, "cubic"),
        net.resize(x, (1.5, 0.75), "nearest", "half_pixel"),
        net.resize(x, 0.5, "linear", antialias=1),
    ]


@case(least=4)
def resize_to_skip(net):
    x = net.conv(net.image(3), 8)
    small = net.conv(x, 8, stride=2)
    scale = net.Cast(net.Floor(net.Cast(net.Shape(x, start=2), to=TensorProto.FLOAT) * 0.75), to=TensorProto.INT64)
    return [
        net.conv(net.concat(net.Resize(small, None, None, net.Shape(x), mode="linear"), x), 3),
        net.Resize(x, None, None, net.shape(1, 8, scale), mode="linear"),
    ]


@case(least=2)
def warps(net):
    x = net.conv(net.image(3), 8)
    grid = net.input(1, "h", "w", 2) * 0.7
    return [
        net.conv(net.GridSample(x, grid), 3),
        net.GridSample(x, grid, padding_mode="border", align_corners=1),
        net.GridSample(x, grid, mode="bicubic", padding_mode="reflection"),
    ]


@case()
def coordinates(net):
    x = net.image(2)
    ones = net.ConstantOfShape(net.Shape(x)) + 1.0
    columns = net.Cast(net.Range(0, net.Gather(net.Shape(x), 3), 1), to=TensorProto.FLOAT)
    return [x + net.CumSum(ones, 2) * 0.1 + columns * 0.1, net.CumSum(x, 3, reverse=1), net.Tile(x, [1, 2, 1, 2])]


@case()
def pad_to_multiple(net):
    x = net.image(3)
    h, w = net.extent(x, 2), net.extent(x, 3)
    below, right = (net.Mod(net.Sub([4], net.Mod(each, [4])), [4]) for each in (h, w))
    padded = net.Pad(x, net.shape(0, 0, 0, 0, 0, 0, below, right), mode="edge")
    y = net.resize(net.conv(net.pool(net.conv(padded, 16), size=4, stride=4), 3), 4) + padded
    return net.Slice(y, [0, 0], net.shape(h, w), [2, 3])


@case()
def reductions(net):
    x = net.image(5, batch=2)
    return [
        net.ReduceMean(x, [2, 3]),
        net.ReduceMax(x, [1], keepdims=0),
        net.ReduceMin(x, [0, 3]),
        net.ReduceLogSumExp(x),
        net.Softmax(x, axis=2),
        net.Where(net.Greater(x, net.ReduceMax(x, [1]) - 0.5), x, -1.0),
    ]


@case(least=3)
def slice_assignment(net):
    x = net.image(3)
    rows, columns = (net.Range(0, net.Gather(net.Shape(x), axis), 1) for axis in (2, 3))
    rows, columns = net.Slice(rows, [1], [-1]), net.Slice(columns, [0], [2**62], [0], [2])
    parts = [net.Constant(value_ints=[0]), net.Reshape([2, 0], [2, 1, 1]), net.Reshape(rows, [-1, 1]), columns]
    shape = net.Shape(net.Unsqueeze(parts[1] + parts[2] + parts[3], [0]))
    indices = net.Concat(*(net.Unsqueeze(net.Expand(part, shape), [-1]) for part in parts), axis=-1)
    y = net.ScatterND(x, indices, net.GatherND(x, indices) * -2.0)
    plane = net.ReduceMax(x, [1])
    return net.ScatterElements(y, net.Expand([1], net.Shape(plane)), plane, axis=1)


@case()
def computed_weights(net):
    weights = net.Mul(net.random(4, 3, 3, 3, scale=0.2), net.input(1, 3, 1, 1))
    line = net.Conv(net.Reshape(net.image(3), [1, 3, -1]), net.random(5, 3, 3, scale=0.3), pads=[1, 1])
    return [net.Conv(net.image(3), weights, pads=[1] * 4), line]


@case()
def quantised(net):
    def steps(x, scale):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, np.int8(3)), scale, np.int8(3))

    weights = net.DequantizeLinear(net.rng.integers(-127, 128, (16, 3, 3, 3), np.int8), 2.0**-9)
    return steps(net.Relu(net.Conv(steps(net.image(3), 2.0**-5), weights, pads=[1] * 4)), 2.0**-4)


@case(least=2, opset=9)
def old_opset(net):
    x = net.conv(net.Pad(net.image(3), pads=[0, 0, 1, 1] * 2, mode="reflect"), 8, pads=[0] * 4)
    x = net.Slice(net.Clip(x, min=-1.0, max=1.0), starts=[1], ends=[7], axes=[1])
    return [
        net.Upsample(x, [1.0, 1.0, 2.0, 2.0], mode="linear"),
        net.Softmax(x, axis=2),
        net.Upsample(x, [1.0, 1.0, 2.0, 3.0]),
    ]
