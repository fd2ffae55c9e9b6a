op: product
sources: [products.tn]
admits:
  - where: multiple_of(K, W.BLOCK)
routes:
  - {kernel: per_output, when: T <= 4}
  - {kernel: per_row}
