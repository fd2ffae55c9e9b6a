# y = x, in the type of y.
version: 1
op: copy
sources: [copy.tn]
batch: [x, y]
admits:
  - where: K >= 0
routes:
  - {kernel: copy_turned, when: 'stride(x, 0) == 1, stride(x, 1) > 1, S >= 16, R >= 16'}
  - {kernel: copy_values}
  - {kernel: copy_blocks}
