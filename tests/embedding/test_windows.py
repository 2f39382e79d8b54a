"""The code that differs on Windows compiles with MinGW. Nothing here runs it."""

import json
import shlex
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, run, setting

PREFIX = "x86_64-w64-mingw32-"
PLATFORM_SOURCES = sorted(
    str(path.relative_to(ROOT)) for path in (ROOT / "src").rglob("*.cpp") if "_WIN32" in path.read_text()
)

pytestmark = pytest.mark.skipif(not shutil.which(PREFIX + "g++-posix"), reason="MinGW is not installed")


def compile_for_windows(source, folder):
    """With the build's own definitions and include folders; those of libraries come after MinGW's."""
    entries = json.loads(run(sys.executable, ROOT / "tools/unfold_unity.py", BUILD / "compile_commands.json"))
    words = shlex.split(next(entry["command"] for entry in entries if Path(entry["file"]) == ROOT / source))
    libraries = [word for before, word in pairwise(words) if before == "-isystem"]
    flags = [word for word in words if word.startswith(("-I", "-D", "-W", "-std"))]
    flags += [f"-idirafter{path}" for path in [*libraries, setting("TENSORPASS_VULKAN_INCLUDE_DIR")]]
    compiler = PREFIX + ("gcc-posix" if source.endswith(".c") else "g++-posix")
    run(compiler, *flags, "-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN", "-c", ROOT / source, "-o", folder / "object.o")
    return folder / "object.o"


@pytest.mark.parametrize("source", [*PLATFORM_SOURCES, "examples/host/main.c"])
def test_it_compiles(source, tmp_path):
    symbols = run(PREFIX + "nm", compile_for_windows(source, tmp_path))
    expected = {"interop.cpp": "CloseHandle", "dynamic_library.cpp": "LoadLibraryExW", "main.c": "tp_pass_begin"}
    assert expected.get(Path(source).name, "tensorpass") in symbols


def test_the_dll_exports_its_functions(tmp_path):
    assert b'-export:"tp_version"' in compile_for_windows("src/api/boundary.cpp", tmp_path).read_bytes()
