// Integer and boolean expressions over symbols: the form in which contracts are evaluated and reasoned about.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

// Booleans are 0 and 1. `And`, `Or` and `Select` need only the operands that decide them to be defined.
enum class TermOp : uint8_t {
  Constant,
  Symbol,
  Add,
  Sub,
  Mul,
  Div,  // rounds down, as does Mod
  CeilDiv,
  Mod,
  Min,
  Max,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,
  Less,
  LessEqual,
  Equal,
  And,
  Or,
  Not,
  Fits,  // whether its operand fits 64 bits
  Select,
};

// An index into a list of nodes. Operands come before their users, so every walk is a loop and none recurses.
using Term = int32_t;

struct TermNode {
  TermOp op = TermOp::Constant;
  Term a = 0;
  Term b = 0;
  Term c = 0;
  int64_t value = 0;  // a constant's value or a symbol's number

  friend bool operator==(const TermNode&, const TermNode&) = default;
};

int arityOf(TermOp op);
// The operation that an operator or a function's name stands for.
std::optional<TermOp> findTermOp(std::string_view spelling);

// Nodes whose last one is the result.
using Formula = std::vector<TermNode>;

// One operation on defined operands. False where it has no value: past 64 bits, a divisor below 1, a negative operand
// of a bit operation, or a shift count outside 0 to 63.
[[gnu::always_inline]] inline bool apply(TermOp op, int64_t a, int64_t b, int64_t c, int64_t& result) {
  const auto give = [&result](int64_t value) {
    result = value;
    return true;
  };
  switch (op) {
    case TermOp::Add:
      return !__builtin_add_overflow(a, b, &result);
    case TermOp::Sub:
      return !__builtin_sub_overflow(a, b, &result);
    case TermOp::Mul:
      return !__builtin_mul_overflow(a, b, &result);
    // A 64-bit division costs as much as a whole contract without one, and most divisors are powers of two.
    case TermOp::Div:
      return b > 0 && give((b & (b - 1)) == 0 ? a >> __builtin_ctzll(b) : a / b - (a % b < 0));
    case TermOp::CeilDiv:
      return b > 0 && give((b & (b - 1)) == 0 ? (a >> __builtin_ctzll(b)) + ((a & (b - 1)) != 0) : a / b + (a % b > 0));
    case TermOp::Mod:
      return b > 0 && give((b & (b - 1)) == 0 ? a & (b - 1) : a % b + (a % b < 0 ? b : 0));
    case TermOp::Min:
      return give(std::min(a, b));
    case TermOp::Max:
      return give(std::max(a, b));
    case TermOp::BitAnd:
      return (a | b) >= 0 && give(a & b);
    case TermOp::BitOr:
      return (a | b) >= 0 && give(a | b);
    case TermOp::BitXor:
      return (a | b) >= 0 && give(a ^ b);
    case TermOp::ShiftLeft:
      return (a | b) >= 0 && b < 64 && a <= INT64_MAX >> b && give(a << b);
    case TermOp::ShiftRight:
      return (a | b) >= 0 && b < 64 && give(a >> b);
    case TermOp::Less:
      return give(a < b);
    case TermOp::LessEqual:
      return give(a <= b);
    case TermOp::Equal:
      return give(a == b);
    case TermOp::And:
      return give(a & b);
    case TermOp::Or:
      return give(a | b);
    case TermOp::Not:
      return give(a ^ 1);
    case TermOp::Fits:
      return give(1);
    case TermOp::Select:
      return give(a != 0 ? b : c);
    default:
      return false;
  }
}

// The value of every node; none where it is undefined, or reads a symbol that has none.
std::vector<std::optional<int64_t>> evaluateAll(std::span<const TermNode> nodes,
                                                std::span<const std::optional<int64_t>> symbols);

// Whether the formula is defined and true.
bool holds(std::span<const TermNode> formula, std::span<const int64_t> symbols);

// The formula in the language's syntax, with `names` for its symbols.
std::string print(std::span<const TermNode> formula, std::span<const std::string> names);

// Builds terms. Equal terms have equal indices, and constants fold.
class Terms {
 public:
  Term constant(int64_t value) { return intern({.op = TermOp::Constant, .value = value}); }
  Term symbol(int64_t number) { return intern({.op = TermOp::Symbol, .value = number}); }
  Term make(TermOp op, Term a, Term b = 0, Term c = 0);

  // Copies a formula in, with `arguments` for its symbols.
  Term import(std::span<const TermNode> formula, std::span<const Term> arguments);
  // Likewise, and gives the copy of each node.
  std::vector<Term> importAll(std::span<const TermNode> nodes, std::span<const Term> arguments);
  // For each term, whether one of the roots needs it.
  std::vector<bool> neededBy(std::span<const Term> roots) const;
  // The nodes that `root` needs.
  Formula extract(Term root) const;

  const TermNode& operator[](Term term) const { return nodes_[term]; }
  std::span<const TermNode> nodes() const { return nodes_; }
  std::optional<int64_t> constantOf(Term term) const;

 private:
  Term intern(const TermNode& node);
  Term& slotOf(const TermNode& node);
  std::optional<Term> simplify(TermOp op, Term a, Term b, Term c);

  std::vector<TermNode> nodes_;
  // Finds equal nodes, by open addressing; -1 is free. The prover makes millions, which a map would allocate one by
  // one.
  std::vector<Term> slots_;
};

}  // namespace tenon
