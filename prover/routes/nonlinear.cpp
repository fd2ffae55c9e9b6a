// Leaves the nonlinear comparisons out for the solver, and evaluates them on numbers.
#include "prover/routes/nonlinear.h"

#include <random>

#include "contracts/facts.h"

namespace tenon {
namespace {

constexpr int kMostProducts = 8;
constexpr int kGuesses = 16384;
constexpr int kHintedGuesses = 512;
// If none of those holds, these follow. They have as many rows as a vocabulary where the others have thousands.
constexpr int kLargeGuesses = 8192;
constexpr auto kSizes = std::to_array<int64_t>(
    {0, 1, 2, 3, 4, 8, 16, 32, 48, 64, 128, 192, 256, 384, 512, 1024, 3072, 4096, 5120, 7168, 12288, 16384});

bool isProduct(const Terms& terms, const TermNode& node) {
  const bool divides = node.op == TermOp::Div || node.op == TermOp::CeilDiv || node.op == TermOp::Mod;
  return (divides || (node.op == TermOp::Mul && !terms.constantOf(node.a))) && !terms.constantOf(node.b);
}

template <class Replace>
std::vector<Term> linearize(Terms& terms, std::span<const Term> roots, Replace replace) {
  const std::vector<bool> needed = terms.neededBy(roots);
  std::vector<std::optional<Term>> copies(needed.size());  // none for a nonlinear number
  for (Term term = 0; term < std::ssize(needed); ++term) {
    if (!needed[term]) continue;
    const TermNode node = terms[term];
    std::array<Term, 3> operands{node.a, node.b, node.c};
    bool isLinear = !isProduct(terms, node);
    for (Term& operand : std::span(operands).first(arityOf(node.op))) {
      isLinear = isLinear && copies[operand].has_value();
      operand = copies[operand].value_or(0);
    }
    if (isLinear) {
      copies[term] = arityOf(node.op) == 0 ? term : terms.make(node.op, operands[0], operands[1], operands[2]);
    } else if (node.op >= TermOp::Less && node.op != TermOp::Select) {
      copies[term] = replace(term);
    }
  }
  std::vector<Term> results;
  for (const Term root : roots) results.push_back(copies[root].value_or(root));
  return results;
}

int countProducts(const Terms& terms, std::span<const Term> roots) {
  const std::vector<bool> needed = terms.neededBy(roots);
  int products = 0;
  for (Term term = 0; term < std::ssize(needed); ++term) products += needed[term] && isProduct(terms, terms[term]);
  return products;
}

// The linear ones among the conditions and their conjuncts.
Facts linearFacts(const Terms& terms, std::span<const Term> conditions) {
  Facts facts(terms);
  for (std::vector pending(conditions.begin(), conditions.end()); !pending.empty();) {
    const Term condition = pending.back();
    pending.pop_back();
    if (countProducts(terms, {&condition, 1}) == 0) {
      facts.assume(condition);
    } else if (terms[condition].op == TermOp::And) {
      pending.insert(pending.end(), {terms[condition].a, terms[condition].b});
    }
  }
  return facts;
}

// Each nonlinear comparison that the ranges of its operands leave open becomes free.
std::vector<Term> loosen(Terms& terms, std::span<const Term> conditions) {
  // No symbol has a number as large as the count of terms.
  const int64_t unused = std::ssize(terms.nodes());
  Facts facts = linearFacts(terms, conditions);
  return linearize(terms, conditions, [&](Term comparison) {
    if (const std::optional<bool> holds = facts.decide(comparison)) return terms.constant(*holds ? 1 : 0);
    return terms.make(TermOp::Less, terms.symbol(unused + comparison), terms.constant(0));
  });
}

}  // namespace

bool isNonlinear(const Terms& terms, std::span<const Term> roots) {
  return countProducts(terms, roots) > kMostProducts;
}

bool contradictLinearly(Terms terms, std::span<const Term> conditions) {
  const std::vector<Term> linear = loosen(terms, conditions);
  return check(terms, linear) == Answer::Impossible;
}

std::vector<int64_t> findLooseSizes(Terms terms, std::span<const Term> conditions, std::span<const Term> dimensions) {
  const std::vector<Term> linear = loosen(terms, conditions);
  std::vector<Term> wishes;
  for (const Term each : dimensions) wishes.push_back(terms.make(TermOp::Less, terms.constant(0), each));
  std::optional<Model> model = findModel(terms, linear, wishes, dimensions);
  if (!model) return {};
  std::vector<int64_t> sizes;
  for (const Term each : dimensions) sizes.push_back((*model)[terms[each].value]);
  return sizes;
}

std::vector<Term> linearizeAt(Requests& requests, const Point& point, std::span<const Term> roots) {
  const std::vector<std::optional<int64_t>> values = requests.evaluate(point);
  Terms& terms = requests.terms();
  return linearize(terms, roots, [&](Term comparison) { return terms.constant(values[comparison].value_or(0)); });
}

std::optional<Point> guessRequest(const Requests& requests, std::span<const Term> conditions, Wanted wanted,
                                  std::span<const int64_t> hints) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): an answer must not change from run to run
  std::optional<std::vector<int64_t>> best;
  double leastWork = INFINITY;
  std::vector<int64_t> sizes(requests.dimensions().size());
  int arch = 0;
  const int usual = hints.empty() ? kGuesses : kHintedGuesses;
  for (int guess = 0; guess < usual + (best ? 0 : kLargeGuesses); ++guess) {
    double work = 1;
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = !hints.empty() && random() % 3 != 0 ? hints[i] : kSizes[random() % kSizes.size()];
      if (guess >= usual && sizes[i] >= 4096) sizes[i] *= 16;
      // An empty request shows little, so it counts as a large one.
      work *= static_cast<double>(sizes[i] == 0 ? kMaxExtent : sizes[i]);
    }
    if (work >= leastWork) continue;
    if (!best) arch = guess % 2 == 0 ? kDefaultArch : kArchitectures[random() % kArchitectures.size()];
    Point point = requests.denseAt(sizes, arch);
    if (!requests.allHold(conditions, point)) continue;
    if (wanted == Wanted::Any) return point;
    best = sizes;
    leastWork = work;
  }
  if (!best) return std::nullopt;
  // Among many dimensions, even the best guess has some large ones. One may hold up another, so there are rounds, and
  // in the third all equal ones shrink together.
  for (int round = 0; round < 4; ++round) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      for (const int64_t smaller : std::span(kSizes).subspan(1)) {
        if (smaller >= (*best)[i]) break;
        sizes = *best;
        if (round == 2) std::ranges::replace(sizes, (*best)[i], smaller);
        sizes[i] = smaller;
        if (requests.allHold(conditions, requests.denseAt(sizes, arch))) best = sizes;
      }
    }
  }
  return requests.denseAt(*best, arch);
}

}  // namespace tenon
