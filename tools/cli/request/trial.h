// One case of a sweep: dispatched, run and checked as `tenon run --check` would.
#pragma once

#include "tools/cli/report.h"
#include "tools/cli/request/target.h"

namespace tenon::cli {

struct Trial {
  enum class Outcome : uint8_t { Passed, Failed, Refused, TooLarge };

  Outcome outcome = Outcome::Passed;
  size_t route = 0;            // its index, if the request ran
  Diagnostic diagnostic = {};  // of a failure or a refusal
  std::string kernels = {};    // with their tunings, if the request was routed
  std::string witness = {};    // of its outputs, right or wrong, if it ran to its end
};

// `mostWork` bounds the product of the dimensions, the bytes of an operand, and the threads of the grid.
Trial runTrial(const Options& request, Sources& sources, const Target& target, double mostWork);

}  // namespace tenon::cli
