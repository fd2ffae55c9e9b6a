// Z3's `/` and `%` round down for a positive divisor, as the language's do. Bit operations take more care.
#include "prover/smt/encoding.h"

#include <bit>

namespace tenon {
namespace {

// Enough for a thread's index. An operand that is known to be narrower makes the operation exact with fewer.
constexpr int kExactBits = 10;
constexpr int kLawBits = 16;
constexpr size_t kMostRelated = 12;
constexpr size_t kMostMultiples = 2 * kMostRelated;
constexpr int64_t kSmallCount = 32;

// The move assignment of z3++.h 4.8 leaks the old value, and a context with leaks is very slow to destroy.
void assign(z3::expr& target, const z3::expr& value) { target = value; }

}  // namespace

Encoding::Encoding(z3::context& context, std::span<const TermNode> nodes, bool isExact)
    : context_(context), nodes_(nodes), isExact_(isExact) {
  for (const TermNode& node : nodes) {
    Range range = node.op == TermOp::Constant ? Range::exactly(node.value) : Range{};
    if (node.op == TermOp::Select) range = join(ranges_[node.b], ranges_[node.c]);
    if (node.op >= TermOp::Add && node.op <= TermOp::ShiftRight)
      range = transfer(node.op, ranges_[node.a], ranges_[node.b]);
    ranges_.push_back(range);
    values_.push_back(encode(node));
  }
}

z3::expr Encoding::truthOf(Term term) const {
  if (nodes_[term].op == TermOp::Constant) return context_.bool_val(nodes_[term].value != 0);
  return values_[term].is_bool() ? values_[term] : values_[term] >= 1;
}

z3::expr Encoding::numberOf(Term term) const {
  return values_[term].is_bool() ? z3::ite(values_[term], context_.int_val(1), context_.int_val(0)) : values_[term];
}

z3::expr Encoding::encode(const TermNode& node) {
  const auto a = [&] { return numberOf(node.a); };
  const auto b = [&] { return numberOf(node.b); };
  const bool divides = node.op == TermOp::Div || node.op == TermOp::CeilDiv || node.op == TermOp::Mod;
  const bool multiplies = node.op == TermOp::Mul && nodes_[node.a].op != TermOp::Constant;
  if (!isExact_ && (divides || multiplies) && nodes_[node.b].op != TermOp::Constant) return nonlinearByLaws(node);
  switch (node.op) {
    case TermOp::Constant:
      return context_.int_val(node.value);
    case TermOp::Symbol:
      return fresh(false);
    case TermOp::Add:
      return a() + b();
    case TermOp::Sub:
      return a() - b();
    case TermOp::Mul:
      return a() * b();
    case TermOp::Div:
      return a() / b();
    case TermOp::CeilDiv:
      return (a() + b() - 1) / b();
    case TermOp::Mod:
      return z3::mod(a(), b());
    // The min, max and abs of z3++.h 4.8 use an expression after it is freed.
    case TermOp::Min:
      return z3::ite(a() < b(), a(), b());
    case TermOp::Max:
      return z3::ite(a() < b(), b(), a());
    case TermOp::ShiftLeft:
    case TermOp::ShiftRight:
      return shift(node);
    case TermOp::Less:
      return a() < b();
    case TermOp::LessEqual:
      return a() <= b();
    case TermOp::Equal:
      return equal(node);
    case TermOp::And:
      return truthOf(node.a) && truthOf(node.b);
    case TermOp::Or:
      return truthOf(node.a) || truthOf(node.b);
    case TermOp::Not:
      return !truthOf(node.a);
    case TermOp::Fits:
      return a() >= context_.int_val(INT64_MIN) && a() <= context_.int_val(INT64_MAX);
    case TermOp::Select:
      return z3::ite(truthOf(node.a), b(), numberOf(node.c));
    default:
      return bitwise(node);
  }
}

z3::expr Encoding::equal(const TermNode& node) const {
  if (values_[node.a].is_bool() && values_[node.b].is_bool()) return values_[node.a] == values_[node.b];
  return numberOf(node.a) == numberOf(node.b);
}

z3::expr Encoding::shift(const TermNode& node) const {
  const auto by = [&](int count) {
    return node.op == TermOp::ShiftLeft ? numberOf(node.a) * power(count) : numberOf(node.a) / power(count);
  };
  const Range counts = meet(ranges_[node.b], Range::between(0, 63)).value_or(Range::exactly(0));
  z3::expr result = by(static_cast<int>(counts.hi));
  for (auto count = static_cast<int>(counts.hi) - 1; count >= counts.lo; --count) {
    if (counts.contains(count)) assign(result, z3::ite(numberOf(node.b) == count, by(count), result));
  }
  return result;
}

// One field for each run of ones.
z3::expr Encoding::masked(const z3::expr& value, int64_t mask) const {
  z3::expr sum = context_.int_val(0);
  for (auto rest = static_cast<uint64_t>(mask & INT64_MAX); rest != 0;) {
    const int first = std::countr_zero(rest);
    const int length = std::countr_one(rest >> first);
    assign(sum, sum + z3::mod(value / power(first), power(length)) * power(first));
    rest &= ~((uint64_t{1} << (first + length)) - 1);
  }
  return sum;
}

const std::vector<z3::expr>& Encoding::bitsOf(Term term, int width) {
  std::vector<z3::expr>& bits = bits_[{term, width}];
  if (!bits.empty()) return bits;
  z3::expr sum = context_.int_val(0);
  for (int i = 0; i < width; ++i)
    assign(sum, sum + z3::ite(bits.emplace_back(fresh(true)), power(i), context_.int_val(0)));
  axioms_.push_back(numberOf(term) == sum + bits.emplace_back(fresh(false)) * power(width));
  return bits;
}

// a | b and a ^ b follow from a & b. Outside its domain, where an operand is negative, an op may give anything.
z3::expr Encoding::bitwise(const TermNode& node) {
  const z3::expr a = numberOf(node.a);
  const z3::expr b = numberOf(node.b);
  const TermNode& right = nodes_[node.b];
  const z3::expr zero = context_.int_val(0);
  z3::expr common = zero;
  if (right.op == TermOp::Constant || nodes_[node.a].op == TermOp::Constant) {
    assign(common, right.op == TermOp::Constant ? masked(a, right.value) : masked(b, nodes_[node.a].value));
  } else if (right.op == TermOp::Sub && right.a == node.a && ranges_[right.b].constant() == 1) {
    // x & (x - 1) is how `pow2` is written: it is 0 for a power of two, and else positive and below x.
    z3::expr_vector powers(context_);
    for (int i = 0; i < 63; ++i) powers.push_back(a == power(i));
    assign(common, fresh(false));
    axioms_.push_back(z3::ite(z3::mk_or(powers) || a <= 0, common == 0, common > 0 && common < a));
    if (node.op != TermOp::BitAnd) approximate_.push_back(static_cast<Term>(values_.size()));
  } else if (!isExact_) {
    return byLaws(node);
  } else {
    const Wide narrowest = std::clamp<Wide>(std::min(ranges_[node.a].hi, ranges_[node.b].hi), 1, (1 << kExactBits) - 1);
    const int width = static_cast<int>(std::bit_width(static_cast<unsigned>(narrowest)));
    const std::vector<z3::expr>& x = bitsOf(node.a, width);
    const std::vector<z3::expr>& y = bitsOf(node.b, width);
    const z3::expr high = fresh(false);
    axioms_.push_back(z3::implies(a >= 0 && b >= 0, high >= 0 && high <= x.back() && high <= y.back()));
    approximate_.push_back(static_cast<Term>(values_.size()));
    // Bit by bit, so that two results that are equal are seen to have equal bits.
    std::vector<z3::expr> bits;
    z3::expr sum = zero;
    for (int i = 0; i < width; ++i) {
      const z3::expr either = node.op == TermOp::BitOr ? x[i] || y[i] : x[i] != y[i];
      assign(sum, sum + z3::ite(bits.emplace_back(node.op == TermOp::BitAnd ? x[i] && y[i] : either), power(i), zero));
    }
    const z3::expr above = x.back() + y.back() - (node.op == TermOp::BitOr ? high : 2 * high);
    bits.push_back(node.op == TermOp::BitAnd ? high : above);
    bits_[{static_cast<Term>(values_.size()), width}] = bits;
    return sum + bits.back() * power(width);
  }
  if (node.op == TermOp::BitAnd) return common;
  return a + b - (node.op == TermOp::BitOr ? common : 2 * common);
}

z3::expr Encoding::byLaws(const TermNode& node) {
  const z3::expr a = numberOf(node.a);
  const z3::expr b = numberOf(node.b);
  z3::expr result = fresh(false);
  approximate_.push_back(static_cast<Term>(values_.size()));
  const z3::expr isDefined = a >= 0 && b >= 0;
  const auto state = [&](const z3::expr& law) { axioms_.push_back(z3::implies(isDefined, law)); };
  state(result >= 0 && result <= a + b);
  if (node.op == TermOp::BitAnd) {
    state(result <= a && result <= b);
    return result;
  }
  state(node.op == TermOp::BitOr ? result >= a && result >= b : result >= a - b && result >= b - a);
  for (int bits = 1; bits <= kLawBits; ++bits)
    state(z3::implies(a < power(bits) && b < power(bits), result < power(bits)));
  if (node.op == TermOp::BitOr || xors_.size() == kMostRelated) return result;
  state((a == b) == (result == 0));
  // Any two of an exclusive or's three values give the third.
  const std::array own{a, b, result};
  for (const std::array<z3::expr, 3>& other : xors_) {
    std::array order{0, 1, 2};
    do {
      for (int third = 0; third < 3; ++third) {
        const auto same = [&](int offset) { return own[(third + offset) % 3] == other[order[(third + offset) % 3]]; };
        state(z3::implies(other[0] >= 0 && other[1] >= 0 && same(1) && same(2), same(0)));
      }
    } while (std::ranges::next_permutation(order).found);
  }
  xors_.push_back(own);
  return result;
}

// Against a common factor that is not negative, products grow by at least that factor for each step of the other.
z3::expr Encoding::productByLaws(const z3::expr& a, const z3::expr& b) {
  z3::expr product = fresh(false);
  const auto relate = [&](const z3::expr& x, const z3::expr& factor, const z3::expr& y, const z3::expr& other) {
    return z3::implies(x == y, product == other) &&
           z3::implies(factor >= 0,
                       z3::implies(x < y, product + factor <= other) && z3::implies(y < x, other + factor <= product));
  };
  for (const auto& [x, factor] : {std::pair{a, b}, std::pair{b, a}}) {
    axioms_.push_back(relate(x, factor, context_.int_val(0), context_.int_val(0)) &&
                      relate(x, factor, context_.int_val(1), factor));
    axioms_.push_back(relate(x, factor, power(31), power(31) * factor));
    for (const auto& [c, d, other] : products_) {
      if (z3::eq(factor, d)) axioms_.push_back(relate(x, factor, c, other));
      if (z3::eq(factor, c)) axioms_.push_back(relate(x, factor, d, other));
    }
  }
  if (products_.size() < kMostRelated) products_.push_back({a, b, product});
  return product;
}

z3::expr Encoding::nonlinearByLaws(const TermNode& node) {
  approximate_.push_back(static_cast<Term>(values_.size()));
  const z3::expr b = numberOf(node.b);
  if (node.op == TermOp::Mul) {
    const z3::expr product = productByLaws(numberOf(node.a), b);
    addMultiple(numberOf(node.a), node.b, product);
    addMultiple(b, node.a, product);
    return product;
  }
  const z3::expr a = node.op == TermOp::CeilDiv ? numberOf(node.a) + b - 1 : numberOf(node.a);
  const z3::expr quotient = fresh(false);
  const z3::expr product = productByLaws(quotient, b);
  addMultiple(quotient, node.b, product);
  const z3::expr remainder = a - product;
  if (multiples_.size() < kMostMultiples) multiples_.push_back({b, quotient, product});
  axioms_.push_back(z3::implies(b > 0, remainder >= 0 && remainder < b));
  return node.op == TermOp::Mod ? remainder : quotient;
}

// A constant in the unit moves to the count, so that `q * (8 * n)` and `m * n` are multiples of one thing.
void Encoding::addMultiple(const z3::expr& count, Term unit, const z3::expr& product) {
  const TermNode& node = nodes_[unit];
  if (node.op == TermOp::Mul && nodes_[node.a].op == TermOp::Constant)
    return addMultiple(count * numberOf(node.a), node.b, product);
  if (node.op == TermOp::Mul && nodes_[node.b].op == TermOp::Constant)
    return addMultiple(count * numberOf(node.b), node.a, product);
  if (multiples_.size() < kMostMultiples) multiples_.push_back({count, numberOf(unit), product});
}

z3::expr_vector Encoding::lawsBrokenBy(const z3::model& model) const {
  z3::expr_vector broken(context_);
  const auto compare = [&](const z3::expr& count, const z3::expr& unit, const z3::expr& product) {
    int64_t value = 0;
    if (!model.eval(count, true).is_numeral_i64(value)) return;
    const z3::expr near = context_.int_val(std::clamp(value, -kSmallCount, kSmallCount));
    const z3::expr law = z3::implies(unit >= 0, z3::implies(count >= near, product >= near * unit) &&
                                                    z3::implies(count <= near, product <= near * unit));
    if (model.eval(law, true).is_false()) broken.push_back(law);
  };
  for (size_t i = 0; i < multiples_.size(); ++i) {
    const auto& [count, unit, product] = multiples_[i];
    compare(count, unit, product);
    for (const Multiple& other : std::span(multiples_).first(i)) {
      if (z3::eq(unit, other.unit)) compare(count - other.count, unit, product - other.product);
    }
  }
  return broken;
}

bool Encoding::isFaithful(const z3::model& model) const {
  const auto read = [&](Term term, int64_t& value) { return model.eval(numberOf(term), true).is_numeral_i64(value); };
  return std::ranges::all_of(approximate_, [&](Term term) {
    int64_t a = 0;
    int64_t b = 0;
    int64_t claimed = 0;
    int64_t actual = 0;
    if (!read(nodes_[term].a, a) || !read(nodes_[term].b, b) || !read(term, claimed)) return false;
    // A product past 64 bits has no value here, and the model has given it one that fits.
    return apply(nodes_[term].op, a, b, 0, actual) ? actual == claimed : nodes_[term].op != TermOp::Mul;
  });
}

}  // namespace tenon
