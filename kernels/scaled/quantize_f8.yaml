# Activations as FP8 codes and scales. docs/fp8.md has its operands.
version: 1
op: quantize_f8
sources: [quantize_f8.tn]
routes:
  - {kernel: quantize_f8}
