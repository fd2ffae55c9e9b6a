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
  std::vector<Instance> steps = {};  // one for each link of the chain
  const Chain* chain = nullptr;      // the route's, or that with the kernels that its calls have chosen
  // Set once a dispatcher has worked out its contract.
  std::shared_ptr<const Schedule> schedule = {};

  // The main kernel with the other steps' types too, under the route's names: the scope in which its `when` is read.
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

// Copies the clauses of `from`, and gives the copy of each term that they or `roots` need. A symbol that `variables`
// lacks stays one.
std::vector<Term> append(Contract& to, const Contract& from, const std::map<std::string, Term>& variables,
                         std::vector<Term> roots = {});

// Adds the clause that the workspace has a size.
void requireWorkspace(Plan& plan, const Location& location, const std::string& owner);

// A call has no grid here, and no predicates but those of its shapes.
// Without `withBodies`, it has only the kernels' own predicates, which take far less work to find.
Plan planOf(const Op& op, const Candidate& candidate, bool withBodies = true);

// The predicates of the candidate's `when`, without its tuning values bound.
Contract wishOf(const Op& op, const Candidate& candidate);
// Those of an entry of `admits`.
Contract contractOf(const Op& op, const Condition& entry, const Instance& scope);

// What an op's `merge` adds to the rules of views.
Contract mergeRulesOf(const Op& op);

}  // namespace tenon
