// Takes a function's errors one at a time, and searches ladders of ever stricter predicates for the first that helps.
#include "prover/suggest/repair.h"

#include <algorithm>
#include <bit>

namespace tenon {
namespace {

constexpr int kMostPredicates = 8;
constexpr int kMostProofs = 200;
constexpr int64_t kHighestLowerBound = 4096;
constexpr int64_t kWidestAccess = 16;
constexpr int64_t kMostDoublings = 12;

// Predicates that grow stricter from rung 0 to `top`.
struct Ladder {
  enum class Kind : uint8_t { Aligned, Lower, Index, Multiple, Upper };

  Kind kind;
  std::string subject;
  int64_t start;
  int64_t top;
  std::string symbol = {};  // the type of `n * sizeof(E)`, or the dimension that an index stays below

  int64_t valueAt(int64_t rung) const {
    if (kind == Kind::Aligned || kind == Kind::Multiple) return start << rung;
    return kind == Kind::Upper ? start - rung : start + rung;
  }
};

struct Step {
  const Ladder* ladder;
  int64_t rung;
};

enum class Outcome : uint8_t { Remains, Gone, TooStrict };

// An edit of a contract moves the code after it on its line, but not against the line's end.
int64_t distanceToLineEnd(const Revision& revision, const Location& place) {
  if (place.line < 1) return 0;
  Sources sources = revision.draft.sources();
  std::string_view rest = sources.read(place.file);
  for (int line = 1; line < place.line; ++line) rest.remove_prefix(rest.find('\n') + 1);
  return std::ssize(rest.substr(0, rest.find('\n'))) - place.column;
}

class Repair {
 public:
  Repair(Oracle& oracle, const Revision& from, size_t function, const Finding& error, int lastProof)
      : oracle_(oracle), from_(from), function_(function), error_(error), lastProof_(lastProof) {}

  std::optional<Revision> find() {
    const std::vector<Ladder> ladders = listLadders();
    for (const Ladder& ladder : ladders) {
      if (std::vector<Step> steps{{&ladder, ladder.top}}; settle(steps, 0)) return apply(steps, false);
    }
    // A vector access may need both an aligned row and an index that is a multiple.
    for (const Ladder& aligned : ladders) {
      for (const Ladder& multiple : ladders) {
        if (aligned.kind != Ladder::Kind::Aligned || multiple.kind != Ladder::Kind::Multiple) continue;
        std::vector<Step> steps{{&aligned, aligned.top}, {&multiple, multiple.top}};
        if (settle(steps, 1) && settle(steps, 0)) return apply(steps, false);
      }
    }
    return std::nullopt;
  }

 private:
  const Owner& owner() const { return from_[function_]; }

  std::optional<int64_t> exampleOf(const std::string& name) const {
    if (!error_.counterexample || !error_.counterexample->values.contains(name)) return std::nullopt;
    return error_.counterexample->values.at(name);
  }

  // Rungs above it would only be found empty.
  int64_t upperBoundOf(const std::string& name) const {
    int64_t bound = kMaxExtent;
    for (const Expr& predicate : owner().writtenOut) {
      if (predicate.callee() == "range" && predicate.operands.size() == 4 && print(predicate.operands[1]) == name)
        bound = std::min(bound, evaluateConstant(predicate.operands[3], owner().constants).value_or(bound));
    }
    return bound;
  }

  std::set<int64_t> oddFactors() const {
    std::set<int64_t> factors;
    for (const size_t reached : owner().reaches) {
      for (const int64_t literal : from_[reached].literals) {
        if (literal > 0 && !from_[reached].isBuiltin)
          factors.insert(literal >> std::countr_zero(static_cast<uint64_t>(literal)));
      }
    }
    factors.insert(1);
    while (factors.size() > 4) factors.erase(*factors.rbegin());
    return factors;
  }

