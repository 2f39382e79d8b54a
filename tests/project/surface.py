"""Lists what programs may rely on. At each release, its output replaces released.txt.

A line is a name and its parts. Later releases may add lines, and parts at a line's end; parts that start with "-" are
options or keywords, whose order does not matter.
"""

import ast
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("TENSORPASS_PROGRAM", ROOT / "build/bin/tensorpass")


def c_api():
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "include/tensorpass/tensorpass.h").read_text(), flags=re.S)
    header = " ".join(re.sub(r"^#.*", "", header, flags=re.M).split())
    for found in re.finditer(r"(?:TP_API|typedef) [^;{(]*(?:\b|\(\*)(tp_\w+)\)?\([^;]*", header):
        yield f"c {found[1]}", [found[0].removeprefix("TP_API ")]
    for name, fields in re.findall(r"struct (tp_\w+) \{(.*?)\}", header):
        yield f"c struct {name}", [field.strip() for field in fields.split(";")[:-1]]
    for name, value in re.findall(r"\b(TP_[A-Z0-9_]+) = ([^,}]+)", header):
        yield f"c {name}", [value.strip()]


def cpp_api():
    header = re.sub(r"//.*", "", (ROOT / "include/tensorpass/tensorpass.hpp").read_text())
    yield "c++ tp", [f"-{name}" for name in re.findall(r"^using (\w+)", header, re.M)]
    for name, body in re.findall(r"^class (?:\[\[\w+\]\] )?(\w+)[^\n]*\n(.*?)^(?: private:|\};)", header, re.M | re.S):
        methods = re.findall(r"^  (?:\S[^(\n]* )([a-z_]+)\(", body, re.M)
        if name != "Handle":
            yield f"c++ tp::{name}", [f"-{method}" for method in dict.fromkeys(methods)]


def command_line():
    def help_of(*command):
        return subprocess.run([PROGRAM, *command, "--help"], check=True, capture_output=True, text=True).stdout

    for command in re.findall(r"^  ([a-z]+) ", help_of().partition("SUBCOMMANDS")[2], re.M):
        names = re.findall(r"^ {2,11}(-[^ ,]+(?:, +-[^ ,]+)*)", help_of(command), re.M)
        yield f"tensorpass {command}", re.findall(r"-[-\w]+", " ".join(names))


def python_members(name, node):
    if isinstance(node, ast.FunctionDef):
        arguments = node.args
        yield name, [each.arg for each in arguments.args] + [f"-{each.arg}" for each in arguments.kwonlyargs]
        return
    fields = [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
    yield name, [each for each in fields if not each.startswith("_")]
    for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
        is_made_by_users = method.name == "__init__" and node.name != "Pass"
        if is_made_by_users or not method.name.startswith("_"):
            yield from python_members(f"{name}.{method.name}", method)


def python_api():
    for package in ("tensorpass", "tensorpass.training"):
        folder = ROOT / "python" / package.replace(".", "/")
        public = re.findall(r'"(\w+)"', (folder / "__init__.py").read_text().partition("__all__")[2])
        for file in sorted(folder.glob("*.py")):
            for node in ast.parse(file.read_text()).body:
                if getattr(node, "name", "") in public:
                    yield from python_members(f"python {package}.{node.name}", node)


def current():
    return dict(entry for part in (c_api, cpp_api, command_line, python_api) for entry in part())


if __name__ == "__main__":
    for name, parts in current().items():
        print(name, *parts, sep=" | ")
