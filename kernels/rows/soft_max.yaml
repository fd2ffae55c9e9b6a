# y = softmax(x * factor + mask), row by row.
version: 1
op: soft_max
sources: [soft_max.tn]
batch: [x, mask, y]
broadcast: [sink, slope]
routes:
  - {kernel: soft_max_rows}
