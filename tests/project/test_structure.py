"""The direction of includes, and what the core library exports and needs."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = os.environ.get("TENSORPASS_LIBRARY", ROOT / "build/lib/libtensorpass.so")

PROGRAMS = {"tensorpass", "base", "kit"}
# What each folder may include besides itself. The lower layers of the core library use no GPU header, and gpu no IR.
ALLOWED = {
    "include/tensorpass": {"vulkan"},
    "src/base": {"vulkan"},
    "src/model": {"base"},
    "src/plan": {"base", "model"},
    "src/codegen": {"base", "model", "plan"},
    "src/gpu": {"vulkan", "base"},
    "src/backends": {"vulkan", "base", "model", "plan", "codegen", "gpu"},
    "src/pass": {"vulkan", "base", "model", "plan", "codegen", "gpu", "backends"},
    "src/diagnosis": {"vulkan", "base", "model", "plan", "codegen", "gpu", "backends", "pass"},
    "src/api": {"vulkan", "base", "model", "plan", "codegen", "gpu", "backends", "pass", "diagnosis", "tensorpass"},
    "kit": {"vulkan", *PROGRAMS},
    "render": {"vulkan", *PROGRAMS},
    "studio": {"vulkan", "render", *PROGRAMS},
    "apps": {"vulkan", "render", "studio", *PROGRAMS},
    "python": {"vulkan", "render", *PROGRAMS},
}
LAYERS = {Path(folder).name for folder in ALLOWED} | {"vulkan", "..", "src"}


def forbidden_includes(folder, text):
    included = set(re.findall(r'^\s*#\s*include\s*["<]([\w.]+)/', text, re.MULTILINE))
    return included & LAYERS - ALLOWED[folder] - {Path(folder).name}


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_a_wrong_include_is_caught():
    assert forbidden_includes("src/gpu", '#include "model/graph.h"\n#include "base/error.h"\n') == {"model"}


def test_includes_point_down():
    assert {f"src/{path.name}" for path in (ROOT / "src").iterdir() if path.is_dir()} <= ALLOWED.keys()
    faults = {
        str(path.relative_to(ROOT)): forbidden
        for folder in ALLOWED
        for path in (ROOT / folder).rglob("*.[ch]*")
        if path.suffix in (".c", ".cpp", ".h", ".hpp") and (forbidden := forbidden_includes(folder, path.read_text()))
    }
    assert not faults


def test_the_library_exports_its_header_and_nothing_else():
    declared = set(
        re.findall(r"^TP_API [^(]*\b(tp_\w+)\(", (ROOT / "include/tensorpass/tensorpass.h").read_text(), re.M)
    )
    exported = {line.split()[-1] for line in output_of("nm", "--dynamic", "--defined-only", LIBRARY).splitlines()}
    assert declared and exported == declared


def test_the_library_loads_without_a_driver_a_codec_or_onnx_runtime():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", LIBRARY))
    assert needed and not [name for name in needed if re.search("vulkan|cuda|nvrtc|onnx|proto|png|jpeg|EXR|X11", name)]
