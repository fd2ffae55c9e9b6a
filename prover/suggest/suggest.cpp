// Loosens one number of one predicate at a time, for as long as the prover agrees.
#include "prover/suggest/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "prover/suggest/repair.h"

namespace tenon {
namespace {

// An owner, and the position of a predicate in its contract.
using Site = std::pair<size_t, size_t>;

// The second argument of a `range`, `multiple_of` or `aligned`, as `number * symbol`.
struct Limit {
  std::string predicate;
  std::string subject;
  int64_t number = 1;
  std::string symbol = {};

  bool isBound() const { return predicate == "range"; }
  std::string text() const {
    if (symbol.empty()) return std::to_string(number);
    return number == 1 ? symbol : concat(number, " * ", symbol);
  }
  Limit with(int64_t other) const { return {predicate, subject, other, symbol}; }
  // Whether it admits a value that the other does not.
  bool isLooserThan(const Limit& other) const {
    if (isBound()) return number < other.number;
    return (symbol.empty() && !other.symbol.empty()) || (other.number != 0 && number % other.number != 0);
  }
  // The strictest that admits all that either does.
  Limit widenedTo(int64_t other) const { return with(isBound() ? std::min(number, other) : std::gcd(number, other)); }
};

std::optional<Limit> limitOf(const Expr& predicate, const Values& constants) {
  const std::string name(predicate.callee());
  if (name != "range" && name != "multiple_of" && name != "aligned") return std::nullopt;
  if (predicate.operands.size() != (name == "range" ? 4 : 3)) return std::nullopt;
  const Expr& argument = predicate.operands[2];
  const std::string subject = print(predicate.operands[1]);
  if (const auto value = evaluateConstant(argument, constants)) return Limit{name, subject, *value};
  for (size_t side = 0; argument.kind == Expr::Kind::Binary && argument.text == "*" && side < 2; ++side) {
    const Expr& other = argument.operands[1 - side];
    const bool isLoose = other.kind == Expr::Kind::Binary || other.kind == Expr::Kind::Conditional;
    if (const auto value = evaluateConstant(argument.operands[side], constants))
      return Limit{name, subject, *value, isLoose ? concat("(", print(other), ")") : print(other)};
  }
  return Limit{name, subject, 1, print(argument)};
}

// A factor beyond those tried counts as one prime.
std::vector<int64_t> primesOf(int64_t number) {
  constexpr int64_t kLargestTried = 1 << 16;
  std::vector<int64_t> primes;
  for (int64_t prime = 2; prime <= kLargestTried && prime * prime <= number; ++prime) {
    if (number % prime == 0) primes.push_back(prime);
    while (number % prime == 0) number /= prime;
  }
  if (number > 1) primes.push_back(number);
  return primes;
}

// Why a predicate is no looser.
struct Obstacle {
  std::optional<Diagnostic> finding = {};
  std::string reason = {};
  bool isReviewed = false;
};

// The loosest that the review leaves a predicate, and why.
struct Floor {
  Limit limit;
  std::string reason;
};

class Search {
 public:
  Search(std::span<const EmbeddedFile> library, const std::vector<std::string>& paths, const SuggestOptions& options)
      : options_(options), oracle_(paths, options), original_(oracle_.revise(Draft(library))), current_(original_) {}

  Suggestions run() {
    const std::vector<size_t> order = original_.outline.calleesFirst();
    settle(order, {});
    // A caller that a looser motif would have served is not made stricter instead.
    std::set<size_t> spared(order.begin(), order.end());
    for (const size_t owner : repaired_) spared.erase(owner);
    while (!options_.allowsUnsafe && holdBackUnsafe()) settle(order, spared);
    return {describe(order), current_.draft, oracle_.proofs()};
  }

  std::optional<Note> noteOn(const Location& stated) {
    for (const size_t owner : original_.outline.calleesFirst()) {
      const std::vector<Expr>& contract = original_[owner].contract;
      for (size_t i = 0; i < contract.size(); ++i) {
        const Location& start = startOf(contract[i]);
        if (start.file != stated.file || start.line != stated.line || start.column != stated.column) continue;
        loosen(owner);
        const std::string looser = print(current_[owner].contract[i]);
        if (looser == print(contract[i])) return std::nullopt;
        const char* option = findCheckedLimit({owner, i}) ? "--unsafe-fixes" : "--fix";
        return Note{stated, concat("its body is safe under ", looser, "; `tenon lint ", option, " ", stated.file,
                                   "` writes that")};
      }
    }
    return std::nullopt;
  }

 private:
  static std::optional<Limit> limitAt(const Revision& revision, Site site) {
    const Owner& owner = revision[site.first];
    return site.second < owner.contract.size() ? limitOf(owner.contract[site.second], owner.constants) : std::nullopt;
  }

