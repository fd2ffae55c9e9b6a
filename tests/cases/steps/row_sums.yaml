# A route of three launches in front of a route of one.
op: row_sums
sources: [row_sums.tn]
batch: [y]
broadcast: [x]
admits:
  - types: {E: [f32, f16]}
routes:
  - {before: [pad], kernel: sum_pieces, after: [sum_parts], when: T >= 2, tune: {THREADS: 64}}
  - {kernel: whole}
