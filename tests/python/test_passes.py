"""Loading, running, timing, checking and pickling a pass."""

import gc
import json
import logging
import os
import pickle
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import NO_VULKAN, ROOT, UPSCALER, random_image, run_python, to_linear, to_srgb
from onnx.reference import ReferenceEvaluator

import tensorpass


def write_model(text, path="m.onnx", **options):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), path, **options)
    return path


def identity(channels=3):
    return write_model(
        f"m (float[1,{channels},H,W] color) => (float[1,{channels},H,W] out) {{ out = Identity(color) }}"
    )


def upscale(srgb):
    return ReferenceEvaluator(str(UPSCALER)).run(None, {"color": srgb.astype(np.float32)})[0]


@pytest.fixture(scope="module")
def upscaler():
    return tensorpass.load(UPSCALER)


def test_an_image_agrees_with_the_reference_at_each_size(upscaler):
    for height, width in [(6, 9), (1, 1), (11, 4)]:
        image = random_image(height, width)
        result = upscaler.run(image)
        expected = upscale(to_srgb(image).transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)
        assert result.dtype == np.float32 and result.shape == (2 * height, 2 * width, 3)
        assert np.abs(to_srgb(result) - expected).max() < 0.01


def test_a_raw_pass_takes_the_networks_own_tensors():
    raw = tensorpass.load(UPSCALER, raw=True)
    assert [port.kind for port in raw.inputs + raw.outputs] == ["buffer", "buffer"]
    for each, width in [(raw, 5), (raw, 7), (pickle.loads(pickle.dumps(raw)), 3)]:
        tensor = random_image(4, width).transpose(2, 0, 1)[None]
        assert np.abs(each.run(tensor) - upscale(tensor)).max() < 0.01


def test_it_gives_what_the_command_does(upscaler):
    tensorpass.write_image("in.png", random_image(5, 6))
    tensorpass.write_image("ours.png", upscaler.run(tensorpass.read_image("in.png")))
    run_python("-m", "tensorpass", "run", UPSCALER, "-i", "in.png", "-o", "theirs.png")
    assert Path("ours.png").read_bytes() == Path("theirs.png").read_bytes()


def test_images_of_every_kind_are_taken():
    same = tensorpass.load(identity())
    image = random_image(4, 6, 4)
    codes = (image * 255).astype(np.uint8)
    frozen = np.broadcast_to(image[:1, :, :3], (4, 6, 3))
    for given, expected in [
        (image, image),
        (image[::-1, ::2, 2::-1], image[::-1, ::2, 2::-1]),
        (np.asfortranarray(image[..., :3], ">f8"), image[..., :3]),
        (image.astype(np.float16), image),
        (image[..., 0], image[..., [0, 0, 0]]),
        (image[..., :3].tolist(), image[..., :3]),
        (frozen, frozen),
        (codes, np.dstack([to_linear(codes[..., :3] / 255), codes[..., 3] / 255])),
        (codes[..., :3].astype(np.uint16) * 257, to_linear(codes[..., :3] / 255)),
    ]:
        np.testing.assert_allclose(same.run(given), expected, atol=2e-3)


def test_alpha_that_the_network_makes_is_kept():
    model = write_model("""m (float[1,3,H,W] color) => (float[1,4,H,W] cut_out)
        { alpha = ReduceMin <axes = [1]> (color) cut_out = Concat <axis = 1> (color, alpha) }""")
    image = random_image(3, 4)
    expected = np.dstack([image, to_srgb(image).min(2)])
    np.testing.assert_allclose(tensorpass.load(model).run(image), expected, atol=2e-3)


MIXED = """m (float[1,1,H,W] depth, float gain, int64[3] counts, bool[3] flags)
         => (float[1,1,H,W] scaled, int64[3] doubled, bool[3] flipped)
         { scaled = Mul(depth, gain) doubled = Add(counts, counts) flipped = Not(flags) }"""


def mixed_pass():
    write_model(MIXED)
    Path("m.toml").write_text("""model = "m.onnx"
        inputs = { gain = { value = 2 }, counts = { buffer = "counts" }, flags = { buffer = "flags" } }""")
    return tensorpass.load("m.toml", backend="vulkan")


def test_ports_of_each_kind():
    mixed = mixed_pass()
    assert [(port.name, port.kind, port.dtype, port.default) for port in mixed.inputs] == [
        ("depth", "image", "float32", None),
        ("gain", "parameter", "float32", (2,)),
        ("counts", "buffer", "int32", None),
        ("flags", "buffer", "bool", None),
    ]
    inputs = {"depth": random_image(3, 2, 1), "counts": [1, -2, 2**24 + 1], "flags": [True, False, True]}
    for gain, given in [(2, inputs), (5, inputs | {"gain": 5})]:
        outputs = mixed.run(given)
        np.testing.assert_allclose(outputs["scaled"], inputs["depth"] * gain, rtol=1e-3)
        assert outputs["doubled"].tolist() == [2, -4, 2**25 + 2]
        assert outputs["flipped"].tolist() == [False, True, False] and outputs["flipped"].dtype == bool


