"""Users' kernels, functions and custom operators, against NumPy. CUDA ones run only where there is a GPU."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from samples import identity, noise, png, read_tensor, write_exr

# The language, the back end, and what the pass file says of it.
PLACES = {
    "glsl": ("comp", "vulkan", ""),
    "cuda_interop": ("cu", "cuda-interop", ""),
    "cuda": ("cu", "cuda", 'backend = "cuda"\n'),
}


class Place:
    def __init__(self, program, name):
        self.program = program
        self.extension, self.backend, self.opt_in = PLACES[name]

    def kernel(self, source, name="k"):
        """Saves the source, and gives the pass file's lines for it."""
        Path(f"{name}.{self.extension}").write_text(source)
        return f'kernel = "{name}.{self.extension}"\n{self.opt_in}'

    def run(self, text, *arguments):
        Path("p.toml").write_text(text)
        return self.program("run", "p.toml", "--backend", self.backend, *arguments)


@pytest.fixture(params=PLACES)
def place(request, on_vulkan, require_backend):
    require_backend(PLACES[request.param][1])
    return Place(on_vulkan.using(TENSORPASS_DEBUG="1"), request.param)


def neighbour(picture, across, down):
    rows = np.clip(np.arange(picture.shape[0]) + down, 0, picture.shape[0] - 1)
    return picture[rows][:, np.clip(np.arange(picture.shape[1]) + across, 0, picture.shape[1] - 1)]


def test_the_blur_example_is_a_gaussian(on_vulkan, require_backend):
    require_backend("cuda-interop")
    picture = noise(23, 37, 4)
    on_vulkan("run", ROOT / "examples/kernels/blur.toml", "-i", write_exr("in.exr", picture), "-o", "out.npy")
    weights = {(i, j): np.exp(-(i * i + j * j) / 8) for i in range(-6, 7) for j in range(-6, 7)}
    expected = sum(neighbour(picture, *at) * weight for at, weight in weights.items()) / sum(weights.values())
    assert_allclose(read_tensor("out.npy"), expected, atol=1e-5)


def test_the_sharpen_example_is_an_unsharp_mask(on_vulkan):
    picture = noise(7, 37, 3) * 20
    on_vulkan("run", ROOT / "examples/kernels/sharpen.toml", "-i", write_exr("in.exr", picture), "-o", "out.npy")
    tent = sum(neighbour(picture, i, j) * (2 - abs(i)) * (2 - abs(j)) for i in (-1, 0, 1) for j in (-1, 0, 1)) / 16
    assert_allclose(read_tensor("out.npy")[..., :3], np.maximum(2 * picture - tent, 0), atol=1e-4)
    assert_array_equal(read_tensor("out.npy")[..., 3], 1)


@pytest.mark.parametrize(("kind", "layout"), [("float16", "nchw"), ("float16", "nhwc"), ("int32", "nhwc")])
def test_a_tensor_has_the_type_and_layout_that_it_declares(place, kind, layout):
    picture = np.floor(noise(5, 7, 3) * 200)  # an odd count of halves
    tensor = f'type = "{kind}", layout = "{layout}", channels = "rgb"'
    source = "void pixel(Pass pass, int x, int y) { for (int c = 0; c < 3; ++c) store(pass.b, x, y, c, %s); }"
    lines = place.kernel(source % "float(load(pass.a, (y * pass.a.width + x) * 3 + c)) + 1.0f")
    place.run(
        f"{lines}inputs.a = {{ {tensor} }}\noutputs.b = {{ {tensor} }}",
        "-i",
        write_exr("in.exr", picture),
        "-o",
        "o.npy",
    )
    in_memory = picture.transpose(2, 0, 1) if layout == "nchw" else picture
    result = read_tensor("o.npy") if layout == "nchw" else np.load("o.npy")[0]
    assert_array_equal(result, in_memory.reshape(5, 7, 3) + 1)


ROW_SUMS = """
#ifdef __CUDACC__
#define SHARED __shared__
#define barrier __syncthreads
#define LANE int(threadIdx.y * 4 + threadIdx.x)
#define ROW int(blockIdx.x)
#define SCRATCH(index) static_cast<uint*>(pass.scratch)[index]
#else
#define SHARED shared
#define LANE int(gl_LocalInvocationIndex)
#define ROW int(gl_WorkGroupID.x)
#define SCRATCH(index) pass.scratch.at[index]
#endif
SHARED float parts[8];
void run(Pass pass) {
  float sum = 0.0f;
  for (int x = LANE; x < pass.table.shape[1]; x += 8) sum += load(pass.table, ROW * pass.table.shape[1] + x);
  parts[LANE] = sum;
  barrier();
  if (LANE != 0) return;
  for (int lane = 1; lane < 8; ++lane) sum += parts[lane];
  SCRATCH(ROW) = uint(ROW);
  store(pass.sums, ROW, sum * pass.line.x + pass.line.y + float(SCRATCH(ROW)));
}
"""


