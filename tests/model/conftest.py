"""Fixtures: one driver for each worker, and the targets that work on this machine."""

import functools
import os
from pathlib import Path

import pytest
from harness import Driver, DriverError, Target


def pytest_addoption(parser):
    parser.addoption("--targets", help="run only on these, such as cuda,vulkan; one that does not work then fails")
    parser.addoption("--tiling", type=int, default=0, help="the index of the tiling that each kernel takes")
    parser.addoption("--seeds", type=int, help="how many random graphs each target runs")


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Target) else None


def pytest_collection_modifyitems(config, items):
    if wanted := config.getoption("--targets"):
        targets = [getattr(item, "callspec", None) and item.callspec.params.get("target") for item in items]
        items[:] = [item for item, each in zip(items, targets, strict=True) if each and each.name in wanted.split(",")]


@pytest.fixture(scope="session")
def driver():
    driver = Driver()
    yield driver
    driver.close()


@functools.cache
def probe(driver, target):
    try:
        return driver.probe(target)
    except DriverError as error:
        return error


@pytest.fixture(autouse=True)
def on_hardware(request, driver):
    """Whether the test's target is a real GPU. Skips the test if the target does not work here."""
    target = request.node.callspec.params.get("target") if hasattr(request.node, "callspec") else None
    if target is None or target.runner in ("interpreter", "rewritten"):
        return False
    answer = probe(driver, target)
    if isinstance(answer, DriverError):
        (pytest.fail if request.config.getoption("--targets") else pytest.skip)(f"{target.runner}: {answer}")
    return answer == "hardware"


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TENSORPASS_TEST_DATA"):
        pytest.skip("TENSORPASS_TEST_DATA is not set")
    return Path(os.environ["TENSORPASS_TEST_DATA"]).resolve()
