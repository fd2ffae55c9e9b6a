# y[b, u, c] = function(biases[c] + sum over i of taps[c, i] * sample[b, u + i, c]).
version: 1
op: short_conv
sources: [short_conv.tn]
routes:
  - {kernel: convolve_channels}