  // Only rungs that exclude the counterexample can help. The kinds come in the order of how much they usually leave.
  std::vector<Ladder> listLadders() const {
    using Kind = Ladder::Kind;
    std::multimap<Kind, Ladder> byKind;
    const auto add = [&byKind](const Ladder& ladder) { byKind.emplace(ladder.kind, ladder); };
    std::vector<std::string> dimensions;
    std::vector<std::string> integers;
    const Rule rule = error_.diagnostic.rule;
    for (const ast::Field& parameter : owner().function->parameters) {
      if (parameter.type.isName() && parameter.type.text == "int") integers.push_back(parameter.name);
      if (!owner().elementBytes.contains(parameter.name) || parameter.type.operands[0].text != "view") continue;
      for (const Expr& extent : std::span(parameter.type.operands).subspan(1)) {
        if (extent.isName() && std::ranges::count(dimensions, extent.text) == 0) dimensions.push_back(extent.text);
      }
      if (rule != Rule::Misaligned && rule != Rule::ContractMismatch) continue;
      const std::string& element = parameter.type.operands[0].generics[0].text;
      if (std::ranges::count(owner().function->typeParameters, element, &ast::TypeSet::name) > 0)
        add({Kind::Aligned, parameter.name, 2, 3, element});
      add({Kind::Aligned, parameter.name, 2, 6});
    }
    const auto addMultiples = [&](const std::string& name, int64_t example) {
      for (const int64_t odd : oddFactors()) {
        const int64_t start = odd == 1 ? 2 : odd;
        int64_t top = -1;
        while (top < kMostDoublings && start <= upperBoundOf(name) >> (top + 1)) ++top;
        if (example != 0 && top >= 0) add({Kind::Multiple, name, start, top});
      }
    };
    for (const std::string& name : dimensions) {
      const int64_t example = exampleOf(name).value_or(1);
      const int64_t highest = std::min(kHighestLowerBound, upperBoundOf(name) / 2);
      if (example < highest && rule != Rule::Misaligned) add({Kind::Lower, name, example + 1, highest - example - 1});
      addMultiples(name, example);
      if (example > 2) add({Kind::Upper, name, example - 1, example - 3});
    }
    for (const std::string& name : integers) {
      for (const std::string& dimension : dimensions) {
        if (rule != Rule::Misaligned) add({Kind::Index, name, 0, 4 * kWidestAccess, dimension});
      }
      addMultiples(name, exampleOf(name).value_or(1));
    }
    std::vector<Ladder> ladders;
    ladders.reserve(byKind.size());
    for (const auto& [kind, ladder] : byKind) ladders.push_back(ladder);
    return ladders;
  }

  // Changes one argument of the function's own predicate of that name, if it has one that `admits` a change.
  template <class Admits>
  Revision write(const Revision& revision, const std::string& name, const std::string& subject,
                 const std::vector<std::string>& limits, size_t changed, Admits admits) const {
    const std::vector<Expr>& contract = revision[function_].contract;
    for (size_t i = 0; i < contract.size(); ++i) {
      const std::vector<Expr>& operands = contract[i].operands;
      if (contract[i].callee() == name && operands.size() == limits.size() + 2 && print(operands[1]) == subject &&
          admits(operands[changed + 2])) {
        return oracle_.rewrite(revision, function_, i, changed + 1, limits[changed]);
      }
    }
    return oracle_.append(revision, function_, concat(name, "(", subject, ", ", join(limits), ")"));
  }

  Revision write(const Revision& revision, const Step& step) const {
    const Ladder& ladder = *step.ladder;
    const int64_t value = ladder.valueAt(step.rung);
    const std::string number = std::to_string(value);
    const auto constant = [&](const Expr& old) { return evaluateConstant(old, owner().constants); };
    const auto isConstant = [&](const Expr& old) { return constant(old).has_value(); };
    const auto divides = [&](const Expr& old) { return constant(old) > 0 && value % *constant(old) == 0; };
    switch (ladder.kind) {
      case Ladder::Kind::Aligned: {
        if (ladder.symbol.empty()) return write(revision, "aligned", ladder.subject, {number}, 0, divides);
        const std::string size = concat(" * sizeof(", ladder.symbol, ")");
        return write(revision, "aligned", ladder.subject, {number + size}, 0, [&](const Expr& old) {
          return print(old).ends_with(size) && old.text == "*" && divides(old.operands[0]);
        });
      }
      case Ladder::Kind::Multiple:
        return write(revision, "multiple_of", ladder.subject, {number}, 0, divides);
      case Ladder::Kind::Lower:
        return write(revision, "range", ladder.subject, {number, std::to_string(kMaxExtent)}, 0, isConstant);
      case Ladder::Kind::Upper:
        return write(revision, "range", ladder.subject, {"0", number}, 1, isConstant);
      case Ladder::Kind::Index:
        break;
    }
    const std::string last = value == 0 ? ladder.symbol : concat(ladder.symbol, " - ", value);
    return write(revision, "range", ladder.subject, {"0", last}, 1, [&](const Expr& old) {
      return print(old) == ladder.symbol || print(old).starts_with(ladder.symbol + " - ");
    });
  }

