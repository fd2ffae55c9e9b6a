# y = x, in the type of y.
version: 1
op: copy
sources: [unary.tn]
batch: [x, y]
admits:
  - where: K >= 0
routes:
  - {kernel: copy_values}
  - {kernel: copy_blocks}
