"""Third-party models on every target, against ONNX Runtime in fp32."""

import pytest
from harness import (
    CPU,
    CUDA,
    CUDA_INTEROP,
    GPU_TARGETS,
    REWRITTEN,
    VULKAN,
    VULKAN_PLAIN,
    agreement,
    assert_agree,
    oracle,
)
from shared_models import MODELS, reference_model

# In fp32 there are no matrix instructions to switch off.
PRECISIONS = [(target, "fp16") for target in GPU_TARGETS]
PRECISIONS += [(target, "fp32") for target in (REWRITTEN, CPU, VULKAN, CUDA, CUDA_INTEROP)]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("target", "precision"), PRECISIONS)
def test_agrees_with_onnxruntime(driver, data, target, precision, name, on_hardware, record_property, pytestconfig):
    if target == VULKAN_PLAIN and not on_hardware:
        pytest.skip("on a software device, the fp32 runs stand for the plain core")
    model, path = MODELS[name], data / "models" / f"{name}.onnx"
    frames = [
        model.make_inputs(data, *size) for size in ([model.sizes[0], model.large] if on_hardware else model.sizes)
    ]
    shapes = [[1, -1, -2, x.shape[3]] if name.endswith("nhwc") else [1, x.shape[1], -1, -2] for x in frames[0]]
    driver.load(target, path, shapes, fp32=precision == "fp32", tiling=pytestconfig.getoption("--tiling"))
    # ONNX Runtime runs a file at the file's own precision.
    fp16 = precision == "fp16" or (target == CPU and name.endswith("fp16"))
    for inputs in frames:
        expected = oracle(reference_model(path, [x.shape for x in inputs]))(inputs)
        outputs = driver.run(inputs)
        for ours, theirs in zip(outputs, expected, strict=True):
            record_property("agreement", "|".join(map(str, [name, target.name, precision, *agreement(ours, theirs)])))
        assert_agree(outputs, expected, fp16, f"for {inputs[0].shape}", model.fp16_error)
