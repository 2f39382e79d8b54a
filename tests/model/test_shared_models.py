"""Third-party models on every target, against ONNX Runtime in fp32."""

import pytest
from harness import CPU, GPU_TARGETS, REWRITTEN, agreement, assert_agree, oracle
from shared_models import MODELS, reference_model

PRECISIONS = [
    (REWRITTEN, "fp32"),
    (CPU, "fp32"),
    *((target, each) for target in GPU_TARGETS for each in ("fp16", "fp32")),
]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("target", "precision"), PRECISIONS)
def test_agrees_with_onnxruntime(driver, data, target, precision, name, on_hardware, record_property, pytestconfig):
    model, path = MODELS[name], data / "models" / f"{name}.onnx"
    for size in model.sizes + [model.large] * on_hardware:
        inputs = model.make_inputs(data, *size)
        expected = oracle(reference_model(path, [x.shape for x in inputs]))(inputs)
        options = {"fp32": precision == "fp32", "tiling": pytestconfig.getoption("--tiling")}
        outputs = driver.load_and_run(target, path, inputs, **options)
        for ours, theirs in zip(outputs, expected, strict=True):
            record_property("agreement", "|".join(map(str, [name, target.name, precision, *agreement(ours, theirs)])))
        assert_agree(outputs, expected, precision == "fp16", f"at {size}")
