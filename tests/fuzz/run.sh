#!/usr/bin/env bash
# Seeds one fuzzer's corpus and runs it. The corpus, and any input that fails, stay under BUILD/fuzz/.
# usage: tests/fuzz/run.sh BUILD source|data SECONDS
set -euo pipefail

build=$1 target=$2 seconds=$3
root=$(dirname "$0")/../..
corpus=$build/fuzz/$target
mkdir -p "$corpus"

if [[ $target == data ]]; then
  "$build/bin/fuzz-data-seeds" "$corpus"
else
  # The fuzzer reads one file, so a `use` would end most seeds at their first line.
  find "$root"/{motifs,kernels,examples,tests} -name '*.tn' | while read -r file; do
    sed '/^use /d' "$file" >"$corpus/$(basename "$file")"
  done
fi

"$build/bin/fuzz-$target" "$corpus" -max_total_time="$seconds" -max_len=4096 -timeout=10 -print_final_stats=1 \
  -artifact_prefix="$corpus-"
