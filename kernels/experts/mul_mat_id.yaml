# y[t, u, n] = sum over k of w[ids[t, u], n, k] * x[t, k]. docs/experts.md has its operands and its kernels.
version: 1
op: mul_mat_id
sources: [mul_mat_id.tn, id_general.tn, id_stored.tn, id_decode.tn, id_sort.tn, id_grouped.tn]
admits:
  - types: {W: [formats, packed]}
    where: multiple_of(K, W.BLOCK), slot_rows(U_OR_1, U)
routes:
  - {before: [count_experts_slots, list_groups], kernel: mul_mat_id_stored, when: T * U > 4 * E}
  - {kernel: mul_mat_id_general}

  # Packed weights.
  - {kernel: mul_mat_id_decode, when: T * U <= 2 * E}
  - {before: &sort [count_and_stage, list_groups], kernel: mul_mat_id_grouped, when: "suits_group(MEMBERS, T * U, E), suits_turns(TURNS, E, K)"}
  - {before: *sort, kernel: mul_mat_id_grouped, tune: {TEAMS: 1}}
  - {kernel: mul_mat_id_packed_general}

  # Decoding splits K by the number of slots, so batch invariance does without it.
  - {kernel: mul_mat_id_general, invariant: true}
  - {before: *sort, kernel: mul_mat_id_grouped, tune: {MEMBERS: 48, TURNS: 1}, invariant: true}
  - {kernel: mul_mat_id_packed_general, invariant: true}
