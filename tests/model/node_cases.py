"""The onnx package's own tests of single operators."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from harness import DriverError, oracle
from onnx import numpy_helper

# Some builds of the onnx package leave the tests' data out.
FOLDER = Path(os.environ.get("TENSORPASS_NODE_TESTS", Path(onnx.__file__).parent / "backend/test/data/node"))

# The tests feed every input at run time. These give shapes, axes or filters, which exporters write as constants.
CONSTANT_INPUTS = {
    "AffineGrid": [1], "ConstantOfShape": [0], "Conv": [1], "ConvTranspose": [1], "CumSum": [1], "Dropout": [2],
    "Expand": [1], "If": [0], "OneHot": [1], "Pad": [1, 3], "Range": [0, 1, 2], "Reshape": [1], "Resize": [1, 2, 3],
    "ScatterND": [1], "Slice": [1, 2, 3, 4], "Split": [1], "Squeeze": [1], "Tile": [1], "Unsqueeze": [1],
    "Upsample": [1], "Col2Im": [1, 2],
}  # fmt: skip

# These expect coordinates from the fractional length scale * extent. The operator's text, ONNX Runtime and PyTorch use
# the output's whole length, so they are checked against ONNX Runtime.
DISPUTED = {"resize_downsample_scales_linear_align_corners", "resize_downsample_scales_cubic_align_corners"}


@dataclass(frozen=True)
class NodeCase:
    name: str
    operator: str  # of the first node

    @property
    def folder(self):
        return FOLDER / f"test_{self.name}"

    def tensors(self, kind):
        count = len(list(self.folder.glob(f"test_data_set_0/{kind}_*.pb")))
        return [onnx.load_tensor(self.folder / f"test_data_set_0/{kind}_{i}.pb") for i in range(count)]


@functools.cache
def all_cases():
    """Those of one node whose inputs and outputs are all tensors."""
    cases = []
    for folder in sorted(FOLDER.glob("test_*")):
        if re.search("_expanded", folder.name):
            continue
        graph = onnx.load(folder / "model.onnx").graph
        if len(graph.node) == 1 and all(v.type.HasField("tensor_type") for v in [*graph.input, *graph.output]):
            cases.append(NodeCase(folder.name.removeprefix("test_"), graph.node[0].op_type))
    assert cases, f"{FOLDER} holds no node tests; point TENSORPASS_NODE_TESTS at a folder that does"
    return cases


def with_constants(case):
    """The case's model, and the inputs that are still fed."""
    model = onnx.load(case.folder / "model.onnx")
    node = model.graph.node[0]
    positions = [1] if node.op_type.startswith("Reduce") else CONSTANT_INPUTS.get(node.op_type, [])
    constants = {node.input[i] for i in positions if i < len(node.input)}
    inputs = []
    for declared, tensor in zip(list(model.graph.input), case.tensors("input"), strict=True):
        if declared.name in constants:
            tensor.name = declared.name
            model.graph.initializer.append(tensor)
            model.graph.input.remove(declared)
        else:
            array = numpy_helper.to_array(tensor)
            inputs.append(np.zeros(array.shape, np.float32) if array.dtype == object else array)
    return model, inputs


def run_case(driver, target, case):
    """Returns None if the case passes and the reason if it is refused by name. Raises on a wrong result."""
    model, inputs = with_constants(case)
    try:
        outputs = driver.load_and_run(target, model, inputs, fp32=True)
    except DriverError as error:
        refusal = re.search(r"\n +'[^\n]*?\): ([^\n]*)|tensor '\w+' (holds \w+), and only numbers", str(error))
        if error.code != "Unsupported" or not refusal:
            raise
        return refusal[1] or f"it {refusal[2]} elements"
    expected = oracle(model)(inputs) if case.name in DISPUTED else map(numpy_helper.to_array, case.tensors("output"))
    for ours, theirs in zip(outputs, expected, strict=True):
        assert ours.shape == theirs.shape
        if "float" in theirs.dtype.name:
            # The onnx package's tolerances; an fp16 result is itself only good to its last place.
            rtol, atol = (2e-3, 1e-3) if theirs.dtype == np.float16 else (1e-3, 1e-7)
            np.testing.assert_allclose(ours, theirs.astype(np.float32), rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(ours, theirs.astype(np.int64))
    return None