  // Searches from the original files, within the floors. The `spared` are not repaired.
  void settle(const std::vector<size_t>& order, const std::set<size_t>& spared) {
    std::set<size_t> tried;
    mustRestart_ = true;
    for (bool changed = true; changed || mustRestart_;) {
      if (std::exchange(mustRestart_, false)) {
        current_ = original_;
        shapesChecked_.clear();
        lastChecked_.clear();
        repaired_.clear();
        tried = spared;
      }
      changed = false;
      for (const size_t owner : order) changed |= loosen(owner);
      // A caller is made stricter only once its motifs are as loose as they can be.
      for (const size_t owner : order) changed = changed || mustRestart_ || repair(owner, tried);
    }
  }

  // Whether code that this owner's contract guards can tell one alignment from another.
  bool mayTestLayout(size_t id) const {
    const auto tests = [&](size_t each) { return current_[each].testsLayout || current_[each].isCondition; };
    return std::ranges::any_of(current_[id].users,
                               [&](size_t user) { return std::ranges::any_of(current_[user].reaches, tests); });
  }

  // For a size or a divisor that now admits values which no reference has checked: the loosest that does not. A motif
  // is loosened while its callers still refuse the new values, so it gets the credit of their like predicates.
  std::optional<Limit> findCheckedLimit(Site site) const {
    const std::optional<Limit> was = limitAt(original_, site);
    const auto last = lastChecked_.find(site);
    if (!was || last == lastChecked_.end()) return std::nullopt;
    if (was->predicate == "aligned" && !mayTestLayout(site.first)) return std::nullopt;
    Limit checked = last->second.widenedTo(was->number);
    for (const auto& [other, shapes] : shapesChecked_) {
      const auto reaches = [&](size_t user) { return current_[user].reaches.contains(site.first); };
      const Limit like = lastChecked_.contains(other) ? lastChecked_.at(other) : *limitAt(current_, other);
      if (shapes == 0 || other.first == site.first || !current_[site.first].function ||
          like.predicate != was->predicate || like.subject != was->subject ||
          std::ranges::none_of(current_[other.first].users, reaches)) {
        continue;
      }
      const std::optional<Limit> before = limitAt(original_, other);
      if (before && like.isLooserThan(*before)) checked = checked.widenedTo(like.number);
    }
    return limitAt(current_, site)->isLooserThan(checked) ? std::optional(checked) : std::nullopt;
  }

  // Gives whether there was any.
  bool holdBackUnsafe() {
    bool isAny = false;
    for (const auto& [site, last] : lastChecked_) {
      const std::optional<Limit> checked = findCheckedLimit(site);
      if (!checked) continue;
      const std::string looser = print(current_[site.first].contract[site.second]);
      floors_.insert_or_assign(
          site,
          Floor{*checked, looser + " is safe, but no reference has checked its values; --unsafe-fixes writes it"});
      isAny = true;
    }
    return isAny;
  }

  Revision rewrite(Site site, const Limit& limit) const {
    return oracle_.rewrite(current_, site.first, site.second, 1, limit.text());
  }

  bool repair(size_t function, std::set<size_t>& tried) {
    if (!current_[function].function || !oracle_.prove(current_, function, true).hasErrors()) return false;
    if (!tried.insert(function).second) return false;
    std::optional<Revision> repaired = repairContract(oracle_, current_, function);
    if (!repaired) return false;
    current_ = std::move(*repaired);
    repaired_.insert(function);
    return true;
  }

  // Empty if proofs can tell how loose this owner's contract may be.
  std::string whyFixed(size_t id) {
    const Owner& owner = current_[id];
    if (owner.isCondition || options_.fixedContracts.contains(owner.name))
      return owner.name + " is also used as a condition";
    if (owner.users.empty()) return "no linted kernel or motif uses " + owner.name;
    for (const size_t user : owner.users) {
      const Proof& proof = oracle_.prove(current_, user, true);
      if (proof.hasErrors()) return current_[user].name + " has errors";
      if (proof.isLeftToCallers || current_[user].entries.empty())
        return current_[user].name + " is proved only inside its callers";
    }
    return {};
  }

  // Divisors go first, so that a lower bound can land on a multiple of the new one.
  bool loosen(size_t owner) {
    bool changed = false;
    for (const bool bounds : {false, true}) {
      for (Site site{owner, 0}; site.second < current_[owner].contract.size(); ++site.second) {
        const std::optional<Limit> limit = limitAt(current_, site);
        if (!limit || limit->isBound() != bounds) continue;
        obstacles_[site] = {.reason = whyFixed(owner)};
        if (!obstacles_[site].reason.empty()) continue;
        changed |= bounds ? loosenBound(site, *limit) : loosenDivisor(site, *limit);
        if (obstacles_[site].isReviewed) holdBackCallees(site);
      }
    }
    return changed;
  }

