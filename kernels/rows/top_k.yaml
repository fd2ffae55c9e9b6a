# y[r] = the indices of the largest values of x[r], in order.
version: 1
op: top_k
sources: [sort.tn]
batch: [x, y]
routes:
  - {kernel: sort_rows}
  - {before: [sort_runs], kernel: merge_last, tune: {LENGTH: 1024}}
  - {before: [sort_runs, merge_once], kernel: merge_last, as: {runs: others, K: L}, when: K > 32768, tune: {LENGTH: 32768}}
  - {before: [sort_runs, merge_once, merge_twice], kernel: merge_last, tune: {LENGTH: 1048576}}
