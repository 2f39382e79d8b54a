"""`tensorpass composite`, and `fit` on depth alone, in a room whose pictures are worked out here."""

import json
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from display import Screen, Window
from PIL import Image
from samples import identity, write_exr

WIDTH, HEIGHT, FOCAL, PITCH = 96, 72, 90.0, np.radians(25)
EYE = np.array([0, 1.5, 3.0])
AXES = np.array([[1, 0, 0], [0, np.cos(PITCH), np.sin(PITCH)], [0, -np.sin(PITCH), np.cos(PITCH)]])
LENS = {"size": [WIDTH, HEIGHT], "focal": [FOCAL, FOCAL]}
TO_SUN = np.array([0.6, 0.7, 0.387]) / np.linalg.norm([0.6, 0.7, 0.387])
BALLS = [(np.array([-0.35, 0.4, 1.0]), 0.4), (np.array([1.2, 0.5, -0.8]), 0.5)]
CUBE = ["cube.obj", "--light=light.json", "--position=0,0,0", "--height=0.8", "--spp=1", "-q"]


def camera(eye=EYE):
    return {"position": list(eye), "rotation": [-np.sin(PITCH / 2), 0, 0, np.cos(PITCH / 2)]}


def light_file(**changes):
    ambient = [[0.25 / 0.282095] * 3] + [[0, 0, 0]] * 8
    sun = {"to_sun": list(TO_SUN), "irradiance": [2, 2, 2]}
    light = {"format": "tensorpass-light", "version": 1, "sun": sun, "ambient": ambient, "metres_per_unit": 1}
    Path("light.json").write_text(json.dumps(light | {"cameras": [camera() | {"intrinsics": LENS}]} | changes))


def pixel_of(point):
    x, y, z = (np.array(point) - EYE) @ AXES
    return int(HEIGHT / 2 + FOCAL * y / z), int(WIDTH / 2 - FOCAL * x / z)


def along_ray(origins, rays, center, radius):
    """How far the ball is, in lengths of each ray."""
    a, b = (rays**2).sum(-1), ((center - origins) * rays).sum(-1)
    square = b**2 - a * (((center - origins) ** 2).sum(-1) - radius**2)
    return np.where((square > 0) & (b > 0), (b - np.sqrt(np.abs(square))) / a, np.inf)


def room(eye=EYE, to_sun=TO_SUN, focal=FOCAL):
    """The radiance and the depth of two grey balls on a grey floor."""
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    rays = np.stack([(x - WIDTH / 2) / focal, (HEIGHT / 2 - y) / focal, -np.ones_like(x)], -1) @ AXES.T
    depth, normal = -eye[1] / np.minimum(rays[..., 1], -1e-3), np.broadcast_to([0.0, 1, 0], rays.shape)
    for center, radius in BALLS:
        found = np.minimum(along_ray(eye, rays, center, radius), depth)
        normal = np.where((found < depth)[..., None], (eye + rays * found[..., None] - center) / radius, normal)
        depth = found
    points = eye + rays * depth[..., None] + 1e-3 * normal
    lit = np.all([np.isinf(along_ray(points, to_sun, *ball)) for ball in BALLS], 0)
    return 0.5 * (0.25 + 2 / np.pi * lit * np.maximum(normal @ to_sun, 0)), np.where(depth < 12, depth, 0)


def save(name, radiance, depth):
    """As NAME.png and NAME-depth.png, or in the folders color and depth if the name is a number."""
    paths = (
        [f"color/{name}.png", f"depth/{name}.png"] if isinstance(name, int) else [f"{name}.png", f"{name}-depth.png"]
    )
    codes = np.uint8(255 * (1.055 * np.clip(radiance, 0.004, 1) ** (1 / 2.4) - 0.055) + 0.5)
    for path, samples in zip(paths, (np.stack([codes] * 3, -1), np.uint16(1000 * depth + 0.5)), strict=True):
        Path(path).parent.mkdir(exist_ok=True)
        Image.fromarray(samples).save(path)


