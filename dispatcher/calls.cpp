// Splices the callees' steps into the caller's chain, and their terms into its plan.
#include "dispatcher/calls.h"

namespace tenon {
namespace {

std::vector<Term> rootsOf(const Plan& plan) {
  std::vector<Term> roots{plan.workspaceBytes, plan.launches};
  for (const Plan::Launch& launch : plan.steps) {
    roots.insert(roots.end(), launch.grid.begin(), launch.grid.end());
    for (const auto& [spelling, term] : launch.variables) roots.push_back(term);
  }
  return roots;
}

// The callee's scratch starts at `start`.
void splice(const Chain::Link& call, const Plan::Launch& site, const Candidate& chosen, Term start, Expansion& into) {
  const Plan own = planOf(*call.callee, chosen);
  Plan& plan = into.plan;
  const std::vector<Term> copies = append(plan, own, site.variables, rootsOf(own));
  for (size_t step = 0; step < own.steps.size(); ++step) {
    Plan::Launch& launch = plan.steps.emplace_back(own.steps[step]);
    for (Term& extent : launch.grid) extent = copies[extent];
    for (auto& [spelling, term] : launch.variables) term = copies[term];
    Chain::Link& link = into.chain.links.emplace_back(chosen.chain->links[step]);
    for (size_t i = 0; i < link.arguments.size(); ++i) {
      std::string& name = link.arguments[i];
      if (const Parameter* operand = call.kernel->findParameter(name)) {
        name = call.arguments[operand - call.kernel->parameters.data()];
        continue;
      }
      name = concat(call.kernel->name, ".", name);
      into.chain.scratch.try_emplace(name);
      Term& offset = launch.variables.at(link.kernel->parameters[i].name);
      offset = plan.terms.make(TermOp::Add, start, offset);
    }
    into.steps.push_back(chosen.steps[step]);
  }
  const Term end = plan.terms.make(TermOp::Add, start, copies[own.workspaceBytes]);
  plan.workspaceBytes = plan.terms.make(TermOp::Max, plan.workspaceBytes, end);
  plan.launches = plan.terms.make(TermOp::Add, plan.launches, copies[own.launches]);
}

}  // namespace

Contract CallSite::translate(const Contract& contract) const {
  Contract result{plan->terms, plan->symbols, {}};
  append(result, contract, plan->steps[step].variables);
  return result;
}

Expansion expandCalls(const Candidate& caller, const Plan& plan, std::span<const Candidate* const> chosen) {
  Expansion result{*caller.chain, {}, plan};
  result.chain.links.clear();
  result.plan.steps.clear();
  auto next = chosen.begin();
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const Chain::Link& link = caller.chain->links[step];
    if (link.callee != nullptr) {
      splice(link, plan.steps[step], **next++, plan.workspaceBytes, result);
      continue;
    }
    if (step == caller.chain->main) result.chain.main = result.steps.size();
    result.chain.links.push_back(link);
    result.steps.push_back(caller.steps[step]);
    result.plan.steps.push_back(plan.steps[step]);
  }
  requireWorkspace(result.plan, caller.route->when.location, caller.instance.kernel);
  return result;
}

}  // namespace tenon
