# y = mask at the chosen cells, and minus infinity elsewhere.
version: 1
op: keep_chosen
sources: [keep_chosen.tn]
operands: [mask, picks, scores, blocks, extras, y]
batch: [mask, picks, scores, extras, y]
routes:
  - {before: [close_all], kernel: open_chosen}
