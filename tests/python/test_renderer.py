"""Rendering to named images, and Python functions as passes in the frame."""

import json
import os
import signal
import threading

import numpy as np
import pytest
from conftest import ROOT, UPSCALER, random_image, run_python, to_linear, to_srgb

import tensorpass

SIZE = (24, 16)
MARBLE = ROOT / "examples/materials/marble.glsl"
PLAIN = {"inputs": {"color": {"transfer": "linear"}}}
# A floor, and a wall that stands on it.
SCENE = """v -2 0 -2\nv -2 0 2\nv 2 0 2\nv 2 0 -2\nv -1 0 0\nv 1 0 0\nv 1 1 0\nv -1 1 0\nf 1 2 3 4\nf 5 6 7 8\n"""
FACING_THE_WALL = tensorpass.Camera(position=(0, 0.5, 3), target=np.array([0, 0.5, 0]), fov=40)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "wall.obj"
    path.write_text(SCENE)
    return path


@pytest.fixture(scope="module")
def plain(scene):
    return tensorpass.Renderer(scene, SIZE, shadows=False)


def test_named_images(plain):
    images = plain.render(plain.images, camera=FACING_THE_WALL)
    channels = {name: image.shape[2] for name, image in images.items() if image.shape[:2] == (16, 24)}
    assert channels.items() >= {"color": 3, "normal": 3, "depth": 1, "motion": 2, "ao": 1}.items()
    np.testing.assert_allclose(images["depth"][8, 12], 3, rtol=1e-4)
    np.testing.assert_allclose(images["normal"][8, 12], [0, 0, 1], atol=1e-3)
    assert plain.times["shade"] > 0


def test_it_gives_what_the_command_does(scene):
    options = ["--size", "24x16", "--no-shadows", "--frames", 2, "--orbit", 5, "--exposure", 1, "--tone-map", "aces"]
    options += ["--material", MARBLE, "--pass", UPSCALER]
    run_python("-m", "tensorpass", "render", scene, *options, "-o", "c.npy", "-o", "motion=m.npy")
    settings = {"shadows": False, "orbit": 5, "exposure": 1, "tone_map": "aces", "materials": {None: MARBLE}}
    renderer = tensorpass.Renderer(scene, SIZE, [tensorpass.load(UPSCALER)], **settings)
    assert not renderer.render("motion")["motion"].any()
    images = renderer.render(["color", "motion"])
    assert images["motion"].any()
    np.testing.assert_array_equal(images["color"], np.load("c.npy"))
    np.testing.assert_array_equal(images["motion"], np.load("m.npy"))
    assert not renderer.render("motion", frame=1)["motion"].any()


@pytest.mark.parametrize("path", [UPSCALER, "builtin:temporal-upscaler"])
def test_a_path_is_a_pass(scene, path):
    by_path = tensorpass.Renderer(scene, SIZE, [path], shadows=False)
    loaded = tensorpass.Renderer(scene, SIZE, [tensorpass.load(path)], shadows=False)
    np.testing.assert_array_equal(by_path.render()["color"], loaded.render()["color"])


def test_images_cross_as_tensors(plain, bridged):
    expected = plain.render(plain.images, reset=True)
    tensors = plain.render(plain.images, reset=True, device=bridged)
    plain.render(camera=FACING_THE_WALL, device=bridged)
    for name, tensor in tensors.items():
        assert tensor.device.type == bridged
        np.testing.assert_allclose(tensor.cpu(), expected[name], rtol=1e-6)


def test_a_function_reads_images_by_its_parameters_names(scene, plain):
    def fog(color, depth, density):
        return color * np.exp(-density * depth)

    os.mkdir("fog")  # which is not the pass
    foggy = tensorpass.live(fog, bindings={"inputs": {"density": {"value": 0.1}}})
    renderer = tensorpass.Renderer(scene, SIZE, [foggy, lambda color: color[..., ::-1]], shadows=False)
    before = plain.render(["color", "depth"])
    for density, parameters in [(0.1, {}), (0.3, {"density": 0.3}), (0.3, {})]:
        expected = to_linear(to_srgb(before["color"]) * np.exp(-density * before["depth"]))[:, ::-1]
        np.testing.assert_allclose(renderer.render(parameters=parameters)["color"], expected, atol=2e-3)
    assert {"fog", "lambda"} <= renderer.times.keys()


def test_a_camera_for_every_frame_and_materials_as_they_are(scene, plain):
    camera = tensorpass.Camera((1, 2, 5), (0, 0, 0))
    show = tensorpass.live(lambda color, material: material, None, {"outputs": {"seen": {"content": "data"}}})
    seen = tensorpass.Renderer(scene, SIZE, [show], camera=camera, shadows=False).render("seen")["seen"]
    assert seen.max() > 0.1
    np.testing.assert_allclose(seen, plain.render("material", camera=camera)["material"], atol=2e-3)


