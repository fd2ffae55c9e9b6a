# y = binary(a + a_biases[ids], b + b_biases[ids]).
version: 1
op: gate_slots
sources: [slot_ops.tn]
routes:
  - {kernel: gate_slot_values}
