"""`tensorpass doctor` on whole, bare and broken machines."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest


def verdicts(report):
    assert [each["name"] for each in report["backends"]] == ["cuda", "cuda-interop", "vulkan", "tensorrt", "cpu"]
    for each in report["backends"]:
        assert each["usable"] == (each["reason"] == "")
    return {each["name"]: each for each in report["backends"]}


def library(source):
    """Builds a shared library from C."""
    compiler = shutil.which("cc") or shutil.which("gcc") or pytest.skip("there is no C compiler")
    subprocess.run([compiler, "-shared", "-fPIC", "-xc", "-", "-o", "stand_in.so"], input=source, text=True, check=True)
    return str(Path("stand_in.so").resolve())


def test_reports_the_machine_and_runs_each_back_end(on_vulkan):
    report = on_vulkan.using(TENSORPASS_CUDA_LIBRARY="/nonexistent.so").json("doctor")
    found = verdicts(report)
    assert found["vulkan"]["usable"] and found["cpu"]["usable"]
    assert "/nonexistent.so" in found["cuda-interop"]["reason"] and "/nonexistent.so" in report["cuda"]["reason"]
    assert "never run" in found["tensorrt"]["note"]
    assert report["device"]["name"] in [device["name"] for device in report["vulkan"]["devices"]]
    assert report["device"]["features"][0] == {
        "name": "buffer addresses and storage images",
        "usable": True,
        "reason": "",
    }
    assert "CPUExecutionProvider" in report["onnxruntime"]["providers"]
    assert report["cache"]["directory"].startswith(on_vulkan.environment["TENSORPASS_CACHE_DIR"])


@pytest.mark.parametrize("without", [{}, {"TENSORPASS_VULKAN_LIBRARY": "/nonexistent.so"}], ids=["driver", "loader"])
def test_works_without_vulkan(tensorpass, without):
    found = verdicts(tensorpass.using(**without).json("doctor"))
    assert [name for name in found if found[name]["usable"]] == ["cpu"]
    assert "Vulkan" in found["vulkan"]["reason"]


def test_fails_when_nothing_works_and_still_reports(tensorpass):
    Path("file").touch()
    bare = tensorpass.using(TENSORPASS_ONNXRUNTIME_LIBRARY="/nonexistent.so", TENSORPASS_CACHE_DIR="file/cache")
    text = bare("doctor", status=1).stdout
    assert "TENSORPASS_ONNXRUNTIME_LIBRARY names that file" in text
    assert "cannot be written" in text and "never run" in text and "works" not in text


@pytest.mark.parametrize(("body", "verdict"), [("abort();", "crashed"), ("sleep(1000);", "hung for 2 s")])
def test_survives_a_library_that_crashes_or_hangs(tensorpass, body, verdict):
    broken = library(f"#include <stdlib.h>\n#include <unistd.h>\nvoid OrtGetApiBase(void) {{ {body} }}")
    done = tensorpass.using(TENSORPASS_ONNXRUNTIME_LIBRARY=broken)("doctor", "--json", "--timeout", 2, status=1)
    assert verdict in verdicts(json.loads(done.stdout))["cpu"]["reason"]
