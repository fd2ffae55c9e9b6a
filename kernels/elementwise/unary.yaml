# y = function(x), value by value.
version: 1
op: unary
sources: [formula_ops.tn]
batch: [x, y]
routes:
  - {kernel: unary_values}
