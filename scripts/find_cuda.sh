#!/usr/bin/env bash
# Prints the prefix of an installed CUDA toolkit that has NVRTC 12.8 or newer, the first to know sm_120; else nothing.
set -euo pipefail

prefixes=("${CUDA_HOME:-}" "${CUDA_PATH:-}")
if nvcc=$(command -v nvcc); then
  prefixes+=("$(dirname "$(dirname "$(realpath "$nvcc")")")")
fi
prefixes+=(/usr/local/cuda)

for prefix in "${prefixes[@]}"; do
  [[ -n $prefix && -f $prefix/include/nvrtc.h ]] || continue
  # The header has no version, but the library's full name does: libnvrtc.so.12.8.93.
  for library in "$prefix"/lib{64,}/libnvrtc.so*; do
    [[ -f $library && $(realpath "$library") =~ \.so\.([0-9]+)(\.([0-9]+))?[.0-9]*$ ]] || continue
    if ((BASH_REMATCH[1] * 100 + ${BASH_REMATCH[3]:-0} >= 1208)); then
      echo "$prefix"
      exit 0
    fi
  done
done
