#!/usr/bin/env bash
# Packs a finished build into a relocatable archive, for a machine that has only a GPU driver.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=${CONDA_PREFIX:?run this through ./dev bundle}
build=$root/build
archive=$root/out/tensorpass.tar.gz
programs=()
opened=(libvulkan.so.1) # loaded at run time, so ldd does not list them
onnxruntime=true
validation=false
viewer=false

usage() {
  cat <<'TEXT'
usage: ./dev bundle [OPTION...] [PROGRAM...]
Packs the named programs of the build's bin/ (default: all), their libraries, bench/ and examples/, and the headers
and CMake and pkg-config files with which another project builds against the library.
  --build DIR         the build to pack (default: build)
  --output FILE       the archive to write (default: out/tensorpass.tar.gz)
  --validation        add the Vulkan validation layer; source env.sh in the unpacked folder to use it
  --viewer            add the viewer's window, with GLFW, Dear ImGui and their libraries
  --no-onnxruntime    leave out ONNX Runtime, and so the cpu back end
TEXT
}

while (($#)); do
  case $1 in
    --build) build=${2:?--build needs a folder}; shift ;;
    --output) archive=${2:?--output needs a file}; shift ;;
    --validation) validation=true ;;
    --viewer) viewer=true ;;
    --no-onnxruntime) onnxruntime=false ;;
    -h | --help) usage; exit 0 ;;
    -*) usage >&2; exit 2 ;;
    *) programs+=("$1") ;;
  esac
  shift
done
if ((${#programs[@]})); then programs=("${programs[@]/#/$build/bin/}"); else programs=("$build"/bin/*); fi

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
bundle=$staging/tensorpass
mkdir -p "$bundle/bin" "$bundle/lib"

# add_built FILE FOLDER: copies something that the project built, and points it at the bundle's libraries.
add_built() {
  strip -o "$staging/stripped" "$1"
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$staging/stripped"
  mv "$staging/stripped" "$bundle/$2/${1##*/}"
}

# The environment's libraries already look beside themselves. Those that every host needs are made small.
add_library() {
  case $1 in
    "$prefix"/*/libstdc++* | "$prefix"/*/libgcc* | "$prefix"/*/libglslang* | "$prefix"/*/libSPIRV*)
      strip -o "$bundle/lib/${1##*/}" "$1"
      ;;
    "$prefix"/*) cp -L "$1" "$bundle/lib/" ;;
  esac
}

cmake --install "$build" --prefix "$bundle" --component library >/dev/null
add_built "$(realpath "$bundle/lib/libtensorpass.so")" lib

built=("$build/lib/libtensorpass.so")
if $viewer; then
  built+=("$build/lib/libtensorpass_viewer.so")
  add_built "${built[1]}" lib
  opened+=(libSDL3.so.0) # the SDL2 that Dear ImGui is linked to opens it
fi
if $onnxruntime; then opened+=(libonnxruntime.so.1); fi
if $validation; then
  opened+=(libVkLayer_khronos_validation.so)
  mkdir "$bundle/layers"
  sed 's|"library_path": "|&../lib/|' "$prefix/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json" \
    >"$bundle/layers/validation.json"
fi
opened=("${opened[@]/#/$prefix/lib/}")

for program in "${programs[@]}"; do add_built "$program" bin; done
{
  printf '%s\n' "${opened[@]}"
  ldd "${programs[@]}" "${built[@]}" "${opened[@]}" | sed -n 's|.* => \(/.*\) (0x.*|\1|p' | sed 's|/\./|/|g'
} | sort -u | while read -r library; do add_library "$library"; done

tar -C "$root" --exclude __pycache__ -c bench examples LICENSE | tar -C "$bundle" -x
cat >"$bundle/env.sh" <<'TEXT'
# Source this in bash to put the bundle's programs on PATH, and its validation layer in the Vulkan loader's sight.
TENSORPASS_BUNDLE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PATH=$TENSORPASS_BUNDLE/bin:$PATH VK_ADD_LAYER_PATH=$TENSORPASS_BUNDLE/layers
TEXT

mkdir -p "$(dirname "$archive")"
tar -C "$staging" -c tensorpass | gzip -2 >"$archive.partial"
mv "$archive.partial" "$archive"
du -h "$archive"
