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

// Fills in the instance's types, and adds to `types` those of the scratch whose type it is the first to settle.
std::vector<Failure> matchTypes(const Chain::Link& link, TypeNames& types, Instance& instance) {
  const Signature& signature = *link.kernel;
  std::vector<Failure> failures;
  for (size_t i = 0; i < link.arguments.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    const std::string& type = types.at(link.arguments[i]);
    if (type.empty()) continue;
    const bool isGeneric = signature.findTypeParameter(parameter.type) != nullptr;
    const std::string& wanted =
        isGeneric ? instance.types.try_emplace(parameter.type, type).first->second : parameter.type;
    if (type == wanted) continue;
    Failure& failure =
        failures.emplace_back(wrongType(link.arguments[i], {parameter.type}, type, parameter.location, signature.name));
    if (isGeneric) failure.values.emplace_back(parameter.type, wanted);
  }
  for (const TypeParameter& parameter : signature.typeParameters) {
    const std::string& type =
        instance.types.try_emplace(parameter.name, types.at(link.nameOf(parameter.name))).first->second;
    const std::string* tied = signature.tiedType(parameter, instance.types);
    if (std::ranges::count(parameter.choices, type) == 0) {
      failures.push_back(wrongType(parameter.name, parameter.choices, type, parameter.location, signature.name));
    } else if (tied != nullptr && *tied != type) {
      failures.push_back(wrongType(parameter.name, {*tied}, type, parameter.location, signature.name));
      failures.back().values.emplace_back(parameter.leader, instance.types.at(parameter.leader));
    }
  }
  for (size_t i = 0; i < link.arguments.size(); ++i) {
    const std::string& written = signature.parameters[i].type;
    std::string& type = types.at(link.arguments[i]);
    if (type.empty()) type = instance.types.contains(written) ? instance.types.at(written) : written;
  }
  return failures;
}

void append(std::vector<Failure>& to, const std::vector<Failure>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// The operands that an op declares with one type parameter have one type, even where no kernel takes two of them.
std::vector<Failure> matchDeclared(const Op& op, const TypeNames& types) {
  if (!op.table().isBound) return {};
  const Signature& declared = op.table().declaration->signature;
  TypeNames bound;
  for (const Parameter& parameter : declared.parameters) {
    if (declared.findTypeParameter(parameter.type) == nullptr) continue;
    const std::string& type = types.at(parameter.name);
    const std::string& wanted = bound.try_emplace(parameter.type, type).first->second;
    if (type == wanted) continue;
    Failure failure = wrongType(parameter.name, {parameter.type}, type, parameter.location, declared.name);
    failure.values.emplace_back(parameter.type, wanted);
    return {failure};
  }
  return {};
}

// A step may have a type parameter that none of its own parameters has, to prepare something for the steps that do.
// Those must then agree.
std::vector<Failure> matchBorrowed(const Chain& chain, const std::vector<Instance>& steps) {
  for (size_t step = 0; step < steps.size(); ++step) {
    const Chain::Link& link = chain.links[step];
    for (const TypeParameter& parameter : link.kernel->typeParameters) {
      if (std::ranges::count(link.kernel->parameters, parameter.name, &Parameter::type) > 0) continue;
      const std::string& name = link.nameOf(parameter.name);
      const std::string& borrowed = steps[step].types.at(parameter.name);
      for (size_t other = 0; other < steps.size(); ++other) {
        for (const auto& [own, type] : steps[other].types) {
          if (type != borrowed && chain.links[other].nameOf(own) == name)
            return {wrongType(name, {borrowed}, type, parameter.location, link.kernel->name)};
        }
      }
    }
  }
  return {};
}

// A route's steps with their types, and no tunings yet.
struct TypedSteps {
  TypedSteps(const Chain& chain, TypeNames ofOp, std::vector<Failure> opFailures)
      : types(std::move(ofOp)), failures(std::move(opFailures)) {
    for (const auto& [name, type] : chain.scratch) types[name] = type;
    for (const Chain::Link& link : chain.links) {
      const std::vector<Failure> own = matchTypes(link, types, steps.emplace_back(Instance{link.kernel->name}));
      if (failures.empty()) failures = own;
    }
    if (failures.empty()) failures = matchBorrowed(chain, steps);
    if (chain.scratch.empty()) return;
    for (const auto& [name, type] : steps[chain.main].types) types[chain.links[chain.main].nameOf(name)] = type;
  }

  TypeNames types;  // as the route's own `types` reads them
  std::vector<Instance> steps;
  std::vector<Failure> failures;
};

}  // namespace

