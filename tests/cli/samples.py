"""Small models and image files for the tests. Pictures are arrays of [height, width, channels]."""

import struct
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from PIL import Image


def model(signature, body="y = Identity(x)", path="m.onnx", metadata=None):
    """Saves a model written in ONNX's text syntax."""
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> m {signature} {{ {body} }}')
    if metadata:
        onnx.helper.set_model_props(proto, {"tensorpass": metadata})
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(proto, path)
    return path


def identity(channels=3, **options):
    return model(f"(float[1,{channels},h,w] x) => (float[1,{channels},h,w] y)", **options)


def upscaler(channels=3):
    """Nearest neighbour, by 2."""
    return model(
        f"(float[1,{channels},h,w] x) => (float[1,{channels},h,w] y) <float[4] s = {{1,1,2,2}}>",
        'y = Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , s)',
    )


def pass_file(text, path="p.toml"):
    Path(path).write_text(f'model = "m.onnx"\n{text}\n')
    return path


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def png(path, height=6, width=9, channels=3, seed=0):
    """Saves 8-bit noise, and gives its samples."""
    samples = (noise(height, width, channels, seed=seed) * 256).astype(np.uint8)
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(samples.squeeze(2) if channels == 1 else samples).save(path, "PNG")
    return samples


def read_picture(path):
    return np.atleast_3d(np.asarray(Image.open(path)))


def read_tensor(path):
    """An NCHW array as a picture."""
    return np.load(path)[0].transpose(1, 2, 0)


def write_exr(path, picture):
    """Uncompressed RGB or RGBA floats. Gives the path."""
    height, width, count = picture.shape
    names = sorted("RGBA"[:count])
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = {
        "channels\0chlist": b"".join(struct.pack("<2s4i", name.encode(), 2, 0, 1, 1) for name in names) + b"\0",
        "compression\0compression": b"\0",
        "dataWindow\0box2i": window,
        "displayWindow\0box2i": window,
        "lineOrder\0lineOrder": b"\0",
        "pixelAspectRatio\0float": struct.pack("<f", 1),
        "screenWindowCenter\0v2f": bytes(8),
        "screenWindowWidth\0float": struct.pack("<f", 1),
    }
    header = b"".join(key.encode() + struct.pack("<xi", len(value)) + value for key, value in attributes.items())
    header = struct.pack("<2i", 20000630, 2) + header + b"\0"
    planes = picture[..., ["RGBA".index(name) for name in names]].astype("<f4").transpose(0, 2, 1)
    rows = [struct.pack("<2i", y, row.nbytes) + row.tobytes() for y, row in enumerate(planes)]
    offsets = len(header) + 8 * height + len(rows[0]) * np.arange(height, dtype="<u8")
    Path(path).write_bytes(header + offsets.tobytes() + b"".join(rows))
    return path


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean((a.astype(float) - b) ** 2), 1e-9))
