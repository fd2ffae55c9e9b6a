# A layer of experts: the router, the chosen experts and the shared one, added to y. docs/experts.md has its operands.
version: 1
op: sparse_moe
sources: [sparse_moe.tn, moe_shared.tn, moe_routed.tn, moe_grouped.tn, moe_steps.tn, finish.tn]
operands: [router, gate, up, down, shared_router, shared_gate, shared_up, shared_down, x, ids, y, adds]
admits:
  # The upper bounds keep the workspace's size within 63 bits, and each grid within its limits.
  - where: >-
      ZERO_OR_1 <= 1, U <= E, range(E, 1, 1 << 16), U <= 1 << 10, T <= 1 << 24, H <= 1 << 23, I <= 1 << 23, J <= 1 << 23
routes:
  - before: &first [logits_and_shared_swiglu, choose_and_shared_down]
    kernel: routed_swiglu
    after: routed_down_and_add
    when: T > 4, 2 * T * U <= 5 * E
    tune: {TOKENS: 8, WARPS: 6}
  - {before: *first, kernel: routed_swiglu, after: routed_down_and_add, when: "range(T, 3, 4)", tune: {TOKENS: 4}}
  - {before: *first, kernel: routed_swiglu, after: routed_down_and_add, when: T == 1, tune: {TOKENS: 1}}
  # Also for more tokens, on GPUs whose shared memory has room for only two.
  - {before: *first, kernel: routed_swiglu, after: routed_down_and_add, when: 2 * T * U <= 5 * E, tune: {TOKENS: 2}}
  - before: &sorted
      - many_logits
      - choose_experts
      - &gates {call: mul_mat.yaml, as: {w: shared_gate, W: S, N: J, K: H, y: shared_gates}}
      - &ups {call: mul_mat.yaml, as: {w: shared_up, W: S, N: J, K: H, y: shared_ups}}
      - &inner {kernel: finish_swiglu, as: {gates: shared_gates, ups: shared_ups, N: J, y: shared_inner}}
      - &part {call: mul_mat.yaml, as: {w: shared_down, W: S, N: H, K: J, x: shared_inner, y: shared_part}}
      - count_and_stage_tokens
      - list_groups
    kernel: grouped_swiglu
    after: &down
      - stage_slots
      - {kernel: mul_mat_id_grouped, as: {w: down, W: D, N: H, K: I, R: SLOTS, y: parts, Y: PARTS}}
      - add_experts
    when: "suits_group(MEMBERS, T * U, E), suits_turns(8, E, I)"
    tune: {TURNS: 8}
  - {before: *sorted, kernel: grouped_swiglu, after: *down, when: "suits_group(MEMBERS, T * U, E)", tune: {TURNS: 1}}
  - {before: *sorted, kernel: grouped_swiglu, after: *down, tune: {TEAMS: 1}}
  - before: &composed
      - router_logits
      - choose_experts
      - *gates
      - *ups
      - *inner
      - *part
      - copy_rows
      - {call: mul_mat_id.yaml, as: {w: gate, W: G, N: I, K: H, U_OR_1: 1, x: rows, y: gates}}
      - {call: mul_mat_id.yaml, as: {w: up, W: G, N: I, K: H, U_OR_1: 1, x: rows, y: ups}}
      - slot_swiglu
      - {call: mul_mat_id.yaml, as: {w: down, W: D, N: H, K: I, U_OR_1: U, x: inner, y: parts}}
    kernel: add_experts
  - {before: *composed, kernel: add_experts, invariant: true}
