# y[ids[r]] = x[r].
version: 1
op: set_rows
sources: [by_ids.tn]
batch: [x, ids, y]
admits:
  - where: range(I, 1, 2)
routes:
  - {kernel: scatter_rows}
  - {kernel: scatter_blocks}
