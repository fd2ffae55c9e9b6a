# y = x * factor + bias, kept between `least` and `most`.
version: 1
op: scale
sources: [arithmetic.tn]
batch: [x, y]
admits:
  - where: K >= 0
routes:
  - {kernel: scale_values}
