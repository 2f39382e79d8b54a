"""Chains of stages, and history, against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import identity, model, noise, png, read_tensor, write_exr

DATA = 'content = "data"'
RAW = 'model = "m.onnx"\noutputs.y.buffer = "y"\n'


@pytest.fixture(params=["host", "cpu", "vulkan", "cuda", "cuda-interop"])
def run(request, tensorpass, on_vulkan, require_backend):
    """Runs p.toml with this text, on each back end and with no device at all."""
    if request.param != "host":
        require_backend(request.param)
    program = tensorpass if request.param == "host" else on_vulkan.using(TENSORPASS_DEBUG="1")

    def run_pass(text, *arguments):
        Path("p.toml").write_text(text)
        return program("run", "p.toml", "--backend", request.param.replace("host", "cpu"), *arguments)

    return run_pass


def sequence(folder, frames):
    Path(folder).mkdir()
    for index, frame in enumerate(frames):
        write_exr(f"{folder}/{index}.exr", frame)
    return f"{folder}={folder}"


def results(count):
    return [read_tensor(f"out/{index}.exr.npy") for index in range(count)]


POOL = "MaxPool<kernel_shape=[2,2], strides=[2,2]>"
NEAREST = 'Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">'


def test_features_of_many_channels_are_cropped_and_padded_between_networks(run):
    model("(float[1,3,h,w] x) => (float[1,6,h,w] y)", "n = Neg(x) y = Concat<axis=1>(x, n)", path="a.onnx")
    model(
        "(float[1,9,h,w] x) => (float[1,3,h,w] y) <float[4] s = {1,1,2,2}, int64[3] parts = {3,3,3}>",
        f"p = {POOL}(x) u = {NEAREST}(p, , s) z = Add(u, x) "
        "a, b, c = Split<axis=1>(z, parts) d = Mul(a, b) y = Add(d, c)",
        path="b.onnx",
    )
    picture = noise(5, 7, 3)
    run(
        f"""[[stages]]
        model = "a.onnx"
        inputs.x = {{ image = "color", {DATA} }}
        outputs.y.features = "both"
        [[stages]]
        model = "b.onnx"
        inputs.x = [{{ features = "both" }}, {{ image = "color", {DATA} }}]""",
        *("-i", write_exr("in.exr", picture), "-o", "out.npy"),
    )
    x = np.pad(np.dstack([picture, -picture, picture]), [(0, 1), (0, 1), (0, 0)], "edge")
    z = x + x.reshape(3, 2, 4, 2, 9).max((1, 3)).repeat(2, 0).repeat(2, 1)
    assert_allclose(read_tensor("out.npy"), z[..., :3] * z[..., 3:6] + z[..., 6:], atol=1e-5)


def test_a_stage_follows_the_size_of_the_image_that_an_earlier_one_made(run):
    model("(float[1,3,h,w] x) => (float[1,3,h,w] y) <float[4] s = {1,1,2,2}>", f"y = {NEAREST}(x, , s)")
    stage = '[[stages]]\nmodel = "m.onnx"\ninputs.x.image = "color"\n'
    samples = png("in.png", 3, 5)
    run(
        f'{stage}outputs.y = {{ image = "color" }}\n{stage}outputs.y = {{ image = "color" }}\n',
        *("-i", "in.png", "-o", "out.npy"),
    )
    assert_allclose(read_tensor("out.npy") * 255, samples.repeat(4, 0).repeat(4, 1), atol=0.01)


def accumulator(channels=3):
    return model(
        f"(float[1,3,h,w] x, float[1,{channels},h,w] last) => (float[1,3,h,w] y) <float half = {{0.5}}>",
        "kept = Mul(last, half) y = Add(x, kept)",
    )


def test_history_starts_at_zero_and_again_after_a_resize(run):
    accumulator()
    frames = [noise(3, 4, 3, seed=seed) for seed in range(3)] + [noise(2, 4, 3, seed=seed) for seed in range(2)]
    run(f'{RAW}inputs.x.{DATA}\ninputs.last.history = "y"', "-i", sequence("x", frames), "-o", "y=out")
    expected = [frames[0], frames[1] + frames[0] / 2, frames[2] + frames[1] / 2 + frames[0] / 4]
    for result, wanted in zip(results(5), [*expected, frames[3], frames[4] + frames[3] / 2], strict=True):
        assert_allclose(result, wanted, atol=1e-6)


def test_hidden_states_of_other_sizes_are_kept_and_are_not_outputs(run):
    model(
        "(float[1,3,h,w] x, float[1,6,a,b] small, float[1,1] count) => "
        "(float[1,3,h,w] y, float[1,6,a,b] next_small, float[1,1] next_count) "
        "<float[4] s = {1,1,2,2}, float one = {1}, int64[2] parts = {3,3}>",
        f"p = {POOL}(x) newer, older = Split<axis=1>(small, parts) next_small = Concat<axis=1>(p, newer) "
        f"next_count = Add(count, one) u = {NEAREST}(older, , s) v = Add(u, x) y = Add(v, count)",
    )
    frames = [noise(4, 5, 3, seed=seed) for seed in range(3)]
    run(
        f'{RAW}inputs.x.{DATA}\ninputs.small = {{ history = "next_small", zoom = 0.5 }}\n'
        'inputs.count.history = "next_count"',
        *("-i", sequence("x", frames), "-o", "y=out"),
    )
    first, last = (np.pad(frames[index], [(0, 0), (0, 1), (0, 0)], "edge") for index in (0, 2))
    pooled = first.reshape(2, 2, 3, 2, 3).max((1, 3)).repeat(2, 0).repeat(2, 1)
    assert_allclose(results(3)[2], last + pooled + 2, atol=1e-6)


def sampled(picture, vectors, kind, outside):
    """The picture at each pixel plus its vector, from the filters' usual definitions."""
    height, width = picture.shape[:2]

    def weight(distance):
        d = np.abs(distance)
        if kind == "linear":
            return np.maximum(1 - d, 0)
        return np.where(d < 1, 1.5 * d**3 - 2.5 * d**2 + 1, np.where(d < 2, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2, 0))

    padded = np.pad(picture, [(8, 8), (8, 8), (0, 0)], "edge" if outside == "edge" else "constant")
    ys, xs = np.mgrid[:height, :width] + vectors.transpose(2, 0, 1)[::-1]
    rows = weight(ys[..., None] - np.arange(-8, height + 8))
    return np.einsum("yxj,yxi,jic->yxc", rows, weight(xs[..., None] - np.arange(-8, width + 8)), padded)


