"""The Dataset and Unrolled give a network the very tensors that a pass gives it, and the recipes run."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, run_python, to_srgb

import tensorpass

torch = pytest.importorskip("torch")
from tensorpass.training import CaptureDataset, Unrolled  # noqa: E402

PROGRAM = os.environ.get("TENSORPASS_PROGRAM", ROOT / "build/bin/tensorpass")
FRAMES = 4
WIDTH, HEIGHT = 40, 24


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture")
    options = f"--sequences 2 --frames {FRAMES} --fps 4 --size {WIDTH}x{HEIGHT} --scale 2 --target-spp 2 --jitter"
    command = [PROGRAM, "capture", "builtin:clutter:2", "-o", folder, "--no-shadows", *shlex.split(options)]
    subprocess.run(command, check=True)
    assert np.abs(tensorpass.read_image(folder / "00000/images/motion/00002.exr")).max() > 1.5
    return folder


def run_sequence(path, capture, hdr):
    """Each output of the pass for each frame of the first sequence."""
    network = tensorpass.load(path, backend="cpu", precision="fp32")
    frames = json.loads((capture / "00000/sequence.json").read_text())["frames"]

    def image(port, frame):
        name, _, step = port.partition("@")
        name = "radiance" if hdr and name == "color" else name
        return tensorpass.read_image(capture / f"00000/images/{name}/{min(frame + int(step or 0), FRAMES - 1):05}.exr")

    ports = [port.name for port in network.inputs if port.kind == "image"]
    return [
        network.run({port: image(port, index) for port in ports}, jitter=frame["jitter"])
        for index, frame in enumerate(frames)
    ]


class Echo(torch.nn.Module):
    def forward(self, color, x):
        return {"seen": x * 1, "frame": color * 1}


def warp(**keys):
    return {"image": "motion", **keys}


BINDINGS = [
    {"image": "color"},
    {"image": "color", "channels": "bgra", "scale": [2, 3, 4, 5], "offset": -1, "exposure": 1.5},
    {"image": "color", "channels": "y", "scale": 255},
    {"image": "color", "layout": "nhwc"},
    {"image": "color", "transfer": "pu", "exposure": "auto"},
    [{"image": "radiance", "transfer": curve, "exposure": 40} for curve in ("linear", "log", "reinhard", "pq", "pu")],
    {"image": "normal"},
    {"image": "albedo", "zoom": 2, "resample": True},
    {"image": "albedo", "zoom": 0.5, "resample": True, "content": "Color"},
    {"image": "depth"},
    [
        {"image": "depth", "depth": {"range": "reversed", "near": 0.1, "limit": 50}},
        {"image": "albedo", "depth": {"near": 0.5, "far": 20}},
    ],
    {"image": "motion"},
    [{"image": "color"}, {"image": "depth"}, {"image": "motion"}],
    [
        {"image": "motion", "motion": {"to": "ndc"}, "channels": "gr", "scale": [-1, 1]},
        {"image": "motion", "motion": {"from": "uv"}},
    ],
    {"image": ["color@-2", "color@-1", "color", "color@+1"]},
    {"image": ["color@-2", "color@-1"], "warp": "motion"},
    {"image": "color@-1", "warp": warp(filter="cubic", outside="zero", jitter="add"), "exposure": "auto"},
    {"image": "color@-1", "warp": warp(direction="forward", flip_y=True, jitter="remove")},
    {"image": "color@-1", "warp": warp(units="uv")},
    {"image": ["color@-1", "color@+1"], "exposure": "auto"},
]


@pytest.mark.parametrize("binding", BINDINGS, ids=str)
def test_inputs_are_what_the_frame_gives(capture, tmp_path, binding):
    hdr = "radiance" in str(binding) or "'pu'" in str(binding)
    bindings = {
        "inputs": {"color": {"transfer": "log"} if hdr else {}, "x": binding},
        "outputs": {"seen": {"buffer": "seen"}},
    }
    inputs = CaptureDataset(capture, bindings, frames=FRAMES)[0]["inputs"]
    path = tensorpass.export(
        Echo(), {k: v[:1] for k, v in inputs.items()}, bindings, tmp_path / "m.onnx", backend="cpu"
    )
    frames = run_sequence(path, capture, hdr)
    expected = np.concatenate([frame["seen"] for frame in frames])
    assert expected.std() > 0.01
    np.testing.assert_allclose(inputs["x"], expected, rtol=1e-4, atol=1e-4)
    # A clip that starts later has the frames before it too.
    np.testing.assert_allclose(CaptureDataset(capture, bindings)[2]["inputs"]["x"], expected[2:3], rtol=1e-4, atol=1e-4)


def test_packed_images_have_their_own_channels(capture):
    bindings = {"inputs": {"x": [{"image": "color"}, {"image": "depth"}, {"image": "motion"}]}}
    assert CaptureDataset(capture, bindings)[0]["inputs"]["x"].shape[1] == 6
    assert tensorpass.live(lambda x: x[:, :3], None, bindings).inputs[2].name == "motion"


def test_motion_in_ndc_spans_the_crop(capture):
    inputs = {"ndc": {"image": "motion", "motion": {"to": "ndc"}}, "pixels": {"image": "motion"}}
    clip = CaptureDataset(capture, {"inputs": inputs}, frames=FRAMES, crop=16)[0]["inputs"]
    assert clip["pixels"].abs().max() > 0.1
    torch.testing.assert_close(clip["ndc"] * 16 / 2, clip["pixels"])


def test_data_that_cannot_teach_is_named(capture, tmp_path):
    with pytest.raises(tensorpass.InputError, match="no capture was given"):
        CaptureDataset([], {"inputs": {"color": {}}})
    still = shutil.copytree(capture, tmp_path / "still")
    for file in still.glob("*/sequence.json"):
        sequence = json.loads(file.read_text())
        file.write_text(json.dumps(sequence | {"frames": [{"jitter": [0, 0]}] * FRAMES}))
    with pytest.warns(UserWarning, match="capture with --jitter"):
        CaptureDataset(still, {"inputs": {"color": {}, "jitter": {}}})


def test_with_no_outputs_listed_unrolled_gives_them_all():
    clips = {"inputs": {"color": torch.ones(1, 2, 3, 4, 4)}, "moves": {}}
    assert Unrolled(torch.nn.Identity(), {"inputs": {"color": {}}})(clips)[0]["output"].shape == (1, 2, 3, 4, 4)


class Oracle(torch.nn.Module):
    def forward(self, color, answer):
        return answer + 0 * color.mean()


@pytest.mark.parametrize(
    ("source", "output", "name"),
    [
        ({}, {}, "color"),
        ({"channels": "bgr", "scale": 2, "offset": -1, "exposure": 2}, {}, "color"),
        ({"transfer": "pu", "exposure": "auto"}, {}, "radiance"),
        ({"transfer": "log"}, {"transfer": "reinhard", "scale": [1, 2, 3]}, "radiance"),
    ],
)
def test_a_network_that_gives_its_target_makes_the_converged_frame(capture, tmp_path, source, output, name):
    bindings = {"inputs": {"color": source}, "outputs": {"result": {"image": "color", **output}}}
    clip = CaptureDataset(capture, bindings)[0]
    bindings["inputs"]["answer"] = {"buffer": "answer"}
    example = {"color": clip["inputs"]["color"], "answer": clip["targets"]["result"]}
    path = tensorpass.export(Oracle(), example, bindings, tmp_path / "m.onnx", backend="cpu")
    image = tensorpass.read_image(capture / f"00000/images/{name}/00000.exr")
    result = tensorpass.load(path, backend="cpu").run({"color": image, "answer": example["answer"].numpy()})["color"]
    np.testing.assert_allclose(
        result, tensorpass.read_image(capture / f"00000/targets/{name}/00000.exr"), rtol=1e-3, atol=1e-5
    )


class Recurrent(torch.nn.Module):
    def forward(self, mixed, jitter, gain, large, small, count):
        up = torch.nn.functional.interpolate
        output = up(mixed[:, :3] * gain[:, :, None, None] + mixed[:, 5:] + jitter[:, :1, None, None], scale_factor=2)
        return {
            "output": 0.5 * large + output + up(small, scale_factor=4) + count[:, :, None, None],
            "same": mixed[:, :2] + mixed[:, 3:5],
            "half": torch.nn.functional.avg_pool2d(mixed[:, 3:4], 2) + small,
            "counter": count + 0.25,
        }


RECURRENT = {
    "inputs": {
        "mixed": [{"image": "color"}, {"history": "same", "warp": warp(jitter="add")}, {"image": "normal"}],
        "jitter": {},
        "gain": {"value": 0.7},
        "large": {"history": "output", "zoom": 2, "warp": warp(filter="cubic", outside="zero", jitter="remove")},
        "small": {"history": "half", "zoom": 0.5, "warp": "motion"},
        "count": {"history": "counter", "shape": [1, 1]},
    },
    "outputs": {"output": {"image": "color", "transfer": "linear"}},
}
CHANNELS = {"output": 3, "same": 2, "half": 1}


def test_history_is_fed_back_as_a_pass_does(capture, tmp_path):
    shapes = {"mixed": (8, 8, 8), "jitter": (2,), "gain": (1,), "large": (3, 16, 16), "small": (1, 4, 4), "count": (1,)}
    example = {name: torch.rand(1, *shape) for name, shape in shapes.items()}
    path = tensorpass.export(Recurrent(), example, RECURRENT, tmp_path / "m.onnx", backend="cpu")
    expected = np.stack([frame["color"] for frame in run_sequence(path, capture, hdr=False)])

    unrolled = Unrolled(Recurrent(), RECURRENT, CHANNELS)
    whole = next(iter(torch.utils.data.DataLoader(CaptureDataset(capture, RECURRENT, frames=FRAMES), 2)))
    np.testing.assert_allclose(unrolled(whole)[0]["output"][0].movedim(1, 3), expected, atol=1e-4)
    first, second = list(torch.utils.data.DataLoader(CaptureDataset(capture, RECURRENT, frames=2), num_workers=2))[:2]
    later, _ = unrolled(second, unrolled(first)[1])
    np.testing.assert_allclose(later["output"][0].movedim(1, 3), expected[2:], atol=1e-4)


@pytest.mark.parametrize("cache", [None, "cpu"])
def test_a_crop_takes_the_same_place_from_every_tensor(capture, cache):
    whole = CaptureDataset(capture, RECURRENT, frames=2)[1]
    dataset = CaptureDataset([capture, capture], RECURRENT, frames=2, crop=16, cache=cache)
    assert len(dataset) == 8
    places = set()
    for _ in range(6):
        clip = dataset[1]
        (y, x), = [
            (y, x)
            for y in range(0, HEIGHT - 15, 2)
            for x in range(0, WIDTH - 15, 2)
            if torch.equal(whole["inputs"]["mixed"][..., y : y + 16, x : x + 16], clip["inputs"]["mixed"])
        ]  # fmt: skip
        assert torch.equal(
            clip["targets"]["output"], whole["targets"]["output"][..., 2 * y : 2 * y + 32, 2 * x : 2 * x + 32]
        )
        assert torch.equal(clip["moves"]["large/0"], whole["moves"]["large/0"][..., y : y + 16, x : x + 16])
        places.add((y, x))
    assert len(places) > 1


def test_changing_a_clip_leaves_the_cache_alone(capture):
    dataset = CaptureDataset(capture, RECURRENT, cache="cpu")
    for tensors in dataset[0].values():
        for tensor in tensors.values():
            tensor += 1
    torch.testing.assert_close(dataset[0], CaptureDataset(capture, RECURRENT)[0])


def test_unrolled_calls_a_network_as_live_does(capture):
    def network(x, tint, jitter, before):
        return x * tint + jitter[:, :1, None, None] + before, x

    inputs = {"color": {}, "jitter": {"parameter": "jitter"}, "tint": {"value": [1, 2, 3], "shape": [1, 3, 1, 1]}}
    output = {"output": {"image": "color", "transfer": "linear"}}
    bindings = {"inputs": inputs | {"before": {"history": "state"}}, "outputs": output}
    dataset = CaptureDataset(capture, bindings)
    unrolled = Unrolled(network, bindings, {"state": 3})
    result = unrolled(torch.utils.data.default_collate([dataset[0]]))[0]["output"][0, 0].movedim(0, 2)
    live = tensorpass.live(lambda x, tint, jitter: network(x, tint, jitter, 0)[0], None, bindings | {"inputs": inputs})
    image = tensorpass.read_image(capture / "00000/images/color/00000.exr")
    np.testing.assert_allclose(result, live.run(image, jitter=dataset[0]["inputs"]["jitter"]), atol=1e-4)
    with pytest.raises(tensorpass.InputError, match="through a DataLoader"):
        unrolled(dataset[0])


def test_a_network_that_shades_a_g_buffer_is_trained_towards_colour(capture):
    bindings = {"inputs": {"normal": {}, "albedo": {}}, "outputs": {"shaded": {"image": "color"}}}
    target = CaptureDataset(capture, bindings)[0]["targets"]["shaded"][0].movedim(0, 2)
    np.testing.assert_allclose(
        target, to_srgb(tensorpass.read_image(capture / "00000/targets/color/00000.exr")), atol=1e-5
    )
    assert tensorpass.live(lambda normal, albedo: albedo, None, bindings).outputs[0].content == "color"


@pytest.mark.parametrize("binding", [{}, {"image": "color"}, {"image": "ao"}])
def test_a_network_that_writes_ao_is_given_ao(tmp_path_factory, binding):
    folder = tmp_path_factory.getbasetemp() / "ao"
    options = "--sequences 1 --frames 1 --size 16x16 --ao traced --target-spp 1 --target-ao-rays 2 --no-shadows"
    subprocess.run([PROGRAM, "capture", "builtin:clutter:2", "-o", folder, *options.split()], check=True)
    clip = CaptureDataset(folder, {"inputs": {"x": binding}, "outputs": {"result": {"image": "ao"}}})[0]
    ao = tensorpass.read_image(folder / "00000/images/ao/00000.exr")[..., 0]
    assert ao.min() < ao.max()
    np.testing.assert_allclose(clip["inputs"]["x"][0, 0], ao, atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({"x": {"image": "radiance"}}, {}, "radiance in sRGB"),
        ({"x": {"image": "depth", "exposure": "auto"}}, {}, "depends on the host's format"),
        ({"x": {"image": "color", "exposure": -1}}, {}, "exposure"),
        ({"x": {"image": "color", "warp": "motion"}}, {}, "only history can be warped"),
        ({"x": {"image": "color", "scale": [1, 2]}}, {}, "must have 1 or 3"),
        ({"x": {"image": "color", "zoom": 0}}, {}, "inputs.x: a value is of the wrong kind"),
        ({"x": {"image": "ao"}}, {}, "its images have no 'ao'"),
        ({"x": {"image": "color", "transfre": "pu"}}, {}, "inputs.x: training does not take the key 'transfre'"),
        ({"x": {"image": "color", "transfer": "gamma"}}, {}, "'transfer' cannot be 'gamma'"),
        ({"x": {"image": "color", "channels": "r"}}, {}, "set 'content'"),
        ({"x": {"parameter": "strength"}}, {}, "give it a 'value'"),
        ({"x": {}}, {"frames": 5}, "1 to 4 frames"),
        ({"x": {}}, {"crop": 32}, "up to 24"),
    ],
)
def test_mistakes_are_named(capture, inputs, options, message):
    with pytest.raises(tensorpass.InputError, match=message):
        CaptureDataset(capture, {"inputs": inputs}, **options)


def test_an_unfinished_capture_warns_and_a_damaged_one_is_refused(capture, tmp_path):
    folder, bindings = shutil.copytree(capture, tmp_path / "c"), {"inputs": {"color": {}}}
    sequence = folder / "00001/sequence.json"
    sequence.write_text(json.dumps(json.loads(sequence.read_text()) | {"capture": "another"}))
    with pytest.raises(tensorpass.InputError, match="00001: it was captured with other options"):
        CaptureDataset(folder, bindings)
    sequence.unlink()
    with pytest.warns(match="1 of 2 sequences"):
        assert len(CaptureDataset(folder, bindings)) == FRAMES
    for text, message in [('{"version": 2}', "upgrade"), ('{"version": 1}', "missing"), ("{", "not JSON")]:
        (folder / "capture.json").write_text(text)
        with pytest.raises(tensorpass.InputError, match=message):
            CaptureDataset(folder, bindings)


def test_a_capture_of_the_first_release_opens():
    bindings = {"inputs": {"color": {}, "motion": {}, "jitter": {}}, "outputs": {"color": {}}}
    with pytest.warns(match="1 of 2 sequences"):
        clip = CaptureDataset(ROOT / "tests/cli/first_release_capture", bindings, frames=2)[0]
    assert clip["targets"]["color"].shape == (2, 3, 16, 16) and clip["inputs"]["motion"].shape == (2, 2, 8, 8)
    assert clip["inputs"]["jitter"].abs().min() > 0


@pytest.mark.parametrize(
    ("recipe", "processes", "capture_options", "render_options"),
    [
        ("temporal_upscaler", 2, "--scale 2 --jitter --target-spp 2", ""),
        ("upscaler", 0, "--scale 2 --target-spp 2", ""),
        ("ao_denoiser", 0, "--ao traced --target-spp 1 --target-ao-rays 8", "--ao traced"),
    ],
)
def test_a_recipe_gives_a_pass_that_runs_in_the_frame(tmp_path, recipe, processes, capture_options, render_options):
    def run(*command):
        return subprocess.run(
            list(map(str, command)), cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    options = f"--sequences 2 --frames 4 --size 24x24 --no-shadows {capture_options}"
    run(PROGRAM, "capture", "builtin:clutter", "-o", "data", *shlex.split(options))
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", processes, "--master-addr", "127.0.0.1"]
    options = "data -o net.onnx --seconds 0.3 --batch 2 --frames 4 --reach 2 --crop 16 --device cpu"
    said = run(
        sys.executable, *torchrun[: processes and None], ROOT / f"examples/training/{recipe}.py", *shlex.split(options)
    )
    assert said.count("net.onnx") == 1 and f"steps of {2 * max(processes, 1)} clips" in said

    options = f"--pass net.onnx --backend cpu --size 24x16 --frames 2 --no-shadows -o out.png --json {render_options}"
    report = json.loads(run(PROGRAM, "render", "builtin:clutter", *shlex.split(options)))
    assert report["passes"][0]["point"] == ("after-ao" if render_options else "after-tone-map")
    assert report["outputs"][0]["width"] == (24 if render_options else 48)


@pytest.mark.parametrize("job", ["upscaler", "denoiser"])
def test_the_built_in_passes_beat_their_rivals_on_a_scene_they_never_saw(job):
    if "TENSORPASS_TEST_DATA" not in os.environ:
        pytest.skip("TENSORPASS_TEST_DATA is not set")
    scene = Path(os.environ["TENSORPASS_TEST_DATA"], "scenes/Fox.glb")
    options = "--size 160x96 --sequences 1 --frames 2 --warm-up 8 --target-spp 12 --target-ao-rays 64"
    said = run_python(ROOT / "bench/builtin_passes.py", scene, "--jobs", job, "--program", PROGRAM, *options.split())
    psnr = {method: each["psnr_db"] for method, each in json.loads(said)["scores"].items()}
    print(psnr)
    assert psnr.pop("network") > max(psnr.values()) + (1.5 if job == "upscaler" else 0)
