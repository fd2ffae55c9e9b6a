// Gives each term that a launch needs a number, and computes them as a contract's results.
#include "dispatcher/schedule.h"

#include <algorithm>

namespace tenon {

Schedule::Schedule(const Op& op, const Candidate& candidate, const Plan& plan, std::vector<OperandRule> rules,
                   Device device)
    : terms_{plan.terms, plan.symbols, {}}, rules_(std::move(rules)), device_(device), results_{plan.workspaceBytes} {
  for (const Plan::Launch& step : plan.steps) results_.insert(results_.end(), step.grid.begin(), step.grid.end());
  const Chain& chain = *candidate.chain;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    std::map<std::string, Source>& sources = sources_.emplace_back();
    for (const auto& [spelling, term] : plan.steps[step].variables) sources[spelling] = {numberOf(term)};
    const Chain::Link& link = chain.links[step];
    for (const std::string& name : link.kernel->specialized) specialized_.push_back(sources.at(name).number);
    for (size_t i = 0; i < link.arguments.size(); ++i) {
      const Parameter& parameter = link.kernel->parameters[i];
      if (parameter.shape.empty()) continue;
      Source& source = sources.at(parameter.name);
      if (chain.scratch.contains(link.arguments[i])) {
        source.isScratch = true;
        continue;
      }
      source.operand = op.slotOf(link.arguments[i]).value() / kSlotsPerArgument;
      sources.at(Variable{Variable::Kind::Alignment, parameter.name}.spelling()).alignmentOf = source.operand;
      const std::vector<Tiling>& planes = rules_[source.operand].storage.planes;
      for (size_t plane = 1; plane < planes.size(); ++plane)
        sources[parameter.name + "." + planes[plane].name] = {source.number, source.operand, plane};
    }
  }
  check_.emplace(terms_, op, device.values(), results_);
}

int Schedule::numberOf(Term term) {
  auto found = std::ranges::find(results_, term);
  if (found == results_.end()) found = results_.insert(found, term);
  return static_cast<int>(found - results_.begin());
}

void Schedule::compute(Request request, std::span<int64_t> numbers) const {
  Frame frame;
  if (!frame.load(request, rules_) || !check_->holds(frame, numbers))
    failUsage("this request breaks a rule of views, so it cannot be launched");
}

Schedule::Source Schedule::sourceOf(size_t step, const std::string& spelling) const {
  const auto found = sources_[step].find(spelling);
  if (found == sources_[step].end()) failUsage("a launch cannot pass ", spelling);
  return found->second;
}

Values Schedule::deviceOf(size_t step) const {
  Values values = device_.values();
  if (!sources_[step].contains(kMultiprocessors)) values.erase(kMultiprocessors);
  return values;
}

std::vector<std::optional<int64_t>> Schedule::evaluate(Values known) const {
  known.merge(device_.values());
  return terms_.evaluate(
      [&](const std::string& name) { return known.contains(name) ? std::optional(known.at(name)) : std::nullopt; });
}

std::optional<int64_t> Schedule::valueOf(size_t step, const std::string& spelling, const Values& known) const {
  return evaluate(known)[results_[sourceOf(step, spelling).number]];
}

bool Schedule::isLong(size_t step, const Values& known) const {
  const std::vector<std::optional<int64_t>> values = evaluate(known);
  return isLong({0, values[results_[2 + 3 * step]].value_or(0), values[results_[3 + 3 * step]].value_or(0)});
}

}  // namespace tenon
