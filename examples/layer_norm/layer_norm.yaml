op: layer_norm
sources: [layer_norm.tn]
routes:
  - {kernel: by_packets, when: K <= 512, tune: {THREADS: 32}}
  - {kernel: by_packets}
  - {kernel: by_values}
