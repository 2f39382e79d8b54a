"""The build back end: scikit-build-core, with the compiler and the C++ libraries that ./dev installs."""

import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, prepare_metadata_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "prepare_metadata_for_build_wheel"]

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAIN_VARIABLES = ("PATH", "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CONDA_PREFIX")
INSTEAD = "  docs/building.md says how to build the package with plain CMake and libraries of your own"


def check_machine() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit(f"error: the wheel is built only on Linux, for x86-64\n{INSTEAD}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        sys.exit(f"error: {sys.executable} has no C headers\n  install them; on Debian and Ubuntu that is python3-dev")


def toolchain() -> dict[str, str]:
    """Installs the project's environment, and gives the variables that select its compiler."""
    print(
        f"tensorpass: installing its pinned compiler and libraries from conda-forge into {ROOT / '.pixi'}, with pixi,"
        " and then compiling for some minutes",
        flush=True,
    )
    # Python's variables are the installer's, for this interpreter alone.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(["bash", ROOT / "dev", "exec", "env", "-0"], env=environment, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"error: the compiler and the libraries could not be installed\n{INSTEAD}")
    variables = dict(entry.partition("=")[::2] for entry in os.fsdecode(done.stdout).split("\0"))
    return {name: variables[name] for name in TOOLCHAIN_VARIABLES}


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str | list[str]] | None = None,
    metadata_directory: str | None = None,
) -> str:
    check_machine()
    os.environ.update(toolchain())
    prefix = Path(os.environ["CONDA_PREFIX"])
    os.environ["CMAKE_PREFIX_PATH"] = str(prefix)
    os.environ["CMAKE_EXECUTABLE"] = str(prefix / "bin/cmake")
    os.environ["nanobind_ROOT"] = str(next(prefix.glob("lib/python3.*/site-packages/nanobind")))  # noqa: SIM112
    return str(build.build_wheel(wheel_directory, config_settings, metadata_directory))
