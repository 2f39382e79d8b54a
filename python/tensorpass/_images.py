"""Images as (height, width, channels) arrays: their files, and the RGBA that the library takes."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensorpass import _native
from tensorpass._arguments import StrPath, choose, encode_path, printable
from tensorpass._arrays import Array, Place, as_array, is_floating, place_of, to_numpy, type_name
from tensorpass._errors import InputError

Content: TypeAlias = Literal["data", "color", "normal"]

CONTENTS: tuple[Content, ...] = ("data", "color", "normal")
_FILE_BITS = {"uint8": 8, "uint16": 16}


def check_image(image: Array, name: str) -> Array:
    """Gives it with an axis of channels."""
    image = image[..., None] if image.ndim == 2 else image
    if image.ndim != 3 or not 1 <= image.shape[2] <= 4 or 0 in image.shape:
        remedy = "\n  to give a network its own tensors, load it with raw=True" if image.ndim == 4 else ""
        raise InputError(
            f"{name} must have the shape (height, width, 1 to 4 channels), and has {tuple(image.shape)}{remedy}"
        )
    if not is_floating(image) and type_name(image) not in (*_FILE_BITS, "bool"):
        raise InputError(f"{name} must hold floats, or uint8 or uint16 as a file does, and holds {type_name(image)}")
    return image


def decode(image: Array, content: Content) -> Array:
    """Integers mean what they do in a file. Floats are left as they are."""
    bits = _FILE_BITS.get(type_name(image))
    if bits is None:
        return image
    place = place_of([image])
    codes = place.copy(image, "int64")
    decoded = place.adopt(_native.decoding_table(bits, CONTENTS.index(content))[:, 0])[codes]
    decoded[..., 3:] = codes[..., 3:] / (2**bits - 1)
    return decoded


def fill_rgba(rgba: Array, image: Array) -> None:
    """One channel is grey, and two are red and green."""
    channels = 3 if image.shape[2] == 1 else image.shape[2]
    rgba[..., :channels] = image
    rgba[..., channels:3] = 0
    rgba[..., max(channels, 3) :] = 1


def to_rgba(image: Array) -> NDArray[np.float32]:
    rgba: NDArray[np.float32] = Place().empty((*image.shape[:2], 4), "float32")
    fill_rgba(rgba, to_numpy(image))
    return rgba


def read_image(path: StrPath, content: Content = "color") -> NDArray[np.float32]:
    """Reads a PNG, JPEG, OpenEXR or Radiance file as (height, width, channels), with 1, 3 or 4 channels.

    A file of floats gives its values. `content` says what integers stand for: sRGB colour, which is made linear; a
    normal from -1 to 1; or data from 0 to 1. It needs no GPU, and works in a forked process.
    """
    rgba, channels = _native.read_pixels(encode_path(path), choose("content", content, CONTENTS))
    return np.ascontiguousarray(rgba[..., : 4 if channels == 2 else channels])


def write_image(path: StrPath, image: Array, content: Content = "color", *, bits: int | None = None) -> None:
    """Writes what `read_image` reads, in the format of the extension, at once or not at all.

    Two channels are red and green. `bits=16` makes a PNG of 16 bits, and not 8, or an EXR of halves, and not floats.
    """
    kind = choose("content", content, CONTENTS)
    choose("bits", bits, (None, 16) if printable(path).lower().endswith(".exr") else (None, 8, 16))
    image = decode(check_image(as_array(image, "the image"), "the image"), CONTENTS[kind])
    channels = 3 if image.shape[2] == 2 else image.shape[2]
    _native.write_pixels(encode_path(path), to_rgba(image), channels, kind, 16 if bits == 16 else 0)
