"""Bindings against their definitions, computed with NumPy and Pillow. A .npy output shows what the tensor held."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from samples import identity, model, noise, pass_file, png, read_picture, read_tensor, upscaler, write_exr


def tensor_of(tensorpass, settings, picture):
    tensorpass("run", pass_file(settings), "-i", write_exr("in.exr", picture), "-o", "out.npy")
    return read_tensor("out.npy")


def pixels_of(tensorpass, path):
    """An image file's values, as they reach a pass."""
    identity(4, path="reader/m.onnx")
    tensorpass("run", pass_file('inputs.x.content = "data"', "reader/p.toml"), "-i", path, "-o", "pixels.npy")
    return read_tensor("pixels.npy")


def grey(values):
    return np.repeat(np.array(values, np.float32)[None, :, None], 3, 2)


# Published points of each curve. PQ is 0.508 at 100 cd/m^2 and 0.752 at 1000; PU is scaled by 0.318967.
CURVES = {
    "linear": {-0.5: -0.5, 0.5: 0.5, 7: 7},
    "srgb": {0: 0, 0.002: 0.02584, 0.5: 0.735357, 1: 1, 4: 1.824796},
    "log": {0: 0, 1: 0.693147, 1000: 6.908755},
    "reinhard": {0: 0, 1: 0.5, 99: 0.99},
    "pu": {0: 0, 1e-6: 0.00045065, 0.01: 0.071070, 1: 0.318911, 65504: 1},
    "pq": {0.01: 0.149946, 1: 0.508078, 10: 0.751827, 100: 1},
}


@pytest.mark.parametrize("transfer", CURVES)
def test_a_curve_has_its_published_values_and_is_undone(tensorpass, transfer):
    identity()
    light, codes = grey(list(CURVES[transfer])), grey(list(CURVES[transfer].values()))
    assert_allclose(tensor_of(tensorpass, f'inputs.x.transfer = "{transfer}"', light), codes, rtol=1e-4)
    tensorpass("run", "p.toml", "-i", "in.exr", "-o", "out.exr")
    assert_allclose(pixels_of(tensorpass, "out.exr")[..., :3], light, rtol=5e-4, atol=1e-9)


@pytest.mark.parametrize("transfer", ["log", "reinhard", "pu", "pq"])
def test_an_hdr_curve_gives_finite_light_for_any_code(tensorpass, transfer):
    identity()
    np.save("in.npy", grey([-3, 1, 50, np.nan]).transpose(2, 0, 1)[None])
    tensorpass("run", pass_file(f'outputs.y.transfer = "{transfer}"'), "-i", "in.npy", "-o", "out.exr")
    light = pixels_of(tensorpass, "out.exr")
    assert light.min() >= 0 and light.max() <= 65510


def test_swizzle_exposure_scale_and_offset_apply_in_that_order(tensorpass):
    identity(4)
    picture = noise(3, 5, 4)
    settings = """[inputs.x]
        channels = "bgra"
        transfer = "reinhard"
        exposure = 4
        scale = [1, 2, 3, 4]
        offset = -1"""
    light = picture[..., 2::-1] * 4
    expected = np.dstack([light / (1 + light), picture[..., 3]]) * [1, 2, 3, 4] - 1
    assert_allclose(tensor_of(tensorpass, settings, picture), expected, atol=1e-6)
    tensorpass("run", "p.toml", "-i", "in.exr", "-o", "out.exr")
    assert_allclose(pixels_of(tensorpass, "out.exr"), picture, atol=1e-5)


