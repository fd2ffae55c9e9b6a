# total = a + b, and y = rms_norm(total).
version: 1
op: add_rms_norm
sources: [norms.tn]
batch: [a, b, total, y]
admits:
  - where: C == K || C == 0, I == K || I == 0
routes:
  - {kernel: add_and_norm_rows}
