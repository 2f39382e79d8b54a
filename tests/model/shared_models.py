"""Third-party models, with inputs made from photographs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from PIL import Image


def picture(data, name, height, width, shift=0):
    """The middle of a photograph, as [1, 3, height, width] in 0..1."""
    pixels = np.asarray(Image.open(data / "photos" / name).convert("RGB"), np.float32) / 255
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2 + shift
    return np.ascontiguousarray(pixels[top : top + height, left : left + width].transpose(2, 0, 1)[None])


def photo(scale=1, offset=0, nhwc=False, channels=3):
    def make(data, height, width):
        pixels = picture(data, "astronaut.png", height, width)[:, :channels] * scale + offset
        return [np.ascontiguousarray(pixels.transpose(0, 2, 3, 1)) if nhwc else pixels]

    return make


def noisy_render(data, height, width):
    return [picture(data, f"pathtraced-spheres/{name}.png", height, width) for name in ("spp4", "albedo", "normal")]


def panning_frames(data, height, width):
    frames = np.concatenate([picture(data, "coffee.png", height, width, shift) for shift in range(-3, 4)], 1)
    return [frames.astype(np.float16).astype(np.float32)]


@dataclass(frozen=True)
class SharedModel:
    make_inputs: Callable
    sizes: list  # heights and widths for a software device
    large: tuple = (208, 272)  # takes the second one's place on a real GPU
    fp16_error: float = 0.01  # the largest, over the peak; docs/models.md explains the one exception


MODELS = {
    "espcn_x3": SharedModel(photo(channels=1), [(37, 53), (16, 9)], (224, 224)),
    "lytnet_lowlight_nhwc": SharedModel(photo(0.4, -1, nhwc=True), [(48, 64), (40, 24)], (240, 320)),
    "oidn_rt_hdr_alb_nrm": SharedModel(noisy_render, [(32, 48), (16, 16)]),
    "oidn_rt_ldr_alb_nrm": SharedModel(noisy_render, [(48, 32), (16, 64)]),
    "realesr-animevideov3": SharedModel(photo(), [(19, 34), (11, 7)]),
    "sci_lowlight": SharedModel(photo(0.3), [(67, 90), (31, 33)], (512, 512)),
    "sesr_x2_int8_qdq_nhwc": SharedModel(photo(255, nhwc=True), [(56, 56), (23, 37)]),
    "span_nomosuni_x2": SharedModel(photo(), [(23, 35), (9, 14)]),
    "style_mosaic": SharedModel(photo(255), [(128, 160), (100, 92)], fp16_error=0.02),
    "temporalfix_gridsample_fp16": SharedModel(panning_frames, [(32, 48), (48, 32)]),
    "waifu2x_upresnet10": SharedModel(photo(), [(40, 45), (33, 30)]),
}


def widen(tensor):
    if tensor.data_type == TensorProto.FLOAT16:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))


def reference_model(path, shapes):
    """The model in fp32, for inputs of these shapes."""
    model = onnx.load(path)
    graph = model.graph
    del graph.value_info[:]
    for value in [*graph.input, *graph.output]:
        value.type.tensor_type.ClearField("shape")
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for tensor in graph.initializer:
        widen(tensor)
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        widen(attribute.t)
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    if path.stem == "lytnet_lowlight_nhwc":
        sizes = {(240, 320): np.array(shapes[0][1:3]), (60, 80): np.array(shapes[0][1:3]) // 4}
        for tensor in graph.initializer:
            if tensor.dims == [2] and (size := sizes.get(tuple(numpy_helper.to_array(tensor)))) is not None:
                tensor.CopyFrom(numpy_helper.from_array(size, tensor.name))
    if path.stem == "espcn_x3":
        height, width = shapes[0][2:]
        baked = [node.attribute[0].t for node in graph.node if node.op_type == "Constant"]
        for tensor, shape in zip(baked, [[1, 1, 3, 3, height, width], [1, 1, 3 * height, 3 * width]], strict=True):
            tensor.CopyFrom(numpy_helper.from_array(np.array(shape)))
    return model
