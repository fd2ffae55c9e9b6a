# y[r] = the indices of x[r], in the order of their values.
version: 1
op: argsort
sources: [sort.tn]
operands: [x, descending, y]
batch: [x, y]
routes:
  - {from: top_k.yaml, as: [{N: K}]}
