// What a sweep of an op varies, and how the op's weights follow from its options.
#pragma once

#include "tools/cli/request/job.h"

namespace tenon::cli {

using MatrixShape = std::pair<int64_t, int64_t>;  // rows, and their length

struct SweepForm {
  // The dimension of `--vary`, or else the op's tokens. Fails if the op lacks it.
  SweepForm(Job& job, const Options& options);

  // Those of a request with this value of the varied dimension.
  Values dimensionsAt(const MatrixShape& shape, int64_t value) const;
  // `options`, with `format` for each of `typed`.
  Options withFormat(Options options, const std::string& format) const;

  std::string varied;
  // The weights, by index, if they stay the same while that varies. They are then made once.
  std::vector<size_t> held;
  // The last two dimensions of the first of those, which `--shapes` gives. Without them, `--set` gives all sizes.
  std::optional<std::array<std::string, 2>> matrix;
  // Whether the rows of a weight are those of several outputs, as in [NQ + NK, K].
  bool isSplit = false;
  // The operands whose type `--formats` gives: the first weights or the first input, and other weights of that shape.
  std::vector<std::string> typed;
};

}  // namespace tenon::cli
