"""Prints a build's compile commands with an entry for each source of a unity build, to compile one alone."""

import json
import re
import sys
from pathlib import Path


def unfold(entry: dict[str, str]) -> list[dict[str, str]]:
    joined = Path(entry["file"])
    if joined.parent.name != "Unity":
        return [entry]
    sources = re.findall(r'^#include "(.*)"$', joined.read_text(), re.MULTILINE)
    return [entry | {"file": source, "command": entry["command"].replace(str(joined), source)} for source in sources]


if __name__ == "__main__":
    entries = json.loads(Path(sys.argv[1]).read_text())
    json.dump([each for entry in entries for each in unfold(entry)], sys.stdout)
