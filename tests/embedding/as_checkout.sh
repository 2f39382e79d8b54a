#!/usr/bin/env bash
# as_checkout.sh COPY COPY_BUILD ROOT BUILD COMMAND...: a compiler launcher for a copy of ROOT that is built in COPY_BUILD.
# It names the same files by their paths in ROOT and BUILD, so that a compiler cache recognises them.
set -euo pipefail
copy=$(realpath "$1") copy_build=$(realpath "$2") root=$3 build=$4
shift 4

command=()
previous=
for argument; do
  if [[ $previous == -o || $previous == -MF ]]; then
    argument=$PWD/$argument
  else
    argument=${argument//"$copy_build"/"$build"}
    argument=${argument//"$copy"/"$root"}
  fi
  command+=("$argument")
  previous=$argument
done
cd "$build"
exec "${command[@]}"
