// Follows the steps of the dispatcher: `admits`, then each candidate's `when` and contract.
#include "prover/routes/routing.h"

namespace tenon {

Routing::Routing(const Op& op, Requests& requests)
    : op_(op), requests_(requests), types_(op.completeTypes(requests.types())) {
  // The dispatcher also rejects a predicate that reads what a request does not have.
  candidates_ = dispatcher_.emplace(op, types_, kArchitectures.front()).listCandidates();
  contracts_.resize(candidates_.size());
  const Instance lead = leadInstance(op, types_);
  for (const Condition& entry : op.table().admits) {
    admits_.push_back(matchesTypes(entry, types_) ? gateOf(contractOf(op, entry, lead), {})
                                                  : Gate{.holds = requests_.terms().constant(0)});
  }
  for (const Candidate& candidate : candidates_)
    whens_.push_back(gateOf(wishOf(op, candidate), candidate.instance.tuning));
}

Routing::Gate Routing::gateOf(Contract contract, const Values& constants) {
  std::vector<Term> roots;
  for (const Clause& clause : contract.clauses) {
    roots.push_back(definedAndTrue(contract.terms, clause.holds));
    for (const auto& [name, term] : clause.values) roots.push_back(term);
  }
  const std::vector<Term> copies = requests_.import(contract, roots, constants);
  Gate gate{std::move(contract.clauses), requests_.terms().constant(1)};
  auto copy = copies.begin();
  for (Clause& clause : gate.clauses) {
    clause.holds = *copy++;
    for (auto& [name, term] : clause.values) term = *copy++;
    gate.holds = requests_.both(gate.holds, clause.holds);
  }
  return gate;
}

const Routing::Gate& Routing::contract(size_t candidate) {
  std::optional<Gate>& gate = contracts_[candidate];
  if (!gate) {
    const Plan contract = planOf(op_, candidates_[candidate]);
    gate = gateOf(contract, {});
    gate->grid = requests_.import(contract, contract.grid);
  }
  return *gate;
}

Term Routing::admitted() {
  Term any = requests_.terms().constant(admits_.empty());
  for (const Gate& gate : admits_) any = requests_.either(any, gate.holds);
  return any;
}

Term Routing::accepts(size_t candidate) {
  const Term wanted = whens_[candidate].holds;
  return requests_.terms().constantOf(wanted) == 0 ? wanted : requests_.both(wanted, contract(candidate).holds);
}

Term Routing::takes(size_t candidate) {
  Term all = admitted();
  const auto isOpen = [&] { return requests_.terms().constantOf(all) != 0; };
  if (isOpen()) all = requests_.both(all, accepts(candidate));
  for (size_t i = 0; i < candidate && isOpen(); ++i) all = requests_.both(all, requests_.negate(accepts(i)));
  return all;
}

Term Routing::takes(const Route& route) {
  Term any = requests_.terms().constant(0);
  for (size_t i = 0; i < candidates_.size(); ++i) {
    if (candidates_[i].route == &route) any = requests_.either(any, takes(i));
  }
  return any;
}

Term Routing::served() {
  Term any = requests_.terms().constant(0);
  if (admitted() == any) return any;
  for (size_t i = 0; i < candidates_.size(); ++i) any = requests_.either(any, accepts(i));
  return requests_.both(admitted(), any);
}

Explanation Routing::explain(const Point& point) {
  return dispatcher_.emplace(op_, types_, requests_.deviceOf(point)).explain(requests_.argumentsOf(op_, point));
}

}  // namespace tenon
