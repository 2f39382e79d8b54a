#!/usr/bin/env bash
# Checks the format, lint and types of the Python code. Exits with 77 if the tools are missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
if ! command -v ruff >/dev/null || ! command -v mypy >/dev/null; then
  echo "ruff and mypy are not on PATH"
  exit 77
fi

mapfile -t typed < <(git ls-files --cached --others --exclude-standard -- '*.py' ':!tests')
status=0
ruff format --check --quiet || status=1
ruff check --quiet || status=1
mypy --python-executable "$(command -v python)" "${typed[@]}" || status=1
exit $status
