# The selective scan of Mamba, with a rate for each head or for each value of its rows.
version: 1
op: selective_scan
sources: [selective_scan.tn, selective_chunks.tn]
routes:
  - {before: [mix_selective_chunks], kernel: scan_selective_chunks, when: "T >= 64, P >= 16"}
  - {kernel: step_selective_scan, when: P < 8, tune: {ACROSS: 1}}
  - {kernel: step_selective_scan, tune: {ACROSS: 0}}
