# Biases, norms and rope of q and k, and the rows of k and v into their caches.
version: 1
op: rope_and_store
sources: [rope_and_store.tn]
routes:
  - {kernel: prepare_heads}
