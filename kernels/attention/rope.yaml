# Rotary position embedding.
version: 1
op: rope
sources: [rope.tn]
batch: [x, y]
admits:
  - where: rope_fits(H, D, P, F, mode)
routes:
  - {kernel: rotate_heads}
