# y = the mean or the largest of each window of x.
version: 1
op: pool
sources: [pool.tn]
batch: [x, y]
routes:
  - {kernel: pool_windows}