@pytest.fixture(autouse=True)
def scene(in_empty_folder):
    corners = [f"v {x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    faces = ["f 1 2 4 3", "f 5 7 8 6", "f 1 5 6 2", "f 3 4 8 7", "f 1 3 7 5", "f 2 6 8 4"]
    Path("cube.obj").write_text("\n".join(["mtllib cube.mtl", "usemtl grey", *corners, *faces]))
    Path("cube.mtl").write_text("newmtl grey\nillum 1\nKd 0.5 0.5 0.5\n")
    light_file()
    save("room", *room())


@pytest.fixture(scope="session")
def quick(on_vulkan):
    return on_vulkan.using(TENSORPASS_VALIDATION="0")


def mattes(program, *arguments):
    shutil.rmtree("matte", ignore_errors=True)
    program("composite", *CUBE, *arguments, "-o", "matte=matte/%03d.npy")
    return np.array([np.load(path)[..., 0] for path in sorted(Path("matte").iterdir())])


def test_the_character_is_lit_and_shadows_the_ground(on_vulkan):
    outputs = ["-o", "out.png", "-o", "out.npy", "-o", "shadow=shadow.npy"]
    on_vulkan("composite", *CUBE, "--background=room.png", "--turn=90", *outputs)
    color, shadow = np.load("out.npy"), np.load("shadow.npy")
    assert color[pixel_of([0, 0.8, 0])] == pytest.approx(0.5 * (0.25 + 2 / np.pi * TO_SUN[1]), rel=0.03)
    assert color[pixel_of([0, 0.6, 0.4])] == pytest.approx(0.5 * (0.25 + 2 / np.pi * TO_SUN[2]), rel=0.03)
    sky_share = 0.25 / (0.25 + 2 / np.pi * TO_SUN[1])
    assert 0.55 * sky_share < shadow[pixel_of([-0.7, 0, -0.2])][0] < sky_share
    # Beside a sunlit wall, about a quarter of the sky is hidden.
    assert 1 - 0.35 * sky_share < shadow[pixel_of([0.65, 0, 0.1])][0] < 1 - 0.1 * sky_share
    assert np.array_equal(np.array(Image.open("out.png"))[:6], np.array(Image.open("room.png"))[:6])


def test_real_depth_hides_what_is_behind_it(on_vulkan, quick):
    (whole,) = mattes(quick, "--background=room.png")
    (hidden,) = mattes(on_vulkan, "--background=room.png", "--depth=room-depth.png")
    radiance, depth = room()
    nearer = (depth > 0) & (depth < 2.5)
    assert (whole * nearer).sum() > 100
    assert np.abs(hidden - whole * ~nearer).sum() < 0.04 * whole.sum()
    assert ((hidden > 0.02) & (hidden < 0.98)).sum() >= 3

    # Another lens, a hand's width to the side, in other units, with holes.
    seen = room(EYE + AXES @ [0.1, 0, 0], focal=70)[1]
    seen[np.random.default_rng(0).random(seen.shape) < 0.1] = 0
    seen[40:46, 30:38] = 0
    save("sensor", radiance, 5 * seen)
    sensor = ["--depth=sensor-depth.png", "--depth-scale=5000", "--depth-intrinsics=70"]
    (registered,) = mattes(quick, "--background=room.png", *sensor, "--depth-to-camera=0.1,0,0")
    (misplaced,) = mattes(quick, "--background=room.png", *sensor)
    assert np.abs(registered - hidden).sum() < 0.05 * whole.sum() < np.abs(misplaced - hidden).sum()


def test_the_mask_does_not_flash_when_depth_drops_out(quick):
    radiance, depth = room()
    present = [1] * 2 + [0] * 3 + [1] * 4 + [0] * 16 + [1, 0] + [1] * 11
    for frame, has_depth in enumerate(present):
        save(frame, radiance, depth * has_depth)
    areas = mattes(quick, "--background=color", "--depth=depth").sum((1, 2))
    hidden = (areas.max() - areas) / (areas.max() - areas.min())
    assert areas.max() - areas.min() > 100
    assert hidden[:15] == pytest.approx(1, abs=0.01)
    assert hidden[23:29] == pytest.approx(0, abs=0.01) and hidden[-1] == pytest.approx(1, abs=0.01)
    assert np.abs(np.diff(hidden)).max() < 0.14


def test_noisy_depth_is_steadied(quick):
    """A wall a hair in front of the cube's top edge, measured to 1%."""
    radiance, depth = room()
    edge = -((np.array([0, 0.8, 0.4]) - EYE) @ AXES)[2]
    for frame, error in enumerate([0] * 2 + [0.01, -0.01] * 4):
        save(frame, radiance * 0 + 0.3, depth * 0 + 0.98 * edge * (1 + error))
    steadied = mattes(quick, "--background=color", "--depth=depth").sum((1, 2))
    raw = [mattes(quick, "--background=color/0.png", f"--depth=depth/{frame}.png").sum() for frame in (2, 3)]
    assert np.abs(np.diff(steadied[4:])).max() < 0.3 * abs(raw[0] - raw[1])


def test_the_light_follows_a_video_without_flicker(quick):
    random, cameras = np.random.default_rng(1), []
    late_sun = np.array([0.35, 0.72, 0.6]) / np.linalg.norm([0.35, 0.72, 0.6])
    for frame in range(26):
        eye = EYE + np.array([0.01 * frame, 0, 0])
        radiance, depth = room(eye, TO_SUN if frame < 8 else late_sun)
        save(frame, radiance * (1 if frame < 8 else 0.6) * random.normal(1, 0.03, radiance.shape), depth)
        cameras.append(camera(eye))
    Path("track.json").write_text(json.dumps({"format": "tensorpass-track", "version": 1, "cameras": cameras}))
    arguments = ["composite", *CUBE, "--background=color", "--depth=depth", "--track=track.json", "-o", "out.png"]
    frames = quick.json(*arguments)["frames"]
    level = np.array([frame["mean_irradiance"][1] for frame in frames]) / frames[0]["mean_irradiance"][1]
    assert np.abs(np.diff(level[:8])).max() < 0.01 and np.abs(np.diff(level[-5:])).max() < 0.01
    assert level[-1] == pytest.approx(0.6, rel=0.1) and np.diff(level).min() > -0.2
    assert np.linalg.norm(frames[-1]["to_sun"] - late_sun) < 0.4 * np.linalg.norm(TO_SUN - late_sun)
    fixed = quick.json(*arguments, "--fixed-light", "--frames=10")["frames"]
    assert fixed[-1] == fixed[0]


@pytest.mark.parametrize("probe", [[], ["--probe=floor.obj"]])
def test_without_depth_the_ground_or_a_mesh_shows_the_light_dimming(quick, probe):
    corners = "v 0.2 0 1.2\nv 1 0 1.2\nv 1 0 0.4\nv 0.2 0 0.4\n"
    Path("floor.obj").write_text(f"mtllib cube.mtl\nusemtl grey\n{corners}f 1 2 3 4\n")
    radiance, depth = room()
    for frame in range(8):
        save(frame, radiance * (0.5 if frame else 1), depth)
    frames = quick.json("composite", *CUBE, "--background=color", "--track=light.json", *probe, "-o", "o.png")["frames"]
    assert frames[-1]["mean_irradiance"][1] == pytest.approx(0.52 * frames[0]["mean_irradiance"][1], rel=0.06)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
def test_video_in_and_out_through_a_network(quick):
    for frame in range(3):
        save(frame, *room())
    for command in ("-i color/%d.png -pix_fmt yuv420p in.mp4", "-i depth/%d.png -c:v ffv1 depth.mkv"):
        subprocess.run(["ffmpeg", "-v", "error", "-r", "12", *command.split()], check=True)
    arguments = ["--background=in.mp4", "--depth=depth.mkv", "--pass", identity(), "-o", "out.mp4", "-o", "matte=m.npy"]
    report = quick.json("composite", *CUBE, *arguments)
    names = [entry["name"] for entry in report["passes"]]
    assert len(report["frames"]) == 3 and names.index("composite") < names.index("m.onnx")
    assert np.load("m.npy").sum() == pytest.approx(
        mattes(quick, "--background=room.png", "--depth=room-depth.png").sum(), rel=0.02
    )
    probe = "ffprobe -v error -show_entries stream=nb_frames,r_frame_rate -of csv=p=0 out.mp4"
    assert subprocess.run(probe.split(), check=True, capture_output=True, text=True).stdout.split() == ["12/1,3"]


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="Xvfb and xdotool are not on PATH")
def test_the_viewer_shows_the_same_picture(quick):
    arguments = ["composite", *CUBE, "--background=room.png", "--depth=room-depth.png"]
    quick(*arguments, "-o", "out.png")
    expected = np.array(Image.open("out.png"))
    cube = expected[pixel_of([0, 0.8, 0])]
    screen = Screen(1500, 900)
    try:
        with Window(screen, [quick.path, *arguments, "--view"], quick.environment) as window:
            window.until_shown(lambda pixels: (pixels == cube).all(-1).mean() > 0.05, "the composite")
            window.key("F12")
            window.until(Path("tensorpass-0001.png").exists, "the screenshot")
            window.close()
    finally:
        screen.close()
    assert np.abs(np.array(Image.open("tensorpass-0001.png"))[..., :3] - expected.astype(int)).mean() < 1