const Candidate* Explanation::taken() const {
  return failures.empty() && !verdicts.empty() && verdicts.back().failures.empty() ? verdicts.back().candidate
                                                                                   : nullptr;
}

std::vector<Failure> Explanation::refusal() const {
  std::vector<Failure> all = failures;
  const bool isAnyWanted = std::ranges::any_of(verdicts, &Verdict::isWanted);
  const auto isCovered = [&](const Verdict& verdict) { return verdict.isWanted || !isAnyWanted; };
  for (const Verdict& verdict : verdicts) {
    if (isCovered(verdict)) append(all, verdict.failures);
  }
  // What stops every one of them is the cause, and would be lost among what stops only some routes or tunings.
  const auto stopsAll = [&](const Failure& failure) {
    const auto isSame = [&](const Failure& other) { return other.predicate.text == failure.predicate.text; };
    return std::ranges::all_of(verdicts, [&](const Verdict& verdict) {
      return !isCovered(verdict) || std::ranges::any_of(verdict.failures, isSame);
    });
  };
  if (failures.empty() && std::ranges::any_of(all, stopsAll)) {
    all = std::ranges::find_if(verdicts, isCovered)->failures;
    std::erase_if(all, std::not_fn(stopsAll));
  }
  std::set<std::string> seen;
  std::erase_if(all, [&](const Failure& each) {
    // Where no route is wanted, many kernels or routes often say the same.
    const std::string place = isAnyWanted || !failures.empty() ? describe(each.predicate.location) : "";
    return !seen.insert(concat(place, each.predicate.text, each.describeValues())).second;
  });
  return all;
}

Dispatcher::Dispatcher(const Op& op, const TypeNames& types, Device device, std::optional<CallSite> site)
    : op_(op), device_(device), site_(site) {
  std::unique_lock turn(mutex(), std::defer_lock);
  if (!site) turn.lock();
  if (op.table().merge) mergeRules_ = checkOf(mergeRulesOf(op), {});
  for (const Parameter& parameter : op.interface().parameters) {
    const Storage storage = op.catalog().storageOf(types.at(parameter.name)).value_or(Storage{});
    rules_.push_back({&parameter, static_cast<int>(parameter.shape.size()), storage, op.batchingOf(parameter.name)});
  }
  const std::vector<Failure> mismatches = matchDeclared(op, types);
  std::optional<Instance> scope;  // of the first route that takes these types
  for (const Route& route : op.table().routes) {
    const Chain& chain = op.chainOf(route);
    TypedSteps typed(chain, types, mismatches);
    if (typed.failures.empty() && !scope) {
      scope = typed.steps[chain.main];
      for (const TypeParameter& parameter : chain.signature.typeParameters) {
        if (!route.steps.empty()) scope->types[parameter.name] = types.at(parameter.name);
      }
    }
    for (const Values& tuning : op.tuningsOf(route)) {
      std::vector<Values> tunings = op.tuneSteps(route, tuning);
      for (size_t i = 0; i < tunings.size(); ++i) typed.steps[i].tuning = std::move(tunings[i]);
      Entry& entry = entries_.emplace_back();
      entry.candidate = {&route, typed.steps[chain.main], typed.steps, &chain};
      entry.typeFailures = typed.failures;
      if (typed.failures.empty()) entry.when = typeGateOf(route.when, typed.types);
      if (!typed.failures.empty() || !entry.when.typeFailures.empty()) break;
      addCheck(entry.when, wishOf(op, entry.candidate), tuning);
      entry.isOneKernel = chain.links.size() == 1 && chain.scratch.empty();
      openEntries_.push_back(&entry);
    }
  }
  for (const Condition& entry : op.table().admits) {
    Gate& gate = admits_.emplace_back(typeGateOf(entry, types));
    if (scope && gate.typeFailures.empty()) addCheck(gate, tenon::contractOf(op, entry, *scope), {});
  }
  if (!scope) {
    // If no entry of `admits` has these types either, that is the shorter answer.
    if (std::ranges::any_of(admits_, [](const Gate& gate) { return gate.typeFailures.empty(); })) admits_.clear();
    return;
  }
  for (const Gate& gate : admits_) {
    if (gate.typeFailures.empty()) openAdmits_.push_back(&gate);
  }
}

Dispatcher::Gate Dispatcher::typeGateOf(const Condition& condition, const TypeNames& types) const {
  Gate gate;
  for (const TypeFilter& filter : condition.types) {
    const std::string& type = types.at(filter.name.text);
    if (std::ranges::count(filter.types, type, &Expr::text) > 0) continue;
    std::vector<std::string> choices;
    choices.reserve(filter.types.size());
    for (const Expr& choice : filter.types) choices.push_back(choice.text);
    gate.typeFailures.push_back(wrongType(filter.name.text, choices, type, filter.name.location, op_.name()));
  }
  return gate;
}

