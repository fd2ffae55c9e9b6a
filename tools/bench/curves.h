// Sums up measurements as time ÷ floor against T: a geometric mean over the shapes, for each format and peer.
#pragma once

#include <map>
#include <span>

#include "tools/bench/measurement.h"

namespace tenon {

struct Curve {
  std::string label;
  std::map<int64_t, double> ratios = {};  // by T
};

struct Panel {
  std::string format;
  std::vector<Curve> curves = {};
  std::string varied = "T";
};

// Whether the words of one name stand in the other: `H100` names `NVIDIA H100 80GB HBM3`, and `H10` does not.
bool isSameGpu(const std::string& one, const std::string& other);

// A panel for each format of Tenon's rows, with the routes' choice, the best candidate if others were tried, and the
// peers on the same GPU. Every curve of a panel is over the same shapes and the same floors, and leaves out a T at
// which it lacks one of them. A peer whose only format is dense or its own stands in every panel. Of two rows for one
// point, the later counts.
std::vector<Panel> summarize(std::span<const Measurement> rows);

// In Markdown, with a column for each T that Tenon was timed at.
std::string tabulate(std::span<const Panel> panels);

}  // namespace tenon
