# Packed weights back into their stored bytes. docs/ops.md describes the layout.
version: 1
op: unpack
sources: [unpack.tn]
batch: [tiles, w]
admits:
  - where: multiple_of(K, P.BLOCK)
routes:
  - {kernel: unpack}