@pytest.mark.parametrize(
    ("keys", "to_image", "kind", "outside"),
    [
        ("", (1, 1), "linear", "edge"),
        (', units = "ndc", flip_y = true, filter = "cubic"', (2 / 6, -2 / 5), "cubic", "edge"),
        (', units = "uv", direction = "forward", outside = "zero"', (-1 / 6, -1 / 5), "linear", "zero"),
    ],
    ids=["default", "ndc", "uv"],
)
def test_history_is_warped_by_vectors_in_the_stated_units_and_direction(run, keys, to_image, kind, outside):
    accumulator()
    frames = [noise(5, 6, 3, seed=seed) for seed in range(2)]
    vectors = noise(5, 6, 2, seed=9) * 5 - 2.5
    stored = np.dstack([vectors * to_image, np.zeros((5, 6))])
    run(
        f'{RAW}inputs.x.{DATA}\ninputs.last = {{ history = "y", warp = {{ image = "motion"{keys} }} }}',
        *("-i", sequence("x", frames), "-i", sequence("motion", [stored * np.nan, stored]), "-o", "y=out"),
    )
    assert_allclose(results(2), [frames[0], frames[1] + sampled(frames[0], vectors, kind, outside) / 2], atol=1e-5)


def test_history_at_twice_the_size_moves_twice_as_many_pixels(run):
    model(
        "(float[1,3,h,w] x, float[1,3,a,b] last) => (float[1,3,a,b] y) <float[4] s = {1,1,2,2}>",
        f"u = {NEAREST}(x, , s) y = Add(u, last)",
    )
    frames = [noise(3, 4, 3), np.zeros((3, 4, 3))]
    vectors = np.floor(noise(3, 4, 3) * 4) / 2 - 1
    run(
        f'{RAW}inputs.x.{DATA}\ninputs.last = {{ history = "y", zoom = 2, warp = "motion" }}',
        *("-i", sequence("x", frames), "-i", sequence("motion", [vectors] * 2), "-o", "y=out"),
    )
    doubled = [each.repeat(2, 0).repeat(2, 1) for each in (frames[0], vectors[..., :2] * 2)]
    assert_allclose(results(2)[1], sampled(*doubled, "linear", "edge"), atol=1e-6)


