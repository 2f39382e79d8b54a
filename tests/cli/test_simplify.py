"""`simplify`, and its variants in the renderer. On a software device, only their errors are judged."""

import json
import shutil
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import flip_evaluator
import numpy as np
import pytest
from PIL import Image
from samples import model, read_picture

TESTS = Path(__file__).resolve().parents[1]
SHADERS = TESTS / "simplify/shaders"
FIRST_RELEASE = TESTS / "simplify/first_release"
MARBLE = TESTS.parent / "examples/materials/marble.glsl"
FRAMES = ["-i", "0.png", "1.png"]
# A floor and a wall, with a material each.
CORNER = """mtllib corner.mtl
v -4 0 4\nv 4 0 4\nv 4 0 -4\nv -4 0 -4\nv 4 3 -4\nv -4 3 -4
usemtl floor\nf 1 2 3 4\nusemtl wall\nf 4 3 5 6
"""
RENDER = ["render", "corner.obj", "--size", "48x32", "--no-shadows"]
ON_CORNER = ["--scene", "corner.obj", "--size", "48x32", "--frames", 2]


@pytest.fixture(autouse=True)
def samples(in_empty_folder):
    y, x = np.mgrid[:40, :56]
    for frame in range(2):
        waves = np.stack([np.sin(x / (5 + frame) + c) * np.cos(y / 7 + c * frame) for c in range(3)], -1)
        Image.fromarray((127 + 100 * waves + 25 * (x > 30)[..., None]).astype(np.uint8)).save(f"{frame}.png")
    Path("corner.obj").write_text(CORNER)
    Path("corner.mtl").write_text("newmtl floor\nKd 0.5 0.5 0.5\nnewmtl wall\nKd 0.25 0.25 0.25\n")


def kernel(body, before=""):
    """A kernel with no pass file, whose body turns the colour `c` into its result."""
    start = f"{before}\nvoid pixel(Pass pass, int x, int y) {{\n  vec4 c = load(pass.source, x, y);\n"
    Path("k.comp").write_text(f"{start}  {body}\n  store(pass.result, x, y, c);\n}}\n")
    return "k.comp"


def material(body, path="m.glsl"):
    Path(path).write_text(f"void material(Point point, inout Material surface) {{\n  {body}\n}}\n")
    return path


def trial_with(manifest, words):
    return next(each for each in manifest["trials"] if len(each["changes"]) == 1 and words in each["changes"][0])


def test_the_front_is_usable_and_its_held_out_error_is_flips(on_vulkan):
    shutil.copytree(FIRST_RELEASE, "out")
    earlier = json.loads(Path("out/variants.json").read_text())
    earlier["variants"] += [earlier["variants"][1] | {"file": file} for file in ("notes.txt", "../0.png")]
    Path("out/variants.json").write_text(json.dumps(earlier))
    for name in ("variant-07.glsl", "variant-63.comp", "notes.txt"):
        Path("out", name).touch()
    arguments = ["simplify", SHADERS / "bokeh.comp", *FRAMES, "-o", "out", "--trials", 8, "--means", "samples,rate"]
    manifest = on_vulkan.json(*arguments)
    assert manifest == json.loads(Path("out/variants.json").read_text())
    assert (manifest["kind"], manifest["frames"], manifest["held_out_frames"]) == ("pass", 1, 1)
    assert Path("out/notes.txt").exists() and Path("out/variant-63.comp").exists()
    assert [path.name for path in Path("out").glob("*.glsl")] == ["variant-07.glsl"]
    variants = manifest["variants"]
    assert len(variants) > 1
    assert all(a["ms"] > b["ms"] and a["flip"] <= b["flip"] for a, b in pairwise(variants))
    plot = ElementTree.parse("out/front.svg")
    assert len(plot.find("{*}polyline").get("points").split()) == len(variants)

    shutil.move("out", "moved")
    for variant in (variants[0], variants[-1]):
        on_vulkan("run", f"moved/{variant['file']}", "-i", "1.png", "-o", f"{variant['name']}.png")
    pictures = [read_picture(f"{each['name']}.png")[..., :3] / np.float32(255) for each in (variants[0], variants[-1])]
    flip = flip_evaluator.evaluate(*pictures, "LDR", applyMagma=False, parameters={})[1]
    assert variants[-1]["held_out_flip"] == pytest.approx(flip, rel=0.1, abs=0.002)

    report = on_vulkan.json(*RENDER, "--pass", "moved", "--variant-budget", 1e-6, "-o", "budget.npy")
    assert report["variants"] == {"moved": [variants[-1]["name"]]}
    on_vulkan(*RENDER, "--pass", f"moved/{variants[-1]['file']}", "-o", "direct.npy")
    assert np.array_equal(np.load("budget.npy"), np.load("direct.npy"))

    shutil.move("moved", "out")
    on_vulkan("simplify", SHADERS / "bokeh.comp", *FRAMES, "-o", "out", "--trials", 1)
    Path("out/original.comp").write_text(Path("out/original.comp").read_text() + "// tuned")
    assert "has been edited" in on_vulkan.refusal(*arguments)


