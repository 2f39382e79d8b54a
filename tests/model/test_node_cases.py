"""The onnx package's node tests. Each passes, or is refused by name and listed in docs/operators.md."""

import pytest
from harness import CUDA, INTERPRETER, REWRITTEN, VULKAN, Driver
from node_cases import all_cases, run_case
from report import OPERATORS_PAGE


def claimed_cases():
    driver = Driver()
    operators = set(driver.operators())
    driver.close()
    return [case for case in all_cases() if case.operator in operators]


@pytest.mark.parametrize("case", claimed_cases(), ids=lambda case: case.name)
@pytest.mark.parametrize("target", [INTERPRETER, REWRITTEN, VULKAN, CUDA])
def test_node_case(driver, target, case, record_property):
    refusal = run_case(driver, target, case)
    record_property("node_case", "|".join([target.name, case.operator, case.name, refusal or ""]))
    assert (f"`{case.name}`" in OPERATORS_PAGE.read_text()) == bool(refusal), refusal


def test_page_lists_every_operator(driver):
    assert [name for name in driver.operators() if f"| {name} |" not in OPERATORS_PAGE.read_text()] == []
