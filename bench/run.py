"""Times the benchmark networks on each GPU back end beside PyTorch, and checks their results against fp32.

Everything is compiled first, side by side. Then each figure is timed with nothing else running. The results are
saved after each network, as results.json and results.md.
"""

import argparse
import importlib.util
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
from networks import NETWORKS, Network
from numpy.typing import NDArray
from table import PEER_TITLES, Json, format_report
from tqdm import tqdm

# Each column's back end, and its other flags.
OUR_COLUMNS: dict[str, tuple[str, tuple[str, ...]]] = {
    "cuda": ("cuda", ()),
    "cuda-no-wgmma": ("cuda", ("--no-wgmma",)),
    "cuda-interop": ("cuda-interop", ()),
    "vulkan": ("vulkan", ()),
}
LEAST_PSNR_DB = 60

Array = NDArray[np.float32]
Result = TypeVar("Result")


@dataclass
class Case:
    network: Network
    model: Path
    pass_path: Path
    shapes: dict[str, tuple[int, ...]]  # of the network's inputs, by name
    result: Json


def run_program(options: argparse.Namespace, *arguments: str | Path) -> Json:
    """What tensorpass printed, or its error."""
    try:
        done = subprocess.run(
            [options.program, *arguments, "--json"], capture_output=True, text=True, timeout=options.timeout
        )
    except subprocess.TimeoutExpired:
        return {"error": f"no result in {options.timeout} s"}
    # When only some of its back ends fail, bench still prints the results of the rest.
    if done.returncode < 0 or not done.stdout:
        return {"error": done.stderr.strip() or f"exit status {done.returncode}"}
    report: Json = json.loads(done.stdout)
    return report


def prepare(network: Network, options: argparse.Namespace, folder: Path) -> Case:
    if options.size:
        network = replace(network, width=options.size[0], height=options.size[1])
    model, pass_path = network.write(folder, options.data)
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    shapes: dict[str, tuple[int, ...]] = {
        x.name: (1, x.type.tensor_type.shape.dim[1].dim_value, *network.tensor_size())
        for x in graph.input
        if x.name not in weights
    }
    inspection = run_program(options, "inspect", pass_path, "--size", f"{network.width}x{network.height}")
    if not inspection.get("plan"):
        sys.exit(f"error: {network.name} cannot be planned: {inspection.get('error') or inspection['unsupported']}")
    result = {"name": network.name, "width": network.width, "height": network.height}
    return Case(network, model, pass_path, shapes, result | {"flops": inspection["plan"]["flops"], "columns": {}})


def in_parallel(jobs: Sequence[Callable[[], Result]], title: str, workers: int) -> list[Result]:
    with ThreadPoolExecutor(workers) as pool:
        return list(tqdm(pool.map(lambda job: job(), jobs), title, len(jobs)))


def flags_for(columns: Sequence[str]) -> list[str]:
    """The columns must differ only in their back ends."""
    return [*(f"--backend={OUR_COLUMNS[column][0]}" for column in columns), *OUR_COLUMNS[columns[0]][1]]


def bench_columns(case: Case, columns: Sequence[str], options: argparse.Namespace, *flags: str) -> Json:
    size = f"{case.network.width}x{case.network.height}"
    return run_program(options, "bench", case.pass_path, "--size", size, *flags_for(columns), *flags)


