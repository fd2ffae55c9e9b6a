# y[t, s] = mask[t, s] + sum over h of weights[t, h] * max(q[t, h] · k[s], 0).
version: 1
op: index_scores
sources: [index_scores.tn]
batch: [q, k, weights, mask, y]
routes:
  - {kernel: score_keys}
