# y = softmax(q · k * factor + mask) · v, for heads in groups that share k and v.
version: 1
op: attention
sources: [attention.tn, attention_decode.tn, attention_general.tn, merge_parts.tn, widen_cache.tn]
batch: [q, mask, y]
broadcast: [k, v, rows]
routes:
  # The most blocks that find a multiprocessor each. Large clusters do not fill a GPU to the last one.
  - kernel: attend_in_cluster
    when:
      - 'T <= 16, Q <= 16, (R > 0 ? R : S) <= (T == 1 ? 2048 : min(2048, 768 * BLOCKS))'
      - 'BLOCKS == 1 && T == 1 || 8 * BLOCKS * T * G * ceil_div(Q, 8) <= (BLOCKS > 2 ? 7 : 8) * multiprocessors / max(1, slices)'
  - kernel: attend_decode
    after: [&merge {kernel: merge_parts, as: {DV: 'transposed == 1 ? A : B'}}]
    when: T == 1, Q <= 16
  - before: [&summarize {kernel: summarize_mask, as: {LENGTH: 'R > 0 ? R : S'}}]
    kernel: attend_whole
    when: [&fills_the_gpu 'T > 16, 3 * G * ceil_div(T * Q, D > 256 ? 64 : 128) >= 2 * multiprocessors / max(1, slices)',
           'causal == 0, P == 0']
    tune: {KEYS: 192}  # such long steps would waste more at a diagonal, and leave no registers for a mask
  - {before: [*summarize], kernel: attend_whole, when: *fills_the_gpu}
  - {before: [*summarize], kernel: attend_parts, after: [*merge], when: T <= 16}
  - {before: [*summarize], kernel: attend_parts, after: [*merge], when: T > 16, tune: {WARPS: 1}}

  # Caches that the tensor cores cannot take as they are.
  - {kernel: attend_decode, after: [*merge], when: 'T <= 16, Q <= 16'}
  - before: &widen
      - {kernel: widen_cache, as: {cache: k, wide: wide_k, C: K, ROWS_IN: S, COLUMNS_IN: D}}
      - {kernel: widen_cache, as: {cache: v, wide: wide_v, C: V, ROWS_IN: A, COLUMNS_IN: B}}
      - *summarize
    kernel: attend_whole
    as: &wide {k: wide_k, v: wide_v}
    after: [attend_again]
    when: *fills_the_gpu
  - {before: *widen, kernel: attend_parts, as: *wide, after: [*merge, attend_again], tune: {WARPS: 1}}
  - {kernel: attend_general}

  # These split the keys alike, however many there are.
  - {before: [*summarize], kernel: attend_parts, after: [*merge], invariant: true}
  - {kernel: attend_decode, after: [*merge], when: Q <= 16, invariant: true}
  - {before: *widen, kernel: attend_parts, as: *wide, after: [*merge, attend_again], tune: {WARPS: 1}, invariant: true}
  - {kernel: attend_general, invariant: true}
