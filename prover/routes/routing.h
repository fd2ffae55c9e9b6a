// What the dispatcher does with an op's requests, as terms.
#pragma once

#include "dispatcher/dispatcher.h"
#include "prover/routes/requests.h"

namespace tenon {

// A candidate's contract is worked out only when a term needs it. Two ops with the same interface may share `requests`.
class Routing {
 public:
  // Predicates over the symbols of `requests`. Each clause is true only where it is defined.
  struct Gate {
    std::vector<Clause> clauses = {};
    Term holds = 0;
    std::vector<Term> grid = {};
  };

  Routing(const Op& op, Requests& requests);

  const Op& op() const { return op_; }
  // Those whose kernel and route take the types, in the dispatcher's order.
  const std::vector<Candidate>& candidates() const { return candidates_; }

  // One for each entry of `admits`.
  const std::vector<Gate>& admits() const { return admits_; }
  const Gate& when(size_t candidate) const { return whens_[candidate]; }
  const Gate& contract(size_t candidate);

  // Some entry of `admits` holds, or there is none.
  Term admitted();
  // The candidate is wanted, and its contract holds.
  Term accepts(size_t candidate);
  // The request is admitted, and this is the first candidate that accepts it.
  Term takes(size_t candidate);
  Term takes(const Route& route);
  // Some candidate is taken.
  Term served();

  // The dispatcher's own answer. Its candidates are valid until the next call.
  Explanation explain(const Point& point);

 private:
  Gate gateOf(Contract contract, const Values& constants);

  const Op& op_;
  Requests& requests_;
  TypeNames types_;
  std::optional<Dispatcher> dispatcher_;
  std::vector<Candidate> candidates_;
  std::vector<Gate> admits_;
  std::vector<Gate> whens_;
  std::vector<std::optional<Gate>> contracts_;
};

// An op's requests and their routing, for one choice of types.
struct TypedOp {
  TypedOp(const Op& op, const TypeNames& types, std::optional<int> multiprocessors = {})
      : requests(op, types, multiprocessors), routing(op, requests) {}
  TypedOp(const TypedOp&) = delete;

  Requests requests;
  Routing routing;
};

}  // namespace tenon
