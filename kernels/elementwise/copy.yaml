# y = x, in the type of y.
version: 1
op: copy
sources: [unary.tn]
batch: [x, y]
admits:
  - where: K <= LONGEST_PATCHED_ROW
routes:
  - {kernel: copy_values}