Check Dispatcher::checkOf(const Contract& contract, Values constants) const {
  constants.merge(device_.values());
  return site_ ? Check(site_->translate(contract), *site_->caller, constants) : Check(contract, op_, constants);
}

void Dispatcher::addCheck(Gate& gate, const Contract& contract, Values tuning) const {
  if (!contract.clauses.empty()) gate.check = checkOf(contract, std::move(tuning));
}

const Check& Dispatcher::headerOf(Entry& entry) {
  const std::scoped_lock turn(mutex());
  if (!entry.header) entry.header = checkOf(planOf(op_, entry.candidate, /*withBodies=*/false), {});
  entry.hasHeader = true;
  return *entry.header;
}

const Check& Dispatcher::contractOf(Entry& entry) {
  if (entry.hasContract) return *entry.contract;
  const std::scoped_lock turn(mutex());
  if (!entry.contract) {
    const Plan plan = planOf(op_, entry.candidate);
    if (entry.candidate.route->hasCalls()) addCallees(entry, plan);
    if (site_ || !entry.callees.empty()) {
      entry.contract = checkOf(plan, {});
    } else {
      setContract(entry, plan);
    }
  }
  entry.hasContract = true;
  return *entry.contract;
}

void Dispatcher::setContract(Entry& entry, const Plan& plan) {
  entry.candidate.schedule = std::make_shared<const Schedule>(op_, entry.candidate, plan, rules_, device_);
  std::vector<Term> results(plan.grid.begin(), plan.grid.end());
  if (!entry.isOneKernel) results.insert(results.end(), {plan.workspaceBytes, plan.launches});
  // They cost next to nothing here, since the contract bounds most of them.
  std::ranges::copy(entry.candidate.schedule->terms(), std::back_inserter(results));
  entry.contract.emplace(plan, op_, device_.values(), results);
}

void Dispatcher::addCallees(Entry& entry, const Plan& plan) {
  entry.callees.clear();
  entry.plan = std::make_unique<Plan>(plan);
  const std::vector<Chain::Link>& links = entry.candidate.chain->links;
  for (size_t step = 0; step < links.size(); ++step) {
    const Op* callee = links[step].callee;
    if (callee == nullptr) continue;
    entry.callees.emplace_back(new Dispatcher(*callee, callee->completeTypes(entry.candidate.steps[step].types),
                                              device_, CallSite{&op_, entry.plan.get(), step}));
  }
}

[[gnu::always_inline]] inline bool Dispatcher::admits(Frame& frame) const {
  const auto passes = [&frame](const Gate* gate) __attribute__((always_inline)) { return gate->holds(frame); };
  return admits_.empty() || std::ranges::any_of(openAdmits_, passes);
}

const Dispatcher::Entry* Dispatcher::choose(Frame& frame) {
  if (!admits(frame)) return nullptr;
  for (Entry* entry : openEntries_) {
    if (!entry->when.holds(frame)) continue;
    if (!entry->hasContract && !(entry->hasHeader ? *entry->header : headerOf(*entry)).holds(frame)) continue;
    if (contractOf(*entry).holds(frame)) return entry;
  }
  return nullptr;
}

Dispatcher::Entry& Dispatcher::jointOf(Entry& entry, std::span<const Entry* const> chosen) {
  const auto find = [&] {
    Joint* joint = entry.joints;
    while (joint != nullptr && !std::ranges::equal(joint->chosen, chosen)) joint = joint->next;
    return joint;
  };
  if (Joint* known = find()) return known->entry;
  const std::scoped_lock turn(mutex());
  if (Joint* known = find()) return known->entry;
  Joint& joint = *joints_.emplace_back(new Joint{{chosen.begin(), chosen.end()}, entry.joints});
  std::vector<const Candidate*> candidates;
  candidates.reserve(chosen.size());
  for (const Entry* each : chosen) candidates.push_back(&each->candidate);
  Expansion expansion = expandCalls(entry.candidate, *entry.plan, candidates);
  joint.chain = std::move(expansion.chain);
  joint.entry.candidate = {entry.candidate.route, entry.candidate.instance, std::move(expansion.steps), &joint.chain};
  joint.entry.isOneKernel = false;
  setContract(joint.entry, expansion.plan);
  joint.entry.hasContract = true;
  entry.joints = &joint;
  return joint.entry;
}

