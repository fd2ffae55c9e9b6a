// The linear part of Facts: bounds a sum by eliminating its terms, the newest first.
#include "contracts/facts.h"

namespace tenon {
namespace {

// Within these limits no sum or product below leaves 128 bits.
constexpr size_t kMaxParts = 8;
constexpr Wide kMaxCoefficient = Wide{1} << 31;
constexpr Wide kMaxConstant = Wide{1} << 90;

constexpr int kSearchBudget = 48;

}  // namespace

std::optional<Facts::Linear> Facts::combine(const Linear& a, int64_t timesA, const Linear& b, int64_t timesB) {
  const auto exceeds = [](Wide value, Wide limit) { return value > limit || value < -limit; };
  if (exceeds(timesA, kMaxCoefficient) || exceeds(timesB, kMaxCoefficient)) return std::nullopt;
  Linear sum{{}, a.constant * timesA + b.constant * timesB};
  sum.parts.reserve(a.parts.size() + b.parts.size());
  for (auto x = a.parts.begin(), y = b.parts.begin(); x != a.parts.end() || y != b.parts.end();) {
    const Term term = std::min(x != a.parts.end() ? x->first : INT32_MAX, y != b.parts.end() ? y->first : INT32_MAX);
    Wide coefficient = 0;
    if (x != a.parts.end() && x->first == term) coefficient += Wide{x++->second} * timesA;
    if (y != b.parts.end() && y->first == term) coefficient += Wide{y++->second} * timesB;
    if (exceeds(coefficient, kMaxCoefficient)) return std::nullopt;
    if (coefficient != 0) sum.parts.emplace_back(term, static_cast<int64_t>(coefficient));
  }
  if (sum.parts.size() > kMaxParts || exceeds(sum.constant, kMaxConstant)) return std::nullopt;
  return sum;
}

Facts::Linear Facts::linearize(Term term) const {
  const TermNode& node = terms_[term];
  std::optional<Linear> linear;
  if (node.op == TermOp::Constant) {
    linear = Linear{{}, node.value};
  } else if (node.op == TermOp::Add || node.op == TermOp::Sub) {
    linear = combine(linears_[node.a], 1, linears_[node.b], node.op == TermOp::Add ? 1 : -1);
  } else if (node.op == TermOp::Mul) {
    if (const std::optional<int64_t> factor = terms_.constantOf(node.a))
      linear = combine(linears_[node.b], *factor, {}, 0);
    if (const std::optional<int64_t> factor = terms_.constantOf(node.b))
      linear = combine(linears_[node.a], *factor, {}, 0);
  }
  return linear.value_or(Linear{{{term, 1}}, 0});
}

Range Facts::rangeOf(const Linear& linear) {
  Range sum =
      meet(Range::between(linear.constant, linear.constant), Range::congruent(0, linear.constant)).value_or(Range{});
  for (const auto& [term, coefficient] : linear.parts) {
    sum = transfer(TermOp::Add, sum, transfer(TermOp::Mul, range(term), Range::exactly(coefficient)));
  }
  return sum;
}

// A sum that is at least 0 and leaves the residue r is at least r.
void Facts::tighten(Linear& notNegative) {
  const auto takesAnyResidue = [&](const auto& part) {
    return std::abs(part.second) == 1 && range(part.first).modulus == 1;
  };
  if (std::ranges::any_of(notNegative.parts, takesAnyResidue)) return;
  const Range values = rangeOf(notNegative);
  if (values.modulus > 1) notNegative.constant -= values.residue;
}

// The inequalities in which `atom` is the newest term: those of its definition, and those that were assumed.
std::vector<Facts::Linear> Facts::boundsOf(Term atom) {
  std::vector<Linear> bounds(bounds_[atom].rbegin(),
                             bounds_[atom].rbegin() + std::min<size_t>(bounds_[atom].size(), kSearchBudget));
  const TermNode& node = terms_[atom];
  const auto add = [&](int64_t timesAtom, Term other, int64_t timesOther, int64_t constant) {
    if (std::optional<Linear> bound = combine(linears_[atom], timesAtom, linears_[other], timesOther)) {
      bound->constant += constant;
      tighten(*bound);
      bounds.push_back(std::move(*bound));
    }
  };
  const int64_t divisor = arityOf(node.op) == 2 ? terms_.constantOf(node.b).value_or(0) : 0;
  if ((node.op == TermOp::Div || node.op == TermOp::CeilDiv) && divisor > 0) {
    add(-divisor, node.a, 1, node.op == TermOp::Div ? 0 : divisor - 1);
    add(divisor, node.a, -1, node.op == TermOp::Div ? divisor - 1 : 0);
  } else if (node.op == TermOp::Mod && range(node.b).lo > 0) {
    if (divisor == 0) add(-1, node.b, 1, -1);
    if (range(node.a).lo >= 0) add(-1, node.a, 1, 0);
  } else if (node.op == TermOp::Min || node.op == TermOp::Max) {
    const int64_t sign = node.op == TermOp::Min ? -1 : 1;
    for (const Term operand : {node.a, node.b}) add(sign, operand, -sign, 0);
  }
  return bounds;
}

Wide Facts::upperBound(const Linear& linear, int& budget) {
  if (linear.parts.empty()) return linear.constant;
  const auto [atom, coefficient] = linear.parts.back();
  Wide best = kInfinity;
  for (const Linear& bound : budget > 0 ? boundsOf(atom) : std::vector<Linear>()) {
    const int64_t opposite = bound.parts.back().second;
    if ((opposite > 0) == (coefficient > 0) || --budget < 0) continue;
    const std::optional<Linear> without = combine(linear, std::abs(opposite), bound, std::abs(coefficient));
    const Wide scaled = without ? upperBound(*without, budget) : kInfinity;
    if (scaled < kInfinity) best = std::min(best, floorDiv(scaled, std::abs(opposite)));
  }
  const Range values = range(atom);
  const Wide extreme = coefficient > 0 ? values.hi : -values.lo;
  if (extreme == kInfinity) return best;
  const Wide rest = upperBound({{linear.parts.begin(), linear.parts.end() - 1}, linear.constant}, budget);
  return rest == kInfinity ? best : std::min(best, rest + extreme * std::abs(coefficient));
}

Range Facts::tightRangeOf(const Linear& linear) {
  isSearching_ = true;
  const Range plain = rangeOf(linear);
  const std::optional<Linear> negated = combine(linear, -1, {}, 0);
  int budget = kSearchBudget;
  const Wide hi = upperBound(linear, budget);
  budget = kSearchBudget;
  const Wide lo = negated ? -upperBound(*negated, budget) : -kInfinity;
  isSearching_ = false;
  return meet(plain, Range::between(lo, hi)).value_or(plain);
}

}  // namespace tenon
