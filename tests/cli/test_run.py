"""`tensorpass run` on files as people have them, on bad input, and on machines that lack something."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from samples import identity, model, noise, pass_file, png, psnr, read_picture, upscaler

FILES = ["-i", "in.png", "-o", "out.png"]


def test_a_memory_budget_runs_an_image_in_bands(on_vulkan):
    identity()
    samples = png("in.png", 200, 16)
    done = on_vulkan("run", "m.onnx", *FILES, "--backend", "vulkan", "--memory-budget", "20KB")
    assert "bands" in done.stderr
    assert_array_equal(read_picture("out.png"), samples)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("content", ["color", "normal", "data"])
def test_every_8_bit_value_survives_an_identity(tensorpass, channels, content):
    identity()
    samples = png("in.png", 64, 64, channels)
    assert len(np.unique(samples[..., 0])) == 256
    tensorpass("run", pass_file(f'inputs.x.content = "{content}"\noutputs.y.alpha = true'), *FILES)
    assert_array_equal(read_picture("out.png"), samples)


def test_16_bits_are_kept_unless_8_are_asked_for(tensorpass):
    samples = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    Image.fromarray(samples).save("in.png")
    tensorpass("run", identity(), *FILES)
    assert_array_equal(read_picture("out.png")[..., 0], samples)
    tensorpass("run", "m.onnx", *FILES, "--bits", "8")
    assert_array_equal(read_picture("out.png")[..., 0], np.rint(samples / 257))


def test_palettes_rotation_and_unusual_names(tensorpass):
    picture = Image.fromarray(png("in.png"))
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.save("假日 照片=1.JPG", exif=exif)
    picture.quantize(8).save("in.png")
    tensorpass("run", identity(path="模型 a/m.ONNX"), "-i", "假日 照片=1.JPG", "-o", "结果 b/Out.PNG")
    assert psnr(read_picture("结果 b/Out.PNG"), np.asarray(ImageOps.exif_transpose(Image.open("假日 照片=1.JPG")))) > 45
    tensorpass("run", "模型 a/m.ONNX", *FILES)
    assert_array_equal(read_picture("out.png"), np.asarray(Image.open("in.png").convert("RGB")))


def test_a_tensor_goes_in_and_out_untouched(tensorpass):
    identity()
    tensor = noise(2, 3, 5, 7) * 600 - 300
    np.save("in.npy", tensor)
    model("(float[n,3,4,4] x) => (float[n,3,4,4] y)")
    settings = 'inputs.x = { image = "color", scale = 9 }\nframe.multiple = 8'
    report = tensorpass.json("run", pass_file(settings), "-i", "color=in.npy", "-o", "y=out.npy")
    assert_array_equal(np.load("out.npy"), tensor)
    assert report["outputs"] == [{"name": "y", "path": "out.npy", "shape": [2, 3, 5, 7]}]


def test_integer_and_boolean_tensors(tensorpass):
    model("(int64[n,12] x) => (int64[n,12] y, bool[n,12] z)", "y = Neg(x) z = Less(x, y)")
    tensor = np.arange(-12, 12).reshape(2, 12)
    np.save("in.npy", tensor)
    tensorpass("run", "m.onnx", "-i", "in.npy", "-o", "y.npy", "z.npy")
    assert_array_equal(np.load("y.npy"), -tensor)
    assert_array_equal(np.load("z.npy"), tensor < 0, strict=True)
    np.save("in.npy", tensor + 0.5)
    assert "whole numbers" in tensorpass.refusal("run", "m.onnx", "-i", "in.npy", "-o", "y.npy")


def test_a_folder_of_mixed_sizes(tensorpass):
    files = {f"{n}.png": png(f"in/{n}.png", n, 7, seed=n) for n in (3, 10, 2)}
    Path("in/notes.txt").touch()
    done = tensorpass("run", identity(), "-i", "in", "-o", "out")
    assert "left out 1" in done.stderr and "3/3 frames" in done.stderr
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(files)
    for name, samples in files.items():
        assert_array_equal(read_picture(f"out/{name}"), samples)


def test_a_window_slides_along_frames_in_numeric_order(tensorpass):
    identity()
    frames = [png(f"in/f{n}.png", channels=1, seed=n) for n in (8, 9, 10, 11)]
    settings = 'inputs.x = { image = ["v@-2", "v", "v@+1"], content = "data" }'
    tensorpass("run", pass_file(settings), "-i", "v=in", "-o", "out/")
    for n, window in zip((8, 9, 10, 11), ([0, 0, 1], [0, 1, 2], [0, 2, 3], [1, 3, 3]), strict=True):
        assert_array_equal(read_picture(f"out/f{n}.png"), np.dstack([frames[i] for i in window]))


def test_sequences_are_refused_where_frames_would_be_lost(tensorpass):
    model("(float[1,3,h,w] a, float[1,3,h,w] b) => (float[1,3,h,w] y)", "y = Max(a, b)")
    first = png("two/1.png")
    png("two/2.png")
    png("one/1.png")
    assert "one ends after 1 frames" in tensorpass.refusal("run", "m.onnx", "-i", "two", "one", "-o", "out")
    assert "cannot hold a sequence" in tensorpass.refusal("run", "m.onnx", "-i", "two", "one/1.png", "-o", "out.png")
    assert "replace the inputs" in tensorpass.refusal("run", "m.onnx", "-i", "two", "two", "-o", "./two/")
    assert "replace the inputs" in tensorpass.refusal("run", "m.onnx", "-i", "two/1.png", "one/1.png", "-o", "two")
    assert_array_equal(read_picture("two/1.png"), first)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
def test_a_video_keeps_its_frames_rate_and_sound(tensorpass):
    def output_of(command):
        return subprocess.run(command.split(), check=True, capture_output=True).stdout

    def frames(path):
        return np.frombuffer(
            output_of(f"ffmpeg -i {path} -vf scale=64:48:flags=area -f rawvideo -pix_fmt rgb24 -"), np.uint8
        )

    output_of(
        "ffmpeg -f lavfi -i testsrc=size=64x48:rate=12:duration=1,gblur=sigma=4 -f lavfi -i sine=duration=1 in.mp4"
    )
    assert tensorpass.json("run", upscaler(), "-i", "in.mp4", "-o", "out.mp4")["frames"] == 12
    video, sound = json.loads(output_of("ffprobe -show_streams -of json out.mp4"))["streams"]
    assert (video["width"], video["r_frame_rate"], video["nb_frames"]) == (128, "12/1", "12")
    assert sound["codec_type"] == "audio"
    output_of("ffmpeg -i in.mp4 -vf scale=128:96:flags=neighbor -pix_fmt yuv420p by_ffmpeg.mp4")
    assert psnr(frames("out.mp4"), frames("in.mp4")) >= psnr(frames("by_ffmpeg.mp4"), frames("in.mp4")) - 1
    tensorpass("run", "m.onnx", "-i", "in.mp4", "-o", "frames/")
    assert psnr(read_picture("frames/000011.png")[::2, ::2], frames("in.mp4").reshape(12, 48, 64, 3)[11]) > 45


def test_a_bad_model_is_named(tensorpass):
    png("in.png")
    whole = Path(upscaler()).read_bytes()
    Path("cut.onnx").write_bytes(whole[: len(whole) // 2])
    Path("empty.onnx").touch()
    for path in ("missing.onnx", "cut.onnx", "empty.onnx", "in.png", "."):
        for command in (["run", path, *FILES], ["inspect", path], ["bench", path]):
            assert tensorpass.refusal(*command).startswith(f"error: {path}")
    assert not Path("out.png").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-i missing.png -o out.png", "missing.png"),
        ("-i cut.png -o out.png", "cut.png"),
        ("-i m.onnx -o out.png", "m.onnx"),
        ("-i four.npy -o out.npy", "has 3 channels, not 4"),
        ("-i flat.npy -o out.npy", "has 4 axes, not 2"),
        ("-i colour=in.png -o out.png", "the names are: x"),
        ("-i in.png in.png -o out.png", "no input left"),
        ("-i x=in.png x=in.png -o out.png", "more than once"),
        ("-i in.png -o out.bmp", "out.bmp"),
        ("-i in.png", "--output is required"),
        ("-i in.png -o out.png --backend metal", "metal"),
        ("-i in.png -o out.png --precision fp8", "fp8"),
    ],
)
def test_bad_arguments_are_named(tensorpass, arguments, words):
    png("in.png")
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:80])
    np.save("four.npy", noise(1, 4, 5, 5))
    np.save("flat.npy", noise(5, 5))
    assert words in tensorpass.refusal("run", identity(), *arguments.split())
    assert not list(Path().glob("out*"))


def test_an_image_is_refused_for_a_tensor_of_other_channels(tensorpass):
    png("in.png")
    message = tensorpass.refusal("run", identity(9), *FILES)
    assert "[1, 9, any, any]" in message and "--write-pass" in message


def unsupported_model():
    """The identity on even sizes, by way of operators that only ONNX Runtime has."""
    return model(
        "(float[1,3,h,w] x) => (float[1,3,h,w] y) <float[4] s = {1,1,2,2}>",
        """[where] found = NonZero(x)
        [sorted] distinct = Unique<sorted=1>(x)
        count = Size(found) kinds = Size(distinct) total = Add(count, kinds) big = Cast<to=1>(total)
        small = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        again = Resize<mode="nearest">(small, , s)
        y = Min(x, again, big)""",
    )


@pytest.mark.parametrize("backends", ["auto", "vulkan,cpu"])
def test_an_unsupported_model_falls_back_loudly_and_only_where_allowed(on_vulkan, backends):
    samples = png("in.png", 5, 7)
    message = on_vulkan.refusal("run", unsupported_model(), *FILES, "--backend", "vulkan")
    assert "NonZero" in message and "Unique" in message
    done = on_vulkan("run", "m.onnx", *FILES, "--backend", backends, "--quiet")
    assert "warning: " in done.stderr and "NonZero" in done.stderr and "on cpu" in done.stdout
    assert_array_equal(read_picture("out.png"), samples)


def test_inspect_lists_every_unsupported_node(tensorpass):
    nodes = tensorpass.json("inspect", unsupported_model())["unsupported"]
    assert [(node["name"], node["operator"]) for node in nodes] == [("where", "NonZero"), ("sorted", "Unique")]
    text = tensorpass("inspect", "m.onnx").stdout
    assert "Unique(sorted=1)" in text and nodes[0]["remedy"] in text


def test_an_operator_that_nothing_runs_is_named(tensorpass):
    png("in.png")
    assert "Frobnicate" in tensorpass.refusal("run", identity(body="y = Frobnicate(x)"), *FILES)


@pytest.mark.parametrize("library", ["CUDA", "NVRTC", "ONNXRUNTIME"])
def test_run_works_with_a_library_missing_and_says_what_it_chose(on_vulkan, library):
    samples = png("in.png")
    done = on_vulkan.using(**{f"TENSORPASS_{library}_LIBRARY": "/nonexistent.so"})("run", identity(), *FILES, "--json")
    report = json.loads(done.stdout)
    assert report["backend"] in done.stderr
    assert not report["backend"].startswith("cpu" if library == "ONNXRUNTIME" else "cuda")
    assert_array_equal(read_picture("out.png"), samples)


def test_run_works_with_no_vulkan_driver_unless_told_to_use_it(tensorpass):
    png("in.png")
    done = tensorpass("run", identity(), *FILES)
    assert "without Vulkan" in done.stderr and done.stdout == "out.png: 9x6, on cpu\n"
    assert "vulkan" in tensorpass("run", "m.onnx", *FILES, "--backend", "vulkan", status=1).stderr


def test_no_input_and_no_file_of_the_pass_is_replaced(tensorpass):
    identity()
    png("in.png")
    Path("links").mkdir()
    Path("links/in.png").symlink_to("../in.png")
    Path("gain.inc").write_text("float apply(float x) { return 2 * x; }")
    Path("gain.toml").write_text('function = "gain.inc"\ninputs.a.image = "color"\noutputs.b.image = "color"\n')
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    for arguments in (
        ["run", "m.onnx", "-i", "in.png", "-o", "./in.png"],
        ["run", "m.onnx", "-i", "links", "-o", "."],
        ["bench", "m.onnx", "--size=8x8", "--trace", "m.onnx"],
        ["bench", pass_file(""), "--size=8x8", "--trace", "m.onnx"],
        ["compile", "gain.toml", "--arch=none", "-o", "gain.inc"],
    ):
        assert "would replace" in tensorpass.refusal(*arguments)
    assert {path: path.read_bytes() for path in before} == before
    for _ in range(2):
        tensorpass("compile", "m.onnx", "--arch=none", "-o", "package.bin")
    assert "would replace an input" in tensorpass.refusal("compile", "package.bin", "--arch=none", "-o", "package.bin")
