"""The benchmark's networks: six exported here with random weights, and three with real ones.

Run it to write the six as ONNX files, each with its bindings in its metadata:  python bench/networks.py FOLDER
"""

import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

PRELU_SLOPE = 0.25
# The share of its input's mean square that each activation passes on, which the weights make up for.
ACTIVATION_POWER = {"relu": 0.5, "prelu": (1 + PRELU_SLOPE**2) / 2, None: 1.0}


@dataclass(frozen=True)
class Tensor:
    name: str
    channels: int


class Builder:
    """Builds an ONNX graph whose activations keep the scale of its input, so that fp16 is tested fairly."""

    def __init__(self, channels: int) -> None:
        self.input = Tensor("input", channels)
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []
        self._random = np.random.default_rng(0)

    def conv(
        self,
        x: Tensor,
        channels: int,
        size: int = 3,
        activation: str | None = "relu",
        *,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> Tensor:
        shape = (channels, x.channels // groups, size, size)
        deviation = (math.prod(shape[1:]) * ACTIVATION_POWER[activation]) ** -0.5
        weights = self._constant(self._random.normal(0, deviation, shape))
        bias = self._constant(self._random.normal(0, 0.02, channels))
        y = self._node(
            "Conv",
            [x.name, weights, bias],
            channels,
            kernel_shape=[size] * 2,
            pads=[size // 2 * dilation] * 4,
            strides=[stride] * 2,
            dilations=[dilation] * 2,
            group=groups,
        )
        if activation == "prelu":
            slopes = self._constant(self._random.normal(PRELU_SLOPE, 0.05, (channels, 1, 1)))
            return self._node("PRelu", [y.name, slopes], channels)
        return self._node("Relu", [y.name], channels) if activation else y

    def pool(self, x: Tensor) -> Tensor:
        return self._node("MaxPool", [x.name], x.channels, kernel_shape=[2, 2], strides=[2, 2])

    def upsample(self, x: Tensor, factor: int = 2) -> Tensor:
        inputs = [x.name, "", self._constant([1, 1, factor, factor])]
        style = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self._node("Resize", inputs, x.channels, **style)

    def shuffle(self, x: Tensor, factor: int) -> Tensor:
        return self._node("DepthToSpace", [x.name], x.channels // factor**2, blocksize=factor, mode="CRD")

    def concat(self, a: Tensor, b: Tensor) -> Tensor:
        return self._node("Concat", [a.name, b.name], a.channels + b.channels, axis=1)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return self._node("Add", [a.name, b.name], a.channels)

    def finish(self, result: Tensor) -> onnx.ModelProto:
        """`result` is the last node's."""
        self._nodes[-1].output[0] = "output"
        graph = helper.make_graph(
            self._nodes,
            "benchmark",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, self.input.channels, "h", "w"])],
            [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, result.channels, "out_h", "out_w"])],
            self._weights,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, {"tensorpass": plain_bindings(self.input.channels)})
        return model

    def _constant(self, values: ArrayLike) -> str:
        name = f"weight{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def _node(self, kind: str, inputs: Sequence[str], channels: int, **attributes: object) -> Tensor:
        name = f"{kind.lower()}{sum(node.op_type == kind for node in self._nodes)}"
        node = helper.make_node(kind, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._nodes.append(node)
        return Tensor(name, channels)


def plain_bindings(channels: int) -> str:
    """As in PyTorch, the pixels go in and out as they are, with no transfer curve and no alpha."""
    images = ["color", "albedo", "normal"] if channels == 9 else ["color"]
    return f"""
        [inputs.input]
        image = {json.dumps(images)}
        content = "data"
        [outputs.output]
        image = "color"
        alpha = false
    """


def unet(encoder: Sequence[int], decoder: Sequence[tuple[int, int]]) -> onnx.ModelProto:
    """Open Image Denoise's shape: four poolings, with a skip from the input and from each of the first three."""
    net = Builder(9)
    levels = [net.input]
    x = net.conv(net.input, encoder[0])
    for channels in encoder[:4]:
        x = net.pool(net.conv(x, channels))
        levels.append(x)
    x = net.conv(net.conv(x, encoder[4]), encoder[4])
    for skip, (first, second) in zip(reversed(levels[:4]), decoder, strict=True):
        x = net.conv(net.conv(net.concat(net.upsample(x), skip), first), second)
    return net.finish(net.conv(x, 3, activation=None))


def compact(channels: int, layers: int) -> onnx.ModelProto:
    """Real-ESRGAN's compact network, at 2x."""
    net = Builder(3)
    x = net.input
    for _ in range(layers + 1):
        x = net.conv(x, channels, activation="prelu")
    detail = net.shuffle(net.conv(x, 12, activation=None), 2)
    return net.finish(net.add(detail, net.upsample(net.input)))


def espcn() -> onnx.ModelProto:
    net = Builder(1)
    x = net.conv(net.conv(net.conv(net.input, 64, 5), 64), 32)
    return net.finish(net.shuffle(net.conv(x, 9, activation=None), 3))


def mixed() -> onnx.ModelProto:
    """What the others lack: 12, 40 and 128 channels, and 5x5, strided, dilated and depthwise layers."""
    net = Builder(3)
    full = net.conv(net.conv(net.input, 12, 5), 12)
    half = net.conv(full, 40, stride=2)
    half = net.conv(net.conv(half, 40, groups=40), 40, 1)
    half = net.add(half, net.conv(net.conv(half, 40, dilation=2), 40, activation=None))
    x = net.conv(net.conv(half, 128, stride=2), 128)
    x = net.conv(net.conv(x, 128, dilation=4), 128, 5, groups=128)
    x = net.conv(net.concat(net.upsample(net.conv(x, 40, 1)), half), 40)
    x = net.conv(net.concat(net.upsample(net.conv(x, 12, 5)), full), 12)
    return net.finish(net.conv(x, 3, 5, activation=None))


@dataclass(frozen=True)
class Network:
    name: str
    width: int
    height: int
    # Without it, the model is models/NAME.onnx in the test data, and `bindings` is the rest of its pass file.
    build: Callable[[], onnx.ModelProto] | None = None
    bindings: str = ""
    multiple: int = 1  # PyTorch is given the size that the pass pads to
    peak: float = 1  # of the input's values

    def tensor_size(self) -> tuple[int, int]:
        """Height, then width."""
        return -(-self.height // self.multiple) * self.multiple, -(-self.width // self.multiple) * self.multiple

    def write(self, folder: Path, data: Path) -> tuple[Path, Path]:
        """Gives the paths of the model and of the pass."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.build:
            path = folder / f"{self.name}.onnx"
            onnx.save(self.build(), path)
            return path, path
        model = (data / "models" / f"{self.name}.onnx").resolve()
        path = folder / f"{self.name}.toml"
        path.write_text(f"model = {json.dumps(model.as_posix())}\n{self.bindings}\n")
        return model, path


NETWORKS = [
    Network(
        "unet-base",
        1920,
        1088,
        lambda: unet([32, 48, 64, 80, 96], [(112, 112), (96, 96), (64, 64), (64, 32)]),
        multiple=16,
    ),
    Network("unet-small", 1920, 1088, lambda: unet([32] * 5, [(64, 64), (64, 64), (64, 32), (32, 32)]), multiple=16),
    Network("compact-64x16", 1920, 1080, lambda: compact(64, 16)),
    Network("compact-24x8", 1920, 1080, lambda: compact(24, 8)),
    Network("espcn", 1280, 720, espcn),
    Network("mixed", 1920, 1080, mixed, multiple=4),
    Network(
        "oidn_rt_hdr_alb_nrm",
        1920,
        1080,
        bindings='inputs.color = { transfer = "pu", exposure = "auto" }\noutputs.output.alpha = false',
        multiple=16,
    ),
    Network("span_nomosuni_x2", 1920, 1080, bindings="outputs.output.alpha = false"),
    Network(
        "style_mosaic",
        1920,
        1080,
        bindings='inputs."input.1".scale = 255\noutputs.140 = { clamp = true, alpha = false }',
        multiple=4,
        peak=255,
    ),
]

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    for network in NETWORKS:
        if network.build:
            print(network.write(Path(sys.argv[1]), Path())[0])