def test_tensors_cross_without_numpy(torch, bridged, monkeypatch):
    mixed = mixed_pass()
    monkeypatch.setattr(tensorpass._ports, "to_rgba", None)
    for height in (3, 40, 5):
        depth = torch.rand(7, height, device=bridged, requires_grad=True).T
        counts = torch.tensor([1, -2, 2**24 + 1], device=bridged)
        outputs = mixed.run({"depth": depth, "gain": 3, "counts": counts, "flags": np.array([1, 0, 1])})
        assert {each.device.type for each in outputs.values()} == {bridged}
        torch.testing.assert_close(outputs["scaled"], 3 * depth.detach()[..., None], rtol=1e-3, atol=0)
        assert outputs["doubled"].tolist() == [2, -4, 2**25 + 2]
        assert outputs["flipped"].tolist() == [False, True, False]


def test_tensors_give_tensors(torch, torch_device, upscaler):
    codes = (random_image(6, 9) * 255).astype(np.uint8)
    result = upscaler.run(torch.from_numpy(codes).to(torch_device))
    assert result.device.type == torch_device
    np.testing.assert_allclose(result.cpu(), upscaler.run(codes), atol=1e-6)


def test_cuda_tensors_are_ordered_against_pytorchs_stream(torch, cuda):
    same = tensorpass.load(identity())
    image = torch.zeros(256, 256, 3, device=cuda)
    same.run(image)
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            for level in (0.25, 0.5, 0.75):
                torch.cuda._sleep(100_000_000)
                result = same.run(image.fill_(level))
                image.fill_(9)
                assert (result - level).abs().max() < 1e-3
        torch.cuda.synchronize()


def test_a_result_may_be_dropped_while_a_stream_still_reads_it(torch, cuda):
    same = tensorpass.load(identity())
    dark, bright = (torch.full((256, 256, 3), level, device=cuda) for level in (0.25, 0.75))
    same.run(dark)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        result = same.run(dark)
        torch.cuda._sleep(1_000_000_000)
        copy = result.clone()
        del result
    same.run(bright)
    torch.cuda.synchronize()
    assert (copy - 0.25).abs().max() < 1e-3


def test_new_passes_and_sizes_leave_pytorch_no_memory(torch, cuda):
    reserved = []
    for index in range(12):
        tensorpass.live(torch.nn.Identity(), torch.zeros(1, 3, 8, 8, device=cuda)).run(
            torch.zeros(512, 512 - index, 3, device=cuda)
        )
        gc.collect()
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[5]


def test_no_cuda_tensor_visits_the_host(torch, cuda, upscaler):
    image = torch.rand(64, 64, 3, device=cuda)
    upscaler.run(image)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        upscaler.run(image)
    names = [event.name for event in profile.events()]
    assert any("kernel" in name for name in names)
    assert not [name for name in names if "HtoD" in name or "DtoH" in name]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.zeros((1, 3, 4, 4)), r"has \(1, 3, 4, 4\)\n.*raw=True"),
        (np.zeros((3, 8, 8)), "1 to 4 channels"),
        (np.zeros((0, 8, 3)), r"has \(0, 8, 3\)"),
        (np.zeros((4, 4, 3), np.int64), "holds int64"),
        ("photo.png", "must be an array of numbers"),
        ([[1], [1, 2]], "is not an array"),
        ({"colour": np.zeros((4, 4, 3))}, "no input 'colour'\n  its inputs are 'color'"),
        ({}, "'color' was not given"),
    ],
)
def test_bad_inputs_are_named(upscaler, inputs, message):
    with pytest.raises(tensorpass.InputError, match=message):
        upscaler.run(inputs)


def test_errors_have_the_librarys_messages():
    with pytest.raises(tensorpass.InputError, match=r"^absent\.onnx: "):
        tensorpass.load("absent.onnx")
    with pytest.raises(tensorpass.InputError, match=r"\\xff\.onnx"):
        tensorpass.load("\udcff.onnx")
    with pytest.raises(tensorpass.InputError, match="there is no back end 'metal'"):
        tensorpass.load(UPSCALER, backend="metal").run(random_image(2, 2))
    with pytest.raises(tensorpass.InputError, match="backend must be text"):
        tensorpass.load(UPSCALER, backend=["vulkan", "cpu"])
    with pytest.raises(tensorpass.InputError, match="has 'Voodoo' in its name"):
        tensorpass.load(UPSCALER, gpu="Voodoo").run(random_image(2, 2))
    with pytest.raises(tensorpass.UnavailableError, match="tensorrt"):
        tensorpass.load(UPSCALER, backend="tensorrt").run(random_image(2, 2))
    model = write_model("m (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = RandomUniformLike(x) }")
    with pytest.raises(tensorpass.UnsupportedError, match="RandomUniformLike"):
        tensorpass.load(model, backend="vulkan").run(random_image(2, 2))


def test_a_nan_is_logged(upscaler, caplog):
    image = random_image(6, 9)
    image[2, 5] = np.inf
    with caplog.at_level(logging.WARNING, "tensorpass"):
        assert np.isfinite(upscaler.run(image)).all()
    assert "input 'color' has a NaN or an infinity at pixel (5, 2)" in caplog.text


