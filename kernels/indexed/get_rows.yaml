# y[r] = w[ids[r]], decoded.
version: 1
op: get_rows
sources: [by_ids.tn]
batch: [w, ids, y]
admits:
  - where: multiple_of(K, W.BLOCK)
routes:
  - {kernel: gather_rows}