  bool loosenDivisor(Site site, Limit limit) {
    const Values& elementBytes = current_[site.first].elementBytes;
    const bool isAlignment = limit.predicate == "aligned";
    const bool isInBytes = isAlignment && limit.symbol.empty() && elementBytes.contains(limit.subject);
    const int64_t given = isInBytes ? elementBytes.at(limit.subject) : 1;
    obstacles_[site].reason = "it asks for nothing, and can be removed";
    bool changed = false;
    if (!limit.symbol.empty() && !(isAlignment && limit.symbol.starts_with("sizeof("))) {
      Limit plain{limit.predicate, limit.subject, limit.number};
      if (descend(site, 1, [&](int64_t) { return plain; })) return true;
    }
    for (const int64_t prime : primesOf(limit.number)) {
      std::vector<int64_t> divisors;
      for (int64_t n = limit.number; n % prime == 0 && n / prime >= given; n /= prime) divisors.push_back(n / prime);
      changed |= descend(site, std::ssize(divisors), [&](int64_t i) { return limit.with(divisors[i]); });
      limit.number = limitAt(current_, site)->number;
    }
    return changed;
  }

  bool loosenBound(Site site, const Limit& limit) {
    if (!limit.symbol.empty()) {
      obstacles_[site].reason = "its lower bound is no constant, and upper bounds stay";
      return false;
    }
    int64_t step = 1;
    for (const Expr& predicate : current_[site.first].writtenOut) {
      const std::optional<Limit> other = limitOf(predicate, current_[site.first].constants);
      if (other && other->predicate == "multiple_of" && other->subject == limit.subject && other->number > 0 &&
          other->number <= kMaxExtent / step) {
        step = std::lcm(step, other->number);
      }
    }
    const int64_t below = limit.number > 0 ? (limit.number - 1) / step : 0;
    if (below > 0) return descend(site, below, [&](int64_t i) { return limit.with((below - i) * step); });
    // It stays in any case. One step further shows whether a line needs it.
    const bool canStep = limit.number > INT64_MIN + step;
    const Limit further = limit.with(limit.number > 0 || !canStep ? 0 : limit.number - step);
    obstacles_[site] =
        disprove(site, rewrite(site, further))
            .value_or(Obstacle{.reason = limit.number > 0
                                             ? "its lower bound is the least positive one, and upper bounds stay"
                                             : "only positive lower bounds are loosened, and upper bounds stay"});
    return false;
  }

  // Takes the last of `count` ever looser limits that can stand. Most predicates stay, or go all the way, so the two
  // ends are tried first. The review is slower than a proof, and sees only what is proved.
  bool descend(Site site, int64_t count, const std::function<Limit(int64_t)>& limitNumber) {
    const std::set<std::string> kernels = kernelsReaching(site.first);
    std::map<int64_t, Review> reviews;
    const auto countPassing = [&](int64_t end, bool startsAtFirst, const auto& object) {
      int64_t low = 0;
      for (int round = startsAtFirst ? 0 : 1; low < end; ++round) {
        const int64_t i = round == 0 ? 0 : round == 1 ? end - 1 : low + (end - low) / 2;
        if (std::optional<Obstacle> obstacle = object(i)) {
          obstacles_[site] = std::move(*obstacle);
          end = i;
        } else {
          low = i + 1;
        }
      }
      return low;
    };
    int64_t passing = countPassing(count, true, [&](int64_t i) -> std::optional<Obstacle> {
      const Limit limit = limitNumber(i);
      if (const auto floor = floors_.find(site); floor != floors_.end() && limit.isLooserThan(floor->second.limit))
        return Obstacle{.reason = floor->second.reason};
      return disprove(site, rewrite(site, limit));
    });
    passing = countPassing(passing, false, [&](int64_t i) -> std::optional<Obstacle> {
      if (!options_.review) return std::nullopt;
      const Revision looser = rewrite(site, limitNumber(i));
      const Review& review = reviews[i] = options_.review(current_.draft, looser.draft, kernels);
      if (review.objection.empty()) return std::nullopt;
      const std::string predicate = print(looser[site.first].contract[site.second]);
      return Obstacle{.reason = concat(predicate, " is safe, but ", review.objection), .isReviewed = true};
    });
    if (passing == 0) return false;
    const Review& review = reviews[passing - 1];
    shapesChecked_[site] += review.shapesChecked;
    if (kernels.empty() || review.kernelsChecked != kernels) lastChecked_.try_emplace(site, *limitAt(current_, site));
    current_ = rewrite(site, limitNumber(passing - 1));
    return true;
  }

