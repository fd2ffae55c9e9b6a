// Splits the requests that changed by their cause, and finds the smallest of each part.
#include "prover/routes/diff.h"

#include <set>

#include "prover/routes/routing.h"

namespace tenon {
namespace {

using Kind = Change::Kind;

std::string labelOf(const Candidate& candidate) {
  return join(candidate.steps, " + ",
              [](const Instance& step) { return Instance{step.kernel, {}, step.tuning}.spelling(); });
}

std::map<std::string, std::string> interfaceOf(const Op& op) {
  std::map<std::string, std::string> parameters;
  for (const Parameter& parameter : op.interface().parameters) {
    parameters[parameter.name] =
        concat(static_cast<int>(parameter.access), parameter.shape.empty() ? parameter.type : "",
               join(parameter.shape, ",", [](const Expr& each) { return print(each); }));
  }
  return parameters;
}

// The ops may name their type parameters differently, and may know different types.
std::vector<TypeNames> listTypesOfEither(const Op* before, const Op* after) {
  std::vector<TypeNames> all;
  std::set<TypeNames> seen;
  for (const Op* op : {after, before}) {
    if (op == nullptr) continue;
    for (const TypeNames& types : listTypeChoices(*op)) {
      TypeNames key = types;
      const auto isImplied = [&](const auto& entry) {
        return std::ranges::count(op->interface().parameters, entry.first, &Parameter::type) > 0;
      };
      std::erase_if(key, isImplied);
      if (seen.insert(key).second) all.push_back(std::move(key));
    }
  }
  return all;
}

// One version of the op, for one choice of types.
struct Side {
  Side(const Op* op, Requests& requests) : served(requests.terms().constant(0)) {
    if (op == nullptr) return;
    served = routing.emplace(*op, requests).served();
    for (size_t i = 0; requests.terms().constantOf(served) != 0 && i < routing->candidates().size(); ++i) {
      Term& any = takes.try_emplace(labelOf(routing->candidates()[i]), requests.terms().constant(0)).first->second;
      any = requests.either(any, routing->takes(i));
    }
  }

  // The clauses of `admits` under the empty label, and those of each candidate under its own.
  std::vector<std::pair<std::string, const Clause*>> listClauses(Requests& requests) {
    std::vector<std::pair<std::string, const Clause*>> all;
    if (!routing) return all;
    const auto add = [&](const std::string& label, const Routing::Gate& gate) {
      for (const Clause& clause : gate.clauses) all.emplace_back(label, &clause);
    };
    for (const Routing::Gate& gate : routing->admits()) add("", gate);
    for (size_t i = 0; !takes.empty() && i < routing->candidates().size(); ++i) {
      add(labelOf(routing->candidates()[i]), routing->when(i));
      if (requests.terms().constantOf(routing->when(i).holds) != 0)
        add(labelOf(routing->candidates()[i]), routing->contract(i));
    }
    return all;
  }

  std::string labelAt(const Requests& requests, const Point& point) const {
    const auto values = requests.evaluate(point);
    const auto found = std::ranges::find_if(takes, [&](const auto& entry) { return values[entry.second] == 1; });
    return found == takes.end() ? "" : found->first;
  }

  std::optional<Routing> routing;
  Term served;
  std::map<std::string, Term> takes;  // by kernel and tuning
};

// What one choice of types leaves to the next.
struct Seen {
  std::map<std::string, size_t> changes;  // their places in the difference
  std::vector<Point> points;              // the one that was last of use comes first
};

class Comparison {
 public:
  Comparison(const Op* before, const Op* after, Requests& requests, Difference& difference, Seen& seen)
      : requests_(requests), old_(before, requests), new_(after, requests), difference_(difference), seen_(seen) {}

  void run() {
    if (old_.served != new_.served) {
      splitByCause(Kind::Admitted, new_, old_);
      splitByCause(Kind::Refused, old_, new_);
    }
    if (old_.takes != new_.takes) splitByRoutes();
  }

 private:
  // A request that changed for other types mostly did for these too, and trying it is far quicker than a search.
  std::optional<Point> findAny(Term rest) {
    const Term wanted = requests_.both(requests_.valid(), rest);
    const auto found = std::ranges::find_if(
        seen_.points, [&](const Point& each) { return requests_.holds(wanted, requests_.adopt(each)); });
    if (found != seen_.points.end()) {
      std::rotate(seen_.points.begin(), found, std::next(found));
      return requests_.adopt(seen_.points.front());
    }
    const std::optional<Point> point = requests_.findAny({rest});
    if (point) seen_.points.insert(seen_.points.begin(), *point);
    return point;
  }

