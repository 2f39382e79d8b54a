"""Image files as arrays."""

from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, random_image, to_srgb

import tensorpass


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_an_exr_file_holds_the_values(channels):
    image = random_image(5, 7, channels) * 100 - 50
    tensorpass.write_image("图.exr", image)
    np.testing.assert_array_equal(tensorpass.read_image(Path("图.exr")), image)
    tensorpass.write_image("half.exr", image, bits=16)
    np.testing.assert_array_equal(tensorpass.read_image("half.exr"), image.astype(np.float16))


def test_two_channels_are_red_and_green():
    motion = random_image(3, 4, 2)
    tensorpass.write_image("motion.exr", motion)
    np.testing.assert_array_equal(tensorpass.read_image("motion.exr"), np.dstack([motion, np.zeros((3, 4))]))


@pytest.mark.parametrize(("content", "encode"), [("color", to_srgb), ("normal", lambda x: x / 2 + 0.5), ("data", abs)])
@pytest.mark.parametrize(("bits", "step"), [(None, 1 / 255), (16, 1 / 65535)])
def test_a_png_holds_what_its_content_says(content, encode, bits, step):
    image = random_image(5, 7)
    tensorpass.write_image("a.png", image, content, bits=bits)
    np.testing.assert_allclose(tensorpass.read_image("a.png", "data"), encode(image), atol=0.51 * step)
    np.testing.assert_allclose(tensorpass.read_image("a.png", content), image, atol=1.2 * step)


def test_code_values_are_written_as_they_are():
    codes = np.arange(256, dtype=np.uint8).reshape(16, 16)
    tensorpass.write_image("a.png", codes)
    np.testing.assert_array_equal(np.rint(tensorpass.read_image("a.png", "data")[..., 0] * 255), codes)


def test_bad_files_and_arguments_are_named():
    Path("cut.exr").write_bytes((ROOT / "tests/files/samples/layers.exr").read_bytes()[:100])
    with pytest.raises(tensorpass.InputError, match=r"cut\.exr"):
        tensorpass.read_image("cut.exr")
    with pytest.raises(tensorpass.InputError, match="content cannot be 'srgb'"):
        tensorpass.read_image("cut.exr", "srgb")
    with pytest.raises(tensorpass.InputError, match=r"a\.tiff"):
        tensorpass.write_image("a.tiff", random_image(2, 2))
    with pytest.raises(tensorpass.InputError, match="null character"):
        tensorpass.write_image("a.png\0.exr", random_image(2, 2))
