#!/usr/bin/env bash
# Checks what libtenon.so exports and needs, and its size.
# usage: library.sh LIBRARY HEADER LLVM_BIN
set -euo pipefail
library=$1 header=$2 llvm=$3

diff <(grep -oE '\btenon_[a-z_]+\(' "$header" | tr -d '(' | sort -u) \
  <("$llvm/llvm-nm" --dynamic --defined-only --format=just-symbols "$library" | sort)

needed=$("$llvm/llvm-readelf" --dynamic "$library" | grep NEEDED)
if grep -vE '\[(libyaml-cpp|libstdc\+\+|libgcc_s|libm|libc|libdl|libpthread|librt|ld-linux[^.]*)\.so' <<<"$needed"; then
  echo "The library needs more than yaml-cpp and the C and C++ runtimes."
  exit 1
fi

bytes=$(stat --dereference --format %s "$library")
echo "$bytes bytes"
((bytes <= 20000000))