  std::optional<Point> next(Term rest) {
    const Answer answer = requests_.check({rest});
    std::optional<Point> point = answer == Answer::Possible ? findAny(rest) : std::nullopt;
    // Without a value for the terms, as past 64 bits, the point cannot be told from the others.
    if (point && !requests_.holds(rest, *point)) point = requests_.findSmallest({rest});
    if (point && requests_.holds(rest, *point)) return point;
    if (answer != Answer::Impossible) difference_.isDecided = false;
    return std::nullopt;
  }

  // A clause of `side` that the point breaks, that stands between it and `label`, and that `other` does not have.
  const Clause* findCause(Side& side, Side& other, const std::string& label, const Point& point) {
    std::set<std::pair<std::string, Term>> shared;
    for (const auto& [owner, clause] : other.listClauses(requests_)) shared.emplace(owner, clause->holds);
    const auto clauses = side.listClauses(requests_);
    const bool isAdmitted = side.routing && requests_.holds(side.routing->admitted(), point);
    const auto values = requests_.evaluate(point);
    for (const auto& [owner, clause] : clauses) {
      if (owner == (isAdmitted ? label : "") && values[clause->holds] != 1 && !shared.contains({owner, clause->holds}))
        return clause;
    }
    return nullptr;
  }

  void splitByCause(Kind kind, Side& serving, Side& refusing) {
    Term rest = requests_.both(serving.served, requests_.negate(refusing.served));
    while (const std::optional<Point> point = next(rest)) {
      const std::string label = serving.labelAt(requests_, *point);
      const Clause* cause = findCause(refusing, serving, label, *point);
      const Term part = cause != nullptr ? requests_.negate(cause->holds) : serving.takes.at(label);
      const std::string key = cause != nullptr ? describe(cause->predicate.location) + cause->predicate.text
                                               : label.substr(0, label.find('<'));
      if (const auto [change, example] = record(kind, key, requests_.both(rest, part), *point); change != nullptr) {
        if (cause != nullptr) change->causes = {failureOf(*cause, example)};
        if (cause == nullptr && refusing.routing) change->causes = refusing.routing->explain(example).refusal();
        if (kind == Kind::Admitted) change->oldCauses = change->causes.size();
      }
      rest = requests_.both(rest, requests_.negate(part));
    }
  }

  void splitByRoutes() {
    Term rest = requests_.both(old_.served, new_.served);
    for (const auto& [label, taken] : old_.takes) {
      if (new_.takes.contains(label))
        rest = requests_.both(rest, requests_.negate(requests_.both(taken, new_.takes.at(label))));
    }
    while (const std::optional<Point> point = next(rest)) {
      const std::string from = old_.labelAt(requests_, *point);
      const std::string to = new_.labelAt(requests_, *point);
      const Term part = requests_.both(old_.takes.at(from), new_.takes.at(to));
      if (const auto [change, example] = record(Kind::Rerouted, from + to, part, *point); change != nullptr) {
        if (const Clause* cause = findCause(old_, new_, to, example)) change->causes = {failureOf(*cause, example)};
        change->oldCauses = change->causes.size();
        if (const Clause* cause = findCause(new_, old_, from, example))
          change->causes.push_back(failureOf(*cause, example));
      }
      rest = requests_.both(rest, requests_.negate(part));
    }
  }

  // Gives the change and its example, or null if other types have shown it already.
  std::pair<Change*, Point> record(Kind kind, const std::string& key, Term part, const Point& member) {
    const auto [entry, isNew] =
        seen_.changes.try_emplace(concat(static_cast<int>(kind), key), difference_.changes.size());
    Change& change = isNew ? difference_.changes.emplace_back(Change{kind}) : difference_.changes[entry->second];
    const TypeNames types = requests_.exampleOf(member).instance.types;
    if (change.types.empty() || change.types.back() != types) change.types.push_back(types);
    if (!isNew) return {};
    const Point example = requests_.findSmallest({part}).value_or(member);
    change.from = old_.labelAt(requests_, example);
    change.to = new_.labelAt(requests_, example);
    change.example = requests_.exampleOf(example);
    change.request = requests_.describe(example);
    return {&change, example};
  }