def test_only_an_earlier_searchs_files_are_replaced(on_vulkan):
    def refusal(shader):
        before = {path: path.read_bytes() for path in Path("out").iterdir()}
        message = on_vulkan.refusal("simplify", shader, *FRAMES, "-o", "out", "--trials", 1)
        assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
        return message

    Path("out").mkdir()
    for name in ("variants.json", "front.svg", "variant-07.comp"):
        Path("out", name).write_text('{"colours": ["red"]}')
        assert f"{name}: it would be overwritten" in refusal(kernel(""))
        Path("out", name).unlink()
    shutil.copytree(FIRST_RELEASE, "out", dirs_exist_ok=True)
    Path("out/original.toml").touch()
    assert "no manifest lists it" in refusal(kernel(""))
    Path("out/original.toml").unlink()
    Path("out/original.glsl").write_text("const float kGain = 2;")
    assert "is an input" in refusal(kernel("c *= kGain;", '#include "out/original.glsl"'))


@pytest.mark.parametrize(
    "own, network",
    [
        ("parameters.gain = 1", 'inputs.t = { parameter = "tint", value = 1 }'),
        ("parameters.gain = { value = [1], min = 0, max = 2 }", '[stages.inputs.t] # no value\nparameter = "tint"'),
        ("parameters = { gain = 1 }", 'inputs = { t.parameter = "tint" }'),
        ("parameters.gain = 1", "[stages.INPUTS.x]\nimage = 'x'"),
    ],
)
def test_parameters_that_are_set_are_in_the_files(on_vulkan, own, network):
    tint = "t" if "tint" in network else "tint"
    model(f"(float[1,3,h,w] x, float[2] {tint}) => (float[1,3,h,w] y)", f"m = ReduceMax({tint}) y = Mul(x, m)")
    Path("p.toml").write_text(
        f'[[stages]]\nkernel = "{kernel("c.rgb *= pass.gain;")}"\ninputs = ["source"]\noutputs.result.image = "x"\n'
        f'{own}\n[[stages]]\nmodel = "m.onnx"\n{network}'
    )
    program = on_vulkan.using(TENSORPASS_VALIDATION="0")
    settings = ["--set", "gain=0.1", "--set", "tint=0.5,0.25"]
    manifest = program.json("simplify", "p.toml", *FRAMES, "-o", "out", "--trials", 1, "--means", "samples", *settings)
    assert (manifest["parameters"], manifest["scene"]) == ({"gain": [0.1], "tint": [0.5, 0.25]}, None)
    program("run", "p.toml", "-i", "0.png", "gain=0.1", "tint=0.5,0.25", "-o", "given.png")
    program("run", "out/original.toml", "-i", "0.png", "-o", "saved.png")
    assert np.array_equal(read_picture("saved.png"), read_picture("given.png"))


def test_a_materials_error_is_of_its_own_pixels(on_vulkan):
    # A small sign on the floor, which is seen from above, and a patch under the floor.
    patches = "v 0 0.1 0\nv 1 0.1 0\nv 0 0.1 -1\nusemtl sign\nf 7 8 9\nv 0 -0.1 0\nv 1 -0.1 0\nv 0 -0.1 -1\n"
    Path("corner.obj").write_text(f"{CORNER}{patches}usemtl hidden\nf 10 11 12\n")
    Path("corner.mtl").write_text("".join(f"newmtl {name}\nKd 1 1 1\n" for name in ("floor", "wall", "sign", "hidden")))
    keys = [{"time": 0, "position": [0, 9, 0], "target": [0, 20, 1]}, {"time": 1, "target": [0, 0, -1]}]
    Path("path.json").write_text(json.dumps({"version": 1, "keys": keys}))
    shader = material("surface.base_color = vec3(0.01 + exp(-0.01 * point.depth));")
    arguments = ["simplify", shader, "--scene", Path("corner.obj").resolve(), "--camera-path", "path.json"]
    arguments += ["--frames", 2, "--means", "drop", "--trials", 1, "--image", "albedo"]
    program = on_vulkan.using(TENSORPASS_VALIDATION="0")
    for size in ("96x64", "520x330"):  # whole, and in tiles
        manifest = program.json(*arguments, "--size", size, "--material", "sign", "-o", "out")
        assert trial_with(manifest, "is dropped")["flip"] > 0.7
    assert (manifest["frames"], manifest["held_out_frames"]) == (1, 0)
    assert (manifest["scene"], manifest["camera_path"], manifest["material"]) == ("corner.obj", "path.json", "sign")
    message = program.refusal(*arguments, "--size", "48x32", "--material", "hidden", "-o", "none")
    assert "no frame shows the material 'hidden'" in message and not Path("none").exists()


