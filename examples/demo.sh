#!/usr/bin/env bash
# Runs a quantized product, on the GPU if there is one, and shows a refusal.
set -euo pipefail
cd "$(dirname "$0")/.."
tenon=${TENON:-build/bin/tenon}

show() {
  echo
  echo "\$ tenon $*"
  "$tenon" "$@"
}

show run --op mul_mat --type w=q4_0,x=f16 --set N=1536,K=1024,T=8 --check

status=0
show run examples/contract_mismatch/row_sums.tn --set N=8,K=92 2>&1 || status=$?
if [ "$status" -ne 3 ]; then
  echo "expected a refusal (exit status 3), and got $status" >&2
  exit 1
fi
