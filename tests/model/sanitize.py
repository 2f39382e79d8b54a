"""Runs the operator table on cuda-interop under NVIDIA's compute-sanitizer. Needs a GPU, and not pytest.

Each worker is one model_driver process under the sanitizer. The exit status is 1 unless every log is clean, every
result agrees with ONNX Runtime, and each tool reports a fault that is planted in a user's kernel.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from graphs import Net
from harness import CUDA_INTEROP, Driver, DriverError, Target, assert_agree, find_program, oracle
from operator_table import CASES

TARGETS = [CUDA_INTEROP, Target("cuda_interop_mma", "cuda-interop", flags=8)]
# One pixel; then a tile and one more, across and down.
SIZES = [(1, 1), (5, 65), (33, 7)]
CLEAN = re.compile(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards")
# For each tool: a kernel's body, and what the log must say of it.
PLANTED = {
    "memcheck": ("store(pass.b, 1 << 28, 1.0f);", "Invalid __global__ write"),
    "racecheck": ("__shared__ volatile float last; last = x + y; store(pass.b, x, y, 0, last);", "Race reported"),
}


def sanitizer(tool, log):
    return ["compute-sanitizer", "--tool", tool, "--log-file", str(log), "--error-exitcode", "1"]


def find_planted(tool, folder):
    """Gives what went wrong."""
    body, words = PLANTED[tool]
    (folder / f"{tool}.cu").write_text(f"void pixel(Pass pass, int x, int y) {{\n  {body}\n}}\n")
    (folder / f"{tool}.toml").write_text(f'kernel = "{tool}.cu"\ninputs = ["a"]\noutputs = ["b"]\n')
    np.save(folder / "planted.npy", np.zeros((1, 4, 4, 32), np.float32))
    log = folder / f"{tool}-planted.log"
    program = [Path(find_program()).with_name("tensorpass"), "run", folder / f"{tool}.toml"]
    files = ["-i", folder / "planted.npy", "-o", folder / "planted-result.npy"]
    subprocess.run([*sanitizer(tool, log), *program, *files], capture_output=True, timeout=120, check=False)
    return [] if words in log.read_text() and not CLEAN.search(log.read_text()) else [f"{log}: the fault was missed"]


def run_case(driver, target, name, sizes):
    case = CASES[name]
    net = Net(case.opset)
    model = net.model(case.build(net))
    reference = oracle(model)
    driver.load(target, model, net.open_shapes(), fp32=case.fp32)
    for height, width in sizes:
        inputs = net.random_inputs(case.fit(height), case.fit(width))
        assert_agree(driver.run(inputs), reference(inputs), not case.fp32, f"at {height}x{width}")


def work(tool, log, jobs, sizes):
    """Takes jobs from the shared list until it is empty. Gives what went wrong."""
    driver, faults = Driver(sanitizer(tool, log)), []
    driver.probe(CUDA_INTEROP)
    for target, name in jobs:
        start = time.monotonic()
        try:
            run_case(driver, target, name, sizes)
        except (AssertionError, DriverError) as error:
            faults.append(f"{target.name} {name}: {error}")
        print(f"{tool} {target.name} {name}: {time.monotonic() - start:.1f} s", file=sys.stderr, flush=True)
    try:
        driver.close()
    except AssertionError as error:
        faults.append(str(error))
    return faults if CLEAN.search(log.read_text()) else [*faults, f"{log}:\n{log.read_text()[:2000]}"]


def run_tool(tool, options):
    jobs = [(target, name) for name in options.cases for target in TARGETS]
    shared = iter(jobs)
    logs = [options.logs / f"{tool}-{worker}.log" for worker in range(min(options.workers, len(jobs)))]
    with ThreadPoolExecutor(len(logs) + 1) as pool:
        planted = pool.submit(find_planted, tool, options.logs)
        found = pool.map(lambda log: work(tool, log, shared, options.size or SIZES), logs)
        faults = [fault for each in found for fault in each] + planted.result()
    print(*faults, f"{tool}: {len(jobs)} runs, {len(faults)} faults", sep="\n", flush=True)
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder for the sanitizer's logs")
    parser.add_argument("--tools", nargs="+", default=list(PLANTED), choices=list(PLANTED))
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES), metavar="CASE")
    parser.add_argument("--size", nargs=2, type=int, action="append", metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)
    results = [run_tool(tool, options) for tool in options.tools]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
