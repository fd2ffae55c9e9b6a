# Rotary position embedding.
version: 1
op: rope
sources: [rope.tn]
batch: [x, y]
admits:
  - where: rope_fits(D, P, F, A, mode)
routes:
  - {kernel: rotate_heads}
