"""Talks to the model_driver program, and compares what it computes with a reference."""

import contextlib
import os
import shutil
import struct
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

onnxruntime.set_default_logger_severity(3)

# A request that takes longer has hung, and fails its test.
PATIENCE_SECONDS = int(os.environ.get("TENSORPASS_TEST_PATIENCE", "400"))

ERROR_CODES = [
    "InvalidArgument",
    "InvalidInput",
    "Unsupported",
    "Unavailable",
    "OutOfMemory",
    "DeviceFault",
    "Internal",
]


@dataclass(frozen=True)
class Target:
    """Something that runs models. `flags` are tp_pass_flags."""

    name: str
    runner: str
    flags: int = 0

    @property
    def is_gpu(self):
        return self.runner not in ("interpreter", "rewritten", "cpu")


INTERPRETER = Target("interpreter", "interpreter")
REWRITTEN = Target("rewritten", "rewritten")
CPU = Target("cpu", "cpu")
VULKAN = Target("vulkan", "vulkan")
VULKAN_PLAIN = Target("vulkan_plain", "vulkan", flags=16)
CUDA = Target("cuda", "cuda")
CUDA_MMA = Target("cuda_mma", "cuda", flags=8)
CUDA_INTEROP = Target("cuda_interop", "cuda-interop")
GPU_TARGETS = [VULKAN, VULKAN_PLAIN, CUDA, CUDA_MMA, CUDA_INTEROP]


class DriverError(Exception):
    """An error that the library reported."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def find_program():
    built = Path(__file__).parents[2] / "build/bin/model_driver"
    return os.environ.get("TENSORPASS_MODEL_DRIVER") or shutil.which("model_driver") or str(built)


def as_bytes(value):
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode()
    return value.tobytes() if isinstance(value, np.ndarray) else np.array(value, np.int64).tobytes()


def tensor_fields(array):
    array = np.asarray(array)
    if "float" in array.dtype.name:
        return [0, list(array.shape), array.astype(np.float32), b""]
    return [2 if array.dtype == bool else 1, list(array.shape), b"", array.astype(np.int64)]


class Driver:
    """Holds one model at a time. `wrapper` is a command that runs the program, such as a memory checker."""

    def __init__(self, wrapper=()):
        self.command = [*wrapper, find_program()]
        self.process = None

    def close(self):
        if self.process:
            process, self.process = self.process, None
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
            process.stdout.close()
            assert process.wait() == 0, f"model_driver ended with status {process.returncode}"

    def read(self, dtype=np.int64):
        header = self.process.stdout.read(8)
        if len(header) < 8:
            self.close()
        return np.frombuffer(self.process.stdout.read(struct.unpack("Q", header)[0]), dtype)

    def call(self, *fields):
        if not self.process:
            self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        watchdog = threading.Timer(PATIENCE_SECONDS, self.process.kill)
        watchdog.start()
        try:
            return self.exchange(fields)
        finally:
            watchdog.cancel()

    def exchange(self, fields):
        for field in map(as_bytes, fields):
            self.process.stdin.write(struct.pack("Q", len(field)) + field)
        self.process.stdin.flush()
        status, text = self.read()[0], self.read(np.uint8).tobytes().decode(errors="replace")
        tensors = []
        for _ in range(self.read()[0]):
            shape, floats, ints = self.read(), self.read(np.float32), self.read()
            tensors.append((ints if ints.size else floats).reshape(shape))
        if status:
            raise DriverError(ERROR_CODES[status - 1], text)
        return text, tensors

    def operators(self):
        return self.call("operators")[0].split()

    def probe(self, target):
        return self.call("probe", target.runner)[0]

    def load(self, target, model, shapes=(), fp32=False, tiling=0):
        """`model` is a path, bytes or a ModelProto. In `shapes`, a negative extent is left open."""
        if isinstance(model, Path):
            source = [str(model), b""]
        else:
            source = ["", model if isinstance(model, bytes) else model.SerializeToString()]
        self.call("load", target.runner, *source, len(shapes), *map(list, shapes), int(fp32), target.flags, tiling)

    def run(self, inputs):
        return self.call("run", len(inputs), *(field for array in inputs for field in tensor_fields(array)))[1]

    def load_and_run(self, target, model, inputs, **options):
        self.load(target, model, [np.shape(array) for array in inputs], **options)
        return self.run(inputs)

    def describe(self):
        return self.call("describe")[0].splitlines()


def oracle(model):
    """ONNX Runtime with no optimisation, as a function from a list of inputs to a list of outputs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    names = [tensor.name for tensor in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def agreement(actual, expected):
    """The PSNR, and the largest error over the peak. The peak is the reference's largest magnitude, and at least 1."""
    assert actual.shape == expected.shape
    error = np.abs(actual.astype(np.float32, copy=False) - expected)
    peak = max(1.0, float(np.abs(expected).max(initial=0)))
    mean_square = float(np.mean(error**2, dtype=np.float64)) if error.size else 0.0
    return (10 * np.log10(peak**2 / mean_square) if mean_square else np.inf), float(error.max(initial=0)) / peak


def assert_agree(actual, expected, fp16, context="", fp16_error=1e-2):
    """60 dB and 1% in fp16; 90 dB and 0.03% in fp32."""
    least_psnr, most_error = (60, fp16_error) if fp16 else (90, 3e-4)
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert ours.shape == theirs.shape, f"output {index} {context}"
        psnr, error = agreement(ours, theirs)
        if not (psnr >= least_psnr and error <= most_error):
            worst = np.unravel_index(np.argmax(np.abs(ours.astype(np.float64) - theirs)), ours.shape)
            place = f"at {tuple(map(int, worst))} of {ours.shape}: {ours[worst]} for {theirs[worst]}"
            raise AssertionError(f"output {index} {context}: {psnr:.1f} dB, largest error {error:.2%} {place}")
