# y = function(a) combined with b, value by value.
version: 1
op: binary
sources: [formula_ops.tn]
batch: [a, b, y]
routes:
  - {kernel: binary_values}
