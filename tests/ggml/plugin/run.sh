#!/usr/bin/env bash
# The tests of `make test-llama`. PYTHON has the packages of scripts/requirements.txt.
# usage: tests/ggml/plugin/run.sh BUILD LLAMA_BUILD
set -euo pipefail

build=$(realpath "$1")
checks=$(dirname "$0")/../../../integrations/ggml/checks
PATH=$(realpath "$2")/bin:$PATH
export GGML_BACKEND_PATH=$build/libggml-tenon.so TENON_DEVICE=sim

"$build/bin/test-ggml-plugin" '[scheduler]'

# Catch2 exits with the count of the names that it lists.
mapfile -t names < <("$build/bin/test-ggml-plugin" '[driver]' --list-test-names-only || true)
((${#names[@]} > 0))
for name in "${names[@]}"; do
  TENON_DEVICE=cuda "$build/bin/test-ggml-plugin" --warn NoTests "$name"
done

"$PYTHON" "$checks/check_ops.py" test-backend-ops --sample 12 --jobs "$JOBS"
"$PYTHON" "$checks/check_families.py" qwen3moe deepseek2 gpt-oss bert --bytes 4 --jobs "$JOBS"
"$PYTHON" "$checks/check_families.py" llama qwen35 --invariant --bytes 4 --jobs "$JOBS"
TENON_DEVICE=sim,sim "$PYTHON" "$checks/check_families.py" gemma3 granitehybrid --devices Tenon0,Tenon1 --type iq3_s \
  --bytes 4 --jobs "$JOBS"