def test_a_kernel_with_a_grid_has_shared_memory_scratch_and_shapes_from_its_input(place):
    table = noise(5, 19)
    np.save("in.npy", table)
    settings = """grid = ["table[0]"]
        block = [4, 2]
        scratch = "4 * table[0]"
        inputs.table = { buffer = "table", shape = [-1, -1] }
        outputs.sums = { buffer = "sums", shape = ["(table[0] * 2 + 1) / 2"] }
        parameters.line = [2, 100]"""
    place.run(place.kernel(ROW_SUMS) + settings, "-i", "in.npy", "-o", "out.npy")
    assert_allclose(np.load("out.npy"), 2 * table.sum(1) + 100 + np.arange(5), rtol=1e-5)


def test_includes_are_found_from_each_files_own_folder_however_they_were_saved(place):
    Path("lib").mkdir()
    Path("lib/a.h").write_bytes('#pragma once\r\n#include "b.h"\r\nfloat a() { return 2.0f * b(); }'.encode("utf-16"))
    Path("lib/b.h").write_bytes(
        "#ifndef B\r#define B\r#include <a.h>\rfloat b() { return 3.0f; }\r#endif".encode("utf-8-sig")
    )
    lines = place.kernel(
        '#if 0\n#include "lib/a.h"\n#endif\n'
        '#version 450\n#include <cuda_fp16.h>\n#include "lib\\a.h"\n # include "./lib/a.h"\n'
        '/*\n#include "lib/b.h"\n*/\n'
        '#if 0\n#include "absent.h"\n#endif\nvoid pixel(Pass pass, int x, int y) { store(pass.out_, x, y, 0, a()); }'
    )
    place.run(
        lines + 'inputs = ["in_"]\noutputs.out_.channels = "r"',
        "-i",
        write_exr("in.exr", noise(2, 2, 3)),
        "-o",
        "o.npy",
    )
    assert_array_equal(np.load("o.npy"), np.full((1, 1, 2, 2), 6))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('// one\n#include "lib/a.h"\n\nvoid pixel(Pass pass, int x, int y) { oops; }', ["k.EXT:4", "oops"]),
        ('#if 0\n#include "lib/a.h"\n#endif\nvoid pixel(Pass pass, int x, int y) { oops; }', ["k.EXT:4", "oops"]),
        ('\n#include "lib/bad.h"', ["lib/bad.h:2", "mistake"]),
        ('\n\n#include "absent.h"', ["k.EXT:3", "no such file"]),
        ("void pixel(Pass pass, int x, int y) {", ["k.EXT: in the call", "after its last line"]),
        ("void other() {}", ["k.EXT: in the call to its `void pixel(Pass pass, int x, int y)`"]),
    ],
)
def test_a_compiler_error_points_at_the_users_file_and_line(place, source, words):
    Path("lib").mkdir()
    Path("lib/a.h").write_text("\n" * 30)
    Path("lib/bad.h").write_text("\nfloat f() { return mistake; }")
    Path("p.toml").write_text(place.kernel(source) + 'inputs = ["a"]\noutputs = ["b"]')
    png("in.png")
    message = place.program.refusal("run", "p.toml", "-i", "in.png", "-o", "out.png", "--backend", place.backend)
    assert message.startswith(f"error: k.{place.extension} does not compile") and "tp_file" not in message
    assert all(word.replace("EXT", place.extension) in message for word in words), message


def test_a_shader_with_too_much_shared_memory_is_refused(on_vulkan):
    Path("k.comp").write_text(
        "struct Pair { vec4 a; mat2 b[2]; }; shared Pair table[10000]; shared float one;\n"
        "void pixel(Pass pass, int x, int y) { one = 1; store(pass.b, x, y, table[x].a * one); }"
    )
    Path("p.toml").write_text('kernel = "k.comp"\ninputs = ["a"]\noutputs = ["b"]')
    png("in.png")
    assert "takes 480004 bytes of shared memory" in on_vulkan.refusal("run", "p.toml", "-i", "in.png", "-o", "o.png")


