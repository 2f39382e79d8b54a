"""Users' kernels that do harm are blamed, by the debug mode and by `check`."""

import json
from pathlib import Path

import pytest
from samples import noise, write_exr

COPY = "void pixel(Pass pass, int x, int y) { store(pass.b, x, y, load(pass.a, x, y)); %s }"


@pytest.fixture(params=["vulkan", "cuda-interop", "cuda"])
def backend(request, require_backend):
    require_backend(request.param)
    return request.param


def chain(backend, harm, kind="float32"):
    """Three kernels that copy an image. The second does `harm` too. Gives the arguments that run them."""
    extension = "comp" if backend == "vulkan" else "cu"
    Path(f"good.{extension}").write_text(COPY % "")
    Path(f"bad.{extension}").write_text(COPY % f"if (x == 2 && y == 1) {harm};")
    stage = '[[stages]]\nname = "{}"\nkernel = "{}.{}"\nbackend = "{}"\n'
    ports = f'inputs.a.image = "color"\noutputs.b = {{ image = "color", channels = "rgb", type = "{kind}" }}\n'
    names = [("before", "good"), ("middle", "bad"), ("after", "good")]
    Path("p.toml").write_text("".join(stage.format(*each, extension, backend) + ports for each in names))
    return ["p.toml", "--backend", backend, "-i", write_exr("in.exr", noise(5, 7, 3))]


@pytest.mark.parametrize(
    ("harm", "kind", "blame"),
    [
        ("store(pass.b, pass.b.count, 0.3f)", "float32", "wrote up to 4 bytes past the end of its output 'b'"),
        ("store(pass.a, -1, 0.3f)", "float32", "wrote up to 4 bytes before the start of its input 'a'"),
        ("store(pass.b, pass.b.count, 0.3f)", "float16", "wrote up to 2 bytes past the end of its output 'b'"),
    ],
)
def test_one_element_too_far_is_blamed_on_its_kernel(on_vulkan, backend, harm, kind, blame):
    if backend == "vulkan" and "-1" in harm:
        pytest.skip("GLSL does not define a negative index, and on NVIDIA one loses the device")
    arguments = chain(backend, harm, kind)
    message = on_vulkan.using(TENSORPASS_DEBUG="1")("run", *arguments, "-o", "out.exr", status=1).stderr
    assert "error: kernel 'bad." in message and blame in message
    assert not Path("out.exr").exists()
    (fault,) = json.loads(on_vulkan("check", *arguments, "--json", status=1).stdout)["faults"]
    assert fault["kind"] == "kernel" and fault["node"].startswith("middle/") and blame in fault["message"]


@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_a_kernels_nan_is_found_at_its_pixel(on_vulkan, backend, kind):
    arguments = chain(backend, "store(pass.b, x, y, 2, sqrt(-1.0f - load(pass.a, x, y, 0)))", kind)
    (fault,) = json.loads(on_vulkan("check", *arguments, "--json", status=1).stdout)["faults"]
    assert (fault["kind"], fault["channel"], fault["x"], fault["y"]) == ("nan", 2, 2, 1)
    assert fault["node"].startswith("middle/")


def test_an_asynchronous_cuda_fault_is_blamed_on_its_kernel(on_vulkan, require_backend):
    require_backend("cuda-interop")
    arguments = chain("cuda-interop", "*(volatile float*)16 = 1")
    message = on_vulkan.using(TENSORPASS_DEBUG="1")("run", *arguments, "-o", "out.exr", status=1).stderr
    assert "error: kernel 'bad.cu'" in message and "illegal memory access" in message