def reference_exposure(picture):
    luminance = np.clip(np.nan_to_num(picture), 0, None) @ [0.212671, 0.715160, 0.072169]
    rows, columns = (np.arange(-(-n // 16) + 1) * n // -(-n // 16) for n in luminance.shape)
    blocks = [part.mean() for band in np.split(luminance, rows[1:-1]) for part in np.split(band, columns[1:-1], 1)]
    lit = [block for block in blocks if block > 1e-8]
    return 0.18 / 2 ** np.mean(np.log2(lit)) if lit else 1


@pytest.mark.parametrize("size", [(1, 1), (32, 16), (37, 70)])
def test_auto_exposure_follows_the_log_average_of_lit_blocks(tensorpass, size):
    identity()
    picture = noise(*size, 3) * np.geomspace(0.01, 900, size[1], dtype=np.float32)[:, None]
    picture[1:, :14] *= np.arange(1, size[0])[:, None, None] < 12
    tensor = tensor_of(tensorpass, 'inputs.x = { transfer = "linear", exposure = "auto" }', picture)
    assert_allclose(tensor, picture * reference_exposure(picture), rtol=1e-4)
    tensorpass("run", "p.toml", "-i", "in.exr", "-o", "out.exr")
    assert_allclose(pixels_of(tensorpass, "out.exr")[..., :3], picture, rtol=1e-4)


def test_auto_exposure_leaves_a_black_frame_black(tensorpass):
    identity()
    assert not tensor_of(tensorpass, 'inputs.x.exposure = "auto"', np.zeros((4, 4, 3))).any()


@pytest.mark.parametrize(
    ("settings", "stored", "distances"),
    [
        ("near = 1, far = 101", [0, 0.505, 1], [1, 2, 101]),
        ('range = "reversed", near = 1, far = 101', [1, 0.495, 0], [1, 2, 101]),
        ('range = "reversed", near = 0.1, limit = 500', [1, 0.01, 0], [0.1, 10, 500]),
        ("near = 0.5, limit = 80", [0, 0.75, 1], [0.5, 2, 80]),
    ],
)
def test_depth_becomes_a_finite_distance(tensorpass, settings, stored, distances):
    identity(1)
    assert_allclose(tensor_of(tensorpass, f"inputs.x.depth = {{ {settings} }}", grey(stored)).ravel(), distances, 1e-4)


@pytest.mark.parametrize(
    ("units", "factors"), [('from = "uv"', [10, 4]), ('from = "ndc"', [5, 2]), ('to = "ndc"', [0.2, 0.5])]
)
def test_motion_changes_units(tensorpass, units, factors):
    identity(2)
    picture = noise(4, 10, 3) - 0.5
    assert_allclose(
        tensor_of(tensorpass, f"inputs.x.motion = {{ {units} }}", picture), picture[..., :2] * factors, 1e-5
    )


def test_a_bare_model_sees_the_files_own_values(tensorpass):
    model(
        "(float[1,3,h,w] color, float[1,3,h,w] albedo, float[1,3,h,w] normal) => (float[1,9,h,w] y)",
        "y = Concat<axis=1>(color, albedo, normal)",
    )
    files = [png(f"{seed}.png", 16, 16, seed=seed) for seed in range(3)]
    tensorpass("run", "m.onnx", "-i", "normal=2.png", "0.png", "1.png", "-o", "out.npy")
    assert_allclose(read_tensor("out.npy"), np.dstack(files) / 255, atol=1e-6)


def test_several_images_fill_one_tensor(tensorpass):
    model("(float[1,h,w,5] x) => (float[1,h,w,5] y)")
    settings = """
        [[inputs.x]]
        image = "n"
        content = "normal"
        scale = 1
        offset = 0
        [[inputs.x]]
        image = ["a", "b"]
        content = "data"
        channels = "g"
    """
    n, a, b = (png(f"{name}.png", seed=seed) / 255 for seed, name in enumerate("nab"))
    tensorpass("run", pass_file(settings), "-i", "n.png", "a.png", "b.png", "-o", "out.npy")
    assert_allclose(np.load("out.npy")[0], np.dstack([n * 2 - 1, a[..., 1], b[..., 1]]), atol=1e-6)


@pytest.mark.parametrize(
    "tensor", ["float[n,h,w,3]", "uint8[1,h,w,3]", "float[3,h,w]", "float16[1,3,8,8]", "float[n,c,h,w]"]
)
def test_layouts_and_element_types_are_inferred(tensorpass, tensor):
    model(f"({tensor} x) => ({tensor} y)")
    samples = png("in.png")
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples)


def resized(plane, width, height):
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize((width, height), Image.BILINEAR))


def test_luma_goes_through_the_network_and_chroma_and_alpha_round_it(tensorpass):
    upscaler(1)
    samples = png("in.png", channels=4).astype(float)
    luma = samples[..., :3] @ [0.299, 0.587, 0.114]
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.png")
    color = [resized(samples[..., c] - luma, 18, 12) + np.kron(luma, np.ones((2, 2))) for c in range(3)]
    expected = np.dstack([*color, resized(samples[..., 3], 18, 12)]).clip(0, 255)
    assert_allclose(read_picture("out.png"), expected, atol=0.51)


def test_alpha_can_be_switched_off(tensorpass):
    identity()
    samples = png("in.png", channels=4)
    tensorpass("run", pass_file("outputs.y.alpha = false"), "-i", "in.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples[..., :3])


def test_clamp_limits_an_output(tensorpass):
    identity()
    tensorpass("run", pass_file("outputs.y.clamp = true"), "-i", write_exr("in.exr", grey([-1, 0.5, 9])), "-o", "o.exr")
    assert_allclose(pixels_of(tensorpass, "o.exr")[..., :3], grey([0, 0.5, 1]), atol=1e-6)


def two_level_unet():
    """Gives back its input, but only where two poolings divide the size."""
    return model(
        "(float[1,3,h,w] x) => (float[1,3,h,w] y) <float[4] s = {1,1,4,4}>",
        """a = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)
        c = Resize<mode="nearest">(b, , s)
        y = Min(x, c)""",
    )


@pytest.mark.parametrize("size", [(16, 16), (23, 37), (1, 1)])
def test_a_frame_is_padded_to_the_networks_multiple_and_cropped_back(tensorpass, size):
    two_level_unet()
    samples = png("in.png", *size)
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples)
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.npy")
    padded = np.pad(samples, [(0, -size[0] % 4), (0, -size[1] % 4), (0, 0)], "edge")
    assert_allclose(read_tensor("out.npy"), padded / 255, atol=1e-6)


def test_a_raw_tensor_is_not_padded_but_told_what_would_fit(tensorpass):
    np.save("in.npy", noise(1, 3, 23, 37))
    message = tensorpass.refusal("run", two_level_unet(), "-i", "in.npy", "-o", "out.npy")
    assert "multiples of 4" in message and "pad the tensor to 40x24" in message


@pytest.mark.parametrize(("padding", "mode"), [("zero", "constant"), ("reflect", "reflect"), ("wrap", "wrap")])
def test_the_frame_takes_a_multiple_a_border_and_a_padding(tensorpass, padding, mode):
    identity()
    picture = noise(5, 9, 3)
    settings = f'inputs.x.content = "data"\nframe = {{ multiple = 8, border = 2, padding = "{padding}" }}'
    assert_array_equal(tensor_of(tensorpass, settings, picture), np.pad(picture, [(2, 9), (2, 5), (0, 0)], mode))


def test_what_a_network_crops_is_added_as_a_border(tensorpass):
    model(
        "(float[1,3,h,w] x) => (float[1,3,a,b] y) <float[4] s = {1,1,2,2}, int64[2] i = {3,3}, int64[2] j = {-3,-3}, "
        "int64[2] k = {2,3}>",
        'big = Resize<mode="nearest">(x, , s) y = Slice(big, i, j, k)',
    )
    samples = png("in.png")
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples.repeat(2, 0).repeat(2, 1))