def test_bench(upscaler):
    small, large = (upscaler.bench(size=(side, side), frames=3) for side in (8, 512))
    assert (small.frames, small.backend) == (3, upscaler.backend)
    assert 0 < small.median_ms <= small.p99_ms
    assert small.median_ms < large.median_ms


def test_check_finds_an_overflow(upscaler):
    assert upscaler.check(random_image(6, 9))["ok"]
    model = write_model("""m (float[1,3,H,W] color) => (float[1,3,H,W] out)
        { zero = Sub(color, color) out = Div(color, zero) }""")
    report = tensorpass.load(model).check(random_image(4, 4), random_image(4, 4))
    assert not report["ok"] and "out" in json.dumps(report["faults"])


def test_a_pickle_needs_no_files():
    shutil.copytree(ROOT / "examples/kernels", "files")
    onnx.save(onnx.load(UPSCALER), "files/up.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    Path("files/chain.toml").write_text("""
        [[stages]]
        model = "up.onnx"
        outputs.upscaled.image = "color"
        [[stages]]
        kernel = "sharpen.comp"
        inputs.source.image = "color"
        outputs.result.image = "color"
        parameters.amount = 0.5""")
    chain = tensorpass.load("files/chain.toml", precision="fp32")
    os.chdir("files")
    image = random_image(4, 5)
    expected, pickled = chain.run(image), pickle.dumps(chain)
    os.chdir("..")
    shutil.rmtree("files")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pickle.loads(pickled))).run(image), expected)


def test_a_pickle_of_the_first_release_opens():
    doubles = pickle.loads(Path(__file__).with_name("first_release.pickle").read_bytes())
    np.testing.assert_allclose(doubles.run(random_image(3, 4)), 2 * random_image(3, 4), atol=1e-6)


def test_a_built_in_pass_is_loaded_and_pickled():
    built_in = tensorpass.load("builtin:temporal-upscaler")
    frame = {port.name: random_image(8, 8) for port in built_in.inputs if port.kind == "image"}
    outputs = pickle.loads(pickle.dumps(built_in)).run(frame)
    assert next(iter(outputs.values())).shape[:2] == (16, 16)
    np.testing.assert_equal(outputs, built_in.run(frame))


def test_the_gil_is_released(upscaler):
    beats = []
    done = threading.Event()

    def beat():
        while not done.wait(0.001):
            beats.append(time.monotonic())

    upscaler.run(random_image(2, 2))
    thread = threading.Thread(target=beat)
    thread.start()
    start = time.monotonic()
    upscaler.bench(random_image(256, 256), frames=5)
    end = time.monotonic()
    done.set()
    thread.join()
    assert np.diff([start, *(each for each in beats if start < each < end), end]).max() < (end - start) / 2


def test_threads_take_turns():
    shared = tensorpass.load(identity())
    images = [random_image(2 + index % 3, 4, seed=index) for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for image, result in zip(images, pool.map(shared.run, images), strict=True):
            np.testing.assert_allclose(result, image, atol=2e-3)


FORK = """
import os, pickle, signal, sys
import numpy as np
import tensorpass

def in_child(work):
    if os.fork() == 0:
        signal.alarm(30)
        try:
            work()
            print("ran", flush=True)
        except tensorpass.ForkError as error:
            print(error, flush=True)
        sys.exit(7)  # which destroys every object, and runs exit handlers
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7

assert "torch" not in sys.modules
same = tensorpass.load("m.onnx", backend="vulkan")
image = np.ones((2, 2, 3))
in_child(lambda: same.run(image))
same.run(image)
in_child(lambda: same.run(image))
in_child(lambda: tensorpass.Renderer("builtin:courtyard"))
in_child(lambda: tensorpass.write_image("a.exr", image) or tensorpass.read_image("a.exr").sum() and pickle.dumps(same))
same.run(image)
"""


def test_a_fork_is_refused_only_after_a_device_was_opened():
    identity()
    lines = [line for line in run_python("-c", FORK).splitlines() if not line.startswith(" ")]
    assert [line[:23] for line in lines] == ["ran", "this process was forked", "this process was forked", "ran"]


def test_it_runs_without_vulkan():
    script = f"import tensorpass; p = tensorpass.load({str(UPSCALER)!r}); print(p.run([[0.5]]).shape, p.backend)"
    assert run_python("-c", script, **NO_VULKAN) == "(2, 2, 3) cpu\n"


def test_the_stub_lists_what_the_module_has():
    from tensorpass import _native

    stub = {}
    exec(compile("from __future__ import annotations\n" + stub_text(_native), "stub", "exec"), stub)
    for name in (name for name in dir(_native) if not name.startswith("_")):
        assert public_names(stub[name]) == public_names(getattr(_native, name))


def stub_text(module):
    return Path(module.__file__).with_name("_native.pyi").read_text().replace("list[View]", "list")


def public_names(value):
    return {name for name in dir(value) if not name.startswith("_")}
