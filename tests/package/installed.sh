#!/usr/bin/env bash
# Uses Tenon as `cmake --install`, the tarball and the .deb give it, each moved to another prefix.
# usage: installed.sh BUILD MOCK_DRIVER_FOLDER
set -Eeuo pipefail
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR

build=$1
mock=$2
here=$(dirname "$(realpath "$0")")
source=$(dirname "$(dirname "$here")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TENON_CACHE_DIR=$work/cache
unset TENON_CACHE TENON_LIBRARY_DIR
cp -r "$here/engine" engine

lacks() {
  local status=0
  grep "$@" || status=$?
  ((status == 1))
}

check() {
  local prefix=$work/moved/$2
  mkdir -p moved
  mv "$1" "$prefix"
  local pc
  pc=$(dirname "$(find "$prefix" -name tenon.pc)")

  # No path leads back to the checkout or the first prefix, bar that of an NVRTC that the build downloaded.
  find "$prefix" -type f -exec strings {} + | sed '/libnvrtc\.so/d' > texts
  lacks -F -e "$source/" -e "$build/" -e "$work" texts
  readelf --dynamic "$prefix/bin/tenon" "$pc/../libtenon.so" > dynamic
  lacks -E 'PATH.*(\[|:)/|NEEDED.*(LLVM|MLIR|cuda|nvrtc|spdlog|fmt)' dynamic

  "$prefix/bin/tenon" run --op mul_mat --type w=q4_0 --set N=8,K=64,T=2 --check --device sim > /dev/null
  "$prefix/bin/tenon" lint "$prefix/share/doc/tenon/examples/contract_mismatch/fixed" > /dev/null
  test -f "$prefix/share/tenon/vscode/tenon.tmLanguage.json"

  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$pc pkg-config --cflags --libs 'tenon >= 0.1')
  gcc -std=c99 engine/product.c "${flags[@]}" -o product
  test "$(LD_LIBRARY_PATH=$pc/.. ./product)" = "321 654"

  CC=gcc CXX=g++ cmake -S engine -B "engine-$2" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" > /dev/null
  cmake --build "engine-$2"
  test "$("engine-$2/product")" = "321 654"
}

cmake --install "$build" --prefix "$work/first" > /dev/null
check first installed
for example in engine own_kernel; do
  CC=gcc CXX=g++ cmake -S "moved/installed/share/doc/tenon/examples/$example" -B "example-$example" -G Ninja \
    -DCMAKE_PREFIX_PATH="$work/moved/installed" > /dev/null
  cmake --build "example-$example"
done
example-own_kernel/tenon-example-own-kernel moved/installed/share/doc/tenon/examples/own_kernel/rms_norm.tn

cpack --config "$build/CPackConfig.cmake" -B packages > /dev/null
tar --extract --file packages/tenon-*.tar.gz
check tenon-*/ tarball
test -f moved/tarball/share/doc/tenon/notices/libz3-4 || test ! -f /usr/share/doc/libz3-4/copyright
[[ $(ldd moved/tarball/bin/tenon) == *moved/tarball/*/libz3.so* ]]
[[ $(ldd engine-tarball/product) == *moved/tarball/*/libyaml-cpp.so* ]]

dpkg-deb --extract packages/tenon_*.deb root
check root/usr deb
depends=$(dpkg-deb --field packages/tenon_*.deb Depends)
[[ $depends == *libz3* && $depends == *libyaml-cpp* && ! $depends =~ llvm|mlir|cuda ]]
test -z "$(find moved/deb -name 'lib*.so*' ! -name 'libtenon.*' ! -name libggml-tenon.so)"

# What the packaged program precompiles is all that the packaged library wants, and it then needs no NVRTC.
deployed() { LD_LIBRARY_PATH=$mock TENON_NVRTC=$work/missing engine-deb/plan 2>&1 || true; }
[[ $(deployed) == *"NVRTC was not found"* ]]
moved/deb/bin/tenon precompile --op mul_mat --type w=q4_0 --set N=64,K=256 --tokens 1-40 --arch sm_90 > /dev/null
test "$(deployed)" = "0 compilations"