def test_depth_alone_gives_the_ground_and_the_sun(on_vulkan):
    arguments = ["--photo=room.png", "--depth=room-depth.png", f"--intrinsics={FOCAL}", "--size=64", "--steps=60"]
    light = on_vulkan.json("fit", *arguments, "-o", "fitted.json")["light"]
    assert light["cameras"][0]["position"] == pytest.approx([0, 1.5, 0], abs=0.01)
    assert light["cameras"][0]["rotation"] == pytest.approx(camera()["rotation"], abs=0.003)
    assert np.degrees(np.arccos(TO_SUN @ light["sun"]["to_sun"])) < 5
    assert "light-albedo-scale" in [note["kind"] for note in light["ambiguities"]]


def test_the_fox_stands_behind_the_chair_in_a_real_photo(quick, data):
    room_files = data / "photos/rgbd-tum"
    depth = [f"--depth={room_files / 'depth.png'}", "--depth-scale=5000"]
    quick("fit", f"--photo={room_files / 'color.png'}", *depth, "--intrinsics=525", "--size=64", "--steps=60")
    Image.open(room_files / "color.png").resize((160, 120)).save("small.png")
    fox = [data / "scenes/Fox.glb", "--light=light.json", "--background=small.png", "--position=-0.5,0,-1.7"]
    fox += ["--height=0.55", "--turn=80", "--spp=1"]
    quick("composite", *fox, "-o", "matte=whole.npy")
    quick("composite", *fox, *depth, "-o", "matte=hidden.npy")
    whole, hidden = np.load("whole.npy")[..., 0], np.load("hidden.npy")[..., 0]
    red, green, _ = np.array(Image.open("small.png")).astype(int).transpose(2, 0, 1)
    chair, free = (red > 1.7 * green) & (whole > 0), (np.arange(160) > 58) & (whole > 0)
    assert chair.sum() > 20 and hidden[chair].mean() < 0.1
    assert free.sum() > 50 and hidden[free].mean() > 0.9


