# y[t] = sum over u of weights[t, u] * (x[t, u] + biases[ids[t, u]]).
version: 1
op: sum_slots
sources: [slot_ops.tn]
routes:
  - {kernel: sum_slot_values}
