#!/usr/bin/env bash
# Uses the package as pip installs it, from the wheel and from a git URL, each in a new environment. The repository is a
# copy of the tracked files as they are, and is gone by then.
# usage: installed.sh WHEEL CMAKE_ARGUMENT...
set -Eeuo pipefail
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR

wheel=$(realpath "$1")
shift
here=$(dirname "$(realpath "$0")")
source=$(dirname "$(dirname "$here")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TENON_CACHE_DIR=$work/cache PIP_DISABLE_PIP_VERSION_CHECK=1
unset TENON_LIBRARY_DIR TENON_NVRTC PYTHONPATH
cp "$here/conftest.py" "$here/test_calls.py" .

check() {
  local package
  package=$("$1/bin/python" -c 'import tenon; print(tenon.__path__[0])')
  # Nothing leads back to a checkout, or to a library that is not in the wheel or on every system.
  find "$package" -type f -exec strings {} + >texts
  ldd "$package/bin/tenon" "$package"/*.so | grep '=>' >libraries
  test -z "$(grep -F -e "$source/" -e "$work/pip" texts || true)"
  test -z "$(grep -vE "=> $package/|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so" libraries || true)"
  "$1/bin/python" -m pytest -q -p no:cacheprovider test_calls.py
  "$1/bin/tenon" compile --op rms_norm --arch sm_90 --emit cubin -o norm.cubin
  # The import is timed in the CPU's seconds, which a busy machine does not stretch.
  "$1/bin/python" -c 'import numpy, sys, time
start = time.thread_time()
import tenon
assert time.thread_time() - start < 0.2 and "torch" not in sys.modules'
}

(($(stat --format %s "$wheel") <= 40000000))
python3 -m venv from-wheel
from-wheel/bin/pip install --quiet "$wheel" pytest
check from-wheel

"$source/tests/package/copy_repository.sh" origin
python3 -m venv from-git
mkdir pip
# With the same relative paths as in the checkout, ccache has most of the objects.
TMPDIR=$work/pip CCACHE_BASEDIR=$work CMAKE_ARGS="-DCMAKE_CXX_COMPILER_LAUNCHER=ccache $*" SKBUILD_BUILD_DIR=build \
  from-git/bin/pip install --quiet "git+file://$work/origin" pytest
rm -rf origin pip
check from-git
