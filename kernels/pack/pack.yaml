# Stored weights into the order that the fastest kernels want. docs/ops.md describes the layout.
version: 1
op: pack
sources: [pack.tn]
batch: [w, tiles]
admits:
  - where: multiple_of(K, P.BLOCK)
routes:
  - {kernel: pack}
