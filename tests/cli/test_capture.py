"""tensorpass capture: what it writes, and that shards and resumed runs write the same."""

import json
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

SCENES = ["builtin:clutter:3", "builtin:clutter:4"]
OPTIONS = shlex.split("--sequences 2 --frames 4 --size 48x32 --scale 2 --target-spp 4 --jitter --no-shadows --seed 7")
RELEASED = Path(__file__).with_name("first_release_capture")


def read(path):
    import mitsuba  # not sooner: it loads the system's C++ runtime, which is too old for other tests' onnx

    return np.array(mitsuba.Bitmap(str(path)), np.float32)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def whole(on_vulkan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture") / "whole é"
    done = on_vulkan("capture", *SCENES, *OPTIONS, "-o", folder)
    assert "16/16 frames" in done.stderr
    assert "16 frames written, 0 already there" in done.stdout
    return folder


def test_the_manifest_lists_what_is_there(whole):
    manifest = json.loads((whole / "capture.json").read_text())
    assert manifest["images"] == ["albedo", "color", "depth", "motion", "normal", "radiance"]
    assert (manifest["version"], manifest["sequences"], manifest["targets"]) == (1, 4, ["color", "radiance"])
    assert len(contents(whole)) == 1 + 4 * (1 + 4 * 8)
    assert read(whole / "00003/images/normal/00003.exr").shape == (32, 48, 3)
    assert read(whole / "00003/targets/color/00003.exr").shape == (64, 96, 3)

    sequences = [json.loads((whole / f"{index:05}/sequence.json").read_text()) for index in range(4)]
    assert [each["scene"] for each in sequences] == [0, 0, 1, 1]
    for key in ("world_from_camera", "fov", "env_rotation", "env_intensity"):
        assert len({str(each["frames"][0][key]) for each in sequences}) == 4
    jitters = {tuple(frame["jitter"]) for frame in sequences[0]["frames"]}
    assert len(jitters) == 4 and np.abs(list(jitters)).max() <= 0.5


def test_a_target_shows_the_same_moment_as_its_image(on_vulkan):
    options = "--sequences 3 --frames 2 --fps 5 --size 48x32 --target-spp 1 --no-shadows"
    on_vulkan("capture", SCENES[0], "-o", "c", *options.split())
    for sequence in Path("c").glob("0*"):
        images, targets = contents(sequence / "images/color"), contents(sequence / "targets/color")
        assert images == targets and len(set(images.values())) == 2


def test_the_cameras_in_the_manifest_agree_with_depth_and_motion(on_vulkan):
    options = "--sequences 2 --frames 2 --fps 5 --size 48x32 --no-shadows --animation none --images depth,motion"
    on_vulkan("capture", SCENES[0], "-o", "c", *options.split(), "--targets", "none")
    moved = 0
    for folder in sorted(Path("c").glob("0*")):
        before, now = json.loads((folder / "sequence.json").read_text())["frames"]
        depth, motion = read(folder / "images/depth/00001.exr"), read(folder / "images/motion/00001.exr")[..., :2]
        step = 2 * np.tan(np.radians(now["fov"]) / 2) / 32
        pixels = np.stack(np.meshgrid(np.arange(48) - 23.5, np.arange(32) - 15.5), -1)
        seen = np.dstack([pixels * [step, -step], -np.ones((32, 48))]) * np.maximum(depth, 1e-3)[..., None]
        now, before = np.array(now["world_from_camera"]), np.array(before["world_from_camera"])
        earlier = (seen @ now[:, :3].T + now[:, 3] - before[:, 3]) @ before[:, :3]
        expected = earlier[..., :2] / -earlier[..., 2:] / [step, -step] - pixels
        assert (depth > 0).mean() > 0.1
        assert np.abs(expected - motion)[depth > 0].max() < 0.01
        moved += np.abs(motion).max()
    assert moved > 0.5


def test_shards_together_equal_one_run(on_vulkan, whole):
    for shard, folder in [(2, "one"), (0, "two"), (1, "one")]:
        on_vulkan("capture", *SCENES, *OPTIONS, "-o", folder, "--shard", f"{shard}/3")
    assert contents("one").keys() & contents("two").keys() == {"capture.json"}
    assert contents("one") | contents("two") == contents(whole)


def test_a_killed_run_resumes(on_vulkan, whole):
    command = [on_vulkan.path, "capture", *SCENES, *OPTIONS, "-o", "c"]
    with subprocess.Popen(command, env=on_vulkan.environment, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path("c/00001/targets/radiance/00001.exr").exists():
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    Path("c/00003/images/color").mkdir(parents=True, exist_ok=True)
    Path("c/00003/images/color/.tensorpass-0123456789abcdef.exr").write_text("half a file")
    first = Path("c/00000/images/color/00000.exr").stat().st_mtime_ns

    report = on_vulkan.json(*command[1:])
    assert report["frames_kept"] >= 5 and report["frames_kept"] + report["frames_written"] == 16
    assert contents("c") == contents(whole)
    assert Path("c/00000/images/color/00000.exr").stat().st_mtime_ns == first


def test_a_lost_file_is_made_again(on_vulkan, whole):
    shutil.copytree(whole, "c")
    Path("c/00002/images/motion/00002.exr").unlink()
    Path("c/00002/images/color/00003.exr").write_bytes(b"")
    Path("c/00003/sequence.json").write_bytes(b"")
    assert on_vulkan.json("capture", *SCENES, *OPTIONS, "-o", "c")["frames_written"] == 2
    assert contents("c") == contents(whole)


def test_a_shard_of_another_plan_is_noticed(on_vulkan, whole):
    on_vulkan("capture", *SCENES, *OPTIONS, "--exposure", 1, "--shard", "1/4", "-o", "c")
    shutil.copy(whole / "capture.json", "c")
    assert "00001: it was captured with other options" in on_vulkan.refusal("capture", *SCENES, *OPTIONS, "-o", "c")


def test_a_warm_up_leaves_out_the_first_frames(on_vulkan, whole):
    options = [*OPTIONS[:2], "--warm-up", 3, "--frames", 1, *OPTIONS[4:]]
    on_vulkan("capture", SCENES[0], *options, "--targets", "none", "-o", "c")
    for name in ("color", "motion"):
        assert contents(f"c/00001/images/{name}") == {"00000.exr": contents(whole / "00001/images" / name)["00003.exr"]}


def test_noisy_ao_has_the_mean_of_its_target(on_vulkan):
    options = "--sequences 1 --frames 1 --size 48x32 --ao traced --target-spp 1 --target-ao-rays 64 --no-shadows"
    on_vulkan("capture", SCENES[0], "-o", "c", *options.split())
    noisy, converged = read("c/00000/images/ao/00000.exr"), read("c/00000/targets/ao/00000.exr")
    assert set(np.unique(noisy)) == {0, 1} and len(np.unique(converged)) > 20
    assert abs(noisy.mean() - converged.mean()) < 0.03


def test_ao_is_traced_for_a_target_though_the_images_have_none(on_vulkan):
    command = ["capture", SCENES[0], *shlex.split("-o c --sequences 1 --frames 1 --size 24x16 --target-spp 1")]
    assert "add --ao" in on_vulkan.refusal(*command, "--images", "ao")
    on_vulkan(*command, "--images", "depth", "--targets", "ao", "--target-ao-rays", 8)
    assert read("c/00000/targets/ao/00000.exr").min() < 0.8


def test_a_capture_does_not_go_on_with_other_materials(on_vulkan):
    Path("s.obj").write_text("mtllib s.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    Path("s.mtl").write_text("newmtl m\nKd 1 0 0\n")
    command = shlex.split("capture s.obj -o c --sequences 1 --frames 1 --size 8x8 --targets none --no-shadows")
    on_vulkan(*command)
    assert "1 already there" in on_vulkan(*command).stdout
    Path("s.mtl").write_text("newmtl m\nKd 0 1 0\n")
    assert "this capture has scenes" in on_vulkan.refusal(*command)


def test_another_plan_is_refused_and_changes_nothing(on_vulkan, whole):
    shutil.copytree(whole, "c")
    assert "has bloom false, and the command asks for true" in on_vulkan.refusal(
        "capture", *SCENES, *OPTIONS, "--bloom", "-o", "c"
    )
    assert contents("c") == contents(whole)
    Path("c/capture.json").write_text('{"version": 2}')
    assert "upgrade tensorpass" in on_vulkan.refusal("capture", *SCENES, *OPTIONS, "-o", "c")
    Path("c/capture.json").unlink()
    assert "is not a capture" in on_vulkan.refusal("capture", *SCENES, *OPTIONS, "-o", "c")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shard", "2/2"], "from 0 to N - 1"),
        (["--shard", "1"], "from 0 to N - 1"),
        (["--images", "color,dept"], "no image 'dept'"),
        (["--images", "none", "--targets", "none"], "neither images nor targets"),
        (["--targets", "motion"], "list motion in --images"),
        (["--auto-exposure"], 'exposure = "auto"'),
        (["missing.glb"], "missing.glb"),
        (["builtin:cluter"], "no such built-in scene"),
    ],
)
def test_a_mistake_leaves_no_folder(on_vulkan, options, message):
    assert message in on_vulkan.refusal("capture", SCENES[0], *options, "--size", "16x16", "--target-spp", 1, "-o", "c")
    assert not Path("c").exists()


def test_a_capture_of_the_first_release_can_be_continued(on_vulkan):
    shutil.copytree(RELEASED, "c")
    options = "--sequences 2 --frames 2 --size 8x8 --scale 2 --target-spp 2 --jitter --no-shadows"
    report = on_vulkan.json(
        "capture", SCENES[0], *options.split(), "--images", "color,motion", "--targets", "color", "-o", "c"
    )
    assert (report["frames_kept"], report["frames_written"]) == (2, 2)
    assert contents(RELEASED).items() < contents("c").items()