def test_a_network_may_need_a_remainder(tensorpass):
    model(
        "(float[1,3,h,w] x) => (float[1,3,a,b] y) <float[4] s = {1,1,4,4}, int64[2] i = {1,1}, int64[2] j = {-1,-1}, "
        "int64[2] k = {2,3}>",
        """inner = Slice(x, i, j, k)
        small = MaxPool<kernel_shape=[4,4], strides=[4,4]>(inner)
        again = Resize<mode="nearest">(small, , s)
        y = Min(inner, again)""",
    )
    samples = png("in.png")
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples)


def test_a_network_that_halves_covers_an_odd_frame(tensorpass):
    model("(float[1,3,h,w] x) => (float[1,3,a,b] y)", "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)")
    samples = np.pad(png("in.png", 5, 7), [(0, 1), (0, 1), (0, 0)], "edge")
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples.reshape(3, 2, 4, 2, 3).max((1, 3)))


def test_a_network_of_one_size_refuses_others_or_resamples_them(tensorpass):
    model(f"(float[1,3,8,12] x) => (float[1,3,8,12] y) <float[8,12] z = {{{'0,' * 95}0}}>", "y = Add(x, z)")
    picture = noise(4, 6, 3)
    message = tensorpass.refusal("run", "m.onnx", "-i", write_exr("in.exr", picture), "-o", "out.png")
    assert "6x4" in message and "size = [12, 8]" in message
    tensor = tensor_of(tensorpass, 'frame.size = [12, 8]\ninputs.x.content = "data"', picture)
    assert_allclose(tensor[..., 0], resized(picture[..., 0], 12, 8), atol=1e-6)
    assert tensorpass.json("run", "p.toml", "-i", "in.exr", "-o", "out.png")["outputs"][0]["width"] == 6


