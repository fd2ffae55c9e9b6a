# The ids and weights of each token's experts, from a router's logits.
version: 1
op: choose_experts
sources: [choose_experts.tn]
routes:
  - {kernel: choose_in_warp}
