// Turns the prover's counterexamples into requests: a command line to show, and a run in the simulator.
#pragma once

#include "prover/kernels/prover.h"
#include "tools/cli/options.h"

namespace tenon::cli {

// The options of the `tenon run` that makes this request of `file`. A route file has no `entry`.
Options requestFor(const Counterexample& example, const Signature& signature, const std::string& file,
                   const std::string& entry);

// The dimensions, parameters and tuning values, and `arch` unless it is the simulator's default.
Values shownValues(const Counterexample& example);

// A line for a POSIX shell.
std::string commandFor(const Options& request);

// Runs counterexamples in the simulator. The findings of a kernel often share one, so it keeps each run's result.
class Trials {
 public:
  explicit Trials(Sources& sources) : sources_(sources) {}

  // The request with a seed under which it faults, or is refused, as `expected` says. None if it is too large to run.
  std::optional<Options> confirm(const Options& request, const Diagnostic& expected);

 private:
  std::optional<Options> tryToShow(Options request, uint64_t seeds, const Diagnostic& expected,
                                   std::vector<std::string>& floats);

  Sources& sources_;
  std::map<std::string, std::optional<Diagnostic>> faults_;  // by command
};

}  // namespace tenon::cli