def test_means_fits_and_halves_are_near_what_they_replace(on_vulkan):
    shader = kernel("c.r = c.r * 0.5 + 0.2 * c.b - 0.05 + 0.3 * exp(1e-3 * c.r * c.g); c.g = atan(c.g);")
    manifest = on_vulkan.json("simplify", shader, *FRAMES, "-o", "out", "--means", "mean,drop,half,polynomial")
    assert trial_with(manifest, "exp(1e-3 * c.r * c.g) is its mean")["flip"] < 0.005
    assert trial_with(manifest, "exp(1e-3 * c.r * c.g) is dropped")["flip"] > 0.2
    assert trial_with(manifest, "atan(c.g) is a polynomial of degree 2")["flip"] < 0.05
    assert trial_with(manifest, "atan(c.g) is its mean")["flip"] > 0.2
    assert 0 < trial_with(manifest, "half precision")["flip"] < 0.01


def test_no_variant_brings_nans_or_hangs(on_vulkan):
    shader = kernel(
        "float t = 0; while (t < 1) t += exp(-c.r); c.r *= 0.3 * t; c.g = c.b / (1e-9 * c.a - 1e-9 + exp(c.g));"
    )
    manifest = on_vulkan.json("simplify", shader, *FRAMES, "-o", "out", "--means", "drop")
    assert trial_with(manifest, "exp(c.g) is dropped")["flip"] is None
    assert trial_with(manifest, "exp(-c.r) is dropped")["flip"] > 0.1


def test_a_nan_that_only_a_harsh_frame_brings_is_found(on_vulkan):
    shader = kernel("c.g = c.g * c.g / (c.g + 1e-9 * exp(c.r));")
    manifest = on_vulkan.json("simplify", shader, *FRAMES, "-o", "out", "--means", "drop")
    assert trial_with(manifest, "is dropped")["flip"] is None


def test_a_lower_rate_gives_a_ramp_back_in_a_chain_of_any_size(on_vulkan):
    Path("ramp.comp").write_text(
        "void pixel(Pass p, int x, int y) {"
        " store(p.big, x, y, vec4(min(vec2(x, y), vec2(90, 60)) / 128, x > 40 ? 1 : 0, 1)); }"
    )
    Path("same.inc").write_text("float apply(float x) { return x; }")
    Path("p.toml").write_text(
        "stages = [ # é\n"
        '  { function = "same.inc", inputs.a.image = "color", outputs.b.image = "color" },\n'
        '  { inputs."c".image = "color", KERNEL = ".\\ramp.comp",'
        ' outputs.big.shape = [1, 4, "height * 2", "width * 2"] },\n]'
    )
    manifest = on_vulkan.json("simplify", "p.toml", *FRAMES, "-o", "out", "--means", "rate", "--trials", 2)
    assert trial_with(manifest, "0.35")["flip"] < 0.002 < manifest["trials"][0]["flip"]
    on_vulkan("run", "out/original.toml", "-i", "0.png", "-o", "ramp.png")
    assert read_picture("ramp.png").shape[:2] == (80, 112)


@pytest.mark.parametrize(
    "shader, kind, image", [(SHADERS / "wood.glsl", "material", "color"), ("builtin:ssao", "ssao", "ao")]
)
def test_a_shader_of_the_renderers_is_judged_in_its_frame(on_vulkan, shader, kind, image):
    manifest = on_vulkan.json("simplify", shader, *ON_CORNER, "-o", "out", "--trials", 2, "--image", image)
    assert (manifest["kind"], manifest["images"]) == (kind, [image])
    assert [each["means"] for each in manifest["trials"]] == [["samples"], ["rate"]]
    assert all(0 < each["flip"] < 0.1 for each in manifest["trials"])
    if kind == "ssao":
        on_vulkan(*RENDER, "--ao", "screen", "-o", "ao=own.npy")
        on_vulkan(*RENDER, "--ssao", "out", "-o", "ao=copy.npy")
        assert np.load("own.npy").min() < 0.9
        np.testing.assert_allclose(np.load("copy.npy"), np.load("own.npy"), atol=1e-4)


