# The gated delta rule, with a gate for each head or for each of its keys' values.
version: 1
op: delta_rule
sources: [delta_rule.tn, delta_chunks.tn]
routes:
  - {before: [mix_delta_chunks], kernel: scan_delta_chunks, when: T >= 64}
  - {kernel: step_delta_rule}
