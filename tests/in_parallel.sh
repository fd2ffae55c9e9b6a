#!/usr/bin/env bash
# Runs each case of some Catch2 programs in a process of its own, on all cores, and prints what each took. A GPU test spends
# most of its time in NVRTC, so many can share one GPU. The exit status is 77 without a GPU.
# usage: tests/in_parallel.sh PROGRAM...
set -uo pipefail

run_case() {
  local output start=$SECONDS
  # Catch2 reads these characters as the syntax of a filter.
  output=$("$1" "$(printf %s "$2" | sed 's/[][,*~\\"]/\\&/g')" --warn NoTests 2>&1)
  case $? in
    0) echo "passed $((SECONDS - start)) s: $2" ;;
    77) echo "skipped: $2" ;;
    *) printf 'FAILED: %s\n%s\n' "$2" "$output" ;;
  esac
}
export -f run_case

results=$(mktemp)
trap 'rm -f "$results"' EXIT
programs=("$@")
run_cases() {
  for program in "${programs[@]}"; do
    "$program" "$1" --list-test-names-only | while read -r name; do printf '%s\0%s\0' "$program" "$name"; done
  done | xargs -0 -r -n 2 -P "$2" bash -c 'run_case "$@"' run_case | tee -a "$results"
}
run_cases '~[alone]' "$(nproc)"
# These read the free memory of the whole GPU.
run_cases '[alone]' 1

if grep -q '^FAILED' "$results" || [[ ! -s $results ]]; then exit 1; fi
if grep -q '^skipped' "$results"; then exit 77; fi
