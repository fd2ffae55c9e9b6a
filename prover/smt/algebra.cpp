// Most rules read a sum as digits: where its low parts cannot carry into its high ones, a quotient, an inequality and
// an equation each fall apart.
#include "prover/smt/algebra.h"

#include <numeric>

#include <llvm/ADT/STLExtras.h>

namespace tenon::prover {
namespace {

using enum TermOp;

// With these, no product or sum below leaves 128 bits.
constexpr Wide kMostFactor = Wide{1} << 40;
constexpr Wide kMostConstant = Wide{1} << 80;
// A bit operation on operands of so few bits is written out.
constexpr int kMostBits = 5;
constexpr int64_t kLargestRadix = 1 << 16;

Sum number(Wide value) { return {.constant = value}; }
Sum truth(bool value) { return number(value ? 1 : 0); }
Sum scaled(const Sum& sum, Wide factor) { return addScaled({}, sum, factor); }
Sum plus(const Sum& sum, Wide constant) { return addScaled(sum, number(constant), 1); }

Wide limited(Wide value, Wide most) {
  if (value > most || value < -most) throw TooLarge{};
  return value;
}

int64_t narrowed(Wide value) {
  if (value < INT64_MIN || value > INT64_MAX) throw TooLarge{};
  return static_cast<int64_t>(value);
}

bool isFinite(const Range& range) { return range.lo > -kInfinity && range.hi < kInfinity; }
bool isFactor(const Sum& sum) {
  return sum.isConstant() && sum.constant >= -kMostFactor && sum.constant <= kMostFactor;
}

}  // namespace

Sum addScaled(const Sum& a, const Sum& b, Wide factor) {
  Sum sum{.constant = limited(a.constant + b.constant * limited(factor, kMostFactor), kMostConstant)};
  for (const auto *x = a.parts.begin(), *y = b.parts.begin(); x != a.parts.end() || y != b.parts.end();) {
    const Term atom = std::min(x != a.parts.end() ? x->first : INT32_MAX, y != b.parts.end() ? y->first : INT32_MAX);
    Wide total = 0;
    if (x != a.parts.end() && x->first == atom) total += x++->second;
    if (y != b.parts.end() && y->first == atom) total += y++->second * factor;
    if (total != 0) sum.parts.emplace_back(atom, static_cast<int64_t>(limited(total, kMostFactor)));
  }
  return sum;
}

Range Algebra::rangeOf(Term atom) const {
  if (terms[atom].op == Symbol) return domains[terms[atom].value];
  return terms[atom].op >= Less && terms[atom].op != Select ? Range{0, 1} : ranges_.at(atom);
}

Range Algebra::rangeOf(const Sum& sum) const {
  Wide lo = sum.constant;
  Wide hi = sum.constant;
  bool hasLo = true;
  bool hasHi = true;
  for (const auto& [atom, factor] : sum.parts) {
    const Range range = rangeOf(atom);
    const auto add = [factor](Wide& total, bool& isBounded, Wide bound) {
      isBounded = isBounded && bound > -kInfinity && bound < kInfinity;
      if (isBounded) total += bound * factor;
    };
    add(lo, hasLo, factor > 0 ? range.lo : range.hi);
    add(hi, hasHi, factor > 0 ? range.hi : range.lo);
  }
  return Range::between(hasLo ? lo : -kInfinity, hasHi ? hi : kInfinity);
}

Term Algebra::termOf(const Sum& sum) {
  Term term = terms.constant(0);
  for (const auto& [atom, factor] : sum.parts)
    term = terms.make(Add, term, factor == 1 ? atom : terms.make(Mul, terms.constant(factor), atom));
  if (sum.constant != 0) term = terms.make(Add, term, terms.constant(narrowed(sum.constant)));
  sums_.try_emplace(term, sum);
  return term;
}

Sum Algebra::symbol(int64_t number) {
  const Range& domain = domains[number];
  return domain.lo == domain.hi ? Sum{.constant = domain.lo} : Sum{{{terms.symbol(number), 1}}};
}

Sum Algebra::atom(Term term, const Range& range) {
  if (const std::optional<int64_t> value = terms.constantOf(term)) return number(*value);
  if (range.lo == range.hi) return number(range.lo);
  ranges_.try_emplace(term, range);
  return {{{term, 1}}};
}

Sum Algebra::condition(Term term) {
  const std::optional<int64_t> value = terms.constantOf(term);
  return value ? number(*value) : Sum{{{term, 1}}};
}

Sum Algebra::opaque(TermOp op, const Sum& a, const Sum& b) {
  const Term first = termOf(a);
  return atom(terms.make(op, first, termOf(b)), transfer(op, rangeOf(a), rangeOf(b)));
}

Term Algebra::truthOf(const Sum& value) {
  if (value.isConstant()) return terms.constant(value.constant >= 1 ? 1 : 0);
  const auto [first, factor] = value.parts.front();
  const bool isAlone = value.parts.size() == 1 && factor == 1 && value.constant == 0;
  if (isAlone && terms[first].op >= Less && terms[first].op != Select) return first;
  return truthOf(isNotNegative(plus(value, -1)));
}

Sum Algebra::negate(const Sum& value) { return condition(terms.make(Not, truthOf(value))); }

Sum Algebra::connect(TermOp op, const Sum& a, const Sum& b) {
  const Term first = truthOf(a);
  const Term second = truthOf(b);
  const auto denies = [&](Term one, Term other) { return terms[one].op == Not && terms[one].a == other; };
  if (denies(first, second) || denies(second, first)) return truth(op == Or);
  const bool repeats = first == second || (terms[first].op == op && terms[first].b == second);
  return condition(repeats ? first : terms.make(op, first, second));
}

Sum Algebra::select(const Sum& test, const Sum& a, const Sum& b) {
  const Term chooser = truthOf(test);
  if (const std::optional<int64_t> known = terms.constantOf(chooser)) return *known == 1 ? a : b;
  if (a == b) return a;
  const Term first = termOf(a);
  return atom(terms.make(Select, chooser, first, termOf(b)), join(rangeOf(a), rangeOf(b)));
}

Sum Algebra::extreme(TermOp op, const Sum& a, const Sum& b) {
  const Range gap = rangeOf(addScaled(a, b, -1));
  if (gap.lo >= 0 || gap.hi <= 0) return (gap.hi <= 0) == (op == Min) ? a : b;
  return opaque(op, a, b);
}

Sum Algebra::bitwise(TermOp op, const Sum& a, const Sum& b) {
  const Range both = join(rangeOf(a), rangeOf(b));
  if (both.lo >= 0 && (a == number(0) || b == number(0))) return op == BitAnd ? number(0) : addScaled(a, b, 1);
  // Where both operands are digits of one radix, each digit is a smaller operation.
  for (int64_t radix = kLargestRadix; both.lo >= 0 && both.hi >= 1 << kMostBits && radix > 1; radix /= 2) {
    const Digits x = split(a, radix);
    const Digits y = split(b, radix);
    if (both.hi < radix || quotientOf(x.low, radix) != 0 || quotientOf(y.low, radix) != 0) continue;
    const Sum high = bitwise(op, x.high, y.high);
    return addScaled(bitwise(op, x.low, y.low), high, radix);
  }
  if (both.lo >= 0 && both.hi < 1 << kMostBits) {
    Sum result;
    for (int64_t power = 1; power <= both.hi; power *= 2) {
      const Sum x = divide(Mod, divide(Div, a, power), 2);
      const Sum y = divide(Mod, divide(Div, b, power), 2);
      const Sum bit = op == BitXor ? negate(isZero(addScaled(x, y, -1))) : connect(op == BitAnd ? And : Or, x, y);
      result = addScaled(result, bit, power);
    }
    return result;
  }
  if (op != BitAnd || a.isConstant() || b != plus(a, -1)) return opaque(op, a, b);
  // The encoding knows `pow2` by this form.
  const Term value = termOf(a);
  const Term less = terms.make(Sub, value, terms.constant(1));
  sums_.try_emplace(less, b);
  return atom(terms.make(op, value, less), transfer(op, rangeOf(a), rangeOf(b)));
}

Algebra::Digits Algebra::split(const Sum& value, int64_t radix) {
  const Wide whole = floorDiv(value.constant, radix);
  Digits digits{radix, number(whole), number(value.constant - whole * radix)};
  for (const auto& [atom, factor] : value.parts) {
    if (factor % radix == 0) {
      digits.high.parts.emplace_back(atom, factor / radix);
    } else {
      digits.low.parts.emplace_back(atom, factor);
    }
  }
  return digits;
}

// The numbers above 1 that divide `multiple` and the largest factors, the largest first.
llvm::SmallVector<int64_t> Algebra::radicesOf(const Sum& value, int64_t multiple) {
  llvm::SmallVector<int64_t> radices;
  for (const auto& [atom, factor] : value.parts) radices.push_back(std::abs(factor));
  llvm::sort(radices, std::greater());
  for (int64_t& radix : radices) radix = multiple = std::gcd(multiple, radix);
  radices.erase(llvm::unique(radices), radices.end());
  llvm::erase(radices, 1);
  return radices;
}

// If it is the same for all of the value's range.
std::optional<Wide> Algebra::quotientOf(const Sum& value, int64_t divisor) const {
  const Range range = rangeOf(value);
  if (!isFinite(range) || floorDiv(range.lo, divisor) != floorDiv(range.hi, divisor)) return std::nullopt;
  return floorDiv(range.lo, divisor);
}

Sum Algebra::divide(TermOp op, const Sum& value, int64_t divisor) {
  const auto [ignored, whole, rest] = split(value, divisor);
  if (const std::optional<Wide> carry = quotientOf(rest, divisor))
    return op == Div ? plus(whole, *carry) : plus(rest, -*carry * divisor);
  Sum result;
  const llvm::SmallVector<int64_t> radices = radicesOf(rest, divisor);
  const auto* clean = llvm::find_if(radices, [&](int64_t radix) { return quotientOf(split(rest, radix).low, radix); });
  if (clean == radices.end()) {
    result = opaque(op, rest, number(divisor));
  } else {
    const auto [radix, high, low] = split(rest, *clean);
    const Wide carry = *quotientOf(low, radix);
    result = divide(op, plus(high, carry), divisor / radix);
    if (op == Mod) result = addScaled(plus(low, -carry * radix), result, radix);
  }
  return op == Div ? addScaled(whole, result, 1) : result;
}

// `value >= 0` or `value == 0`, written so that a comparison and its opposite share a term.
Sum Algebra::compare(TermOp op, Sum value) {
  const bool isFlipped = value.parts.front().second < 0 && value.constant < INT64_MAX;
  if (isFlipped) value = addScaled(number(op == Equal ? 0 : -1), value, -1);
  const Term bound = termOf(number(-std::exchange(value.constant, 0)));
  const Sum result = condition(terms.make(op, bound, termOf(value)));
  return isFlipped && op != Equal ? negate(result) : result;
}

Sum Algebra::isNotNegative(const Sum& value) {
  const Range range = rangeOf(value);
  if (range.lo >= 0 || range.hi < 0) return truth(range.lo >= 0);
  for (const int64_t each : radicesOf(value)) {
    const auto [radix, high, low] = split(value, each);
    if (const std::optional<Wide> carry = quotientOf(low, radix)) return isNotNegative(plus(high, *carry));
  }
  // x + a / d >= 0 is d * x + a >= 0, and x - a / d >= 0 is d * x + d - 1 - a >= 0.
  const auto isQuotient = [&](const auto& part) { return terms[part.first].op == Div; };
  if (llvm::count_if(value.parts, isQuotient) == 1) {
    const auto [quotient, factor] = *llvm::find_if(value.parts, isQuotient);
    const int64_t divisor = terms.constantOf(terms[quotient].b).value_or(0);
    const auto staysSmall = [&](const auto& part) { return std::abs(part.second) <= kMostFactor / 256 / divisor; };
    if (std::abs(factor) == 1 && divisor > 0 && llvm::all_of(value.parts, staysSmall) &&
        isFactor(number(value.constant * divisor))) {
      const Sum others = scaled(addScaled(value, {{{quotient, 1}}}, -factor), divisor);
      return isNotNegative(plus(addScaled(others, sumOf(terms[quotient].a), factor), factor < 0 ? divisor - 1 : 0));
    }
  }
  return compare(LessEqual, value);
}

Sum Algebra::isZero(const Sum& value) {
  const Range range = rangeOf(value);
  if (range.lo > 0 || range.hi < 0 || range.lo == range.hi) return truth(range.lo == 0 && range.hi == 0);
  for (const int64_t each : radicesOf(value)) {
    const auto [radix, high, low] = split(value, each);
    const Range lows = rangeOf(low);
    if (!isFinite(lows)) continue;
    // The low part must be a multiple of the radix, and at most one may lie in its range.
    const Wide carry = floorDiv(lows.hi, radix);
    if (carry * radix < lows.lo) return truth(false);
    if ((carry - 1) * radix >= lows.lo) continue;
    const Sum isHighZero = isZero(plus(high, carry));
    return connect(And, isHighZero, isZero(plus(low, -carry * radix)));
  }
  return compare(Equal, value);
}

Sum Algebra::apply(TermOp op, const Sum& a, const Sum& b, const Sum& c) {
  switch (op) {
    case Add:
    case Sub:
      return addScaled(a, b, op == Add ? 1 : -1);
    case Mul:
      if (isFactor(a)) return scaled(b, a.constant);
      return isFactor(b) ? scaled(a, b.constant) : opaque(op, a, b);
    case Div:
    case CeilDiv:
    case Mod:
      if (!isFactor(b) || b.constant < 1) return opaque(op, a, b);
      return divide(op == Mod ? Mod : Div, op == CeilDiv ? plus(a, b.constant - 1) : a, narrowed(b.constant));
    case Min:
    case Max:
      return extreme(op, a, b);
    case BitAnd:
    case BitOr:
    case BitXor:
      return bitwise(op, a, b);
    case Less:
    case LessEqual:
      return isNotNegative(plus(addScaled(b, a, -1), op == Less ? -1 : 0));
    case Equal:
      return isZero(addScaled(a, b, -1));
    case And:
    case Or:
      return connect(op, a, b);
    case Not:
      return negate(a);
    case Fits: {
      if (rangeOf(a).fits(64)) return truth(true);
      return a.isConstant() ? truth(false) : condition(terms.make(Fits, termOf(a)));
    }
    case Select:
      return select(a, b, c);
    default:
      return opaque(op, a, b);
  }
}

}  // namespace tenon::prover
