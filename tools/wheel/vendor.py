"""Puts the built code in a package's folder, with all the libraries that it needs and the C library does not give.

The libraries are renamed, so that none is mistaken for one that the process already has. The C++ runtime's symbols are
renamed too: NumPy and PyTorch load the system's, which may be older, and parts of two runtimes must not be mixed.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

SYSTEM = re.compile(r"(lib(c|m|dl|pthread|rt|gcc_s)\.so|ld-linux)")
CXX_RUNTIME = "libstdc++.so.6"
# These are opened by name at run time, and have C interfaces that later versions keep.
OPENED = ("libonnxruntime.so.1", "libvulkan.so.1", "libtensorpass_viewer.so")
# Dear ImGui is linked to them for back ends that the viewer never calls.
UNCALLED = ("libGL.so.1", "libSDL2-2.0.so.0")
# Where pip puts NVRTC, from the package's lib folder.
NVRTC_FOLDERS = ("../../nvidia/cu13/lib", "../../nvidia/cuda_nvrtc/lib")
COMPILED_IN = "cli11 eigen glm indicators nanobind nlohmann_json tomlplusplus vulkan-memory-allocator xxhash"


def private_name(library: str) -> str:
    return library if library in OPENED else library.replace(".so", "-tensorpass.so", 1)


class Vendor:
    def __init__(self, prefix: Path, build: Path, package: Path) -> None:
        self.prefix, self.build, self.package = prefix, build, package
        self.libraries: set[str] = set()
        self.renames = {symbol: f"tensorpass{symbol}" for symbol in self.symbols(CXX_RUNTIME)}

    def tool(self, name: str, *arguments: str | Path) -> str:
        return subprocess.check_output([self.prefix / "bin" / name, *arguments], text=True)

    def find(self, library: str) -> Path:
        built = self.build / "lib" / library
        return built if built.exists() else self.prefix / "lib" / library

    def symbols(self, library: str) -> Iterator[str]:
        """Those that it defines, without the names of its versions."""
        for line in self.tool("nm", "--dynamic", "--defined-only", self.find(library)).splitlines():
            _, kind, symbol = line.split()
            if kind != "A":
                yield symbol.partition("@")[0]

    def add_library(self, library: str) -> None:
        if library not in self.libraries:
            self.libraries.add(library)
            folders = [".", *NVRTC_FOLDERS] if library.startswith("libtensorpass.") else ["."]
            self.add(self.find(library), f"lib/{private_name(library)}", folders, soname=private_name(library))

    def add(self, source: Path, name: str, search: list[str], soname: str = "") -> None:
        """`search` is where it finds its libraries, from its own folder."""
        copy = self.package / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        self.tool("strip", "-o", copy, source)
        needed = [each for each in self.tool("patchelf", "--print-needed", copy).split() if not SYSTEM.match(each)]
        renames = dict(self.renames)
        changes = ["--set-rpath", ":".join(f"$ORIGIN/{folder}" for folder in search)]
        changes += ["--set-soname", soname] if soname else []
        for library in needed:
            if library in UNCALLED:
                renames |= dict.fromkeys(self.symbols(library), "abort")
                changes += ["--remove-needed", library]
            else:
                self.add_library(library)
                changes += ["--replace-needed", library, private_name(library)]
        with tempfile.NamedTemporaryFile("w") as table:
            print(*(f"{old} {new}" for old, new in renames.items()), sep="\n", file=table, flush=True)
            self.tool("patchelf", "--rename-dynamic-symbols", table.name, copy)
        self.tool("patchelf", *changes, copy)

    def add_licences(self) -> None:
        files = {f"lib/{library}" for library in self.libraries}
        for path in (self.prefix / "conda-meta").glob("*.json"):
            record = json.loads(path.read_bytes())
            if record["name"] in COMPILED_IN.split() or files.intersection(record["files"]):
                texts = Path(record["extracted_package_dir"], "info/licenses")
                folder = self.package / "licenses" / record["name"]
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "NOTICE").write_text(f"{record['name']} {record['version']}: {record['license']}\n")
                if texts.is_dir():
                    shutil.copytree(texts, folder, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the environment that it was built in")
    parser.add_argument("build", type=Path, help="the build's folder")
    parser.add_argument("package", type=Path, help="the folder to fill")
    vendor = Vendor(**vars(parser.parse_args()))
    module = next(vendor.build.glob("python/tensorpass/_native.*.so"))
    vendor.add(module, module.name, ["lib"])
    vendor.add(vendor.build / "bin/tensorpass", "bin/tensorpass", ["../lib"])
    for library in OPENED:
        if vendor.find(library).exists():  # the viewer may have been left out
            vendor.add_library(library)
    vendor.add_licences()


if __name__ == "__main__":
    main()
