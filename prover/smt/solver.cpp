// Runs Z3 on canonical queries, and remembers its answers.
#include "prover/smt/solver.h"

#include <array>
#include <bitset>
#include <malloc.h>
#include <mutex>
#include <utility>

#include <llvm/ADT/DenseMap.h>

#include "prover/smt/cache.h"
#include "prover/smt/encoding.h"
#include "prover/smt/reduction.h"
#include "prover/smt/term_walk.h"

namespace tenon {
namespace {

// One way to search. Z3's time on these queries has a long tail, and another way mostly gets past where one is stuck.
struct Strategy {
  unsigned steps;       // Z3's own measure of work; a million take from a third of a second to one and a half
  unsigned arithmetic;  // which of its two solvers
  unsigned relevancy;
  unsigned branchesPerCut;
  bool isExact;
};

constexpr auto kStrategies = std::to_array<Strategy>({
    {300'000, 2, 2, 8, false},
    {300'000, 6, 2, 2, false},
    {1'000'000, 2, 0, 2, true},
    {3'000'000, 2, 2, 1000, false},
    {300'000, 6, 0, 8, true},
});

// A smaller counterexample is only a convenience.
constexpr unsigned kRefinementStepLimit = 200'000;

constexpr int kMostLawRounds = 256;

using Claims = std::bitset<kMostClaims>;

// The nodes that some roots need, numbered in the order of a walk from the roots. Two queries that differ only in
// their symbols' numbers, or in other terms of their pools, become equal.
struct Canonical {
  Canonical(const Terms& terms, std::span<const Term> from) {
    llvm::DenseMap<Term, Term> numbers;
    const auto isNumbered = [&](Term term) { return numbers.contains(term); };
    for (const Term root : from) {
      walkTerms(terms, root, isNumbered, [&](Term term, TermNode node) {
        const std::array operands{&node.a, &node.b, &node.c};
        for (int i = 0; i < arityOf(node.op); ++i) *operands[i] = numbers.at(*operands[i]);
        const Term number = numbers[term] = static_cast<Term>(nodes.size());
        if (node.op == TermOp::Symbol) symbols.emplace_back(std::exchange(node.value, 0), number);
        nodes.push_back(node);
      });
      roots.push_back(numbers.at(root));
    }
  }

  Digest key(std::string_view purpose) const {
    Hasher hasher(purpose);
    hasher.add(std::ssize(roots));
    for (const Term root : roots) hasher.add(root);
    for (const TermNode& node : nodes) {
      hasher.add(int64_t{node.a} << 8 | static_cast<int>(node.op));
      hasher.add(node.op == TermOp::Constant ? node.value : int64_t{node.b} << 32 | node.c);
    }
    return hasher.finish();
  }

  Formula nodes;
  std::vector<Term> roots;
  std::vector<std::pair<int64_t, Term>> symbols;  // each one's number in its pool, and its node here
};

// Each context of Z3 takes and frees many megabytes. Having them paged in anew costs more than most queries do.
void keepFreedMemory() {
  constexpr int kLargestFromHeap = 32 << 20;
  static std::once_flag once;
  std::call_once(once, [] {
    mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
    mallopt(M_TRIM_THRESHOLD, 4 * kLargestFromHeap);
  });
}

class Session {
 public:
  Session(const Canonical& query, size_t conditions, const Strategy& strategy)
      : strategy_(strategy), encoding_(context_, query.nodes, strategy.isExact), solver_(makeSolver()) {
    for (const z3::expr& axiom : encoding_.axioms()) solver_.add(axiom);
    for (size_t i = 0; i < conditions; ++i) solver_.add(encoding_.truthOf(query.roots[i]));
  }

  Answer check(unsigned steps) {
    for (int round = 0; round < kMostLawRounds; ++round) {
      // Z3 counts a limit from the start of each call.
      solver_.set("rlimit", round == 0 ? steps : steps / 4);
      const z3::check_result result = solver_.check();
      if (result != z3::sat) return result == z3::unsat ? Answer::Impossible : Answer::Unknown;
      const z3::model found = solver_.get_model();
      hasMetLaws_ = true;
      if (encoding_.isFaithful(found)) {
        model_ = found;
        return Answer::Possible;
      }
      const z3::expr_vector laws = encoding_.lawsBrokenBy(found);
      if (laws.empty() || model_) break;
      solver_.add(laws);
    }
    return Answer::Unknown;
  }

  // Keeps the condition if the model can be made to meet it.
  bool tryToAdd(const z3::expr& condition) {
    solver_.push();
    solver_.add(condition);
    const Answer answer = model_->eval(condition, true).is_true() ? Answer::Possible : check(kRefinementStepLimit);
    if (answer == Answer::Impossible) solver_.pop();
    if (answer == Answer::Unknown) restartWithoutLast();
    return answer == Answer::Possible;
  }

  // Drops the claims that a model breaks, until there is no such model. False if the solver gives up before that.
  bool dropBroken(std::span<const Term> claims, Claims& kept) {
    while (kept.any()) {
      z3::expr_vector broken(context_);
      for (size_t i = 0; i < claims.size(); ++i) {
        if (kept[i]) broken.push_back(!encoding_.truthOf(claims[i]));
      }
      solver_.add(z3::mk_or(broken));
      const Answer answer = check(strategy_.steps);
      if (answer != Answer::Possible) return answer == Answer::Impossible;
      const Claims before = kept;
      for (size_t i = 0; i < claims.size(); ++i)
        kept[i] = kept[i] && model_->eval(encoding_.truthOf(claims[i]), true).is_true();
      if (kept == before) return false;
    }
    return true;
  }

  // Whether Z3 found a model, true or not.
  bool hasMetLaws() const { return hasMetLaws_; }

  void wish(Term condition) { tryToAdd(encoding_.truthOf(condition)); }

  void minimize(Term term) {
    const z3::expr value = encoding_.numberOf(term);
    const z3::expr size = z3::ite(value < 0, -value, value);
    const auto current = [&] {
      uint64_t number = UINT64_MAX;
      return model_->eval(size, true).is_numeral_u64(number) ? number : UINT64_MAX;
    };
    // Most answers are tiny, so the search climbs from 0 before it halves.
    for (uint64_t least = 0; least < current();) {
      const uint64_t bound = least + std::min(least > (uint64_t{1} << 60) ? least : 3 * least, (current() - least) / 2);
      if (!tryToAdd(size <= context_.int_val(bound))) least = bound + 1;
    }
    solver_.add(size == model_->eval(size, true));
    tryToAdd(value >= 0);
  }

  int64_t valueOf(Term term) {
    int64_t number = 0;
    return model_->eval(encoding_.numberOf(term), true).is_numeral_i64(number) ? number : INT64_MAX;
  }

 private:
  z3::solver makeSolver() {
    z3::solver solver(context_, z3::solver::simple());
    solver.set("arith.solver", strategy_.arithmetic);
    solver.set("relevancy", strategy_.relevancy);
    solver.set("arith.branch_cut_ratio", strategy_.branchesPerCut);
    return solver;
  }

  // A solver that its limit stopped halfway can crash in its next check.
  void restartWithoutLast() {
    z3::expr_vector kept = solver_.assertions();
    kept.pop_back();
    solver_ = makeSolver();
    solver_.add(kept);
  }

  Strategy strategy_;
  z3::context context_;
  Encoding encoding_;
  z3::solver solver_;
  std::optional<z3::model> model_;
  bool hasMetLaws_ = false;
};

// Tries each strategy until one answers, and gives that one's session to `use`.
template <class Use>
Answer search(const Canonical& query, size_t conditions, std::span<const Strategy> strategies, bool needsExact,
              Use use) {
  keepFreedMemory();
  for (const Strategy& strategy : strategies) {
    if (needsExact && !strategy.isExact) continue;
    try {
      Session session(query, conditions, strategy);
      const Answer answer = session.check(strategy.steps);
      if (answer == Answer::Possible) use(session);
      if (answer != Answer::Unknown) return answer;
      needsExact = needsExact || session.hasMetLaws();
    } catch (const z3::exception&) {  // NOLINT(bugprone-empty-catch): Z3 may also report its limit this way
    }
  }
  return Answer::Unknown;
}

template <class Decide>
Answer remembered(const Digest& key, Decide decide) {
  ProofCache& cache = ProofCache::ofProcess();
  if (const std::optional<ProofCache::Record> known = cache.find(key)) return static_cast<Answer>(known->front());
  const Answer answer = decide();
  // Z3 may have run out of memory.
  cache.add(key, {static_cast<int64_t>(answer)}, /*lasting=*/answer != Answer::Unknown);
  return answer;
}

Answer solve(const Canonical& query, std::span<const Strategy> strategies) {
  return search(query, query.roots.size(), strategies, /*needsExact=*/false, [](Session&) {});
}

Answer solveReduced(const Canonical& query, bool maySplit);

Answer solveByCases(const Terms& terms, const prover::Part& part) {
  std::vector<Term> conditions = part.conditions;
  conditions.emplace_back();
  for (const Term each : part.cases) {
    conditions.back() = each;
    const Answer answer = solveReduced(Canonical(terms, conditions), /*maySplit=*/false);
    if (answer != Answer::Impossible) return answer;
  }
  return Answer::Impossible;
}

Answer solvePart(const Terms& terms, const prover::Part& part, bool maySplit) {
  if (terms.constantOf(part.conditions.front()) == 0) return Answer::Impossible;
  const Canonical query(terms, part.conditions);
  const bool splits = maySplit && !part.cases.empty();
  return remembered(query.key(splits ? "part with cases" : "part"), [&] {
    Answer answer = solve(query, std::span(kStrategies).first(1));
    if (answer == Answer::Unknown && splits) answer = solveByCases(terms, part);
    return answer == Answer::Unknown ? solve(query, std::span(kStrategies).subspan(1)) : answer;
  });
}

Answer solveReduced(const Canonical& query, bool maySplit) {
  const std::optional<prover::Reduced> reduced = prover::reduce(query.nodes, query.roots);
  if (!reduced) return Answer::Unknown;
  Answer whole = Answer::Possible;
  for (const prover::Part& part : reduced->parts) {
    const Answer answer = solvePart(reduced->terms, part, maySplit);
    if (answer == Answer::Impossible) return answer;
    if (answer == Answer::Unknown) whole = answer;
  }
  return whole;
}

// The last `count` roots are claims. Gives those that no model was found to break, and whether there is none.
std::pair<Claims, bool> sift(const Canonical& query, size_t count) {
  const Digest key = Hasher("sift").add(query.key("claims")).add(static_cast<int64_t>(count)).finish();
  ProofCache& cache = ProofCache::ofProcess();
  if (const std::optional<ProofCache::Record> known = cache.find(key))
    return {Claims(static_cast<uint64_t>((*known)[0])), (*known)[1] != 0};
  Claims kept;
  for (size_t i = 0; i < count; ++i) kept.set(i);
  bool isSettled = false;
  keepFreedMemory();
  try {
    Session session(query, query.roots.size() - count, kStrategies.front());
    isSettled = session.dropBroken(std::span(query.roots).last(count), kept);
  } catch (const z3::exception&) {  // NOLINT(bugprone-empty-catch): as in `search`
  }
  cache.add(key, {static_cast<int64_t>(kept.to_ullong()), isSettled ? 1 : 0}, /*lasting=*/isSettled);
  return {kept, isSettled};
}

}  // namespace

Answer check(const Terms& terms, std::span<const Term> conditions) {
  const Canonical query(terms, conditions);
  return remembered(query.key("query"), [&] {
    // The laws of products and of bit operations sometimes fit only the form that was written.
    const Answer answer = solveReduced(query, /*maySplit=*/true);
    return answer == Answer::Unknown ? solve(query, kStrategies) : answer;
  });
}

std::vector<bool> selectImplied(Terms& terms, std::span<const Term> conditions, std::span<const Term> claims) {
  std::vector<Term> roots(conditions.begin(), conditions.end());
  roots.insert(roots.end(), claims.begin(), claims.end());
  const auto [kept, isSettled] = sift(Canonical(terms, roots), claims.size());
  roots.resize(conditions.size() + 1);
  std::vector<bool> implied;
  for (size_t i = 0; i < claims.size(); ++i) {
    roots.back() = terms.make(TermOp::Not, claims[i]);
    implied.push_back(kept.test(i) && (isSettled || check(terms, roots) == Answer::Impossible));
  }
  return implied;
}

std::string_view solverVersion() { return Z3_get_full_version(); }

std::optional<Model> findModel(const Terms& terms, std::span<const Term> conditions, std::span<const Term> wishes,
                               std::span<const Term> smallest) {
  std::vector<Term> roots(conditions.begin(), conditions.end());
  roots.insert(roots.end(), wishes.begin(), wishes.end());
  roots.insert(roots.end(), smallest.begin(), smallest.end());
  const Canonical query(terms, roots);
  std::optional<Model> model;
  const auto refine = [&](Session& session) {
    for (size_t i = conditions.size(); i < roots.size(); ++i) {
      i < conditions.size() + wishes.size() ? session.wish(query.roots[i]) : session.minimize(query.roots[i]);
    }
    model.emplace();
    for (const auto& [number, node] : query.symbols) (*model)[number] = session.valueOf(node);
  };
  // The laws alone would make most smaller models false ones.
  if (search(query, conditions.size(), kStrategies, /*needsExact=*/true, refine) == Answer::Unknown) {
    search(query, conditions.size(), kStrategies, /*needsExact=*/false, refine);
  }
  return model;
}

}  // namespace tenon
