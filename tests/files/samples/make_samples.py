"""Writes the files in this folder with Pillow, NumPy and OpenEXR, so that our readers meet other writers."""

from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image

FOLDER = Path(__file__).parent
ORIENTATION = 0x112


def write_images() -> None:
    # Red, green, blue above white, black, grey.
    colours = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255]], [[255] * 3, [0] * 3, [128] * 3]], np.uint8)
    palette = Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3))
    palette.putpalette(colours.tobytes())
    palette.save(FOLDER / "palette.png", bits=4, transparency=4)
    Image.fromarray(np.array([[True, False, True]])).save(FOLDER / "one_bit.png")
    Image.fromarray(np.array([[1, 258, 65535]], np.uint16)).save(FOLDER / "grey16.png")

    blocks = Image.fromarray(colours.repeat(8, 0).repeat(8, 1))
    blocks.convert("CMYK").save(FOLDER / "cmyk.jpg", quality=100)
    blocks.convert("L").save(FOLDER / "grey_progressive.jpg", quality=100, progressive=True)
    turn = Image.Transpose
    stored_as = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE, turn.ROTATE_90]
    for orientation, method in enumerate([*stored_as, turn.TRANSVERSE, turn.ROTATE_270], start=2):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        exif.endian = "<" if orientation % 2 else ">"
        path = FOLDER / f"orientation{orientation}.jpg"
        blocks.transpose(method).save(path, quality=100, subsampling=0, optimize=True, exif=exif)
    blocks.transpose(turn.ROTATE_270).save(FOLDER / "orientation8.png", exif=exif)


def write_exr() -> None:
    """One tile of a named layer, which hangs over the right edge of a display window of 3x2."""
    header = {
        "type": OpenEXR.tiledimage,
        "tiles": OpenEXR.TileDescription(),
        "displayWindow": (np.array([0, 0], np.int32), np.array([2, 1], np.int32)),
        "dataWindow": (np.array([2, 1], np.int32), np.array([3, 1], np.int32)),
    }
    values = {"Depth.Z": 9, "View.R": 1, "View.G": 2, "View.B": 3}
    channels = {name: np.array([[value, -1]], np.float32) for name, value in values.items()}
    OpenEXR.File(header, channels).write(str(FOLDER / "layers.exr"))


def write_arrays() -> None:
    counting = np.arange(24).reshape(2, 3, 4)
    np.save(FOLDER / "float16.npy", counting.astype("<f2"))
    np.save(FOLDER / "big_endian_int32.npy", counting.astype(">i4"))
    np.save(FOLDER / "fortran_float64.npy", np.asfortranarray(counting, "<f8"))
    with open(FOLDER / "version2_uint8.npy", "wb") as file:
        np.lib.format.write_array(file, counting.astype("u1"), version=(2, 0))
    np.save(FOLDER / "scalar.npy", np.float32(1.5))
    np.save(FOLDER / "complex.npy", np.zeros(1, np.complex64))


if __name__ == "__main__":
    write_images()
    write_exr()
    write_arrays()
