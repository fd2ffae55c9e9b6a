// Finds the requests that two versions of an op answer differently.
#pragma once

#include "dispatcher/op.h"
#include "prover/kernels/prover.h"

namespace tenon {

// The requests that changed in one way for one reason.
struct Change {
  enum class Kind : uint8_t { Admitted, Refused, Rerouted };

  Kind kind = Kind::Admitted;
  std::string from = {};  // the kernel and tuning that the example took; empty if it was refused
  std::string to = {};    // likewise, now
  Counterexample example = {};
  std::string request = {};  // the example, as text
  // What the example breaks in the version that does not give it the other's kernel. Empty if no predicate is
  // responsible, as when a route is added or moved.
  std::vector<Failure> causes = {};
  size_t oldCauses = 0;               // how many of them, from the first, are the old version's
  std::vector<TypeNames> types = {};  // each choice of types that has such requests, the example's first
};

struct Difference {
  std::vector<Change> changes = {};
  // If not, the operands or their shapes differ, so that no request is one to both versions.
  bool isComparable = true;
  bool isDecided = true;   // if not, the solver left some question open
  bool isSampled = false;  // there were too many combinations of types to try all

  // If not, there may be more changes.
  bool isComplete() const { return isDecided && !isSampled; }
};

// A null op refuses every request.
Difference diffOps(const Op* before, const Op* after);

// For two ops of one route table: whether all steps have the same signatures, and each instance of an edited kernel the
// same contract and grid. It asks no solver, and takes each kernel's types alone, so it needs no sample.
bool haveSameContracts(const Op& before, const Op& after, const std::function<bool(const std::string&)>& isEdited);

}  // namespace tenon
