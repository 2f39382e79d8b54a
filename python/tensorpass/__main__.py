"""The tensorpass command: hands the process over to the program that comes with the package."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> None:
    program = str(Path(__file__).parent / "bin" / "tensorpass")
    if sys.platform == "win32":
        sys.exit(subprocess.call([program, *sys.argv[1:]]))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
