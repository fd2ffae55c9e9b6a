# y[t, n] = weights[t, n] * x[t] + sum over m of mixing[t, m, n] * residual[t, m].
version: 1
op: spread_streams
sources: [streams.tn]
routes:
  - {kernel: spread_values}
