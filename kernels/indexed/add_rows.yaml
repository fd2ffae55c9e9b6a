# y[t, u] = x[t, u] + table[ids[t, u]].
version: 1
op: add_rows
sources: [add_rows.tn]
routes:
  - {kernel: add_named_rows}
