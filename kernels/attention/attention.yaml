# y = softmax(q · k * factor + mask) · v, for heads in groups that share k and v.
version: 1
op: attention
sources: [attention_op.tn, attention.tn]
batch: [q, k, v, mask, y]
admits:
  - where: >-
      attention_fits(q, k, v, mask, G, Q, S), values_lie(A, B, S, D, transposed), D == 64 || D == 128, P >= T,
      aligned(y, 8)
routes:
  - {kernel: attend_parts, after: [merge_parts]}
  - {kernel: attend_whole}
