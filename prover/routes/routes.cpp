// Asks for a request that falls through the routes, and for one that takes each of them.
#include "prover/routes/routes.h"

#include <deque>

#include "prover/routes/routing.h"

namespace tenon {
namespace {

constexpr size_t kMostNotes = 8;

Finding undecided(const Location& location, const std::string& question) {
  return {{Rule::Unproved,
           location,
           "cannot decide whether " + question,
           {{location, "predicates that multiply or divide only by constants are the easiest to decide"}}}};
}

// None unless the dispatcher itself admits the request and refuses it.
std::optional<Finding> describeGap(TypedOp& typed, const Condition& entry, const Point& point) {
  const Explanation explanation = typed.routing.explain(point);
  if (!explanation.failures.empty() || explanation.taken() != nullptr) return std::nullopt;
  Diagnostic diagnostic{Rule::RouteGap, entry.location,
                        concat(typed.routing.op().name(), " admits requests that no route takes, such as ",
                               typed.requests.describe(point))};
  for (const Failure& failure : explanation.refusal()) {
    if (diagnostic.notes.size() == kMostNotes) break;
    const Stated& predicate = failure.predicate;
    diagnostic.notes.push_back(
        {predicate.location, concat(predicate.owner, " requires ", predicate.text,
                                    failure.values.empty() ? "" : ", but ", failure.describeValues())});
  }
  diagnostic.notes.push_back({entry.location, "add a route for these requests, or narrow this entry"});
  return Finding{diagnostic, typed.requests.exampleOf(point)};
}

std::optional<Finding> findGap(const Op& op, std::deque<TypedOp>& choices, size_t index) {
  const Condition& entry = op.table().admits[index];
  const std::vector<TypeNames> covered = listTypeChoices(op, {&entry, 1});
  bool isDecided = true;
  for (TypedOp& typed : choices) {
    if (std::ranges::count(covered, typed.requests.types()) == 0) continue;
    std::vector<Term> conditions{typed.routing.admits()[index].holds};
    if (typed.requests.terms().constantOf(conditions.front()) == 0) continue;
    // The last routes are the most general, and often cover the entry alone.
    const std::vector<Candidate>& candidates = typed.routing.candidates();
    Answer answer = candidates.empty() ? typed.requests.check(conditions) : Answer::Possible;
    for (size_t i = candidates.size(); i-- > 0 && answer != Answer::Impossible;) {
      conditions.push_back(typed.requests.negate(typed.routing.accepts(i)));
      if (i == 0 || candidates[i - 1].route != candidates[i].route) answer = typed.requests.check(conditions);
    }
    if (answer == Answer::Impossible) continue;
    isDecided = false;
    const auto point = answer == Answer::Possible ? typed.requests.findSmallest(conditions) : std::nullopt;
    if (std::optional<Finding> gap = point ? describeGap(typed, entry, *point) : std::nullopt) return gap;
  }
  if (isDecided) return std::nullopt;
  return undecided(entry.location, "each request that this entry admits takes a route");
}

// Names the routes that take a request that `route` would accept.
Finding describeDead(std::deque<TypedOp>& choices, const Route& route) {
  Diagnostic diagnostic{Rule::DeadRoute,
                        route.when.location,
                        concat("no admitted request takes this route to ", route.kernel.text),
                        {},
                        Severity::Warning};
  for (TypedOp& typed : choices) {
    for (size_t i = 0; i < typed.routing.candidates().size(); ++i) {
      if (typed.routing.candidates()[i].route != &route) continue;
      const std::vector<Term> conditions{typed.routing.admitted(), typed.routing.accepts(i)};
      if (typed.requests.check(conditions) != Answer::Possible) continue;
      const std::optional<Point> point = typed.requests.findSmallest(conditions);
      const Explanation explanation = point ? typed.routing.explain(*point) : Explanation{};
      if (explanation.taken() == nullptr) continue;
      diagnostic.notes.push_back(
          {explanation.taken()->route->when.location,
           concat("earlier routes take all of its requests; this one takes ", typed.requests.describe(*point))});
      return {diagnostic};
    }
  }
  diagnostic.notes.push_back({route.when.location, "no admitted request meets both its conditions and its contract"});
  return {diagnostic};
}

std::optional<Finding> findDeath(std::deque<TypedOp>& choices, const Route& route) {
  bool isDecided = true;
  for (TypedOp& typed : choices) {
    const Answer answer = typed.requests.check({typed.routing.takes(route)});
    if (answer == Answer::Possible) return std::nullopt;
    isDecided = isDecided && answer == Answer::Impossible;
  }
  return isDecided ? describeDead(choices, route) : undecided(route.when.location, "any request takes this route");
}

}  // namespace

std::vector<Finding> proveRoutes(const Op& op) {
  std::deque<TypedOp> choices;
  for (const TypeNames& types : listTypeChoices(op)) choices.emplace_back(op, types);
  std::vector<Finding> findings;
  for (size_t entry = 0; entry < op.table().admits.size(); ++entry) {
    if (std::optional<Finding> finding = findGap(op, choices, entry)) findings.push_back(std::move(*finding));
  }
  for (const Route& route : op.table().routes) {
    if (route.isInherited) continue;
    if (std::optional<Finding> finding = findDeath(choices, route)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace tenon
