# y[t] = the doubly stochastic matrix that x[t] * factor + biases leads to.
version: 1
op: sinkhorn
sources: [sinkhorn.tn]
routes:
  - {kernel: balance_mixing}
