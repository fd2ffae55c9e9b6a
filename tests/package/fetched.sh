#!/usr/bin/env bash
# Builds another project, with GCC in debug mode, that fetches Tenon from a git URL. It then runs with all of Tenon's
# sources, its build and the path to that build's NVRTC gone. The repository is a copy of the tracked files as they are.
# usage: fetched.sh CUDA_ROOT MOCK_DRIVER_FOLDER CMAKE_ARGUMENT...
set -euo pipefail
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR

cuda=$1
mock=$2
shift 2
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TENON_CACHE_DIR=$work/cache
unset TENON_LIBRARY_DIR TENON_NVRTC
ln -s "$cuda" cuda

"$here/copy_repository.sh" origin

# With the same relative paths as in the checkout, ccache has most of the objects.
export CCACHE_BASEDIR=$work/build/_deps/tenon-src
CC=gcc CXX=g++ cmake -S "$here/engine" -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug \
  -DENGINE_TENON_URL="file://$work/origin" -DTENON_BUILD_DIR="$CCACHE_BASEDIR/build" -DTENON_CUDA_ROOT="$work/cuda" "$@"
cmake --build build
test "$(build/product)" = "321 654"

cmake --install build --prefix "$work/engine"
rm -rf origin build cuda
test "$(engine/bin/product)" = "321 654"
[[ $(CUDA_HOME=$cuda LD_LIBRARY_PATH=$mock engine/bin/plan) == [1-9]*" compilations" ]]
