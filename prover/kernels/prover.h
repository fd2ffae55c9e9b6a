// Proves a kernel or a motif safe for every request that its contract allows.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "compiler/frontend/program.h"

namespace tenon {

// A request, in the terms of the command line.
struct Counterexample {
  Instance instance;
  Values values = {};   // every dimension and every int or bool parameter, and `arch`
  Values strides = {};  // by operand, in values; only where dense rows do not show the fault
  Values offsets = {};  // likewise
  Values fills = {};    // by operand: the fault needs this value in an integer input
  Values where = {};    // who meets the fault: `thread`, `block.x`, loop variables; not part of the request
};

struct Finding {
  Diagnostic diagnostic;
  std::optional<Counterexample> counterexample = {};
  // If not, the counterexample rests on something that the prover knows only roughly, such as a value that a loop
  // carries. Unless the simulator confirms it, the finding must be reported as `unproved`.
  bool isExact = true;
  // If it would be only a warning: the same fault for larger requests. It is an error if the simulator shows one.
  std::vector<Finding> larger = {};
};

struct Proof {
  std::vector<Finding> findings = {};  // one for each rule and place, in a fixed order
  int instances = 0;                   // that the contract allows
  int64_t obligations = 0;
  int64_t solved = 0;              // of those, the ones that needed Z3
  std::set<Rule> onlyTested = {};  // of `Uninitialized` and `UnwrittenOutput`; each also has a warning
  // A motif with constant, array or struct parameters, or that returns one of those or a view, is proved only inside
  // its callers.
  bool isLeftToCallers = false;

  bool hasErrors() const;
};

struct ProofOptions {
  unsigned threads = 1;
  // Stop at the first error and find no counterexample: enough to ask whether a contract suffices.
  bool verdictOnly = false;
  // If there are any, only the instances that have one of these types are proved, and there need be none.
  std::set<std::string> types = {};
  // Called once for each instance, from any of the threads, one call at a time.
  std::function<void(int done, int total)> progress = {};
};

// `entry` is a kernel or a motif, such as `q4_0.value`. A type error in any instance is a finding too.
Proof prove(const Program& program, const std::string& entry, const ProofOptions& options = {});

// The kernels and motifs that a file declares, the members of its codecs for each of their types among them.
std::vector<std::string> entriesOf(const Program& program, const std::string& path);

}  // namespace tenon
