# Attention for sequences of different lengths, whose keys and values lie in pages.
version: 1
op: paged_attention
sources: [paged_attention.tn, paged_general.tn, merge_parts.tn]
routes:
  - {kernel: attend_token_parts, after: [merge_parts], types: &halves {C: halves}, when: T <= 16}
  - {kernel: attend_token_parts, after: [merge_parts], types: *halves, when: T <= 2 * B, tune: {WARPS: 1}}
  - {kernel: attend_pages_decode, after: [merge_parts], when: T <= 16}
  - {kernel: attend_pages_decode, after: [merge_parts], when: T <= 2 * B, tune: {WARPS: 1}}
  - {before: [clear_results], kernel: attend_sequences, after: [attend_pages_again], when: T > 16}
  - {before: [clear_results], kernel: attend_sequences, types: {C: [halves, byte_floats]}, when: T > 16}
  - {kernel: attend_token_parts, after: [merge_parts], types: {C: byte_floats}, tune: {WARPS: 1}}
  - {kernel: attend_token_parts, after: [merge_parts], types: *halves, when: arch != 90, tune: {WARPS: 1}}
  - {kernel: attend_pages_decode, after: [merge_parts], tune: {WARPS: 1}}
  - {before: [clear_results], kernel: attend_sequences, after: [attend_pages_again]}
  - {kernel: attend_pages_general}