@pytest.mark.parametrize("declared", ["uniform U { float g; };", "uniform sampler2D lut;", "buffer B { float g; };"])
def test_a_kernel_with_descriptors_of_its_own_is_refused(tensorpass, declared):
    body = "void pixel(Pass pass, int x, int y) { store(pass.b, x, y, load(pass.a, x, y)); }"
    Path("k.comp").write_text(f"layout(binding = 0) {declared}\n{body}")
    Path("p.toml").write_text('kernel = "k.comp"\ninputs = ["a"]\noutputs = ["b"]')
    assert "nothing would be bound" in tensorpass.refusal("compile", "p.toml", "--arch", "vulkan", "-o", "p.tpk")


def custom_model(body):
    """x -> a convolution -> `body`, from a to b -> a convolution -> y. Gives the two weights."""
    first, second = noise(8, 3, 1, 1) - 0.5, noise(3, 8, 1, 1, seed=1) - 0.5
    proto = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17, "my.ops" : 1]> m (float[1,3,h,w] x) => (float[1,3,h,w] y)'
        f"{{ a = Conv(x, first)  {body}  y = Conv(b, second) }}"
    )
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(*each) for each in [(first, "first"), (second, "second")]
    )
    onnx.save(proto, "m.onnx")
    return first[..., 0, 0], second[..., 0, 0]


def test_a_custom_operator_runs_a_kernel_with_its_attributes(place):
    first, second = custom_model("b, unused = my.ops.Shift<by=2>(a)")
    lines = place.kernel(
        "void pixel(Pass pass, int x, int y) { for (int c = 0; c < pass.x.channels; ++c)"
        " store(pass.y, x, y, c, load(pass.x, x + int(pass.by), y, c) * pass.gain); }"
    )
    picture = noise(6, 9, 3)
    place.run(
        f'model = "m.onnx"\ninputs.x.transfer = "linear"\n[operators."my.ops.Shift"]\n{lines}'
        'inputs = ["x"]\noutputs = ["y", "z"]\nparameters = { by = 0, gain = 3 }',
        *("-i", write_exr("in.exr", picture), "-o", "out.npy"),
    )
    assert_allclose(read_tensor("out.npy"), 3 * neighbour(picture, 2, 0) @ first.T @ second.T, atol=5e-3)


@pytest.mark.parametrize("backend", ["vulkan", "cuda", "cuda-interop"])
def test_a_pointwise_function_is_fused_into_the_convolution_before_it(on_vulkan, require_backend, backend):
    require_backend(backend)
    first, second = custom_model("b = my.ops.Swish<beta=1.5>(a)")
    Path("swish.inc").write_text(
        "float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }\n"
        "float apply(float x, float beta) { return clamp(x * sigmoid(beta * x), -1.0f, 0.25f); }"
    )
    Path("p.toml").write_text(
        'model = "m.onnx"\ninputs.x.transfer = "linear"\noutputs.y.alpha = false\n'
        'operators.Swish = { function = "swish.inc", parameters.beta = 1 }'
    )
    picture = noise(6, 9, 3)
    on_vulkan("run", "p.toml", "-i", write_exr("in.exr", picture), "-o", "out.npy", "--backend", backend)
    a = picture @ first.T
    assert_allclose(read_tensor("out.npy"), np.minimum(a / (1 + np.exp(-1.5 * a)), 0.25) @ second.T, atol=2e-3)
    launches = on_vulkan.json("inspect", "p.toml", "--backend", backend)["plan"]["launches"]
    assert [each["summary"] for each in launches if each["stage"] == "network"] == [
        "conv 1x1 3>8 +function",
        "conv 1x1 8>3",
    ]


def test_a_function_is_a_pass_by_itself_and_its_errors_have_lines(on_vulkan):
    Path("f.inc").write_text("float apply(float a, float b, float low, float high) {\n return mix(low, high, a) * b; }")
    Path("p.toml").write_text('function = "f.inc"\ninputs = ["a", "b"]\noutputs = ["c"]\nparameters.ends = [2, 5]')
    a, b = noise(4, 5, 3), noise(4, 5, 3, seed=1)
    arguments = ("run", "p.toml", "-i", f"a={write_exr('a.exr', a)}", "-i", f"b={write_exr('b.exr', b)}", "-o", "c.npy")
    on_vulkan(*arguments)
    assert_allclose(read_tensor("c.npy"), (2 + 3 * a) * b, atol=1e-5)
    Path("f.inc").write_text("\n\nfloat apply(float a) { return b; }")
    assert "f.inc:3" in on_vulkan.refusal(*arguments)


