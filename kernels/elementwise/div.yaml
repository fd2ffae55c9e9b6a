# y = a / b, value by value.
version: 1
op: div
sources: [arithmetic.tn]
batch: [a, b, y]
admits:
  - where: repeats_to(P, C, R, K)
routes:
  - {kernel: div_values}
