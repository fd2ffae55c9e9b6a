# y[t] = factor * sum over n of weights[t, n] * x[t, n].
version: 1
op: join_streams
sources: [streams.tn]
routes:
  - {kernel: join_values}