def test_a_window_of_past_frames_starts_as_the_first_and_is_warped_once_a_frame(run):
    identity(9)
    frames = [noise(3, 8, 3, seed=seed) for seed in range(4)]
    vectors = np.full((3, 8, 3), (1, 0, 0))
    run(
        f'{RAW}inputs.x = {{ image = ["v@-2", "v@-1", "v"], {DATA}, warp = "motion" }}',
        *("-i", sequence("v", frames), "-i", sequence("motion", [vectors] * 4), "-o", "y=out"),
    )
    windows = results(4)
    assert_allclose(windows[0], np.dstack([frames[0]] * 3), atol=1e-6)
    assert_allclose(windows[3][:, :6], np.dstack([frames[1][:, 2:], frames[2][:, 1:7], frames[3][:, :6]]), atol=1e-6)


def test_an_early_stage_can_read_what_a_later_one_made_last_frame(run):
    accumulator()
    model("(float[1,3,h,w] x) => (float[1,3,h,w] z, float[1,3,h,w] y)", "y = Neg(x) z = Neg(x)", path="b.onnx")
    frames = [noise(3, 4, 3, seed=seed) for seed in range(2)]
    run(
        f"""[[stages]]
        model = "m.onnx"
        inputs = {{ x.{DATA}, last = {{ image = "final@-1", {DATA} }} }}
        outputs.y.image = "sum"
        [[stages]]
        model = "b.onnx"
        inputs.x = {{ image = "sum", {DATA} }}
        outputs = {{ z.image = "final", y.buffer = "y" }}""",
        *("-i", sequence("x", frames), "-o", "y=out"),
    )
    assert_allclose(results(2), [-frames[0], frames[0] / 2 - frames[1]], atol=1e-6)


def test_history_may_be_the_first_input(tensorpass):
    model("(float[1,3,h,w] last, float[1,3,h,w] x) => (float[1,3,h,w] y)", "y = Add(x, last)")
    Path("p.toml").write_text(f'{RAW}inputs.x.{DATA}\ninputs.last.history = "y"')
    frames = [noise(3, 4, 3, seed=seed) for seed in range(2)]
    tensorpass("run", "p.toml", "-i", sequence("x", frames), "-o", "y=out")
    assert_allclose(results(2), [frames[0], frames[0] + frames[1]], atol=1e-6)


def test_one_past_image_can_be_read_both_warped_and_as_it_was(tensorpass):
    identity(6)
    frames = [noise(3, 8, 3, seed=seed) for seed in range(2)]
    past = f'image = "v@-1", {DATA}'
    Path("p.toml").write_text(f'{RAW}inputs.x = [{{ {past}, warp = "motion" }}, {{ {past} }}]')
    vectors = [np.full((3, 8, 3), (1, 0, 0))] * 2
    tensorpass("run", "p.toml", "-i", sequence("v", frames), "-i", sequence("motion", vectors), "-o", "y=out")
    assert_allclose(results(2)[1][:, :7], np.dstack([frames[0][:, 1:], frames[0][:, :7]]), atol=1e-6)


def test_an_array_for_what_is_no_tensor_of_the_first_stage_is_refused(tensorpass):
    accumulator()
    png("in.png")
    np.save("m.npy", np.zeros((1, 3, 4, 4), np.float32))
    Path("p.toml").write_text(ONE + 'inputs.last = { history = "y", warp = "motion" }')
    assert "'motion' only warps 'last'" in tensorpass.refusal(
        "run", "p.toml", "-i", "x=in.png", "-i", "motion=m.npy", "-o", "o.png"
    )
    stage = f"[[stages]]\n{ONE}inputs.last."
    Path("p.toml").write_text(f'{stage}history = "y"\noutputs.y.image = "x"\n{stage}image = "mask"')
    assert "must be the first stage's, and that has no 'mask'" in tensorpass.refusal(
        "run", "p.toml", "-i", "x=in.png", "-i", "mask=m.npy", "-o", "o.png"
    )


def test_an_image_that_is_fed_back_cannot_be_a_raw_tensor(tensorpass):
    accumulator()
    Path("p.toml").write_text(ONE + 'inputs.last.image = "final@-1"\noutputs.y.image = "final"')
    png("in.png")
    assert "reads the image 'final'" in tensorpass.refusal("run", "p.toml", "-i", "in.png", "-o", "o.npy")