def run_two_functions(program, first, second):
    """Chains folders a and b, each with the same f.inc and its own gain.inc. Gives the factor that they make."""
    stages = ""
    for folder, header in (("a", first), ("b", second)):
        Path(folder).mkdir()
        Path(folder, "f.inc").write_text('#include "gain.inc"\nfloat apply(float x) { return x * GAIN; }')
        Path(folder, "gain.inc").write_text(header)
        stages += f'[[stages]]\nfunction = "{folder}/f.inc"\ninputs = ["color"]\noutputs.b.image = "color"\n'
    Path("p.toml").write_text(stages)
    program("run", "p.toml", "-i", write_exr("in.exr", np.ones((2, 2, 3))), "-o", "o.npy")
    return np.load("o.npy")


def test_functions_that_differ_only_in_their_includes_stay_apart(on_vulkan):
    assert_array_equal(run_two_functions(on_vulkan, "#define GAIN 2.0f", "#undef GAIN\n#define GAIN 3.0f"), 6)


def test_fused_functions_may_use_the_same_names(on_vulkan):
    header = "// a (comment\nconst float k = {0};\nfloat gain() {{ return k; }}\n#define GAIN (gain() + {0})"
    assert_array_equal(run_two_functions(on_vulkan, header.format("1.0f"), header.format("1.5f")), 6)


KERNEL = 'kernel = "k.comp"\ninputs = ["a"]\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('kernel = "absent.cu"', 1, "there is no file at absent.cu"),
        ('kernel = "m.onnx"', 1, "ends in .cu for CUDA"),
        (KERNEL, 1, "has no 'outputs'"),
        (KERNEL + 'outputs = ["a"]', 1, "the name 'a' is taken"),
        (KERNEL + 'outputs = ["b; } void x() {"]', 1, "is not a name that code can use"),
        (KERNEL + 'outputs.b.shape = [1, 4, "hieght", 2]', 3, 'did you mean "height"'),
        (KERNEL + 'outputs.b.shape = ["(width"]', 3, "a ')' is missing"),
        (KERNEL + 'outputs.b.shape = ["width / 0"]', 3, "divides by zero"),
        (KERNEL + 'outputs.b.shape = ["c[0]"]', 3, "there is no input 'c'"),
        (KERNEL + 'outputs.b.type = "double"', 3, '"float16"'),
        (KERNEL + 'outputs = ["b"]\ngrid = [1]', 1, "'block' is missing"),
        (KERNEL + 'outputs = ["b"]\nparameters.p = [1, 2, 3, 4, 5]', 4, "1 to 4 numbers"),
        (KERNEL + 'outputs = ["b"]\nparameters.p = { value = 1, min = 2, max = 0 }', 4, "'min' must be below"),
        (KERNEL + 'outputs = ["b"]\nbackend = "cuda"', 4, '"vulkan"'),
        (KERNEL + 'outputs = ["b"]\nmodel = "m.onnx"', 4, "unknown key 'model'"),
        ('model = "m.onnx"\noperators.Absent.function = "k.comp"', 2, "has no node of the type 'Absent'"),
        ('model = "m.onnx"\noperators.my.Op.function = "k.comp"', 2, "goes in quotes"),
    ],
)
def test_a_wrong_declaration_is_refused_at_its_line(tensorpass, text, line, words):
    identity()
    Path("k.comp").touch()
    Path("p.toml").write_text(text)
    message = tensorpass.refusal("inspect", "p.toml")
    assert message.startswith(f"error: p.toml:{line}:") and words in message, message


def test_a_model_cannot_bring_code_in_its_metadata(tensorpass):
    Path("k.comp").touch()
    identity(metadata='operators.Identity.function = "k.comp"')
    assert "unknown key 'operators'" in tensorpass.refusal("inspect", "m.onnx")


@pytest.mark.parametrize(
    ("code", "backend", "status", "words"),
    [
        ('kernel = "k.cu"', "cuda", 1, 'set backend = "cuda"'),
        ('kernel = "k.cu"', "vulkan,cpu", 1, "the CUDA kernel k.cu needs cuda-interop"),
        ('callback = "solve"', "auto", 2, "it needs the callback 'solve'"),
    ],
)
def test_code_that_cannot_run_here_is_refused_with_the_reason(on_vulkan, code, backend, status, words):
    Path("k.cu").touch()
    Path("p.toml").write_text(f'{code}\ninputs = ["a"]\noutputs = ["b"]')
    png("in.png")
    assert (
        words in on_vulkan("run", "p.toml", "-i", "in.png", "-o", "o.png", "--backend", backend, status=status).stderr
    )
