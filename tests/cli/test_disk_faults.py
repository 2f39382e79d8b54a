"""A full disk, a folder that cannot be written, and a kill in mid-write leave no half-written file.

A limit on the size of files stands in for both the full disk and the kill: the write that passes it is cut short, and
the next one fails or, by default, ends the process.
"""

import ctypes
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import samples
from numpy.testing import assert_array_equal

RUN = ["run", "m.onnx", "-i", "in.png", "-o", "out.png", "--backend", "vulkan"]


@pytest.fixture
def program(on_vulkan):
    samples.identity()
    samples.png("in.png", 4, 4)
    return on_vulkan.using(TENSORPASS_CACHE_DIR="cache", MESA_SHADER_CACHE_DISABLE="true")


def run_with(program, arguments, prepare):
    command = [program.path, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, env=program.environment, preexec_fn=prepare, timeout=300
    )


def files_up_to(size, killed):
    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)

    return prepare


def obey_permissions():
    """Root gives up its right to ignore them; for anyone else this fails, and is not needed."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_runs_cleanly(program):
    assert "warning" not in program(*RUN).stderr
    assert_array_equal(samples.read_picture("out.png"), samples.read_picture("in.png"))


def test_a_full_cache_is_one_warning(program):
    """Under `compile`, whose own output then fails too: the limit would also hit a software device's memory."""
    done = run_with(program, WRITERS["package"].split(), files_up_to(500, killed=False))
    assert "out.tpk: cannot write" in done.stderr and done.stderr.count("TENSORPASS_CACHE_DIR") == 1, done.stderr
    assert 500 not in map(len, contents("cache").values())
    assert_runs_cleanly(program)


def test_a_read_only_cache_is_used_or_is_one_warning(program):
    Path("cache").mkdir(0o555)
    done = run_with(program, RUN, obey_permissions)
    assert done.returncode == 0 and done.stderr.count("TENSORPASS_CACHE_DIR") == 1, done.stderr
    Path("cache").chmod(0o755)
    assert_runs_cleanly(program)
    for path in Path("cache").rglob("*"):
        path.chmod(0o555)
    done = run_with(program, [*RUN, "-v"], obey_permissions)
    assert done.returncode == 0 and "compiled 0 of" in done.stderr and "warning" not in done.stderr, done.stderr


def test_a_kill_while_the_cache_is_written(program):
    assert run_with(program, RUN, files_up_to(500, killed=True)).returncode == -signal.SIGXFSZ
    assert Path("cache").is_dir() and 500 not in map(len, contents("cache").values())
    assert_runs_cleanly(program)


WRITERS = {
    "png": "run m.onnx -i in.png -o out.png",
    "exr": "run m.onnx -i in.png -o out.exr",
    "npy": "run m.onnx -i in.png -o out.npy",
    "pass_file": "inspect m.onnx --write-pass new.toml",
    "package": "compile m.onnx --arch vulkan -o out.tpk",
}


@pytest.mark.parametrize("killed", [False, True], ids=["full", "killed"])
@pytest.mark.parametrize("output", WRITERS)
def test_an_output_is_whole_or_as_it_was(tensorpass, output, killed):
    samples.identity()
    samples.png("in.png", 16, 16)
    arguments = WRITERS[output].split()
    if arguments[-1].startswith("out"):
        Path(arguments[-1]).write_text("the old file")
    before = contents()
    done = run_with(
        tensorpass.using(TENSORPASS_CACHE_DIR="/dev/null/none", TENSORPASS_VALIDATION=""),
        arguments,
        files_up_to(200, killed),
    )
    assert contents() == before
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert done.returncode == 1 and f"{arguments[-1]}: cannot write" in done.stderr, done.stderr


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["terminated", "killed"])
def test_a_video_is_whole_or_as_it_was(tensorpass, number):
    samples.identity()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc=size=32x32:d=200,format=yuv420p", "in.y4m"], check=True
    )
    Path("out").mkdir()
    Path("out/a.avi").write_text("the old file")
    command = [tensorpass.path, "run", "m.onnx", "-i", "in.y4m", "-o", "out/a.avi", "-q"]
    with subprocess.Popen(command, env=tensorpass.environment, start_new_session=True) as process:
        while process.poll() is None and not any(path.stat().st_size for path in Path("out").glob(".*")):
            time.sleep(0.01)
        os.killpg(process.pid, number)
    assert process.returncode == -number
    left = contents("out")
    assert left.pop("out/a.avi") == b"the old file"
    assert [Path(path).name[0] for path in left] == ["."] * (number == signal.SIGKILL)