  Failure failureOf(const Clause& clause, const Point& point) const {
    const auto values = requests_.evaluate(point);
    Failure failure{clause.predicate};
    for (const auto& [name, term] : clause.values) {
      // An alignment has no term of its own; the example's offsets and strides show it.
      if (values[term] && !name.starts_with("alignment(")) failure.values.emplace_back(name, *values[term]);
    }
    return failure;
  }

  Requests& requests_;
  Side old_;
  Side new_;
  Difference& difference_;
  Seen& seen_;
};

// Null unless the op can be asked about these types at all.
const Op* ifKnows(const Op* op, const TypeNames& types) {
  if (op == nullptr) return nullptr;
  const auto isKnown = [&](const Parameter& parameter) {
    return parameter.shape.empty() || op->catalog().storageOf(types.at(parameter.name));
  };
  return std::ranges::all_of(op->interface().parameters, isKnown) ? op : nullptr;
}

// All of it but its places.
std::string spell(const Signature& signature) {
  std::string text = join(signature.specialized);
  for (const TypeParameter& each : signature.typeParameters)
    text += concat("<", each.name, " ", join(each.choices), ">");
  for (const Parameter& each : signature.parameters) {
    text += concat("(", each.name, " ", static_cast<int>(each.access), each.isStable, " ", each.type, " ",
                   join(each.shape, ",", [](const Expr& extent) { return print(extent); }), ")");
  }
  for (const Values& tuning : signature.listTunings()) text += Instance{"", {}, tuning}.spelling();
  return text;
}

// Its grid and its clauses as terms of the pool, where equal terms are one.
auto importInto(Contract& pool, const KernelContract& contract) {
  std::vector<Term> symbols(contract.symbols.size());
  std::ranges::transform(contract.symbols, symbols.begin(), [&](const std::string& each) { return pool.symbol(each); });
  const std::vector<Term> copies = pool.terms.importAll(contract.terms.nodes(), symbols);
  std::pair<std::vector<Term>, std::set<Term>> imported;
  for (const Term extent : contract.grid) imported.first.push_back(copies[extent]);
  for (const Clause& clause : contract.clauses) imported.second.insert(copies[clause.holds]);
  return imported;
}

}  // namespace

bool haveSameContracts(const Op& before, const Op& after, const std::function<bool(const std::string&)>& isEdited) {
  const auto stepsOf = [](const Chain& chain) {
    return join(chain.links, ";", [](const Chain::Link& link) { return spell(*link.kernel); });
  };
  if (!std::ranges::equal(before.chains(), after.chains(), {}, stepsOf, stepsOf)) return false;
  for (const auto& [kernel, signature] : after.signatures()) {
    if (!isEdited(kernel)) continue;
    for (const TypeNames& types : signature.listTypes()) {
      for (const Values& tuning : signature.listTunings()) {
        const Instance instance{kernel, types, tuning};
        Contract pool;
        const auto old = importInto(pool, before.catalog().contractOf(instance));
        if (old != importInto(pool, after.catalog().contractOf(instance))) return false;
      }
    }
  }
  return true;
}

Difference diffOps(const Op* before, const Op* after) {
  if (before != nullptr && after != nullptr && interfaceOf(*before) != interfaceOf(*after)) {
    Difference difference = diffOps(nullptr, after);
    const Difference removed = diffOps(before, nullptr);
    difference.changes.insert(difference.changes.end(), removed.changes.begin(), removed.changes.end());
    return {difference.changes, false, difference.isDecided && removed.isDecided,
            difference.isSampled || removed.isSampled};
  }
  Difference difference;
  difference.isSampled = std::ranges::any_of(std::array{before, after},
                                             [](const Op* op) { return op != nullptr && areTypesSampled(*op); });
  Seen seen;
  for (const TypeNames& types : listTypesOfEither(before, after)) {
    const Op* older = ifKnows(before, types);
    const Op* newer = ifKnows(after, types);
    if (older == nullptr && newer == nullptr) continue;
    const auto lists = [&](const Op* op) {
      return op != nullptr &&
             std::ranges::includes(op->completeTypes(types), leadInstance(*op, op->completeTypes(types)).types);
    };
    const Op& lead = newer == nullptr || (!lists(newer) && lists(older)) ? *older : *newer;
    Requests requests(lead, lead.completeTypes(types));
    Comparison(older, newer, requests, difference, seen).run();
  }
  return difference;
}

}  // namespace tenon
