"""Runs a pass over a sequence of frames on a Ray cluster.

Only this process touches files: the workers are sent the pickled pass and arrays. Each takes a run of neighbouring
frames. A pass with history is first given a few of the frames before its run, to settle.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray
from tqdm import tqdm

import tensorpass

Frame = dict[str, NDArray[np.float32]]


def run_frames(network: tensorpass.Pass, frames: list[Frame], settling: int) -> list[NDArray[Any]]:
    """Runs in a worker. Gives the first output of each frame but those that only let history settle."""
    return [network.run(frame)[network.outputs[0].name] for frame in frames][settling:]


def list_frames(network: tensorpass.Pass, inputs: list[str]) -> list[dict[tensorpass.Port, Path]]:
    """Each frame's file for each port."""
    ports = {port.name: port for port in network.inputs if port.kind == "image"}
    files = {}
    for argument in inputs:
        name, _, folder = argument.partition("=")
        port, folder = (ports[name], folder) if name in ports and folder else (next(iter(ports.values())), argument)
        files[port] = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    if len({len(paths) for paths in files.values()}) != 1 or not all(files.values()):
        raise tensorpass.InputError("each folder must hold the same number of frames, and at least one")
    return [dict(zip(files, paths, strict=True)) for paths in zip(*files.values(), strict=True)]


def spread(
    network: tensorpass.Pass, files: list[dict[tensorpass.Port, Path]], options: argparse.Namespace
) -> Iterator[NDArray[Any]]:
    """Gives the results in order, with few enough runs under way that any length of sequence fits in memory."""
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    task = ray.remote(num_gpus=min(gpus, 1), max_calls=0)(run_frames)
    shared = ray.put(network)
    pending = []
    for first in range(0, len(files), options.run):
        start = max(first - options.settle, 0)
        frames = [
            {port.name: tensorpass.read_image(path, port.content) for port, path in frame.items()}
            for frame in files[start : first + options.run]
        ]
        pending.append(task.remote(shared, frames, first - start))
        if len(pending) > 2 * (gpus or resources.get("CPU", 1)):
            yield from ray.get(pending.pop(0))
    for result in pending:
        yield from ray.get(result)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("path", metavar="PASS", help="an ONNX file, a pass file or a package")
    parser.add_argument("-i", "--input", action="append", required=True, help="[NAME=]FOLDER, in order of name")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder, whose files get the inputs' names")
    parser.add_argument("--run", type=int, default=32, help="frames in each task")
    parser.add_argument("--settle", type=int, default=0, help="frames before each run, for a pass with history")
    parser.add_argument("--address", default="auto", help="of a running Ray cluster")
    options = parser.parse_args()
    if options.run < 1 or options.settle < 0:
        parser.error("--run must be at least 1, and --settle at least 0")
    return options


def main() -> None:
    options = parse_options()
    try:
        network = tensorpass.load(options.path)
        files = list_frames(network, options.input)
    except (tensorpass.Error, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    options.output.mkdir(parents=True, exist_ok=True)
    ray.init(options.address)
    for frame, result in zip(tqdm(files, unit="frame", disable=None), spread(network, files, options), strict=True):
        name = next(iter(frame.values())).name
        tensorpass.write_image(options.output / name, result, network.outputs[0].content)


if __name__ == "__main__":
    main()