def test_bad_files_and_options_are_named(quick):
    def refusal(*arguments):
        return quick.refusal("composite", "cube.obj", "--light=light.json", "-o", "out.png", *arguments)

    assert "outside the 96x72" in refusal("--background=room.png", "--at=100,3")
    assert "--at: '3' is not 2" in refusal("--background=room.png", "--at=3")
    Image.new("I;16", (50, 50), 1000).save("square.png")
    assert "--depth-intrinsics" in refusal("--background=room.png", "--depth=square.png")
    assert "8-bit depth" in refusal("--background=room.png", "--depth=room.png")
    light_file(version=2)
    assert "newer tensorpass" in refusal("--background=room.png")
    light_file(ambeint=[])
    assert "ambient" in refusal("--background=room.png")
    light_file(conventions={"axes": "left-handed"})
    assert "axes" in refusal("--background=room.png")
    light_file(sun={"to_sun": [0, 0, 0], "irradiance": [1, 1, 1]})
    assert "to_sun" in refusal("--background=room.png")
    assert not Path("out.png").exists()


def test_the_photo_keeps_its_alpha(quick):
    rgba = np.array(Image.open("room.png").convert("RGBA"))
    rgba[..., 3] = np.linspace(0, 255, WIDTH)
    rgba[:, : WIDTH // 2, 3] = 0
    Path("frames").mkdir()
    Image.fromarray(rgba).save("frames/0.png")
    rgba[:, : WIDTH // 2, :3] = 255
    Image.fromarray(rgba).save("frames/1.png")
    arguments = [argument.replace("--spp=1", "--spp=4") for argument in CUBE]
    quick("composite", *arguments, "--background=frames", "-o", "out/%d.png", "-o", "matte=matte.npy")
    first, last = (np.array(Image.open(f"out/{frame}.png")).astype(int) for frame in (0, 1))
    matte = np.load("matte.npy")[..., 0]
    assert np.array_equal(last[:6], rgba[:6])
    assert last[..., 3] == pytest.approx(255 * matte + (1 - matte) * rgba[..., 3], abs=0.51)
    # The colour of what is clear does not bleed into the character's edge.
    edge = (matte > 0.2) & (matte < 0.8) & (rgba[..., 3] == 0)
    assert edge.sum() > 5 and np.median(np.abs(first - last)[edge][:, 0]) <= 2


def test_alpha_outlasts_a_pass(quick):
    photo = Image.open("room.png")
    photo.putalpha(100)
    photo.save("clear.png")
    quick("composite", *CUBE, "--background=clear.png", "--pass", identity(), "-o", "out.png")
    out = np.array(Image.open("out.png"))
    assert np.array_equal(out[:6], np.array(photo)[:6]) and out[pixel_of([0, 0.4, 0.4])][3] == 255


def first_row_of_16_bit_png(path):
    """Of RGB, whose low bytes Pillow drops."""
    file, at, packed = Path(path).read_bytes(), 8, b""
    while at < len(file):
        size = int.from_bytes(file[at : at + 4], "big")
        packed += file[at + 8 : at + 8 + size] if file[at + 4 : at + 8] == b"IDAT" else b""
        at += size + 12
    kind, *row = zlib.decompress(packed)[: 1 + 6 * WIDTH]
    for index in range(6, len(row)):
        left = row[index - 6]
        row[index] = (row[index] + (0, left, 0, left // 2, left)[kind]) % 256
    return np.frombuffer(bytes(row), ">u2").reshape(WIDTH, 3)


def test_the_photo_keeps_its_16_bits(quick):
    codes = np.random.default_rng(2).integers(0, 65536, (HEIGHT, WIDTH), dtype=np.uint16)
    Image.fromarray(codes).save("deep.png")
    quick("composite", *CUBE, "--background=deep.png", "-o", "out.png")
    assert Path("out.png").read_bytes()[24] == 16
    assert np.array_equal(first_row_of_16_bit_png("out.png")[:, 0], codes[0])


@pytest.mark.parametrize("pair", [("x.png", "./x.png"), ("x/", "x/%06d.png"), ("%d.png", "1.png")])
def test_two_outputs_cannot_share_a_file(quick, pair):
    outputs = ["-o", pair[0], "-o", f"matte={pair[1]}"]
    assert "two outputs" in quick.refusal("composite", *CUBE, "--background=room.png", "--frames=2", *outputs)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
def test_sound_is_kept_only_at_its_own_rate(quick):
    make = "ffmpeg -v error -loop 1 -r 10 -i room.png -f lavfi -i sine -t 0.2 -pix_fmt yuv420p in.mp4"
    subprocess.run(make.split(), check=True)
    probe = "ffprobe -v error -show_entries stream=codec_type -of csv=p=0 out.mp4"
    for rate, has_sound in ((10, True), (30, False)):
        done = quick("composite", *CUBE, "--background=in.mp4", f"--fps={rate}", "-o", "out.mp4")
        streams = subprocess.run(probe.split(), check=True, capture_output=True, text=True).stdout
        assert ("audio" in streams) == has_sound == ("sound is left out" not in done.stderr)


@pytest.mark.parametrize(
    ("scale", "is_off", "is_hidden"), [(1000, False, False), (200, True, False), (9000, True, True)]
)
def test_depth_in_the_wrong_unit_is_warned_of(quick, scale, is_off, is_hidden):
    # The ground's point is behind a ball, which alone is no cause for a warning.
    light_file(ground={"point": [-0.5, 0, 0.2]})
    depth = ["--depth=room-depth.png", f"--depth-scale={scale}"]
    warnings = quick("composite", *CUBE, "--background=room.png", *depth, "-o", "out.png").stderr
    assert ("times that of the ground" in warnings, "hides the character" in warnings) == (is_off, is_hidden)


def test_a_character_out_of_sight_is_not_said_to_be_hidden(quick):
    away = ["cube.obj", "--light=light.json", "--position=50,0,0", "--height=0.1", "--spp=1"]
    done = quick("composite", *away, "--background=room.png", "--depth=room-depth.png", "-o", "out.png")
    assert "hides" not in done.stderr


@pytest.mark.parametrize(("kind", "scale"), [("uint8", 20), ("int16", 1000), ("int32", 1000000)])
def test_integer_arrays_of_depth_need_a_scale(quick, kind, scale):
    depth = room()[1]
    np.save("depth.npy", np.where(depth > 0, np.round(scale * depth), np.iinfo(kind).max).astype(kind))
    arguments = ["composite", "cube.obj", "--light=light.json", "--background=room.png", "--depth=depth.npy"]
    assert "--depth-scale" in quick.refusal(*arguments, "-o", "out.png")
    row, column = pixel_of(BALLS[0][0])
    report = quick.json(*arguments, f"--depth-scale={scale}", f"--at={column},{row}", "--spp=1", "-o", "out.png")
    assert np.linalg.norm(report["position"] - BALLS[0][0]) == pytest.approx(BALLS[0][1], abs=0.05)


def test_depth_can_be_one_channel_of_an_exr(quick):
    write_exr("layers.exr", np.dstack([room()[1] * 3, room()[1], room()[1] * 3]))
    row, column = pixel_of(BALLS[0][0])
    arguments = ["composite", "cube.obj", "--light=light.json", "--background=room.png", "--depth=layers.exr:G"]
    report = quick.json(*arguments, f"--at={column},{row}", "--spp=1", "-o", "out.png")
    assert np.linalg.norm(report["position"] - BALLS[0][0]) == pytest.approx(BALLS[0][1], abs=0.05)