  // Callers need no new proof: they established the stricter contract, and the body that they inline is the same.
  std::optional<Obstacle> disprove(Site site, const Revision& looser) {
    for (const size_t user : looser[site.first].users) {
      const Proof& proof = oracle_.prove(looser, user, true);
      if (const Finding* error = firstError(proof)) return Obstacle{error->diagnostic};
      for (const Rule rule : proof.onlyTested) {
        if (oracle_.prove(current_, user, true).onlyTested.contains(rule)) continue;
        return Obstacle{.reason = concat("any looser, ", looser[user].name, " loses its proof against ", nameOf(rule))};
      }
    }
    return std::nullopt;
  }

  std::set<std::string> kernelsReaching(size_t id) const {
    std::set<std::string> kernels;
    for (const Owner& owner : current_.outline.owners) {
      if (owner.function && owner.function->isKernel && owner.reaches.contains(id)) kernels.insert(owner.name);
    }
    return kernels;
  }

  // Wrong values show only once the kernel admits the shape, but the tail may be skipped in one of its motifs, which
  // were loosened first. So their like predicates stop where the kernel's did, and the search starts over.
  void holdBackCallees(Site site) {
    const Limit limit = *limitAt(current_, site);
    const std::string reason = obstacles_[site].reason;
    floors_.insert_or_assign(site, Floor{limit, reason});
    for (const size_t user : current_[site.first].users) {
      for (const size_t callee : current_[user].reaches) {
        for (Site other{callee, 0}; other.second < original_[callee].contract.size(); ++other.second) {
          const std::optional<Limit> was = limitAt(original_, other);
          if (!was || was->predicate != limit.predicate || was->subject != limit.subject) continue;
          const Limit floor = was->widenedTo(limit.number);
          if (!limitAt(current_, other)->isLooserThan(floor)) continue;
          mustRestart_ |= floors_.try_emplace(other, floor, concat("in ", current_[user].name, ", ", reason)).second;
        }
      }
    }
  }

  std::vector<Suggestion> describe(const std::vector<size_t>& order) {
    std::vector<Suggestion> suggestions;
    for (const size_t id : order) {
      const Owner& old = original_[id];
      for (Site site{id, 0}; site.second < current_[id].contract.size(); ++site.second) {
        const std::optional<Limit> limit = limitAt(current_, site);
        if (!limit) continue;
        const Expr& predicate = current_[id].contract[site.second];
        Suggestion suggestion{.kind = Suggestion::Kind::Add,
                              .owner = old.name,
                              .location = old.location,
                              .after = print(predicate),
                              .neededBy = obstacles_[site].finding,
                              .reason = obstacles_[site].reason,
                              .shapesChecked = shapesChecked_.contains(site) ? shapesChecked_.at(site) : 0,
                              .isUnsafe = findCheckedLimit(site).has_value()};
        if (const std::optional<Limit> was = limitAt(original_, site)) {
          const Expr& written = old.contract[site.second];
          suggestion.location = written.location;
          suggestion.before = print(written);
          const bool isStricter = limit->number > was->number ||
                                  (limit->isBound() && print(predicate.operands[3]) != print(written.operands[3]));
          suggestion.kind = suggestion.before == suggestion.after ? Suggestion::Kind::Keep
                            : isStricter                          ? Suggestion::Kind::Tighten
                                                                  : Suggestion::Kind::Loosen;
        }
        const bool isRepair = suggestion.kind == Suggestion::Kind::Add || suggestion.kind == Suggestion::Kind::Tighten;
        if (isRepair && !suggestion.neededBy) {
          if (const Finding* error = firstError(oracle_.prove(original_, id, true)))
            suggestion.neededBy = error->diagnostic;
        }
        if (suggestion.neededBy) suggestion.reason.clear();
        suggestions.push_back(std::move(suggestion));
      }
    }
    return suggestions;
  }

  const SuggestOptions& options_;
  Oracle oracle_;
  Revision original_;
  Revision current_;
  std::map<Site, Obstacle> obstacles_;
  std::map<Site, int> shapesChecked_;
  std::map<Site, Limit> lastChecked_;  // before the first step that some kernel's values were not checked for
  std::map<Site, Floor> floors_;
  std::set<size_t> repaired_;
  bool mustRestart_ = false;
};

}  // namespace

Suggestions suggestContracts(std::span<const EmbeddedFile> library, const std::vector<std::string>& paths,
                             const SuggestOptions& options) {
  return Search(library, paths, options).run();
}

std::optional<Note> noteLooserContract(std::span<const EmbeddedFile> library, const std::string& path,
                                       const Diagnostic& mismatch) {
  if (mismatch.rule != Rule::ContractMismatch || mismatch.notes.empty()) return std::nullopt;
  const SuggestOptions options;
  return Search(library, {path}, options).noteOn(mismatch.notes.front().location);
}

}  // namespace tenon
