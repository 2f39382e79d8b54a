"""Which channels, frames and tags `tensorpass run` takes from its files."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import identity, model, noise, pass_file, png, read_picture

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
LAYERS = "View.AO.R View.AO.G View.AO.B View.Combined.R View.Combined.G View.Combined.B View.Depth.Z"


def exr(path, *parts):
    """One pixel, whose channels hold 10, 20 and so on of 255, in the order given. Parts are called p0, p1..."""
    several, headers, chunks, value = len(parts) > 1, b"", [], 0
    for index, part in enumerate(parts):
        values = dict(sorted((name, (value := value + 10) / 255) for name in part.split()))
        channels = b"".join(name.encode() + struct.pack("<x4i", 2, 0, 1, 1) for name in values)
        attributes = {
            "channels\0chlist": channels + b"\0",
            "compression\0compression": b"\0",
            "dataWindow\0box2i": bytes(16),
            "displayWindow\0box2i": bytes(16),
            "lineOrder\0lineOrder": b"\0",
            "pixelAspectRatio\0float": struct.pack("<f", 1),
            "screenWindowCenter\0v2f": bytes(8),
            "screenWindowWidth\0float": struct.pack("<f", 1),
            "name\0string": b"p%d" % index,
            "type\0string": b"scanlineimage",
            "chunkCount\0int": struct.pack("<i", 1),
        }
        headers += b"".join(key.encode() + struct.pack("<xi", len(data)) + data for key, data in attributes.items())
        headers += b"\0"
        row = struct.pack(f"<2i{len(values)}f", 0, 4 * len(values), *values.values())
        chunks.append(struct.pack("<i", index) * several + row)
    headers = struct.pack("<2i", 20000630, 2 | several << 12) + headers + b"\0" * several
    offsets = len(headers) + 8 * len(parts) + np.cumsum([0, *map(len, chunks[:-1])])
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(headers + offsets.astype("<u8").tobytes() + b"".join(chunks))


def test_colour_is_the_layer_with_no_name(tensorpass):
    exr("bare.exr", "R G B")
    exr("more.exr", "R G B albedo.R albedo.G albedo.B")
    for name in ("bare", "more"):
        tensorpass("run", identity(), "-i", f"{name}.exr", "-o", f"{name}.png")
    assert read_picture("more.png").tolist() == read_picture("bare.png").tolist()


def data_identity(name="mask", channels=3):
    model(f"(float[1,{channels},h,w] {name}) => (float[1,{channels},h,w] y)", f"y = Identity({name})")
    return pass_file(f'inputs.{name}.content = "data"\noutputs.y.content = "data"')


@pytest.mark.parametrize(
    ("parts", "suffix", "expected"),
    [
        (["X Y"], "", [10, 20, 0]),
        (["motion.X motion.Y"], "", [10, 20, 0]),
        (["motion.R motion.G"], "", [10, 20, 0]),
        (["forward.u forward.v"], "", [10, 20, 0]),
        (["N.red N.green N.blue"], "", [10, 20, 30]),
        (["R G B Z"], "", [10, 20, 30]),
        ([LAYERS], ":View.Combined", [40, 50, 60]),
        ([LAYERS], ":View.AO.G", [20]),
        (["V.X V.Y V.Z V.W"], ":V.Z,V.W", [30, 40, 0]),
        (["R G B", "R G B"], ":p1", [40, 50, 60]),
    ],
)
def test_exr_channels_follow_one_rule(tensorpass, parts, suffix, expected):
    exr("in.exr", *parts)
    tensorpass("run", data_identity(), "-i", "in.exr" + suffix, "-o", "out.png")
    assert read_picture("out.png")[0, 0].tolist() == expected


@pytest.mark.parametrize(
    ("parts", "suffix", "words"),
    [
        ([LAYERS], "", [":View.AO ", ":View.Combined ", ":View.Depth "]),
        (["R G B albedo.R albedo.G albedo.B"], "", [":R,G,B ", ":albedo "]),
        (["R G B", "R G B"], "", [":p0 ", ":p1 "]),
        (["R G B", "R G B"], ":p0.R,p1.G", ["several parts"]),
        ([LAYERS], ":Combined", ["no layer or channel 'Combined'", ":View.Combined "]),
        (["P Q"], "", ["P Q"]),
    ],
)
def test_exr_layers_are_listed_and_not_guessed(tensorpass, parts, suffix, words):
    exr("in.exr", *parts)
    message = tensorpass.refusal("run", data_identity(), "-i", "in.exr" + suffix, "-o", "out.png")
    assert message.startswith("error: in.exr: ") and all(each in message for each in words)


def test_depth_is_z_and_another_single_channel_must_be_named(tensorpass):
    exr("in.exr", "R G B Z")
    tensorpass("run", data_identity("depth", 1), "-i", "depth=in.exr", "-o", "out.png")
    assert read_picture("out.png").item() == 40
    assert "such as :Z" in tensorpass.refusal("run", data_identity("mask", 1), "-i", "in.exr", "-o", "out.png")


def test_a_layer_is_named_for_a_folder_and_its_files_are_still_protected(tensorpass):
    exr("in/1.exr", LAYERS)
    exr("plain.exr", "a b c R G B")
    before = Path("in/1.exr").read_bytes()
    tensorpass("run", data_identity(), "-i", "mask=in/:View.Combined", "-o", "out")
    tensorpass("run", "p.toml", "-i", "out/1.exr", "-o", "out.png")
    assert read_picture("out.png")[0, 0].tolist() == [40, 50, 60]
    compare = ["compare", "in/1.exr:View.Combined", "plain.exr"]
    tensorpass(*compare)
    for arguments in (
        ["run", "p.toml", "-i", "in:View.AO", "-o", "in"],
        ["run", "p.toml", "-i", "in/1.exr:View.AO", "-o", "in"],
        ["run", "p.toml", "-i", "in/1.exr:View.AO", "-o", "in/1.exr"],
        [*compare, "-o", "in/1.exr"],
    ):
        assert "would replace" in tensorpass.refusal(*arguments)
    assert Path("in/1.exr").read_bytes() == before


def test_a_name_with_a_colon_is_a_file_first(tensorpass):
    exr("in.exr", "R G B")
    samples = png("in.exr:R")
    tensorpass("run", identity(), "-i", "in.exr:R", "-o", "out.png")
    assert_array_equal(read_picture("out.png"), samples)
    assert "not an OpenEXR file" in tensorpass.refusal("run", "m.onnx", "-i", "out.png:R", "-o", "again.png")


def maximum():
    return model("(float[1,3,h,w] a, float[1,3,h,w] b) => (float[1,3,h,w] y)", "y = Max(a, b)")


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        ("f1 f2 f4", "f1 f3 f4", "a/f2.png is paired with b/f3.png"),
        ("c1_v2 c2_v2 c4_v2", "m1_v7 m2_v7 m3_v7", "a/c4_v2.png is paired with b/m3_v7.png"),
        ("ant bee dog", "ant cat dog", "a/bee.png is paired with b/cat.png"),
        ("f1 f2 f4", "g1001 g1002 g1004", None),
        ("ant bee", "m1 m5", None),
    ],
)
def test_folders_that_are_out_of_step_are_warned_of(tensorpass, first, second, warning):
    for folder, names in (("a", first), ("b", second)):
        for name in names.split():
            png(f"{folder}/{name}.png")
    messages = tensorpass("run", maximum(), "-i", "a", "b", "-o", "out", "-q").stderr
    assert f"warning: {warning}" in messages if warning else "paired" not in messages


def test_the_arrays_in_a_folder_may_differ_in_shape(tensorpass):
    Path("in").mkdir()
    arrays = [noise(1, 3, 4, 4), noise(2, 3, 6, 5), noise(1, 3, 4, 4, seed=1), noise(1, 4, 4, 4)]
    for index, array in enumerate(arrays):
        np.save(f"in/{index}.npy", array)
    message = tensorpass.refusal("run", identity(), "-i", "in", "-o", "out")
    assert "3.npy: " in message and "3 channels, not 4" in message
    for index, array in enumerate(arrays[:3]):
        assert_array_equal(np.load(f"out/{index}.npy"), array)
    assert "1.npy: its shape is [2, 3, 6, 5]" in tensorpass.refusal("check", "m.onnx", "-i", "in")


def test_the_watch_counts_frames_across_shapes(on_vulkan):
    Path("in").mkdir()
    for index in range(2):
        np.save(f"in/{index}.npy", np.full((1, 3, 2, 2 + index), -1, np.float32))
    report = on_vulkan.json("run", identity(body="y = Sqrt(x)"), "-i", "in", "-o", "out", "--backend", "vulkan")
    assert [(each["port"], each["frame"]) for each in report["non_finite"]] == [("y", 0), ("y", 1)]


def output_of(command):
    return subprocess.run(command.split(), check=True, capture_output=True).stdout


def streams(path):
    return json.loads(output_of(f"ffprobe -show_streams -of json {path}"))["streams"]


@needs_ffmpeg
@pytest.mark.parametrize(("transfer", "out"), [("smpte2084", "out.mp4"), ("arib-std-b67", "out.webm")])
def test_hdr_video_keeps_its_tags_and_values(tensorpass, transfer, out):
    output_of(
        "ffmpeg -f lavfi -i color=0xc04020:s=16x16:r=2:d=1,format=rgb24 -vf scale=out_color_matrix=bt2020,"
        f"format=yuv420p10le,setparams=color_primaries=bt2020:color_trc={transfer}:colorspace=bt2020nc in.mp4"
    )
    assert f"bt2020 and {transfer}" in tensorpass("run", identity(), "-i", "in.mp4", "-o", out, "-q").stderr
    [video] = streams(out)
    assert [video.get(f"color_{key}") for key in ("space", "primaries", "transfer")] == ["bt2020nc", "bt2020", transfer]
    before, after = (np.frombuffer(output_of(f"ffmpeg -i {path} -f rawvideo -"), "<u2") for path in ("in.mp4", out))
    assert_allclose(after.astype(int), before, atol=4)
    tensorpass("run", data_identity(), "-i", "in.mp4", "-o", "data.mp4")
    assert "color_transfer" not in streams("data.mp4")[0]


@needs_ffmpeg
@pytest.mark.parametrize(("rate", "keeps_sound"), [("60", False), ("29.97", True)])
def test_sound_is_left_out_at_another_rate(tensorpass, rate, keeps_sound):
    output_of("ffmpeg -f lavfi -i testsrc=s=16x16:r=30000/1001:d=0.2 -f lavfi -i sine=d=0.2 in.mp4")
    messages = tensorpass("run", identity(), "-i", "in.mp4", "-o", "out.mp4", "--fps", rate, "-q").stderr
    assert len(streams("out.mp4")) == 1 + keeps_sound
    assert ("the sound is left out" in messages) != keeps_sound and "colours" not in messages


@needs_ffmpeg
def test_a_gap_in_a_folder_beside_a_video_is_warned_of(tensorpass):
    output_of("ffmpeg -f lavfi -i testsrc=s=16x16:r=3:d=1 in.mp4")
    for number in (1, 2, 4):
        png(f"b/{number}.png", 16, 16)
    assert "4.png is paired with frame 2 of" in tensorpass("run", maximum(), "-i", "in.mp4", "b", "-o", "out").stderr
