"""Exporting modules, and running what comes out."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import random_image, to_srgb

import tensorpass

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
from networks import PLAIN, Accumulator, Filter, UNet  # noqa: E402
from torch.nn import functional  # noqa: E402

EXAMPLE = torch.zeros(1, 3, 8, 8)


def in_pytorch(module, image):
    with torch.no_grad():
        return (
            module.eval()(torch.tensor(image, dtype=torch.float32).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
        )


def test_one_file_of_any_size_and_the_module_left_alone(torch_device):
    module = Filter().to(torch_device).half()
    before = copy.deepcopy(module.state_dict())
    path = tensorpass.export(module, EXAMPLE.to(torch_device).half())
    assert list(Path().iterdir()) == [path] == [Path("Filter.onnx")]
    assert module.training
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    onnx.checker.check_model(path, full_check=True)
    image = random_image(5, 13)
    expected = in_pytorch(module.float().cpu(), to_srgb(image))
    assert np.abs(to_srgb(tensorpass.load(path).run(image)) - expected).max() < 0.01


def test_bindings_travel_as_metadata():
    Path("p.toml").write_text('model = "old.onnx"\n[Inputs.color]\nTransfer = "linear"\nscale = [1, 2, 3]', "utf-16")
    mapping = {"inputs": {"color": PLAIN | {"scale": np.array([1, 2, 3]), "exposure": None}}}
    image = random_image(4, 4)
    expected = in_pytorch(Filter(), image * [1, 2, 3]) / [1, 2, 3]
    for bindings in ("p.toml", mapping):
        path = tensorpass.export(Filter(), EXAMPLE, bindings, "new/folder/m.onnx")
        np.testing.assert_allclose(tensorpass.load(path).run(image), expected, atol=0.01)
    raw = tensorpass.load(path, raw=True).run(image.transpose(2, 0, 1)[None])
    np.testing.assert_allclose(raw[0].transpose(1, 2, 0), in_pytorch(Filter(), image), atol=0.01)


@pytest.mark.parametrize("how", ["export", "live", "pickled"])
def test_history_motion_and_jitter_over_a_sequence(how):
    arguments = Accumulator(), Accumulator.example(), Accumulator.bindings()
    temporal = tensorpass.load(tensorpass.export(*arguments)) if how == "export" else tensorpass.live(*arguments)
    temporal = pickle.loads(pickle.dumps(temporal)) if how == "pickled" else temporal
    motion = np.broadcast_to(np.float32([-1, 0]), (5, 6, 2))
    for frame in range(5):
        if frame in (0, 3):
            previous, total = np.zeros((10, 12, 3)), 0
        color, jitter = random_image(5, 6, seed=frame), (0.1 * frame, -0.25)
        by_port = {"jitter": jitter} if frame == 1 else {}  # giving a parameter must not end the sequence
        outputs = temporal.run({"color": color, "motion": motion} | by_port, jitter=jitter, reset=frame == 3)
        warped = previous[:, np.maximum(np.arange(12) - 2, 0)]
        previous = color.repeat(2, 0).repeat(2, 1) + 0.5 * warped + jitter[0] - 2 * jitter[1]
        total = total + color[..., :1]
        np.testing.assert_allclose(outputs["color"], previous, atol=0.01)
        np.testing.assert_allclose(outputs["sum"], total, atol=0.01)


def test_a_live_module_and_its_export_agree_at_a_size_that_needs_padding():
    image = random_image(7, 10)
    exported = tensorpass.load(tensorpass.export(UNet(), EXAMPLE)).run(image)
    assert exported.shape == image.shape
    np.testing.assert_allclose(tensorpass.live(UNet()).run(image), exported, atol=0.005)


def test_a_batch_of_several_and_a_scripted_module():
    image = random_image(5, 6)
    expected = in_pytorch(Filter(), image)
    arguments = torch.jit.script(Filter()), torch.rand(4, 3, 8, 8), {"inputs": {"color": PLAIN}}
    for made in (tensorpass.load(tensorpass.export(*arguments)), tensorpass.live(*arguments)):
        np.testing.assert_allclose(made.run(image), expected, atol=0.01)


def test_a_tensor_that_is_no_image_has_a_free_size_too():
    arguments = torch.nn.Conv2d(9, 6, 1), torch.zeros(1, 9, 8, 8)
    tensor = torch.rand(1, 9, 3, 5)
    for made in (tensorpass.load(tensorpass.export(*arguments)), tensorpass.live(*arguments)):
        torch.testing.assert_close(made.run(tensor), arguments[0](tensor), rtol=0, atol=0.01)


def test_tuples_take_their_names_from_the_bindings():
    bindings = {"inputs": {"color": PLAIN, "before": {"history": "state"}}}
    path = tensorpass.export(lambda a, b: (a + b, a * 2), (EXAMPLE, EXAMPLE), bindings, "m.onnx")
    graph = onnx.load(path).graph
    assert [each.name for each in (*graph.input, *graph.output)] == ["color", "before", "output", "state"]


class First(torch.nn.Module):
    def forward(self, color, albedo):
        return color + 0 * albedo


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.compile(First(), backend="eager"),
        lambda: torch.jit.trace(First(), (EXAMPLE, EXAMPLE)),
        lambda: lambda x, albedo: x + 0 * albedo,
        lambda: lambda x, gain=1, *, albedo: gain * x + 0 * albedo,
        lambda: lambda **tensors: tensors["color"] + 0 * tensors["albedo"],
    ],
    ids=["compiled", "traced", "one other name", "keyword", "keywords"],
)
def test_an_input_goes_to_the_parameter_of_its_name(make):
    arguments = {"albedo": EXAMPLE, "color": EXAMPLE}, {"inputs": {"albedo": {}, "color": {}}}
    images = {"color": random_image(4, 4), "albedo": random_image(4, 4, seed=1)}
    for made in (tensorpass.live(make(), *arguments), tensorpass.load(tensorpass.export(make(), *arguments))):
        np.testing.assert_allclose(made.run(images)["output"], images["color"], atol=0.01)


def test_a_tuples_names_keep_to_the_parameters_that_have_them():
    path = tensorpass.export(lambda x, albedo: x * albedo, (EXAMPLE, EXAMPLE), {"inputs": {"albedo": {}, "color": {}}})
    assert [each.name for each in onnx.load(path).graph.input] == ["color", "albedo"]


@pytest.mark.parametrize("wrap", [lambda module: module.forward, lambda module: lambda color: module(color)])
def test_a_module_behind_a_function_is_evaluated_and_left_alone(wrap):
    module, image = Filter(), random_image(4, 5)
    before = copy.deepcopy(module.state_dict())
    arguments = wrap(module), EXAMPLE + 1, {"inputs": {"color": PLAIN}}
    for made in (tensorpass.live(*arguments), tensorpass.load(tensorpass.export(*arguments))):
        np.testing.assert_allclose(made.run(image), in_pytorch(Filter(), image), atol=0.01)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert all(each.training for each in module.modules())


def test_a_branch_on_a_parameter_is_not_baked_in():
    with pytest.raises(tensorpass.ExportError, match="differs from PyTorch's"):
        tensorpass.export(lambda color, k: color * (1 + k) + (1 if k > 0 else 0), (EXAMPLE, torch.zeros(1)))


def test_a_branch_on_empty_history_is_not_baked_in():
    def blend(color, last):
        return 0.1 * color + 0.9 * (last if last.any() else color)

    with pytest.raises(tensorpass.ExportError, match="with no history yet"):
        tensorpass.export(blend, (EXAMPLE + 1, EXAMPLE + 1), {"inputs": {"color": {}, "last": {"history": "output"}}})


def test_a_branch_that_no_trial_takes_is_warned_of_with_its_line(caplog):
    def by_size(color):
        return color * float(torch.ones(()) * 2) if color.shape[1] == 3 else color

    def by_value(color):
        copied = torch.zeros(color.shape)
        copied[:] = color
        return color / 2 if copied.max() > 2 else color * 1

    tensorpass.export(by_size, EXAMPLE)
    assert "into Python" not in caplog.text
    tensorpass.export(by_value, EXAMPLE)
    assert f"into Python at {__file__}:{by_value.__code__.co_firstlineno + 3}." in caplog.text


def test_a_module_that_keeps_state_is_refused():
    class Smooth(torch.nn.Module):
        last = EXAMPLE[0]

        def forward(self, color):
            self.last = (color + self.last) / 2 if self.last.shape == color.shape else color
            return self.last * 1

    with pytest.raises(tensorpass.ExportError, match="bind state as 'history'"):
        tensorpass.export(Smooth(), EXAMPLE)


def test_a_module_is_told_when_it_is_evaluated():
    class Fusing(torch.nn.Module):
        gain = 1

        def train(self, mode=True):
            self.gain = 1 if mode else 0.5
            return super().train(mode)

        def forward(self, color):
            return color * self.gain

    module, image = torch.nn.Sequential(Fusing(), torch.nn.Dropout().eval()), random_image(4, 4)
    result = tensorpass.live(module, EXAMPLE, {"inputs": {"color": PLAIN}}).run(image)
    np.testing.assert_allclose(result, image / 2, atol=1e-3)
    assert (module[0].gain, module[0].training, module[1].training) == (1, True, False)


@pytest.mark.parametrize(
    ("function", "example", "inputs", "message"),
    [
        (lambda x, y: x - y, {"albedo": EXAMPLE, "color": EXAMPLE}, {"color": {}, "albedo": {}}, "different orders"),
        (
            lambda color, matrix: torch.einsum("oc,nchw->nohw", matrix, color),
            (torch.zeros(3, 3, 8, 8), torch.eye(3)),
            {},
            "whether 'matrix' has a batch axis",
        ),
        (
            lambda color, last: functional.interpolate(color, scale_factor=2) + last,
            (EXAMPLE, torch.zeros(1, 3, 16, 16)),
            {"color": {}, "last": {"history": "output"}},
            "set its 'zoom'",
        ),
    ],
    ids=["order", "batch", "zoom"],
)
def test_an_example_with_two_readings_is_refused(function, example, inputs, message):
    with pytest.raises(tensorpass.InputError, match=message):
        tensorpass.export(function, example, {"inputs": inputs})


def test_a_warp_by_an_affine_grid():
    def shifted(color):
        grid = functional.affine_grid(torch.eye(2, 3)[None], color.shape, align_corners=False)
        return functional.grid_sample(color, grid * 0.5, align_corners=False)

    x = torch.rand(1, 3, 5, 7)
    torch.testing.assert_close(
        tensorpass.load(tensorpass.export(shifted, EXAMPLE), raw=True, precision="fp32").run(x), shifted(x)
    )


def test_nested_results_and_a_raw_pass_with_history():
    inputs = {"color": PLAIN, "h": {"history": "h1"}, "c": {"history": "c1"}}
    bindings = {"inputs": inputs, "outputs": {"y": {}}}
    tensorpass.export(lambda color, h, c: (color + h, (h + c, c + 1)), (EXAMPLE,) * 3, bindings, "m.onnx")
    Path("m.toml").write_text('model = "m.onnx"\ninputs.h.history = "h1"\ninputs.c.history = "c1"')
    for path in ("m.onnx", "m.toml"):
        outputs = tensorpass.load(path, raw=True).run({"color": EXAMPLE + 1, "h": EXAMPLE + 2, "c": EXAMPLE + 4})
        assert {name: float(each.mean()) for name, each in outputs.items()} == {"y": 3, "h1": 6, "c1": 5}


def test_raw_inputs_of_several_sizes():
    shapes = {"color": (3, 4, 6), "motion": (2, 4, 6), "jitter": (2,), "previous": (3, 8, 12), "remembered": (8, 4, 6)}
    raw = pickle.loads(pickle.dumps(tensorpass.load("builtin:temporal-upscaler", raw=True)))
    outputs = raw.run({name: torch.rand(1, *shape) for name, shape in shapes.items()})
    assert {name: each.shape[1:] for name, each in outputs.items()} == {"output": (3, 8, 12), "memory": (8, 4, 6)}


def test_a_live_module_that_rounds_its_example():
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 48, 3, 4, 1), torch.nn.PixelShuffle(4))
    arguments, image = (module, torch.zeros(1, 3, 10, 16), {"inputs": {"input": PLAIN}}), random_image(7, 9)
    exported = tensorpass.load(tensorpass.export(*arguments), precision="fp32")
    np.testing.assert_allclose(tensorpass.live(*arguments).run(image), exported.run(image), atol=2e-3)


def test_a_size_that_only_the_module_takes_is_warned_of(caplog):
    def joins(color):
        blurred = functional.interpolate(functional.max_pool2d(color, 2), scale_factor=2)
        return color + (blurred if blurred.shape == color.shape else functional.interpolate(blurred, color.shape[2:]))

    tensorpass.export(joins, EXAMPLE)
    assert "1x3x9x9, and its export does not" in caplog.text
    caplog.clear()
    arguments, image = (joins, EXAMPLE, {"frame": {"multiple": 2}}), random_image(5, 7)
    exported = tensorpass.load(tensorpass.export(*arguments), precision="fp32")
    np.testing.assert_allclose(exported.run(image), tensorpass.live(*arguments).run(image), atol=1e-4)
    assert "its export does not" not in caplog.text


def test_a_live_function_is_padded_as_its_export_is():
    def thirds(color):
        blurred = functional.interpolate(functional.avg_pool2d(color, 3), scale_factor=3)
        return blurred - blurred.mean((2, 3), keepdim=True) + color

    arguments, image = (thirds, torch.zeros(1, 3, 12, 12), {"inputs": {"color": PLAIN}}), random_image(5, 7)
    exported = tensorpass.load(tensorpass.export(*arguments), precision="fp32")
    np.testing.assert_allclose(exported.run(image), tensorpass.live(*arguments).run(image), atol=1e-4)


def test_a_small_state_of_many_channels_has_them_first():
    def remembers(color, before):
        state = before + functional.avg_pool2d(color, 4).mean(1, keepdim=True)
        return {"output": functional.interpolate(state[:, :3], scale_factor=4), "state": state, "loss": None}

    bindings = {"inputs": {"color": PLAIN, "before": {"history": "state", "zoom": 0.25}}}
    arguments = remembers, (EXAMPLE, torch.zeros(1, 8, 2, 2)), bindings
    for made in (tensorpass.live(*arguments), tensorpass.load(tensorpass.export(*arguments))):
        assert [made.run(np.full((8, 12, 3), 0.25)).mean() for _ in range(2)] == pytest.approx([0.25, 0.5], abs=1e-3)


def test_a_network_for_small_frames_is_written_with_a_warning(caplog):
    def attend(color):
        tokens = color.flatten(2)
        return (tokens @ (tokens.transpose(1, 2) @ tokens).softmax(-1)).view_as(color)

    assert tensorpass.load(tensorpass.export(attend, EXAMPLE)).run(random_image(4, 6)).shape == (4, 6, 3)
    assert "will not run at 1920x1080" in caplog.text


def test_a_path_that_is_misplaced_or_a_folder_is_named():
    with pytest.raises(tensorpass.InputError, match="say path="):
        tensorpass.export(Filter(), EXAMPLE, "m.onnx")
    with pytest.raises(tensorpass.InputError, match="is a folder"):
        tensorpass.export(Filter(), EXAMPLE, path=Path.cwd())


def test_an_export_that_differs_is_not_written():
    def knows_the_exporter(color):
        return color + torch.onnx.is_in_onnx_export()

    Path("m.onnx").write_text("the last good one")
    with pytest.raises(tensorpass.ExportError, match="'output' differs from PyTorch's by"):
        tensorpass.export(knows_the_exporter, EXAMPLE, None, "m.onnx")
    assert Path("m.onnx").read_text() == "the last good one"


def test_a_size_that_the_tracer_bakes_in_goes_to_the_other_exporter(caplog):
    pytest.importorskip("onnxscript")

    def by_shape(color):
        width = color.shape[3]
        return color.sum(3, keepdim=True) / (int(width) if torch.jit.is_tracing() else width) + color

    with caplog.at_level("INFO", "tensorpass"):
        path = tensorpass.export(by_shape, EXAMPLE + 0.5, {"inputs": {"color": PLAIN}})
    assert "by torch.export, is within" in caplog.text
    image = random_image(3, 5)
    np.testing.assert_allclose(tensorpass.load(path).run(image), image + image.mean(1, keepdims=True), atol=0.01)


def test_a_module_of_one_size_is_exported_at_that_size(caplog):
    table = torch.rand(EXAMPLE.shape)
    path = tensorpass.export(lambda color: color * table, EXAMPLE)
    assert "at the example's size alone" in caplog.text
    assert tensorpass.load(path).run(random_image(8, 8)).shape == (8, 8, 3)


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ({"inputs": {"color": {"transfer": "gamma"}}}, "gamma"),
        ({"inputs": {"color": {"tranfser": "log"}}}, "tranfser"),
        ({"color": PLAIN}, "bindings have no key 'color'"),
        ({"inputs": {"color": "log"}}, "inputs.color must be a table"),
        ({"outputs": {"a": {}, "b": {}}}, "the function returns 1"),
        ({"outputs": {"color": {}}}, "both named 'color'"),
        ("absent.toml", "absent.toml"),
    ],
)
def test_bad_bindings_are_named(bindings, message):
    for use in (tensorpass.export, tensorpass.live):
        with pytest.raises(tensorpass.InputError, match=message):
            use(Filter(), EXAMPLE, bindings)
    assert not list(Path().iterdir())
