// A candidate's steps as one contract on the op's request: scratch is replaced by the terms for its shape.
#pragma once

#include <memory>

#include "dispatcher/op.h"

namespace tenon {

inline constexpr int64_t kScratchAlignment = 256;

class Schedule;

// A route with one of its tunings.
struct Candidate {
  const Route* route = nullptr;
  Instance instance;                 // of the main kernel
  std::vector<Instance> steps = {};  // one for each link of the route's chain
  // Set once a dispatcher has worked out its contract.
  std::shared_ptr<const Schedule> schedule = {};

  // The main kernel with the other steps' types too: the scope in which the route's `when` is read.
  Instance scope() const;
};

// Its own grid is the main kernel's.
struct Plan : KernelContract {
  struct Launch {
    std::array<Term, 3> grid{};
    // By their spelling in the step's kernel. A scratch view stands for its offset in the workspace.
    std::map<std::string, Term> variables = {};
  };

  std::vector<Launch> steps;
  Term workspaceBytes = 0;  // a multiple of kScratchAlignment
  Term launches = 0;        // how many grids are not empty
};

// Without `withBodies`, it has only the kernels' own predicates, which take far less work to find.
Plan planOf(const Op& op, const Candidate& candidate, bool withBodies = true);

// The predicates of the candidate's `when`, without its tuning values bound.
Contract wishOf(const Op& op, const Candidate& candidate);
// Those of an entry of `admits`.
Contract contractOf(const Op& op, const Condition& entry, const Instance& scope);

}  // namespace tenon
