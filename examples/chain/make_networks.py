"""Writes the chain's two networks into the current folder. They are untrained: the example is about the plumbing."""

import numpy as np
import onnx
import onnx.parser

GUIDE = """
guide (float[1,3,h,w] albedo, float[1,3,h,w] normal) => (float[1,8,h,w] guides) <float[4] twice = {1,1,2,2}> {
    both = Concat<axis=1>(albedo, normal)
    fine = Conv<pads=[1,1,1,1]>(both, first)
    coarse = AveragePool<kernel_shape=[2,2], strides=[2,2]>(fine)
    wide = Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">(coarse, , twice)
    mixed = Conv<pads=[1,1,1,1]>(wide, second)
    sum = Add(fine, mixed)
    guides = Sigmoid(sum)
}"""

ACCUMULATE = """
accumulate (float[1,3,h,w] smooth, float[1,3,h,w] albedo, float[1,3,h,w] previous) => (float[1,3,h,w] result)
    <float lift = {0.25}> {
    surface = Add(albedo, lift)
    now = Mul(smooth, surface)
    both = Concat<axis=1>(now, previous)
    hidden = Conv<pads=[1,1,1,1]>(both, first)
    active = Relu(hidden)
    logit = Conv<pads=[1,1,1,1]>(active, second)
    trust = Sigmoid(logit)
    change = Sub(previous, now)
    kept = Mul(change, trust)
    result = Add(now, kept)
}"""


def save(path: str, graph: str, channels: tuple[int, int, int]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    random = np.random.default_rng(0)
    for name, given, made in zip(("first", "second"), channels, channels[1:], strict=False):
        weights = random.normal(0, 2 / np.sqrt(9 * given), (made, given, 3, 3)).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)


if __name__ == "__main__":
    save("guide.onnx", GUIDE, (6, 8, 8))
    save("accumulate.onnx", ACCUMULATE, (6, 16, 3))