def test_an_early_stages_output_is_never_taken_for_the_last_ones(tensorpass):
    identity()
    model("(float[1,3,h,w] x) => (float[1,3,h,w] y)", "y = Neg(x)", path="b.onnx")
    last = f'[[stages]]\nmodel = "b.onnx"\ninputs.x.{DATA}\noutputs.y.image = "last"'
    picture = noise(3, 4, 3)
    arguments = ("run", "p.toml", "-i", write_exr("in.exr", picture), "-o", "first=o.npy", "-o", "last=o.exr")
    Path("p.toml").write_text(f'{STAGE}inputs.x.{DATA}\noutputs.y.image = "first"\n{last}')
    assert "output 'first' cannot be a raw tensor" in tensorpass.refusal(*arguments)
    Path("p.toml").write_text(f'{STAGE}inputs.x.{DATA}\noutputs.y.buffer = "first"\n{last}')
    tensorpass(*arguments)
    assert_allclose(read_tensor("o.npy"), picture, atol=1e-6)


def test_only_the_network_that_cannot_be_compiled_falls_back(on_vulkan):
    identity()
    model("(float[1,3,h,w] x) => (float[1,3,h,w] y) <int64[1] k = {3}>", "y, i = TopK<axis=1>(x, k)", path="sort.onnx")
    stage = '[[stages]]\nmodel = "{}"\ninputs.x.image = "color"\noutputs.y.image = "color"\n'
    Path("p.toml").write_text(stage.format("m.onnx") + stage.format("sort.onnx") + stage.format("m.onnx"))
    samples = png("in.png")
    done = on_vulkan("run", "p.toml", "-i", "in.png", "-o", "out.npy", "--backend", "vulkan,cpu")
    assert "runs on vulkan" in done.stderr and "TopK" in done.stderr
    assert_allclose(read_tensor("out.npy") * 255, np.sort(samples)[..., ::-1], atol=0.01)
    assert "TopK" in on_vulkan("run", "p.toml", "-i", "in.png", "-o", "o.npy", "--backend", "vulkan", status=2).stderr


STAGE = '[[stages]]\nmodel = "m.onnx"\n'
ONE = 'model = "m.onnx"\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("stages = []", 1, "each headed [[stages]]"),
        ('model = "m.onnx"\n' + STAGE, 1, "unknown key 'model'"),
        (STAGE * 2, 3, "two stages give the host an output 'y'"),
        (f'{STAGE}name = "a"\n{STAGE}name = "a"', 4, "two stages have the name 'a'"),
        (f'{STAGE}outputs.y.buffer = "x"\n{STAGE}', 4, "bound both as a buffer and as an image"),
        (f'{STAGE}outputs.y.features = "f"\n{STAGE}', 1, "no later stage reads the features 'f'"),
        (f'{STAGE}outputs.y.features = "feat"\n{STAGE}inputs.x.features = "faet"', 6, 'did you mean "feat"'),
        (f"{STAGE}outputs.y.export = false", 1, "gives the host no output"),
        (f'{STAGE}backend = "gpu"', 3, 'did you mean "cpu"'),
        (ONE + 'inputs.last.history = "z"', 2, "no output 'z'"),
        (ONE + 'inputs.last.warp = "motion"', 2, "only history can be warped"),
        (ONE + 'inputs.last = { history = "y", warp = { image = "m", unit = "uv" } }', 2, 'did you mean "units"'),
        (ONE + 'inputs.last = { history = "y", zoom = 1.5 }', 2, "'zoom' must be a whole number"),
        (ONE + 'inputs.last = { history = "y", shape = [1, 3, -1, 4] }', 2, "needs a fixed size"),
        (ONE + 'inputs.last.history = "y"\ninputs.x.history = "y"', 2, "none gives the frame its size"),
        (ONE + 'inputs.last.image = "x@-1000"', 2, "1 to 64 frames"),
    ],
)
def test_names_that_do_not_meet_are_refused_at_their_line(tensorpass, text, line, words):
    accumulator()
    Path("p.toml").write_text(text)
    message = tensorpass.refusal("inspect", "p.toml")
    assert message.startswith(f"error: p.toml:{line}:") and words in message, message


def test_history_of_the_wrong_size_asks_for_a_zoom(tensorpass):
    model("(float[1,3,h,w] x, float[1,3,h,w] last) => (float[1,3,a,b] y)", f"z = Add(x, last) y = {POOL}(z)")
    Path("p.toml").write_text(ONE + 'inputs.last.history = "y"')
    assert "give the input that reads it a 'zoom'" in tensorpass.refusal("inspect", "p.toml")


