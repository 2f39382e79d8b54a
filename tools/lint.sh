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
  whole=false
  files=("$@")
else
  whole=true
  mapfile -t files < <(sources '*.c' '*.cpp' '*.h' '*.hpp')
  check tools/lint_python.sh
fi
check clang-format --dry-run --Werror "${files[@]}"

# What a unity build has joined is linted joined, which reads the standard headers far fewer times. The largest go first.
translation_units() {
  local joined=()
  $whole && mapfile -t joined < <(sed -n 's|^ *"file": "\(.*/Unity/.*\)",\?$|\1|p' build/compile_commands.json |
    xargs -d '\n' --no-run-if-empty ls -S)
  ((${#joined[@]} == 0)) || printf '%s\n' "${joined[@]}"
  printf '%s\n' "${files[@]}" | sed -n '/\.c\(pp\)\?$/p' |
    grep -vxFf <(sed -n 's/^#include "\(.*\)"$/\1/p' /dev/null "${joined[@]}" | xargs -d '\n' -r realpath --relative-to=.) || true
}

# GCC searches the environment's headers unasked, so CMake leaves them out of the commands.
echo "== clang-tidy"
translation_units | xargs -d '\n' --no-run-if-empty -P "$(nproc)" -n 1 clang-tidy --quiet -p build --config-file=.clang-tidy \
  --extra-arg=-isystem"$CONDA_PREFIX/include" --extra-arg=-Wno-unknown-warning-option \
  --extra-arg=-fno-caret-diagnostics || status=1
exit $status
