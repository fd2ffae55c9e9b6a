// Matches types once, and then tries each route's `when` and contract in turn.
#include "dispatcher/dispatcher.h"

#include <algorithm>
#include <set>

namespace tenon {
namespace {

Failure wrongType(const std::string& name, const std::vector<std::string>& choices, const std::string& type,
                  const Location& location, const std::string& owner) {
  return {{concat(name, " in {", join(choices), "}"), location, owner}, {{name, type}}};
}

// Fills in the instance's types.
std::vector<Failure> matchTypes(const Signature& signature, const TypeNames& types, Instance& instance) {
  std::vector<Failure> failures;
  for (const Parameter& parameter : signature.parameters) {
    const std::string& type = types.at(parameter.name);
    const bool isGeneric = signature.findTypeParameter(parameter.type) != nullptr;
    const std::string& wanted =
        isGeneric ? instance.types.try_emplace(parameter.type, type).first->second : parameter.type;
    if (type == wanted) continue;
    Failure& failure =
        failures.emplace_back(wrongType(parameter.name, {parameter.type}, type, parameter.location, signature.name));
    if (isGeneric) failure.values.emplace_back(parameter.type, wanted);
  }
  for (const TypeParameter& parameter : signature.typeParameters) {
    const std::string& type = instance.types.try_emplace(parameter.name, types.at(parameter.name)).first->second;
    const std::string* tied = signature.tiedType(parameter, instance.types);
    if (std::ranges::count(parameter.choices, type) == 0) {
      failures.push_back(wrongType(parameter.name, parameter.choices, type, parameter.location, signature.name));
    } else if (tied != nullptr && *tied != type) {
      failures.push_back(wrongType(parameter.name, {*tied}, type, parameter.location, signature.name));
      failures.back().values.emplace_back(parameter.leader, instance.types.at(parameter.leader));
    }
  }
  return failures;
}

void append(std::vector<Failure>& to, const std::vector<Failure>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

const Candidate* Explanation::taken() const {
  return failures.empty() && !verdicts.empty() && verdicts.back().failures.empty() ? verdicts.back().candidate
                                                                                   : nullptr;
}

std::vector<Failure> Explanation::refusal() const {
  std::vector<Failure> all = failures;
  const bool isAnyWanted = std::ranges::any_of(verdicts, &Verdict::isWanted);
  for (const Verdict& verdict : verdicts) {
    if (verdict.isWanted || !isAnyWanted) append(all, verdict.failures);
  }
  std::set<std::string> seen;
  std::erase_if(all, [&](const Failure& each) {
    // Where no route is wanted, many kernels or routes often say the same.
    const std::string place = isAnyWanted || !failures.empty() ? describe(each.predicate.location) : "";
    return !seen.insert(concat(place, each.predicate.text, each.describeValues())).second;
  });
  return all;
}

Dispatcher::Dispatcher(const Op& op, const TypeNames& types, int arch) : op_(op), arch_(arch) {
  for (const Parameter& parameter : op.interface().parameters) {
    const Storage storage = op.catalog().storageOf(types.at(parameter.name)).value_or(Storage{});
    rules_.push_back({&parameter, static_cast<int>(parameter.shape.size()), storage});
  }
  std::optional<Instance> typed;  // of the first kernel that takes these types
  for (const Route& route : op.table().routes) {
    Instance instance{route.kernel.text};
    const std::vector<Failure> failures = matchTypes(op.signatureOf(route), types, instance);
    if (failures.empty() && !typed) typed = instance;
    for (Values& tuning : op.tuningsOf(route)) {
      instance.tuning = std::move(tuning);
      Entry& entry = entries_.emplace_back(Entry{{&route, instance}, failures});
      if (failures.empty()) entry.when = gateOf(route.when, instance, types);
      if (!failures.empty() || !entry.when.typeFailures.empty()) break;
      openEntries_.push_back(&entry);
    }
  }
  if (!typed) {
    // If no entry of `admits` has these types either, that is the shorter answer.
    for (const Condition& entry : op.table().admits)
      admits_.push_back(gateOf({entry.location, entry.types}, {}, types));
    if (std::ranges::any_of(admits_, [](const Gate& gate) { return gate.typeFailures.empty(); })) admits_.clear();
    return;
  }
  for (const Condition& entry : op.table().admits) admits_.push_back(gateOf(entry, *typed, types));
  for (const Gate& gate : admits_) {
    if (gate.typeFailures.empty()) openAdmits_.push_back(&gate);
  }
}

Dispatcher::Gate Dispatcher::gateOf(const Condition& condition, const Instance& instance,
                                    const TypeNames& types) const {
  Gate gate;
  for (const TypeFilter& filter : condition.types) {
    const std::string& type = types.at(filter.name.text);
    if (std::ranges::count(filter.types, type, &Expr::text) > 0) continue;
    std::vector<std::string> choices;
    choices.reserve(filter.types.size());
    for (const Expr& choice : filter.types) choices.push_back(choice.text);
    gate.typeFailures.push_back(wrongType(filter.name.text, choices, type, filter.name.location, op_.name()));
  }
  if (!gate.typeFailures.empty() || condition.predicates.empty()) return gate;

  Values constants = instance.tuning;
  constants["arch"] = arch_;
  Contract contract;
  for (const Predicate& predicate : resolveContract(condition.predicates, op_.catalog().scopeOf(instance))) {
    for (const Variable& variable : predicate.variables) {
      const Parameter* parameter =
          variable.kind == Variable::Kind::Value ? op_.interface().findParameter(variable.name) : nullptr;
      const bool isInteger = parameter == nullptr || (parameter->shape.empty() && parameter->type == "int");
      if (constants.contains(variable.spelling()) || (isInteger && op_.slotOf(variable.spelling()))) continue;
      fail(Rule::Type, variable.location, "'", variable.spelling(), "' is no dimension, stride or int parameter of ",
           op_.name());
    }
    contract.add(predicate, op_.name());
  }
  gate.check.emplace(contract, op_, constants);
  return gate;
}

const Check& Dispatcher::contractOf(Entry& entry) {
  if (!entry.contract) [[unlikely]] {
    const KernelContract contract = op_.catalog().contractOf(entry.candidate.instance);
    entry.contract.emplace(contract, op_, Values{{"arch", arch_}}, contract.grid);
  }
  return *entry.contract;
}

[[gnu::always_inline]] inline bool Dispatcher::accepts(Entry& entry, Frame& frame, Choice& choice) {
  if (!entry.contract) {
    if (!entry.header)
      entry.header.emplace(op_.catalog().headerOf(entry.candidate.instance), op_, Values{{"arch", arch_}});
    if (!entry.header->holds(frame)) return false;
  }
  return contractOf(entry).holds(frame, choice.grid);
}

Choice Dispatcher::route(Request request) {
  Frame frame;
  const auto passes = [&frame](const Gate* gate)
                          __attribute__((always_inline)) { return !gate->check || gate->check->holds(frame); };
  if (!frame.load(request, rules_) || (!admits_.empty() && std::ranges::none_of(openAdmits_, passes))) return {};
  for (Entry* entry : openEntries_) {
    Choice choice{&entry->candidate};
    if (passes(&entry->when) && accepts(*entry, frame, choice)) return choice;
  }
  return {};
}

std::vector<Choice> Dispatcher::listAccepting(Request request) {
  std::vector<Choice> choices;
  Frame frame;
  if (!frame.load(request, rules_)) return choices;
  for (Entry* entry : openEntries_) {
    Choice choice{&entry->candidate};
    if (accepts(*entry, frame, choice)) choices.push_back(choice);
  }
  return choices;
}

std::vector<Candidate> Dispatcher::listCandidates() const {
  std::vector<Candidate> candidates;
  candidates.reserve(openEntries_.size());
  for (const Entry* entry : openEntries_) candidates.push_back(entry->candidate);
  return candidates;
}

template <class Known>
void Dispatcher::explainInto(Explanation& explanation, Known& known) {
  const auto failuresOf = [&known](const Gate& gate) {
    return gate.check ? gate.check->explain(known) : gate.typeFailures;
  };
  std::vector<Failure> unadmitted;
  bool isAdmitted = admits_.empty();
  for (const Gate& gate : admits_) {
    const std::vector<Failure> failures = failuresOf(gate);
    isAdmitted = isAdmitted || failures.empty();
    if (gate.typeFailures.empty() || openAdmits_.empty()) append(unadmitted, failures);
  }
  if (!isAdmitted) {
    append(explanation.failures, unadmitted);
    return;
  }
  for (Entry& entry : entries_) {
    Verdict verdict{&entry.candidate, false, entry.typeFailures.empty() ? failuresOf(entry.when) : entry.typeFailures};
    verdict.isWanted = verdict.failures.empty();
    if (verdict.isWanted) verdict.failures = contractOf(entry).explain(known);
    if (explanation.verdicts.emplace_back(std::move(verdict)).failures.empty()) return;
  }
}

Explanation Dispatcher::explain(Request request) {
  Explanation explanation;
  Frame frame;
  frame.load(request, rules_, &explanation.failures);
  explainInto(explanation, frame);
  return explanation;
}

Explanation Dispatcher::explain(const Values& known) {
  Explanation explanation;
  explainInto(explanation, known);
  return explanation;
}

}  // namespace tenon