[[gnu::always_inline]] inline bool Dispatcher::accepts(Entry& entry, Frame& frame, Choice& choice) {
  if (!entry.hasContract) {
    if (!(entry.hasHeader ? *entry.header : headerOf(entry)).holds(frame)) return false;
    contractOf(entry);
  }
  const Check& contract = *entry.contract;
  choice.contract = &contract;
  if (entry.isOneKernel) {
    if (!contract.holds(frame, choice.grid)) return false;
    choice.launches = std::min({choice.grid[0], choice.grid[1], choice.grid[2], frame.slices(), int64_t{1}});
    return true;
  }
  return entry.callees.empty() ? acceptsSteps(entry, frame, choice) : acceptsCalls(entry, frame, choice);
}

bool Dispatcher::acceptsCalls(Entry& entry, Frame& frame, Choice& choice) {
  if (!entry.contract->holds(frame)) return false;
  std::array<const Entry*, kMaxSteps> chosen{};
  for (size_t call = 0; call < entry.callees.size(); ++call) {
    chosen[call] = entry.callees[call]->choose(frame);
    if (chosen[call] == nullptr) return false;
  }
  const Entry& joint = jointOf(entry, std::span(chosen).first(entry.callees.size()));
  choice = {.candidate = &joint.candidate, .contract = &*joint.contract};
  return acceptsSteps(joint, frame, choice);
}

bool Dispatcher::acceptsSteps(const Entry& entry, Frame& frame, Choice& choice) {
  std::array<int64_t, 5> results{};
  if (!entry.contract->holds(frame, results)) return false;
  choice.grid = {results[0], results[1], results[2]};
  if (__builtin_mul_overflow(results[3], frame.slices(), &choice.workspaceBytes)) choice.workspaceBytes = INT64_MAX;
  choice.launches = frame.slices() > 0 ? results[4] : 0;
  return true;
}

Choice Dispatcher::route(Request request) {
  Frame frame;
  return route(request, frame);
}

Choice Dispatcher::route(Request request, Frame& frame) {
  if (!frame.load(request, rules_) || (mergeRules_ && !mergeRules_->holds(frame)) || !admits(frame)) return {};
  for (Entry* entry : openEntries_) {
    Choice choice{&entry->candidate};
    if (entry->when.holds(frame) && accepts(*entry, frame, choice)) return choice;
  }
  return {};
}

std::vector<Choice> Dispatcher::listAccepting(Request request, const OnError& onError) {
  std::vector<Choice> choices;
  Frame frame;
  if (!frame.load(request, rules_) || (mergeRules_ && !mergeRules_->holds(frame))) return choices;
  for (Entry* entry : openEntries_) {
    Choice choice{&entry->candidate};
    try {
      if (accepts(*entry, frame, choice)) choices.push_back(choice);
    } catch (const Error& error) {
      if (!onError) throw;
      onError(entry->candidate, error);
    }
  }
  return choices;
}

std::vector<Candidate> Dispatcher::listCandidates() const {
  const std::scoped_lock turn(mutex());
  std::vector<Candidate> candidates;
  candidates.reserve(openEntries_.size());
  for (const Entry* entry : openEntries_) candidates.push_back(entry->candidate);
  return candidates;
}

template <class Known>
void Dispatcher::explainCalls(Entry& entry, Verdict& verdict, Known& known) {
  std::vector<const Entry*> chosen;
  for (const std::unique_ptr<Dispatcher>& callee : entry.callees) {
    Explanation& explanation = verdict.calls.emplace_back();
    if (chosen.emplace_back(callee->explainInto(explanation, known)) != nullptr) continue;
    verdict.failures = explanation.refusal();
    // They speak in the callee's names, and the call says what those stand for.
    const Location& call = entry.candidate.route->steps[callee->site_->step].kernel.location;
    for (Failure& failure : verdict.failures) failure.predicate.calls.push_back(call);
    return;
  }
  const Entry& joint = jointOf(entry, chosen);
  verdict.candidate = &joint.candidate;
  verdict.failures = joint.contract->explain(known);
}

template <class Known>
const Dispatcher::Entry* Dispatcher::explainInto(Explanation& explanation, Known& known) {
  explanation.op = &op_;
  if (mergeRules_) append(explanation.failures, mergeRules_->explain(known));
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
    return nullptr;
  }
  for (Entry& entry : entries_) {
    Verdict verdict{
        &entry.candidate, false, entry.typeFailures.empty() ? failuresOf(entry.when) : entry.typeFailures, {}};
    verdict.isWanted = verdict.failures.empty();
    if (verdict.isWanted) verdict.failures = contractOf(entry).explain(known);
    if (verdict.failures.empty() && !entry.callees.empty()) explainCalls(entry, verdict, known);
    if (explanation.verdicts.emplace_back(std::move(verdict)).failures.empty()) return &entry;
  }
  return nullptr;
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
