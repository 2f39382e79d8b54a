"""`tensorpass fit`, on small pictures by Mitsuba 3. bench/lighting.py does the same at full size."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

pytest.importorskip("mitsuba")
sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
import lighting_scenes as scenes

NORMALS = scenes.sphere_directions(100)
EYE = scenes.eye_at(40, 20)
FOV = f"--fov={scenes.FOV}"
QUICK = ["--size=32", "--steps=60"]
TRUE_CAMERA = "--camera={},{},{},0,0,0".format(*EYE)


@pytest.fixture(scope="session")
def fit(on_vulkan):
    """Validation would take longer than these fits do, so only some tests ask for it."""
    program = on_vulkan.using(TENSORPASS_VALIDATION="0")
    return lambda *arguments: program.json("fit", "-q", *arguments)


def photo_of(subject, environment, eye=EYE, size=48, name="photo"):
    return scenes.photograph(subject, subject.save(Path(f"{name}.obj")), environment, eye, size, 36)


@pytest.fixture(scope="session")
def sky(tmp_path_factory):
    """Blue above and brown below, with a small sun."""
    radiance = np.where(np.arange(64)[:, None, None] < 32, [0.3, 0.4, 0.6], [0.2, 0.15, 0.1]) * np.ones((64, 128, 1))
    radiance[18, 74] = [1100, 1000, 800]
    return scenes.save_exr(tmp_path_factory.mktemp("sky") / "sky.exr", radiance)


@pytest.fixture
def blob(sky):
    picture = photo_of(scenes.blob(2), sky)
    scenes.save_exr(Path("photo.exr"), picture)
    return picture


def to_codes(linear):
    return np.uint8(255 * scenes.to_srgb(linear) + 0.5)


def irradiance_error(light, environment, eyes):
    facing = NORMALS[(NORMALS @ np.array(eyes).T).max(1) > 0]
    return scenes.relative_error(scenes.fitted_irradiance(light, facing), environment.irradiance(facing))


@pytest.mark.parametrize(("name", "subject"), [("noon_grass_1k", scenes.blob(3)), ("lebombo_1k", scenes.knot())])
def test_light_and_pose_from_a_start_15_degrees_off(fit, data, name, subject):
    path, eye = data / f"env/{name}.hdr", scenes.eye_at(-35, 25)
    scenes.save_exr(Path("photo.exr"), photo_of(subject, path, eye, size=72))
    start = f"--camera={scenes.start_off(eye, 15, seed=5)}"
    light = fit("photo.obj", "--photo=photo.exr", FOV, start, "--steps=200", "-o", "l.json", "-o", "l.hdr")["light"]
    truth = scenes.Environment(path)
    assert scenes.pose_error(light["cameras"][0], eye) < 1
    assert irradiance_error(light, truth, [eye]) < 0.08
    assert (truth.sun() is None) == (name == "lebombo_1k")
    if truth.sun() is not None:
        assert scenes.degrees_between(truth.sun(), np.array(light["sun"]["to_sun"])) < 5
    other = scenes.blob(7)
    relit = [scenes.photograph(other, other.save(Path("other.obj")), p, eye, 32, 256) for p in (Path("l.hdr"), path)]
    assert scenes.relit_psnr(*relit) > 28


def test_two_photos_with_no_start_and_no_focal_length(fit, sky):
    eyes = [scenes.eye_at(130, 25), scenes.eye_at(-60, 10)]
    for index, eye in enumerate(eyes):
        scenes.save_exr(Path(f"{index}.exr"), photo_of(scenes.chair(), sky, eye, size=64))
    report = fit("photo.obj", "--photo=0.exr", "--photo=1.exr", "--steps=200")
    assert report["intrinsics_from"] == "fit"
    for camera, eye in zip(report["light"]["cameras"], eyes, strict=True):
        assert scenes.pose_error(camera, eye) < 2
        assert np.linalg.norm(camera["position"] - eye) < 0.1 * np.linalg.norm(eye)


def test_a_clipped_8_bit_photo_with_its_own_mask(fit, blob, sky):
    gain = 1 / np.quantile(blob[blob[..., 3] > 0.9, 0], 0.7)
    Image.fromarray(to_codes(gain * blob[..., :3] + 0.4 * (1 - blob[..., 3:]))).save("photo.png")
    Image.fromarray(np.uint8(blob[..., 3] > 0.5)).save("labels.png")
    light = fit("photo.obj", "--photo=photo.png", "--mask=labels.png", FOV, TRUE_CAMERA, "--steps=150")["light"]
    facing = NORMALS[NORMALS @ EYE > 0]
    truth = scenes.Environment(sky).irradiance(facing)
    assert scenes.relative_error(scenes.fitted_irradiance(light, facing) / gain, truth) < 0.08


def test_an_overcast_sky_gets_no_sun(fit):
    overcast = scenes.save_exr(Path("sky.exr"), np.linspace(1.5, 0.3, 16)[:, None, None] * np.ones((16, 32, 3)))
    scenes.save_exr(Path("photo.exr"), photo_of(scenes.blob(2), overcast))
    light = fit("photo.obj", "--photo=photo.exr", FOV, TRUE_CAMERA, "--solve=light", "--steps=100")["light"]
    assert max(light["sun"]["irradiance"]) < 0.25 * scenes.fitted_irradiance(light, NORMALS).mean()


def test_irradiance_is_nowhere_negative_under_a_lone_sun(fit):
    radiance = np.zeros((32, 64, 3))
    radiance[10, 30] = radiance[14, 44] = 100
    scenes.save_exr(Path("photo.exr"), photo_of(scenes.sphere(), scenes.save_exr(Path("sky.exr"), radiance)))
    light = fit("photo.obj", "--photo=photo.exr", FOV, TRUE_CAMERA, "--solve=light", *QUICK)["light"]
    light["sun"]["irradiance"] = [0, 0, 0]
    assert scenes.fitted_irradiance(light, scenes.sphere_directions(5000)).min() >= -1e-6


def test_light_from_a_matte_sphere_is_said_to_be_ambiguous(on_vulkan, sky):
    scenes.save_exr(Path("photo.exr"), photo_of(scenes.sphere(), sky))
    done = on_vulkan("fit", "photo.obj", "--photo=photo.exr", FOV, TRUE_CAMERA, "--solve=light,albedo", *QUICK)
    light = json.loads(Path("light.json").read_text())
    (note,) = [note for note in light["ambiguities"] if note["kind"] == "light-albedo-scale"]
    assert note["held_fixed"] == "albedo" and "ambiguous" in note["message"] and note["message"] in done.stdout
    assert max(light["materials"][0]["albedo"]) == pytest.approx(0.6, abs=1e-3)
    assert "60/60 steps" in done.stderr


def test_albedo_under_a_known_light(fit, blob):
    first = fit("photo.obj", "--photo=photo.exr", FOV, TRUE_CAMERA, "--solve=light", *QUICK)["light"]
    first["materials"][0]["albedo"] = [0.4, 0.4, 0.7]
    Path("start.json").write_text(json.dumps(first))
    light = fit("photo.obj", "--photo=photo.exr", "--start=start.json", "--solve=albedo", *QUICK)["light"]
    assert light["materials"][0]["albedo"] == pytest.approx([0.7, 0.55, 0.4], abs=0.02)
    assert light["ambient"] == first["ambient"] and light["ambiguities"] == first["ambiguities"]
    assert "light-albedo-scale" not in [note["kind"] for note in light["ambiguities"]]


def test_roughness_and_metalness_under_the_light_of_a_matte_ball(fit, sky):
    metal = scenes.sphere()
    scenes.save_exr(Path("photo.exr"), photo_of(metal, sky))
    fit("photo.obj", "--photo=photo.exr", FOV, TRUE_CAMERA, "--solve=light", *QUICK)
    metal.gloss = {"roughness": 0.45, "metallic": 1.0}
    scenes.save_exr(Path("photo.exr"), photo_of(metal, sky))
    Path("photo.obj").write_text(Path("photo.obj").read_text().replace("matte", "guess"))
    Path("photo.mtl").write_text("newmtl guess\nKd 0.6 0.6 0.6\nPr 0.8\nPm 0.3\n")
    report = fit("photo.obj", "--photo=photo.exr", "--start=light.json", "--solve=roughness,metalness", "--steps=120")
    (material,) = report["light"]["materials"]
    assert material["roughness"] == pytest.approx(0.45, abs=0.08) and material["metalness"] > 0.8


def test_every_export_holds_the_same_light(on_vulkan, blob):
    outputs = ["-o", "l.json", "-o", "l.hdr", "-o", "l.gltf"]
    light = on_vulkan.json("fit", "photo.obj", "--photo=photo.exr", FOV, TRUE_CAMERA, *QUICK, *outputs)["light"]
    assert light == json.loads(Path("l.json").read_text())
    assert light["version"] == 1 and light["conventions"].keys() == {"axes", "color_space", "harmonics"}
    assert Image.open("l.sheet.png").width > 3 * 256
    expected = scenes.fitted_irradiance(light, NORMALS)
    assert scenes.relative_error(scenes.Environment(Path("l.hdr")).irradiance(NORMALS), expected) < 0.015

    to_sun, sun = np.array(light["sun"]["to_sun"]), light["sun"]["irradiance"]
    gltf = json.loads(Path("l.gltf").read_text())
    (lamp,) = gltf["extensions"]["KHR_lights_punctual"]["lights"]
    assert np.multiply(lamp["color"], lamp["intensity"]) == pytest.approx(sun, rel=1e-5)
    *axis, w = gltf["nodes"][0]["rotation"]
    assert scenes.rotated(np.array([0, 0, 1]), np.array(axis), 2 * np.arccos(w)) == pytest.approx(to_sun, abs=1e-4)
    assert gltf["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] == pytest.approx([0.7, 0.55, 0.4, 1])

    ambient = expected - np.maximum(NORMALS @ to_sun, 0)[:, None] * sun
    x, y, z = (NORMALS * [-1, 1, 1]).T
    monomials = np.stack([x * 0 + 1, y, z, x, x * y, y * z, 3 * z * z - 1, x * z, x * x - y * y], 1)
    assert np.pi * monomials @ light["unity"]["spherical_harmonics_l2"] == pytest.approx(ambient, abs=1e-4)
    down, yaw, _ = np.radians(light["unity"]["light_euler_degrees"])
    forward = [np.cos(down) * np.sin(yaw), -np.sin(down), np.cos(down) * np.cos(yaw)]
    assert forward == pytest.approx(to_sun * [1, -1, -1], abs=1e-4)

    signed = np.array(light["unreal"]["sh_vector_rgb3"]) * np.array([1, -1, 1, -1, 1, -1, 1, -1, 1])[:, None]
    unreal = {"ambient": signed, "sun": {"to_sun": to_sun, "irradiance": [0, 0, 0]}}
    assert scenes.fitted_irradiance(unreal, NORMALS[:, [0, 2, 1]]) == pytest.approx(ambient, abs=1e-4)
    up, yaw, _ = np.radians(light["unreal"]["light_pitch_yaw_roll_degrees"])
    assert [np.cos(up) * np.cos(yaw), np.sin(up), np.cos(up) * np.sin(yaw)] == pytest.approx(-to_sun, abs=1e-4)


def test_exif_gives_the_focal_length_and_the_exposure(fit, blob):
    for name, seconds in (("a", 1 / 128), ("b", 1 / 256)):
        exif = Image.Exif()
        exif.get_ifd(0x8769).update(
            {0xA405: 48, 0x829A: IFDRational(seconds), 0x829D: IFDRational(28, 10), 0x8827: 100}
        )
        Image.fromarray(to_codes(blob[..., :3] * seconds * 100)).save(
            f"{name}.jpg", exif=exif, quality=98, subsampling=0
        )
    Image.fromarray(np.uint8(255 * np.clip(blob[..., 3], 0, 1))).save("mask.png")
    report = fit("photo.obj", "--photo=a.jpg", "--photo=b.jpg", *["--mask=mask.png", TRUE_CAMERA] * 2, *QUICK)
    assert report["intrinsics_from"] == "exif"
    focal = report["light"]["cameras"][0]["intrinsics"]["focal"]
    assert focal == pytest.approx([48 * np.hypot(48, 48) / np.hypot(36, 24)] * 2, rel=1e-5)
    assert max(photo["error"] for photo in report["photos"]) < 0.08


def test_depth_gives_a_mesh_its_size(fit, sky):
    scenes.save_exr(Path("photo.exr"), photo_of(scenes.sphere(), sky))
    slopes = (np.mgrid[:48, :48] - 23.5) / 24 * np.tan(np.radians(scenes.FOV / 2))
    squared = 1 + (slopes**2).sum(0)
    with np.errstate(invalid="ignore"):
        np.save("depth.npy", 0.25 * (3.8 - np.sqrt(3.8**2 - squared * (3.8**2 - 1))) / squared)
    report = fit("photo.obj", "--photo=photo.exr", "--depth=depth.npy", FOV, TRUE_CAMERA, "--solve=light", *QUICK)
    assert report["light"]["metres_per_unit"] == pytest.approx(0.25, rel=0.01)


def test_what_cannot_be_fitted_is_named(on_vulkan, blob):
    def refusal(*arguments):
        return on_vulkan.using(TENSORPASS_VALIDATION="0").refusal("fit", "photo.obj", *QUICK, *arguments)

    assert "does not overlap the mask" in refusal("--photo=photo.exr", "--camera=0,0,4,9,0,0")
    assert "behind the camera" in refusal("--photo=photo.exr", "--camera=0,0,4,0,0,9")
    Image.new("L", (48, 48)).save("empty.png")
    assert "empty.png: the mask is empty" in refusal("--photo=photo.exr", "--mask=empty.png")
    Image.new("L", (40, 48), 255).save("narrow.png")
    assert "the mask is 40x48" in refusal("--photo=photo.exr", "--mask=narrow.png")
    scenes.save_exr(Path("black.exr"), blob * [0, 0, 0, 1])
    assert "black" in refusal("--photo=black.exr")
    blob[25, 22, 1] = np.nan
    scenes.save_exr(Path("nan.exr"), blob)
    assert "nan.exr: pixel (22, 25) is NaN" in refusal("--photo=nan.exr")
    assert "2 photos and 1 cameras" in refusal("--photo=photo.exr", "--photo=photo.exr", TRUE_CAMERA)
    assert "'lihgt'" in refusal("--photo=photo.exr", "--solve=pose,lihgt")
    assert "nothing gives it" in refusal("--photo=photo.exr", "--solve=pose")
    assert "would replace" in refusal("--photo=photo.exr", "-o", "./photo.exr")
    assert "no surface to fit to" in on_vulkan.refusal("fit", "--photo=photo.exr")
    assert not list(Path().glob("light*"))


@pytest.fixture
def brief(on_vulkan, blob):
    """The report and the warnings of a fit that is too short to move anything far."""

    def run(*arguments):
        program = on_vulkan.using(TENSORPASS_VALIDATION="0")
        done = program("fit", "photo.obj", "-q", "--json", "--size=16", "--steps=2", *arguments)
        return json.loads(done.stdout), done.stderr

    scenes.save_exr(Path("large.exr"), blob.repeat(2, 0).repeat(2, 1))
    scenes.save_exr(Path("tall.exr"), np.pad(blob, ((8, 8), (0, 0), (0, 0))))
    return run


def lenses(report):
    return [camera["intrinsics"] for camera in report["light"]["cameras"]]


def test_what_the_start_had_and_is_not_solved_is_kept(brief):
    start = brief("--photo=photo.exr", TRUE_CAMERA, "--solve=light,albedo")[0]["light"]
    assert {"focal-length", "light-albedo-scale"} <= {note["kind"] for note in start["ambiguities"]}
    start |= {"metres_per_unit": 0.25, "ground": {"point": [0.25, -0.5, 0]}}
    Path("s.json").write_text(json.dumps(start))
    for more in (["--solve=roughness"], ["--solve=pose", TRUE_CAMERA]):
        light = brief("--photo=photo.exr", "--start=s.json", *more, "-o", "s.json")[0]["light"]
        for key in ("metres_per_unit", "ground", "ambiguities"):
            assert light[key] == start[key]

    start["materials"][0]["name"] = "of another scene"
    Path("s.json").write_text(json.dumps(start))
    report, warnings = brief("--photo=photo.exr", "--start=s.json", TRUE_CAMERA)
    assert "metres_per_unit" not in report["light"] and "metres_per_unit is not kept" in warnings


def test_each_photo_says_where_its_lens_is_from(brief, blob):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 48
    Image.fromarray(to_codes(blob[..., :3])).save("a.jpg", exif=exif)
    photos = ["--photo=a.jpg", "--photo=photo.exr", TRUE_CAMERA, TRUE_CAMERA]
    assert brief(*photos)[0]["intrinsics_from"] == "fit"
    report, _ = brief(*photos, "--solve=light")
    assert report["intrinsics_from"] == "mixed"
    assert [photo["intrinsics_from"] for photo in report["photos"]] == ["exif", "assumed"]
    (note,) = [note for note in report["light"]["ambiguities"] if note["kind"] == "focal-length"]
    assert "photo.exr" in note["message"]


def test_the_start_gives_its_lens_to_photos_of_its_shape(brief):
    brief("--photo=photo.exr", "--intrinsics=70", TRUE_CAMERA, "-o", "s.json")
    report, _ = brief("--photo=photo.exr", "--photo=large.exr", "--start=s.json", TRUE_CAMERA, TRUE_CAMERA)
    assert report["intrinsics_from"] == "start"
    assert [lens["focal"][0] for lens in lenses(report)] == pytest.approx([70, 140])
    report, warnings = brief("--photo=tall.exr", "--start=s.json")
    assert report["intrinsics_from"] == "fit" and "lens is for 48x48" in warnings
    across, down = lenses(report)[0]["focal"]
    assert across == pytest.approx(down)


def test_intrinsics_are_in_pixels_of_the_first_photo(on_vulkan, brief):
    first = ["--photo=photo.exr", TRUE_CAMERA, TRUE_CAMERA]
    large = lenses(brief(*first, "--photo=large.exr", "--intrinsics=70,70,23,25")[0])[1]
    assert large["focal"] + large["principal"] == pytest.approx([140, 140, 46, 50])
    assert "cannot share" in on_vulkan.refusal("fit", "photo.obj", *first, "--photo=tall.exr", "--intrinsics=70")
    assert "the same vertical field of view" in brief(*first, "--photo=tall.exr", FOV)[1]


def test_an_inverted_mask_is_warned_of(brief, blob):
    Image.fromarray(blob[..., 3] < 0.5).save("mask.png")
    assert "inverted" in brief("--photo=photo.exr", "--mask=mask.png", FOV, TRUE_CAMERA)[1]
    assert "inverted" not in brief("--photo=photo.exr", FOV, TRUE_CAMERA)[1]