def fill_caches(cases: Sequence[Case], options: argparse.Namespace) -> None:
    """A failure here is left for the timed run to report."""
    jobs: list[Callable[[], object]] = []
    if options.peers or options.check:
        jobs.append(partial(importlib.import_module, "peers"))
    if "compile" in options.columns:
        # The networks already take a process each, so none starts a pool of compilers as well.
        environment = {**os.environ, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        for case in cases:
            shapes = ["x".join(map(str, shape)) for shape in case.shapes.values()]
            command = [sys.executable, str(Path(__file__).with_name("peers.py")), str(case.model), *shapes]
            jobs.append(partial(subprocess.run, command, env=environment, capture_output=True))
    # The two CUDA back ends share their kernels.
    columns = [column for column in options.backends if column != "cuda-interop" or "cuda" not in options.backends]
    jobs += [partial(bench_columns, case, [column], options, "--frames", "1") for column in columns for case in cases]
    in_parallel(jobs, "compiling", options.jobs)


def time_case(case: Case, options: argparse.Namespace, setting: Json) -> None:
    flags = ["--frames", str(options.frames)] + ["--tune"] * options.tune + ["--layers"] * options.layers
    # Starting a process takes longer than timing a column, so columns share one where they can.
    for shared in dict.fromkeys(OUR_COLUMNS[column][1] for column in options.backends):
        columns = [column for column in options.backends if OUR_COLUMNS[column][1] == shared]
        report = bench_columns(case, columns, options, *flags)
        for index, column in enumerate(columns):
            case.result["columns"][column] = report["results"][index] if "results" in report else dict(report)
        if "device" in report:
            setting["device"] = report["device"]
    if options.peers:
        import peers

        setting.update(peers.describe())
        peer = peers.Peer(case.model, list(case.shapes.values()), case.network.peak)
        for column in options.peers:
            case.result["columns"][column] = {"median_ms": peer.time(column)}
        peers.release_memory()


def random_picture(shape: Sequence[int], random: np.random.Generator) -> Array:
    """Values in 0..1 with flat regions, edges and grain at several scales, as trained networks expect."""
    _, channels, height, width = shape
    picture = np.zeros(shape, np.float32)
    for block, weight in ((97, 0.5), (23, 0.25), (5, 0.15), (1, 0.1)):
        coarse = random.random((1, channels, height // block + 1, width // block + 1), np.float32) * weight
        picture += coarse.repeat(block, 2).repeat(block, 3)[..., :height, :width]
    return picture


def agreement(result: Array, reference: Array) -> Json:
    """Against a peak of the reference's largest magnitude, and at least 1."""
    if result.shape != reference.shape or not np.isfinite(result).all():
        return {"check_error": f"the result, of shape {result.shape}, is misshapen or not finite"}
    errors = np.abs(result - reference) / max(float(np.abs(reference).max()), 1)
    mean_square = float(np.mean(np.square(errors), dtype=np.float64))
    return {"psnr_db": -10 * math.log10(max(mean_square, 1e-20)), "largest_error": float(errors.max())}


def check_case(case: Case, options: argparse.Namespace, folder: Path) -> list[Callable[[], None]]:
    """Computes the reference, and gives a job for each back end that compares the bare network with it."""
    import peers

    random = np.random.default_rng(0)
    inputs = [random_picture(shape, random) * np.float32(case.network.peak) for shape in case.shapes.values()]
    reference = peers.run_in_fp32(case.model, inputs)
    peers.release_memory()
    arguments: list[str] = []
    for index, (name, tensor) in enumerate(zip(case.shapes, inputs, strict=True)):
        path = folder / f"{case.network.name}-{index}.npy"
        np.save(path, tensor)
        arguments += ["-i", f"{name}={path}"]

    def check(column: str) -> None:
        path = folder / f"{case.network.name}-{column}.npy"
        report = run_program(options, "run", case.model, *arguments, "-o", path, *flags_for([column]))
        outcome = {"check_error": report["error"]} if "error" in report else agreement(np.load(path), reference)
        case.result["columns"][column].update(outcome)
        path.unlink(missing_ok=True)

    return [partial(check, column) for column in options.backends if "error" not in case.result["columns"][column]]


def faults(report: Json) -> list[str]:
    found = []
    for network in report["networks"]:
        for column, result in network["columns"].items():
            fault = result.get("error") or result.get("check_error")
            if result.get("psnr_db", math.inf) < LEAST_PSNR_DB:
                fault = f"{result['psnr_db']:.1f} dB against fp32 is under {LEAST_PSNR_DB}"
            if fault:
                found.append(f"{network['name']} on {column}: {fault}")
    return found


def save(report: Json, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (("results.json", json.dumps(report, indent=2) + "\n"), ("results.md", format_report(report))):
        partial_file = folder / f"{name}.partial"
        partial_file.write_text(text)
        partial_file.replace(folder / name)


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.split("x"))
    return width, height


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    names = [network.name for network in NETWORKS]
    columns = [*OUR_COLUMNS, *PEER_TITLES]
    add = parser.add_argument
    add("--networks", nargs="+", choices=names, metavar="NAME", help=f"of {', '.join(names)} (default: all)")
    add("--columns", nargs="+", choices=columns, metavar="NAME", help=f"of {', '.join(columns)} (default: all)")
    add("--output", type=Path, default=Path("out/bench"), help="the folder for the results (default: out/bench)")
    add("--data", type=Path, default=os.environ.get("TENSORPASS_TEST_DATA"), help="holds the real weights, in models/")
    add("--tune", action="store_true", help="choose each kernel's tiling by timing it")
    add("--layers", action="store_true", help="add each kernel's time to the JSON")
    add("--no-check", dest="check", action="store_false", help="leave out the comparison with fp32")
    add("--frames", type=int, default=200, help="how many to time (default: 200)")
    add("--size", type=size, metavar="WxH", help="in place of each network's own")
    add("--peak-tflops", type=float, default=798, help="for the floor (default: 798, measured on an H100)")
    add("--jobs", type=int, default=os.cpu_count(), help="processes that compile side by side")
    add("--timeout", type=float, default=300, help="seconds for one run of tensorpass")
    add("--program", default="tensorpass", help=argparse.SUPPRESS)
    options = parser.parse_args()

    has_torch = importlib.util.find_spec("torch") is not None
    if not has_torch and set(options.columns or ()) & set(PEER_TITLES):
        parser.error("the columns cudnn, compile and eager need a Python that has torch, onnx and tqdm")
    if not has_torch:
        print("warning: this Python has no PyTorch, so its columns and the fp32 check are left out", file=sys.stderr)
    options.check &= has_torch
    options.columns = options.columns or (columns if has_torch else list(OUR_COLUMNS))
    options.backends = [column for column in options.columns if column in OUR_COLUMNS]
    options.peers = [column for column in options.columns if column in PEER_TITLES]

    chosen = [network for network in NETWORKS if network.name in (options.networks or names)]
    lacking = [
        n.name
        for n in chosen
        if not n.build and not (options.data and (options.data / "models" / f"{n.name}.onnx").exists())
    ]
    if lacking and options.networks:
        parser.error(f"{', '.join(lacking)}: give --data a folder whose models/ holds the weights")
    if lacking:
        print(f"warning: --data holds no weights for {', '.join(lacking)}, which are left out", file=sys.stderr)
    options.networks = [network for network in chosen if network.name not in lacking]
    return options


def main() -> int:
    options = parse_options()
    setting: Json = {"frames": options.frames, "tuned": options.tune}
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [partial(prepare, network, options, Path(scratch)) for network in options.networks]
        cases = in_parallel(jobs, "exporting", options.jobs)
        report = {
            "version": 1,
            "setting": setting,
            "peak_teraflops": options.peak_tflops,
            "columns": options.columns,
            "checked": options.check,
            "networks": [case.result for case in cases],
        }
        fill_caches(cases, options)
        for case in tqdm(cases, "timing"):
            time_case(case, options, setting)
            save(report, options.output)
        if options.check and options.backends:
            checks = [job for case in cases for job in check_case(case, options, Path(scratch))]
            in_parallel(checks, "checking", options.jobs)
            save(report, options.output)
    print(format_report(report), end="")
    for fault in faults(report):
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults(report) else 0


if __name__ == "__main__":
    sys.exit(main())
