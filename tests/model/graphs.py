"""Builds small ONNX models from Python expressions."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper


@dataclass(frozen=True)
class Tensor:
    net: "Net"
    name: str
    channels: int

    def __add__(self, other):
        return self.net.Add(self, other)

    def __sub__(self, other):
        return self.net.Sub(self, other)

    def __mul__(self, other):
        return self.net.Mul(self, other)

    def __truediv__(self, other):
        return self.net.Div(self, other)


def pair(value):
    return list(value) if isinstance(value, tuple | list) else [value, value]


class Net:
    """net.Relu(x) adds a node. Numbers, lists and arrays among its inputs become constants."""

    def __init__(self, opset=18, seed=0):
        self.opset = opset
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs = [], [], []

    def input(self, *shape, dtype=np.float32):
        """An extent is a number or a name; "h" and "w" are the image's."""
        self.inputs.append((f"input{len(self.inputs)}", shape, np.dtype(dtype)))
        return Tensor(self, self.inputs[-1][0], shape[1] if len(shape) > 1 and shape[1] != "h" else 1)

    def image(self, channels, batch=1):
        return self.input(batch, channels, "h", "w")

    def name_of(self, value):
        if value is None or isinstance(value, Tensor):
            return value.name if value else ""
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)

        def add(*inputs, channels=None, outputs=None, **attributes):
            name = f"{op_type}{len(self.nodes)}"
            names = [f"{name}:{i}" for i in range(outputs or 1)]
            self.nodes.append(helper.make_node(op_type, [self.name_of(x) for x in inputs], names, name, **attributes))
            channels = channels or max((x.channels for x in inputs if isinstance(x, Tensor)), default=1)
            results = [Tensor(self, each, channels) for each in names]
            return results if outputs else results[0]

        return add

    def random(self, *shape, scale=1.0):
        return np.array(self.rng.standard_normal(shape) * scale, np.float32)

    def conv(self, x, channels, size=3, stride=1, dilation=1, group=1, bias=True, **attributes):
        """Keeps the variance, and by default pads so that a stride of 1 keeps the size."""
        size, dilation = pair(size), pair(dilation)
        if "auto_pad" not in attributes:
            reach = [(k - 1) * d for k, d in zip(size, dilation, strict=True)]
            attributes.setdefault("pads", [r // 2 for r in reach] + [r - r // 2 for r in reach])
        fan_in = x.channels // group * size[0] * size[1]
        weights = self.random(channels, x.channels // group, *size, scale=fan_in**-0.5)
        inputs = [x, weights, self.random(channels, scale=0.2)][: 2 + bias]
        return self.Conv(
            *inputs, channels=channels, strides=pair(stride), dilations=dilation, group=group, **attributes
        )

    def deconv(self, x, channels, size, stride, group=1, **attributes):
        weights = self.random(x.channels, channels // group, *pair(size), scale=(x.channels // group * 4) ** -0.5)
        bias = self.random(channels, scale=0.2)
        return self.ConvTranspose(x, weights, bias, channels=channels, strides=pair(stride), group=group, **attributes)

    def linear(self, x, given, wanted):
        return self.MatMul(x, self.random(given, wanted, scale=given**-0.5)) + self.random(wanted, scale=0.2)

    def concat(self, *parts):
        return self.Concat(*parts, axis=1, channels=sum(x.channels for x in parts))

    def pool(self, x, kind="MaxPool", size=2, stride=2, **attributes):
        return getattr(self, kind)(x, kernel_shape=pair(size), strides=pair(stride), **attributes)

    def resize(self, x, scale, mode="nearest", coordinates=None, **attributes):
        if mode == "nearest" and not coordinates:
            coordinates, attributes["nearest_mode"] = "asymmetric", "floor"
        scales = [1.0, 1.0, *map(float, pair(scale))]
        attributes["coordinate_transformation_mode"] = coordinates or "half_pixel"
        return self.Resize(x, None, scales, mode=mode, **attributes)

    def pad(self, x, amount, mode):
        return self.Pad(x, [0, 0, amount, amount] * 2, mode=mode)

    def shuffle(self, x, block, mode="CRD"):
        return self.DepthToSpace(x, blocksize=block, mode=mode, channels=x.channels // block**2)

    def prelu(self, x):
        return self.PRelu(x, self.random(x.channels, 1, 1, scale=0.5))

    def extent(self, x, axis):
        """As a vector of one element, the way exporters take it."""
        return self.Unsqueeze(self.Gather(self.Shape(x), axis), [0])

    def shape(self, *extents):
        return self.Concat(*([each] if isinstance(each, int) else each for each in extents), axis=0)

    def model(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
            for name, shape, dtype in self.inputs
        ]
        outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
        results = [helper.make_tensor_value_info(x.name, TensorProto.FLOAT, None) for x in outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def open_shapes(self):
        return [[{"h": -1, "w": -2}.get(extent, extent) for extent in shape] for _, shape, _ in self.inputs]

    def random_inputs(self, height, width):
        shapes = [[{"h": height, "w": width}.get(extent, extent) for extent in shape] for _, shape, _ in self.inputs]
        return [self.random(*shape) for shape in shapes]