@pytest.mark.parametrize("rate", [1, 3])
def test_a_material_function_changes_its_own_surfaces_and_no_nan_gets_out(on_vulkan, rate):
    body = (
        "surface.base_color.rg = point.position.xz / 8 + 0.5; surface.roughness = 0.25;"
        " surface.emission.r = point.depth / 8;"
        " surface.normal.x = 1; if (point.model_position.x > 3) surface.emission.g = sqrt(-point.depth);"
    )
    path = Path(material(body))
    path.write_text(f"#define SHADING_RATE {rate}\n#define SHADING_TOLERANCE 0.1\n{path.read_text()}")
    names = ["albedo", "material", "emission", "depth", "normal", "radiance"]
    on_vulkan(
        *RENDER, "--material", f"floor={path}", *(word for name in names for word in ("-o", f"{name}={name}.npy"))
    )
    albedo, factors, emission, depth, normal, radiance = (np.load(f"{name}.npy") for name in names)
    floor, wall = albedo[..., 2] > 0.4, albedo[..., 2] == 0.25
    assert floor.sum() > 50 and wall.sum() > 50 and np.isfinite(radiance).all()
    assert (albedo[wall] == 0.25).all() and np.ptp(albedo[floor][:, :2], axis=0).min() > 0.8
    np.testing.assert_allclose(factors[floor][:, 1], 0.25, atol=0.002)
    np.testing.assert_allclose(normal[floor], np.broadcast_to([0.707, 0.707, 0], normal[floor].shape), atol=0.002)
    inner = floor & (albedo[..., 0] < 0.8)
    np.testing.assert_allclose(emission[inner][:, 0], depth[inner][:, 0] / 8, atol=0.003 if rate == 1 else 0.03)


def test_the_first_releases_manifest_is_chosen_from_by_distance(on_vulkan):
    on_vulkan(*RENDER, "--material", FIRST_RELEASE, "-o", "albedo=near.npy", "-o", "depth=depth.npy")
    depth = np.load("depth.npy")[..., 0]
    middle = np.median(depth[depth > 0])
    report = on_vulkan.json(
        *RENDER, "--material", FIRST_RELEASE, "--variant-distance", middle * 0.9, "-o", "albedo=both.npy"
    )
    names = report["variants"][str(FIRST_RELEASE)]
    on_vulkan(*RENDER, "--material", FIRST_RELEASE / f"{names[1]}.glsl", "-o", "albedo=far.npy")
    near, far, both = (np.load(f"{name}.npy") for name in ("near", "far", "both"))
    is_near, is_far = (depth > 0) & (depth < middle * 0.9), depth > middle * 1.06
    assert names[0] == "original" and (near != far)[is_near].any() and (near != far)[is_far].any()
    assert (both == near)[is_near].all() and (both == far)[is_far].all()
    assert ((both == near).all(-1) | (both == far).all(-1)).all()


def test_a_file_with_no_material_function_is_named(on_vulkan):
    Path("material.glsl").write_text("// no material yet\n")
    assert "define void material(" in on_vulkan.refusal(*RENDER, "--material", "material.glsl", "-o", "a.png")


def test_refusals_name_the_cause_and_write_nothing(on_vulkan):
    def refusal(shader, *more):
        message = on_vulkan.refusal("simplify", shader, "-o", "out", *more)
        assert not Path("out").exists()
        return message

    Path("main.comp").write_text("void main() {}")
    assert "neither a kernel nor a material function" in refusal("main.comp")
    assert "missing.comp" in refusal("missing.comp")
    assert "k.comp:4" in refusal(kernel("c = nothing;"), *FRAMES)
    assert "m.glsl:2" in refusal(material("surface.gloss = 1;"), *ON_CORNER)
    assert "--set radius=" in refusal(SHADERS / "bilateral.comp", *FRAMES)
    assert "no parameter 'reach'" in refusal(SHADERS / "bokeh.toml", *FRAMES, "--set", "reach=1")
    assert "no GLSL kernel" in refusal(TESTS.parent / "examples/kernels/blur.toml")
    assert "give --scene" in refusal(MARBLE, *FRAMES)
    assert 'did you mean "floor"' in refusal(MARBLE, *ON_CORNER, "--material", "flor")
    assert 'did you mean "half"' in refusal(MARBLE, "--means", "halfs")
    assert "would be overwritten" in on_vulkan.refusal("simplify", material("", "original.glsl"), "-o", ".")
    assert "give it to --material" in on_vulkan.refusal(*RENDER, "--pass", FIRST_RELEASE, "-o", "a.png")
    assert "--mode raster" in on_vulkan.refusal(*RENDER, "--material", material(""), "--mode", "path", "-o", "a.png")


@pytest.mark.parametrize("shader", ["builtin:ssao", MARBLE])
def test_a_variant_is_twice_as_fast_on_a_gpu_and_hard_to_tell_apart(on_vulkan, shader):
    if "llvmpipe" in on_vulkan.json(*RENDER, "-o", "a.png")["device"]:
        pytest.skip("the speed of variants needs a GPU")
    variants = on_vulkan.using(TENSORPASS_VALIDATION="0").json("simplify", shader, "-o", "out")["variants"]
    assert max(each["speedup"] for each in variants if each["held_out_flip"] < 0.03) >= 2
