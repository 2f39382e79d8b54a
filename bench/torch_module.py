"""Translates the benchmark's ONNX files into the PyTorch modules that a user would have written."""

import operator
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper
from torch import fx, nn


class Translation:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.root = nn.Module()
        self.graph = fx.Graph()
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.values = {
            x.name: self.graph.placeholder(f"x{i}") for i, x in enumerate(graph.input) if x.name not in self.constants
        }
        for node in graph.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type == "Constant":
                self.constants[node.output[0]] = numpy_helper.to_array(attributes["value"])
            else:
                self.values[node.output[0]] = self.translate(node.op_type, list(node.input), attributes)
        self.graph.output(self.values[graph.output[0].name])

    def translate(self, kind: str, inputs: list[str], attributes: dict[str, Any]) -> fx.Node:
        x = self.operand(inputs[0])
        call = self.graph.call_function
        match kind:
            case "Conv":
                return self.conv(x, inputs[1:], attributes)
            case "InstanceNormalization":
                norm = nn.InstanceNorm2d(len(self.constants[inputs[1]]), attributes["epsilon"], affine=True)
                return self.layer(norm, x, inputs[1:])
            case "PRelu":
                return self.layer(nn.PReLU(self.constants[inputs[1]].size), x, inputs[1:])
            case "Relu":
                return call(F.relu, (x,))
            case "Sigmoid":
                return call(torch.sigmoid, (x,))
            case "Add" | "Sub":
                return call(operator.add if kind == "Add" else operator.sub, (x, self.operand(inputs[1])))
            case "Mul":
                y = self.operand(inputs[1])
                is_silu = isinstance(y, fx.Node) and y.target is torch.sigmoid and y.args == (x,)
                return call(F.silu, (x,)) if is_silu else call(operator.mul, (x, y))
            case "Clip":
                return call(torch.clamp, tuple(map(self.operand, inputs)))
            case "Concat":
                return call(torch.cat, ([self.operand(name) for name in inputs], attributes["axis"]))
            case "MaxPool":
                return call(F.max_pool2d, (x, attributes["kernel_shape"], attributes["strides"]))
            case "DepthToSpace" if attributes["mode"] == b"CRD":
                return call(F.pixel_shuffle, (x, attributes["blocksize"]))
            case "Resize" | "Upsample" if attributes["mode"] == b"nearest":
                return call(F.interpolate, (x,), {"scale_factor": float(self.constants[inputs[-1]][-1])})
            case "Pad" if attributes["mode"] == b"reflect":
                _, _, top, left, _, _, bottom, right = attributes["pads"]
                return self.layer(nn.ReflectionPad2d((left, right, top, bottom)), x, [])
        raise NotImplementedError(f"there is no translation for {kind} with {attributes}")

    def conv(self, x: fx.Node, parameters: list[str], attributes: dict[str, Any]) -> fx.Node:
        outputs, inputs, *size = self.constants[parameters[0]].shape
        groups = attributes.get("group", 1)
        conv = nn.Conv2d(
            inputs * groups,
            outputs,
            tuple(size),
            stride=tuple(attributes.get("strides", (1, 1))),
            padding=tuple(attributes.get("pads", (0, 0))[:2]),
            dilation=tuple(attributes.get("dilations", (1, 1))),
            groups=groups,
            bias=len(parameters) == 2,
        )
        return self.layer(conv, x, parameters)

    def layer(self, module: nn.Module, x: fx.Node, parameters: list[str]) -> fx.Node:
        for parameter, source in zip(module.parameters(), parameters, strict=True):
            parameter.data = torch.tensor(self.constants[source]).reshape(parameter.shape)
        name = f"layer{len(self.values)}"
        self.root.add_module(name, module)
        return self.graph.call_module(name, (x,))

    def operand(self, name: str) -> fx.Node | float:
        if name in self.values:
            return self.values[name]
        if self.constants[name].size == 1:
            return float(self.constants[name].item())
        buffer = f"constant{len(self.values)}"
        self.root.register_buffer(buffer, torch.tensor(self.constants[name]))
        self.values[name] = self.graph.get_attr(buffer)
        return self.values[name]


def load_module(path: Path) -> nn.Module:
    translation = Translation(onnx.load(path).graph)
    module = fx.GraphModule(translation.root, translation.graph)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module.eval().requires_grad_(False)
