#!/usr/bin/env bash
# Checks the format, lint and types of all code, or of the C++ files named. Needs a finished build in build/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

sources() {
  git ls-files --cached --others --exclude-standard -- "$@"
}

status=0
check() {
  echo "== $1"
  "$@" || status=1
}

if (($#)); then
  files=("$@")
else
  mapfile -t files < <(sources '*.c' '*.cpp' '*.h' '*.hpp')
  mapfile -t typed < <(sources '*.py' ':!tests')
  check ruff format --check --quiet
  check ruff check --quiet
  check mypy --python-executable "$(command -v python)" "${typed[@]}"
fi
check clang-format --dry-run --Werror "${files[@]}"

# GCC searches the environment's headers unasked, so CMake leaves them out of the commands.
echo "== clang-tidy"
mkdir -p build/lint
python tools/unfold_unity.py build/compile_commands.json >build/lint/compile_commands.json
printf '%s\n' "${files[@]}" | sed -n '/\.c\(pp\)\?$/p' |
  xargs --no-run-if-empty -P "$(nproc)" -n 1 clang-tidy --quiet -p build/lint \
    --extra-arg=-isystem"$CONDA_PREFIX/include" --extra-arg=-Wno-unknown-warning-option \
    --extra-arg=-fno-caret-diagnostics || status=1
exit $status
