#!/usr/bin/env bash
# as_checkout.sh DEPS ROOT BUILD COMMAND...: a compiler launcher for a copy of ROOT that FetchContent has put in DEPS.
# It names the same files by their paths in ROOT and BUILD, so that a compiler cache recognises them.
set -euo pipefail
deps=$1 root=$2 build=$3
shift 3

command=()
previous=
for argument; do
  if [[ $previous == -o || $previous == -MF ]]; then
    argument=$PWD/$argument
  else
    argument=${argument/"$deps/tensorpass-src"/"$root"}
    argument=${argument/"$deps/tensorpass-build"/"$build"}
  fi
  command+=("$argument")
  previous=$argument
done
cd "$build"
exec "${command[@]}"