def test_a_written_pass_file_keeps_its_history(tensorpass):
    model(
        "(float[1,3,h,w] x, float[1,3,h,w] last, float[1] n) => (float[1,3,h,w] y, float[1] m)",
        "y = Add(x, last) m = Neg(n)",
        metadata='inputs.last = { history = "y", warp = { image = "v", filter = "cubic" } }\ninputs.n.history = "m"',
    )
    tensorpass("inspect", "m.onnx", "--write-pass")
    before, after = (tensorpass.json("inspect", path) for path in ("m.onnx", "m.toml"))
    assert [port["name"] for port in after["inputs"]] == ["x", "v"]
    assert [port["name"] for port in after["outputs"]] == ["y"]
    assert (before["plan"], before["outputs"]) == (after["plan"], after["outputs"])


def test_light_past_the_range_of_fp16_reaches_the_next_network(run):
    weights = ",".join(map(str, np.eye(3).ravel()))
    model(
        f"(float[1,3,h,w] x) => (float[1,3,h,w] y) <float[6,3,1,1] a = {{{weights},{weights}}}, "
        f"float[3,6,1,1] b = {{{','.join(map(str, np.hstack([np.eye(3) / 2] * 2).ravel()))}}}>",
        "c = Conv(x, a) y = Conv(c, b)",
    )
    light = np.ones((4, 4, 3))
    light[1, 1] = 1e5
    write_exr("in.exr", light)
    stage = '[[stages]]\nmodel = "m.onnx"\ninputs.x = { transfer = "pu", exposure = 0.1 }\n'
    run(f'{stage}outputs.y.image = "x"\n{stage}outputs.y.buffer = "y"', "-i", "in.exr", "-o", "y.npy")
    assert 0.5 < read_tensor("y.npy")[1, 1, 0] < 1


@pytest.mark.parametrize(("past", "expected"), [("x@-1", 4.5), ("y@-1", 4.375)])
def test_past_frames_take_the_present_ones_exposure(tensorpass, past, expected):
    model("(float[1,3,h,w] x, float[1,3,h,w] b) => (float[1,3,h,w] y)", "y = Mean(x, b)")
    keys = 'transfer = "linear", exposure = "auto"'
    after = (
        f'[[stages]]\nmodel = "{identity(path="i.onnx")}"\ninputs.x = {{ image = "y", {DATA} }}\noutputs.y.buffer = "z"'
    )
    inputs = f'inputs = {{ x = {{ {keys} }}, b = {{ image = "{past}", {keys} }} }}'
    Path("p.toml").write_text(f'[[stages]]\nmodel = "m.onnx"\n{inputs}\n{after}')
    tensorpass("run", "p.toml", "-i", sequence("x", [np.full((2, 2, 3), each) for each in (1, 1, 8)]), "-o", "z=out")
    assert_allclose(results(3)[2], expected, rtol=1e-4)


def test_the_exposure_of_data_is_undone(tensorpass):
    identity()
    stage = '[[stages]]\nmodel = "m.onnx"\n'
    shown = f'{stage}inputs.x = {{ image = "y", {DATA} }}\noutputs.y.buffer = "z"'
    Path("p.toml").write_text(f"{stage}inputs.x = {{ {DATA}, exposure = 2 }}\n{shown}")
    write_exr("in.exr", noise(2, 2, 3))
    tensorpass("run", "p.toml", "-i", "in.exr", "-o", "z.npy")
    assert_allclose(read_tensor("z.npy"), noise(2, 2, 3), atol=1e-6)


def test_small_history_moves_by_its_zoom_at_a_size_that_it_does_not_divide(run):
    model("(float[1,3,h,w] x, float[1,3,a,b] last) => (float[1,3,a,b] y)", f"p = {POOL}(x) y = Add(p, last)")
    first = noise(2, 9, 3)
    run(
        f'{RAW}inputs.x.{DATA}\ninputs.last = {{ history = "y", zoom = 0.5, warp = "motion" }}',
        *("-i", sequence("x", [first, first * 0]), "-i", sequence("motion", [np.full((2, 9, 3), (4, 0, 0))] * 2)),
        *("-o", "y=out"),
    )
    before, after = results(2)
    assert_allclose(after[:, :3], before[:, 2:], atol=1e-6)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ('inputs = ["x"]\nparameters.gain = 0.5', "'gain' has another default"),
        ('inputs.x.image = "x@+1"\nparameters.gain = 2', "has not yet made 'x@+1'"),
    ],
)
def test_what_a_later_stage_would_not_get_is_refused(tensorpass, later, message):
    Path("f.inc").write_text("float apply(float x, float gain) { return x * gain; }")
    stage = '[[stages]]\nfunction = "f.inc"\noutputs.y.image = "x"\n'
    Path("p.toml").write_text(f'{stage}inputs = ["x"]\nparameters.gain = 2\n{stage}{later}')
    assert message in tensorpass.refusal("inspect", "p.toml")
