# y = a / b, value by value.
version: 1
op: div
sources: [binary.tn]
batch: [a, b, y]
admits:
  - where: repeats_to(P, C, R, K), K <= LONGEST_PATCHED_ROW
routes:
  - {kernel: div_values}
