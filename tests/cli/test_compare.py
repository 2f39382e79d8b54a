"""`compare`, against the flip-evaluator and scikit-image packages."""

from pathlib import Path

import flip_evaluator
import numpy as np
import pytest
from PIL import Image
from samples import identity, noise, png, read_picture, read_tensor, write_exr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity


def peers(reference, test, dynamic_range, peak=1, **parameters):
    """The packages' figures, and FLIP's error at each pixel."""
    errors, flip, _ = flip_evaluator.evaluate(
        np.float32(reference), np.float32(test), dynamic_range, applyMagma=False, parameters=parameters
    )
    reference, test = np.float64(reference), np.float64(test)
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    figures = {
        "psnr_db": peak_signal_noise_ratio(reference, test, data_range=peak),
        "ssim": structural_similarity(reference, test, data_range=peak, channel_axis=2, **window),
        "flip": flip,
        "largest_error": np.abs(reference - test).max(),
    }
    return pytest.approx(figures, abs=2e-5, rel=1e-6), errors[..., 0]


def figures(report):
    return {key: report[key] for key in ("psnr_db", "ssim", "flip", "largest_error")}


def read_errors(tensorpass, path):
    tensorpass("run", identity(1, metadata='[inputs.x]\ntransfer = "linear"'), "-i", path, "-o", "errors.npy")
    return read_tensor("errors.npy")[..., 0]


def light(seed, height=40, width=52):
    """Patches over eight stops, with a little texture."""
    stops = np.kron(noise(height // 4, width // 4, 3, seed=seed), np.ones((4, 4, 1), np.float32))
    return 2 ** (8 * stops - 4) * (0.8 + 0.4 * noise(height, width, 3, seed=seed + 1))


@pytest.mark.parametrize("photo", ["chelsea.png", "rocket.jpg"])
def test_a_compressed_photograph(tensorpass, data, photo):
    Image.open(data / "photos" / photo).save("a.png")
    Image.open("a.png").save("b.jpg", quality=12)
    Image.open("b.jpg").save("b.png")
    report = tensorpass.json("compare", "a.png", "b.png", "-o", "map.png")
    a, b = read_picture("a.png") / np.float32(255), read_picture("b.png") / np.float32(255)
    assert report["range"] == "ldr" and figures(report) == peers(a, b, "LDR")[0]
    painted = flip_evaluator.evaluate(a, b, "LDR", parameters={})[0]
    assert np.abs(read_picture("map.png") - painted * 255).max() < 4


@pytest.mark.parametrize(("channels", "ppd"), [(3, 67.0206), (3, 20), (1, 130)])
def test_each_pixel_of_noise(tensorpass, channels, ppd):
    a, b = (np.broadcast_to(png(f"{seed}.png", 23, 37, channels, seed) / 255, (23, 37, 3)).copy() for seed in (0, 1))
    expected, errors = peers(a, b, "LDR", ppd=float(ppd))
    assert figures(tensorpass.json("compare", "0.png", "1.png", "--ppd", ppd, "-o", "map.exr")) == expected
    np.testing.assert_allclose(read_errors(tensorpass, "map.exr"), errors, atol=1e-3)


@pytest.mark.parametrize("black_rows", [0, 30])
def test_linear_light(tensorpass, black_rows):
    a = light(0)
    a[:black_rows] = 0
    b = a * (0.5 + noise(*a.shape, seed=7))
    report = tensorpass.json("compare", write_exr("a.exr", a), write_exr("b.exr", b), "-o", "map.exr")
    expected, errors = peers(a, b, "HDR", peak=float(a.max()))
    assert (report["range"], report["peak"]) == ("hdr", a.max()) and figures(report) == expected
    np.testing.assert_allclose(read_errors(tensorpass, "map.exr"), errors, atol=1e-3)


def test_the_range_follows_the_files_unless_given(tensorpass):
    a, b = png("a.png", 40, 52) / 255, light(0)
    write_exr("b.exr", b)
    codes = np.where(b <= 0.0031308, b * 12.92, 1.055 * np.minimum(b, 1) ** (1 / 2.4) - 0.055)
    assert figures(tensorpass.json("compare", "a.png", "b.exr")) == peers(a, codes, "LDR")[0]
    assert "only one image is HDR" in tensorpass("compare", "a.png", "b.exr").stderr
    decoded = np.where(a <= 0.04045, a / 12.92, ((a + 0.055) / 1.055) ** 2.4)
    assert figures(tensorpass.json("compare", "a.png", "b.exr", "--range", "hdr")) == peers(decoded, b, "HDR")[0]


@pytest.mark.parametrize("size", [(1, 1), (3, 40), (12, 12)])
def test_equal_images(tensorpass, size):
    png("a.png", *size)
    assert tensorpass("compare", "a.png", "a.png").stdout == "PSNR inf dB\nSSIM 1.0000\nFLIP 0.0000\n"
    assert tensorpass.json("compare", "a.png", "a.png")["psnr_db"] is None


@pytest.mark.parametrize("value", [0, -3, 3e38])
def test_extreme_light_gives_finite_figures(tensorpass, value):
    write_exr("a.exr", np.full((12, 12, 3), value)), write_exr("b.exr", light(0, 12, 12))
    for order in (("a.exr", "b.exr"), ("b.exr", "a.exr")):
        report = tensorpass.json("compare", *order)
        assert 0 < report["flip"] <= 1 and abs(report["ssim"]) < 0.5 and report["psnr_db"] < 20


def test_alpha_is_not_passed_over_in_silence(tensorpass):
    Image.fromarray(png("a.png", channels=4)[..., :3]).save("b.png")
    done = tensorpass("compare", "a.png", "b.png")
    assert "PSNR inf" in done.stdout and "alpha channels differ" in done.stderr


def test_refusals(tensorpass):
    png("a.png"), png("b.png", 7, 9)
    assert "a.png is 9x6, and b.png is 9x7" in tensorpass.refusal("compare", "a.png", "b.png")
    assert "none.png" in tensorpass.refusal("compare", "a.png", "none.png")
    before = Path("a.png").read_bytes()
    assert "would replace" in tensorpass.refusal("compare", "a.png", "a.png", "-o", "./a.png")
    assert Path("a.png").read_bytes() == before
    picture = noise(6, 9, 3)
    picture[2, 5, 1] = np.nan
    assert "n.exr: the pixel at (5, 2) is NaN" in tensorpass.refusal("compare", "a.png", write_exr("n.exr", picture))