def test_a_module_sees_each_frame_and_each_change_of_its_weights(scene, torch, torch_device):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 12, 1), torch.nn.Dropout(), torch.nn.PixelShuffle(2))
    module.to(torch_device)
    passes = [("before-tone-map", lambda color: color), tensorpass.live(module, None, PLAIN)]
    renderer = tensorpass.Renderer(
        scene, SIZE, passes, shadows=False, orbit=10, tone_map="none", exposure=-4, curve=False
    )
    for frame in range(3):
        if torch_device == "cuda":
            torch.cuda._sleep(100_000_000)
        with torch.no_grad():
            module[0].weight.copy_(torch.eye(3, device=torch_device).repeat_interleave(4, 0)[..., None, None])
            module[0].bias.fill_(frame)
        images = renderer.render(["color", "radiance"])
        expected = (images["radiance"] / 16).repeat(2, 0).repeat(2, 1) + frame
        np.testing.assert_allclose(images["color"], expected, atol=3e-3)
    assert module.training


class OwnError(Exception):
    pass


@pytest.mark.parametrize("kind", ["numpy", "cuda"])
def test_an_exception_comes_out_as_itself_and_the_next_frame_runs(scene, plain, kind, request):
    example = None
    if kind == "cuda":
        example = request.getfixturevalue("torch").zeros(1, 3, 8, 8, device=request.getfixturevalue("cuda"))
    behaviour = [lambda color: color]
    renderer = tensorpass.Renderer(
        scene, SIZE, [tensorpass.live(lambda color: behaviour[0](color), example)], shadows=False
    )

    def raising(error):
        def behave(color):
            raise error

        return behave

    for behaviour[0], error, message in [
        (raising(OwnError("mine")), OwnError, "^mine$"),
        (raising(KeyboardInterrupt()), KeyboardInterrupt, None),
        (lambda color: None, tensorpass.InputError, "the output 'output' of lambda must be an array"),
        (lambda color: color[..., :1], tensorpass.InputError, r"\(1, 3, 16, 1\), and \(1, 3, 16, 24\) was expected"),
        (lambda color: renderer.render(), tensorpass.InputError, "called the pass or the renderer that is running it"),
    ]:
        with pytest.raises(error, match=message):
            renderer.render()
        behaviour[0] = lambda color: color
        np.testing.assert_allclose(renderer.render()["color"], plain.render()["color"], atol=2e-3)


def test_a_function_may_keep_and_change_its_inputs_and_run_another_pass():
    inner = tensorpass.live(lambda color: color + 1, None, PLAIN)
    kept = []

    def outer(color):
        kept.append(color)
        color *= 2
        return inner.run(color[0].transpose(1, 2, 0)).transpose(2, 0, 1)[None]

    live = tensorpass.live(outer, np.zeros((1, 3, 2, 2), np.float32), PLAIN)
    images = [random_image(3, 4 + index, seed=index) for index in range(2)]
    for image in images:
        np.testing.assert_allclose(live.run(image), 2 * image + 1, atol=1e-6)
    del live
    np.testing.assert_allclose(kept[-2][0].transpose(1, 2, 0), 2 * images[0], atol=1e-6)


def test_a_function_that_fails_on_its_trial_is_told_what_it_was_given():
    with pytest.raises(AttributeError, match=r"tried on color: ndarray \(1, 3, 64, 64\)"):
        tensorpass.live(lambda color: color.sigmoid())


def test_an_interrupt_ends_a_long_frame(scene):
    renderer = tensorpass.Renderer(scene, SIZE, shadows=False, spp=1000000)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        renderer.render()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "pth"}, "mode cannot be 'pth'"),
        ({"samples": 4}, "there is no setting 'samples'"),
        ({"spp": 0}, "spp must be a whole number from 1"),
        ({"exposure": float("nan")}, "exposure must be a finite number"),
        ({"taa": "off"}, "taa must be True or False"),
        ({"size": (0, 4)}, "the width must be"),
        ({"env": "absent.hdr"}, "absent.hdr"),
        ({"passes": ["absent.onnx"]}, "absent.onnx"),
        ({"passes": "a.onnx"}, "passes must be a list"),
        ({"passes": [("after-ao", UPSCALER, UPSCALER)]}, "this has 3 parts"),
        ({"passes": [("last", UPSCALER)]}, "point cannot be 'last'"),
    ],
)
def test_bad_settings_are_named(scene, arguments, message):
    with pytest.raises(tensorpass.InputError, match=message):
        tensorpass.Renderer(scene, **arguments)


def test_bad_requests_are_named(plain):
    with pytest.raises(tensorpass.InputError, match="no image 'colour'"):
        plain.render("colour")
    with pytest.raises(tensorpass.InputError, match="no pass has a parameter 'gain'"):
        plain.render(parameters={"gain": 1})
    with pytest.raises(tensorpass.InputError, match="target at its position"):
        plain.render(camera=tensorpass.Camera((1, 1, 1), (1, 1, 1)))


def test_the_benchmark_checks_each_frame(scene, torch, torch_device):
    size, frames = ("1920x1080", 1000) if torch_device == "cuda" else ("24x16", 3)
    options = ["--scene", scene, "--size", size, "--frames", frames, "--device", torch_device]
    report = json.loads(run_python(ROOT / "bench/live_pass.py", *options, TENSORPASS_VALIDATION="0"))
    print(report)
    assert report["frames"] == frames and report["largest_error"] < 2e-3
    if torch_device == "cuda":
        assert report["overhead_ms"] < 0.6
        assert report["whole_pass_on_gpu_ms"] - report["module_ms"] < 0.6


def test_the_manuals_first_example(torch):
    exec((ROOT / "docs/python.md").read_text().split("```")[1].removeprefix("python"), {})
    assert tensorpass.read_image("result.png").shape == (36, 64, 3)
