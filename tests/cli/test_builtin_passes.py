"""The trained passes that are part of the library are found wherever a pass's file would be."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

UPSCALER, DENOISER = "builtin:temporal-upscaler", "builtin:ao-denoiser"


@pytest.fixture
def upscale(tensorpass):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)).save("color.png")
    Image.new("RGB", (16, 12)).save("motion.png")

    def run(path):
        tensorpass("run", path, "-i", "color=color.png", "motion=motion.png", "jitter=0,0", "-o", "out.png")
        return np.array(Image.open("out.png"))

    return run


def test_a_built_in_pass_can_be_adapted_and_packaged(tensorpass, upscale):
    expected = upscale(UPSCALER)
    assert expected.shape == (24, 32, 3) and expected.std() > 20

    tensorpass("inspect", UPSCALER, "--write-pass")
    assert f'model = "{UPSCALER}"' in Path("temporal-upscaler.toml").read_text()
    np.testing.assert_array_equal(upscale("temporal-upscaler.toml"), expected)
    for source in (UPSCALER, "temporal-upscaler.toml"):
        tensorpass("compile", source, "--arch", "none", "-o", "packed.tpk")
        np.testing.assert_array_equal(upscale("packed.tpk"), expected)


def test_a_wrong_name_gets_a_suggestion(tensorpass):
    assert f'did you mean "{DENOISER}"' in tensorpass.refusal("inspect", "builtin:ao_denoiser")