def test_images_differ_in_size_only_by_zoom_or_resampling(tensorpass):
    model("(float[1,3,h,w] a, float[1,3,h,w] b) => (float[1,3,h,w] y)", "y = Max(a, b)")
    a, b = png("a.png", 8, 12), png("b.png", 4, 6)
    arguments = ["-i", "a.png", "b.png", "-o", "out.npy"]
    assert "image 'b' is 6x4, but image 'a' is 12x8" in tensorpass.refusal("run", "m.onnx", *arguments)
    tensorpass("run", pass_file("inputs.b.resample = true"), *arguments)
    assert_allclose(read_tensor("out.npy")[..., 1] * 255, np.maximum(a[..., 1], resized(b[..., 1], 12, 8)), atol=1e-3)

    body = 'c = Resize<mode="nearest">(b, , s) y = Max(a, c)'
    model("(float[1,3,16,16] a, float[1,3,8,8] b) => (float[1,3,16,16] y) <float[4] s = {1,1,2,2}>", body)
    tensorpass("run", "m.onnx", "-i", "a.png", "b.png", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), np.maximum(a, b.repeat(2, 0).repeat(2, 1)))


def test_a_parameter_has_a_default_that_the_caller_can_replace(tensorpass):
    model("(float[1,3,h,w] x, float[1,3,1,1] gain) => (float[1,3,h,w] y)", "y = Mul(x, gain)")
    samples = png("in.png") / 255
    files = ["-i", "in.png", "-o", "out.npy"]
    assert "-i gain=NUMBER" in tensorpass.refusal("run", "m.onnx", *files)
    tensorpass("run", pass_file("inputs.gain.value = 2"), *files)
    assert_allclose(read_tensor("out.npy"), samples * 2, atol=1e-5)
    tensorpass("run", "p.toml", *files, "-i", "gain=1,-2,0.5")
    assert_allclose(read_tensor("out.npy"), samples * [1, -2, 0.5], atol=1e-5)
    assert "3 numbers" in tensorpass.refusal("run", "p.toml", *files, "-i", "gain=1,2")


def test_a_pass_chooses_among_outputs(tensorpass):
    model("(float[1,3,h,w] x) => (float[1,3,h,w] y, float[1,3,h,w] z) <float one = {1}>", "y = Relu(x) z = Sub(one, x)")
    samples = png("in.png")
    tensorpass("run", pass_file("[outputs.z]"), "-i", "in.png", "-o", "chosen.png")
    tensorpass("run", "m.onnx", "-i", "in.png", "-o", "z=z.png", "y.png")
    assert_array_equal(read_picture("chosen.png"), 255 - samples)
    assert_array_equal(read_picture("z.png"), 255 - samples)
    assert_array_equal(read_picture("y.png"), samples)


@pytest.mark.parametrize("backend", ["vulkan", "cpu"])
def test_shaders_agree_with_the_interpreter(tensorpass, on_vulkan, backend):
    upscaler(1)
    settings = 'frame = { multiple = 8, border = 1 }\ninputs.x = { transfer = "pu", exposure = "auto", scale = 2 }'
    arguments = ["run", pass_file(settings), "-i", write_exr("in.exr", noise(19, 21, 4) * 0.9 + 0.1), "-o"]
    tensorpass(*arguments, "expected.exr")
    on_vulkan(*arguments, "out.exr", "--backend", backend, "--precision", "fp32")
    assert_allclose(pixels_of(tensorpass, "out.exr"), pixels_of(tensorpass, "expected.exr"), rtol=1e-3)