  // With `demandsRoom`, the contract is empty unless the steps leave more than a degenerate case, such as K = 0.
  Revision apply(const std::vector<Step>& steps, bool demandsRoom) const {
    Revision revision = from_;
    for (const Step& step : steps) {
      revision = write(revision, step);
      const Ladder& ladder = *step.ladder;
      if (!demandsRoom || ladder.kind == Ladder::Kind::Aligned) continue;
      const int64_t least = ladder.kind == Ladder::Kind::Lower ? 2 * ladder.valueAt(step.rung) : 2;
      revision = oracle_.append(revision, function_, concat(ladder.subject, " >= ", least));
    }
    return revision;
  }

  // A call that breaks two predicates has two errors in this sense, and shows the second once the first has gone.
  bool remains(const Revision& revision, const Proof& proof) const {
    const Diagnostic& error = error_.diagnostic;
    return std::ranges::any_of(proof.findings, [&](const Finding& finding) {
      const Diagnostic& found = finding.diagnostic;
      if (found.rule == Rule::Type) return true;
      if (found.location.file != error.location.file || found.location.line != error.location.line) return false;
      if (found.rule != error.rule) return found.rule == Rule::Unproved;
      if (found.rule == Rule::ContractMismatch && !found.notes.empty() && !error.notes.empty() &&
          found.notes[0].location != error.notes[0].location) {
        return false;
      }
      // An `out` parameter stands before the contract.
      return found.location.column == error.location.column ||
             distanceToLineEnd(revision, found.location) == distanceToLineEnd(from_, error.location);
    });
  }

  Outcome attempt(const std::vector<Step>& steps) {
    if (oracle_.proofs() > lastProof_) return Outcome::Remains;
    const Revision revision = apply(steps, false);
    const Proof& verdict = oracle_.prove(revision, function_, true);
    if (const Finding* first = firstError(verdict)) {
      if (first->diagnostic.rule == Rule::EmptyContract) return Outcome::TooStrict;
      // A verdict may stop at another error.
      if (remains(revision, verdict) || remains(revision, oracle_.prove(revision, function_, false)))
        return Outcome::Remains;
    }
    const Finding* roomy = firstError(oracle_.prove(apply(steps, true), function_, true));
    return roomy != nullptr && roomy->diagnostic.rule == Rule::EmptyContract ? Outcome::TooStrict : Outcome::Gone;
  }

  // Lowers one step to the first rung at which the error no longer remains, and says whether it is gone there.
  bool settle(std::vector<Step>& steps, size_t which) {
    int64_t& rung = steps[which].rung;
    Outcome best = attempt(steps);
    if (best == Outcome::Remains) return false;
    int64_t high = rung;
    // The answer is usually near the counterexample, so the reach doubles from there.
    for (int64_t low = 0, reach = 0; low < high; reach = 2 * reach + 1) {
      rung = std::min(low + reach, low + (high - low) / 2);
      reach = std::min(reach, high);
      if (const Outcome outcome = attempt(steps); outcome == Outcome::Remains) {
        low = rung + 1;
      } else {
        high = rung;
        best = outcome;
      }
    }
    rung = high;
    return best == Outcome::Gone;
  }

  Oracle& oracle_;
  const Revision& from_;
  size_t function_;
  const Finding& error_;
  int lastProof_;
};

// A race or a divergent barrier is a fault of the body, even where some shapes happen to escape it.
bool isUpToContract(Rule rule) {
  constexpr std::array kOthers{Rule::Usage,    Rule::Syntax,           Rule::Type,     Rule::EmptyContract,
                               Rule::DataRace, Rule::DivergentBarrier, Rule::Deadlock, Rule::Unproved};
  return std::ranges::count(kOthers, rule) == 0;
}

}  // namespace

std::optional<Revision> repairContract(Oracle& oracle, const Revision& from, size_t function) {
  const int lastProof = oracle.proofs() + kMostProofs;
  std::optional<Revision> revision = from;
  for (int added = 0; revision && added <= kMostPredicates; ++added) {
    const Proof& proof = oracle.prove(*revision, function, false);
    if (!proof.hasErrors()) return revision;
    std::optional<Revision> next;
    for (const Finding& finding : proof.findings) {
      if (!next && finding.diagnostic.severity == Severity::Error && isUpToContract(finding.diagnostic.rule))
        next = Repair(oracle, *revision, function, finding, lastProof).find();
    }
    revision = std::move(next);
  }
  return std::nullopt;
}

}  // namespace tenon
