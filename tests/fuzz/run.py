"""Builds the parsers under ASan and UBSan, and fuzzes them.

By default it runs the unit tests, and then each parser on its seeds, on every input that once broke it, and on a fixed
number of mutations of those. With --seconds it builds with optimisation and fuzzes for that long.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

HERE = Path(__file__).resolve().parent
SHORT_RUNS = {"onnx": 500, "pass": 500, "scene": 1000, "bake": 300, "json": 1000, "glsl": 200, "cache": 200}
# Left to the ordinary build, as are the third-party scenes, since sanitisers make them slow.
SLOW_TESTS = "Program.EveryTilingFitsItsDevice:Gltf.AnyOneWrongValueIsRefusedOrHarmless"
ENVIRONMENT = os.environ | {"UBSAN_OPTIONS": "print_stacktrace=1", "ASAN_OPTIONS": "malloc_context_size=8"}


def build(folder, optimisation, *targets):
    """With the lint environment's Clang, and the default environment's libraries."""
    prefix, clang = os.environ["CONDA_PREFIX"], shutil.which("clang-22") or sys.exit("run this through ./dev fuzz")
    system = f"--gcc-toolchain={prefix} --sysroot={prefix}/x86_64-conda-linux-gnu/sysroot -isystem {prefix}/include"
    settings = {
        "PREFIX_PATH": prefix,
        "C_COMPILER": clang,
        "CXX_COMPILER": Path(clang).with_name("clang++-22"),
        "CXX_COMPILER_LAUNCHER": "ccache",
        "C_FLAGS": system,
        "CXX_FLAGS": f"{system} {optimisation}",
        "EXE_LINKER_FLAGS": f"-B{prefix}/x86_64-conda-linux-gnu/bin -L{prefix}/lib -Wl,-rpath,{prefix}/lib",
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", HERE, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *options], check=True)
    subprocess.run(["cmake", "--build", folder, "--target", *targets], check=True)


def fuzz(folder, parser, seconds):
    """Whether nothing was found. A long run's corpus is kept for the next."""
    corpus = folder / "corpus" / parser
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[parser]()):
        (corpus / f"seed-{index}").write_bytes(seed)
    for found in (HERE / "regressions").glob(f"{parser}-*"):
        shutil.copy(found, corpus)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={SHORT_RUNS.get(parser, 5000)}"]
    limits = ["-max_len=8192", "-timeout=60", "-rss_limit_mb=2048"]
    command = [
        folder / "fuzzer",
        f"--target={parser}",
        f"-artifact_prefix={folder}/{parser}-",
        *length,
        *limits,
        corpus,
    ]
    done = subprocess.run(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True, errors="replace")
    print(f"{parser}: {done.stderr.splitlines()[-1]}" if done.returncode == 0 else done.stderr[-12000:], flush=True)
    return done.returncode == 0


def main():
    options = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    options.add_argument("parsers", nargs="*", metavar="PARSER", help=f"of {', '.join(SEEDS)}; by default all")
    options.add_argument("--seconds", type=int, help="for each parser")
    asked = options.parse_args()
    if unknown := set(asked.parsers) - set(SEEDS):
        options.error(f"there is no parser {unknown.pop()}")
    folder = HERE.parents[1] / "build" / ("fuzz" if asked.seconds else "sanitized")
    passed = []
    if asked.seconds:
        build(folder, "-O1", "fuzzer")
    else:
        build(folder, "-O0", "fuzzer", "unit_tests")
        command = [folder / "unit_tests", "--gtest_brief=1", f"--gtest_filter=-{SLOW_TESTS}"]
        without_data = {name: value for name, value in ENVIRONMENT.items() if name != "TENSORPASS_TEST_DATA"}
        passed.append(subprocess.run(command, env=without_data).returncode == 0)
    passed += [fuzz(folder, parser, asked.seconds) for parser in asked.parsers or SEEDS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
