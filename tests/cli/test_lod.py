"""The commands that read a scene, on one that has levels of detail, a proxy and an impostor."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

BAKED = Path(__file__).resolve().parents[1] / "lod/first_release.glb"
CAMERA = {"position": [0, 1, 6], "rotation": [0, 0, 0, 1], "intrinsics": {"size": [32, 24], "focal": [30, 30]}}


@pytest.fixture(autouse=True)
def plain(in_empty_folder):
    """The same file, as a viewer that knows neither extension sees it."""
    file = BAKED.read_bytes()
    end = 20 + struct.unpack_from("<I", file, 12)[0]
    text = file[20:end].replace(b'"TP_lod"', b'"XX_lod"').replace(b'"MSFT_lod"', b'"XXXX_lod"')
    Path("plain.glb").write_bytes(file[:20] + text + file[end:])


@pytest.fixture(scope="session")
def quick(on_vulkan):
    return on_vulkan.using(TENSORPASS_VALIDATION="0")


def test_the_limit_chooses_the_level(quick):
    def depth(scene, *options):
        quick("render", scene, "--size=64x48", "--no-shadows", "-o", "depth=depth.npy", *options)
        return np.load("depth.npy")

    full, simplest = depth("plain.glb"), depth(BAKED, "--lod-error=1000", "--no-lod-fade")
    assert np.array_equal(depth(BAKED, "--lod-error=0"), full)
    assert not np.array_equal(simplest, full)
    assert (simplest > 0).sum() == pytest.approx((full > 0).sum(), rel=0.15)
    assert "--lod-error" in quick.refusal("render", BAKED, "--lod-error=-1", "-o", "a.png")


def test_composite_and_fit_see_the_mesh_once(quick):
    ambient = [[1, 1, 1]] + [[0, 0, 0]] * 8
    sun = {"to_sun": [0.6, 0.8, 0], "irradiance": [2, 2, 2]}
    light = {"format": "tensorpass-light", "version": 1, "sun": sun, "ambient": ambient, "cameras": [CAMERA]}
    Path("light.json").write_text(json.dumps(light))
    Image.new("RGB", (32, 24), "grey").save("wall.png")
    shadows, fits = [], []
    for scene in "plain.glb", BAKED:
        place = ["--position=0,0,0", "--height=2", "--spp=1", "--background=wall.png"]
        quick("composite", scene, "--light=light.json", *place, "-o", "shadow=shadow.npy", "-o", f"{len(fits)}.png")
        shadows.append(np.load("shadow.npy"))
        start = ["--start=light.json", "--solve=light", "--steps=5", "-o", "fitted.json"]
        fits.append(quick.json("fit", scene, "--photo=0.png", *start)["light"])
    assert shadows[0].min() < 0.7
    assert np.abs(shadows[0] - shadows[1]).mean() < 0.01
    assert np.allclose(fits[0]["ambient"], fits[1]["ambient"], atol=1e-3)
    assert fits[0]["materials"] == fits[1]["materials"]
    assert np.abs(np.float32(Image.open("0.png")) - np.float32(Image.open("1.png"))).mean() < 3
