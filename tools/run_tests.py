"""Runs ctest, then counts the single tests inside its programs and lists those that were skipped."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

BUILD = Path(__file__).resolve().parent.parent / "build"
RESULTS = BUILD / "test-results"


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def reason(skip: ElementTree.Element) -> str:
    """The message's first line, after the file and line that GoogleTest puts before it."""
    return re.sub(r"\A.*:\d+\n", "", skip.get("message", "")).partition("\n")[0] or "no reason given"


def summarize() -> str:
    """The reason for each skip, then a line of totals, from the JUnit files that GoogleTest and pytest wrote."""
    cases = [case for path in sorted(RESULTS.glob("*.xml")) for case in ElementTree.parse(path).iter("testcase")]
    reasons = Counter(reason(skip) for case in cases for skip in case.findall("skipped"))
    totals = Counter(outcome(case) for case in cases)
    lines = [f"skipped {count}: {reason}" for reason, count in reasons.most_common()]
    lines.append(", ".join(f"{totals[name]} {name}" for name in ("passed", "failed", "skipped")))
    return "\n".join(lines) + "\n"


def main() -> int:
    shutil.rmtree(RESULTS, ignore_errors=True)
    RESULTS.mkdir(parents=True)
    environment = {**os.environ, "GTEST_OUTPUT": f"xml:{RESULTS}/"}
    command = ["ctest", "--test-dir", str(BUILD), "--output-on-failure", "--no-tests=error"]
    status = subprocess.run([*command, f"--parallel={os.cpu_count()}", *sys.argv[1:]], env=environment).returncode
    summary = summarize()
    (RESULTS / "summary.txt").write_text(summary)
    print(summary, end="")
    if status != 0:
        print("ctest failed; a program that crashed is missing from these counts", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
