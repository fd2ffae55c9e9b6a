// Steps that call another op. Each call is routed by that op's own routes, and its choice then takes the step's place.
#pragma once

#include "dispatcher/plan.h"

namespace tenon {

// One call in the plan of a caller's candidate.
struct CallSite {
  const Op* caller = nullptr;
  const Plan* plan = nullptr;
  size_t step = 0;

  // A contract on the callee's request, as one on the caller's.
  Contract translate(const Contract& contract) const;
};

// A candidate with kernels in place of its calls.
struct Expansion {
  Chain chain;
  std::vector<Instance> steps;
  Plan plan;
};

// `plan` is the caller's, and `chosen` has a candidate of each callee. They share the workspace after the caller's
// part.
Expansion expandCalls(const Candidate& caller, const Plan& plan, std::span<const Candidate* const> chosen);

}  // namespace tenon
