"""examples/host, and the page that walks through it."""

import re
import subprocess
import textwrap

import pytest
from conftest import BUILD, ROOT, UPSCALER

EXAMPLE = ROOT / "examples/host"
PART = re.compile(r"^ *// begin (\w+)\n(.*?)^ *// end\n", re.M | re.S)


def parts():
    return {name: textwrap.dedent(text) for name, text in PART.findall((EXAMPLE / "main.c").read_text())}


@pytest.mark.parametrize("backend", ["vulkan", "cpu", "cuda", "cuda-interop"])
def test_the_last_frame_is_right(check_host, backend, tmp_path):
    if backend.startswith("cuda"):
        trial = subprocess.run([BUILD / "bin/host", UPSCALER, backend], cwd=tmp_path, capture_output=True, text=True)
        if "no listed back end can run it" in trial.stderr:
            pytest.skip(f"{backend} does not run here")
    check_host(BUILD / "bin/host", backend)


def test_an_error_reaches_the_user(tmp_path):
    done = subprocess.run([BUILD / "bin/host", "missing.onnx"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("error: missing.onnx: ")


def test_the_library_takes_under_40_lines():
    assert 0 < sum(bool(line.strip()) for text in parts().values() for line in text.splitlines()) < 40
    for path in EXAMPLE.glob("*.[ch]"):
        rest = PART.sub("", path.read_text())
        assert not re.search(r"\b(tp|TP)_|#include [<\"](tensorpass|kit|render|base)/", rest), path


def test_the_pages_snippets_are_compiled_code():
    page = (ROOT / "docs/embedding.md").read_text()
    quoted = re.findall(r"```c\n(.*?)```", page, re.S)
    assert sorted(quoted) == sorted(text for name, text in parts().items() if name != "call")
    compiled = (ROOT / "tests/contract/callbacks_test.cpp").read_text()
    snippets = re.findall(r"```cpp\n(.*?)```", page, re.S)
    assert snippets and all(" ".join(snippet.split()) in " ".join(compiled.split()) for snippet in snippets)
