// Builds, evaluates and prints terms.
#include "contracts/term.h"

#include <array>
#include <string_view>

#include "contracts/text.h"

namespace tenon {
namespace {

std::optional<int64_t> evaluateNode(const TermNode& node, std::span<const std::optional<int64_t>> values) {
  const std::optional<int64_t> a = values[node.a];
  if (node.op == TermOp::Fits) return a.has_value();
  if (!a) return std::nullopt;
  if (node.op == TermOp::And) return *a != 0 ? values[node.b] : a;
  if (node.op == TermOp::Or) return *a != 0 ? a : values[node.b];
  if (node.op == TermOp::Select) return values[*a != 0 ? node.b : node.c];
  const std::optional<int64_t> b = arityOf(node.op) > 1 ? values[node.b] : a;
  int64_t result = 0;
  if (!b || !apply(node.op, *a, *b, 0, result)) return std::nullopt;
  return result;
}

std::array<Term*, 3> operandsOf(TermNode& node) { return {&node.a, &node.b, &node.c}; }

constexpr auto kSpellings =
    std::to_array<std::string_view>({"",  "",   "+",  "-", "*",  "/",  "ceil_div", "%",  "min", "max",  "&", "|",
                                     "^", "<<", ">>", "<", "<=", "==", "&&",       "||", "!",   "fits", "?"});
static_assert(kSpellings.size() == static_cast<size_t>(TermOp::Select) + 1);

}  // namespace

int arityOf(TermOp op) {
  if (op == TermOp::Constant || op == TermOp::Symbol) return 0;
  if (op == TermOp::Not || op == TermOp::Fits) return 1;
  return op == TermOp::Select ? 3 : 2;
}

std::optional<TermOp> findTermOp(std::string_view spelling) {
  const auto* found = std::ranges::find(kSpellings, spelling);
  if (spelling.empty() || found == kSpellings.end()) return std::nullopt;
  return static_cast<TermOp>(found - kSpellings.begin());
}

std::vector<std::optional<int64_t>> evaluateAll(std::span<const TermNode> nodes,
                                                std::span<const std::optional<int64_t>> symbols) {
  std::vector<std::optional<int64_t>> values;
  values.reserve(nodes.size());
  for (const TermNode& node : nodes) {
    if (node.op == TermOp::Constant) {
      values.emplace_back(node.value);
    } else if (node.op == TermOp::Symbol) {
      values.push_back(static_cast<size_t>(node.value) < symbols.size() ? symbols[node.value] : std::nullopt);
    } else {
      values.push_back(evaluateNode(node, values));
    }
  }
  return values;
}

bool holds(std::span<const TermNode> formula, std::span<const int64_t> symbols) {
  const std::vector<std::optional<int64_t>> known(symbols.begin(), symbols.end());
  return evaluateAll(formula, known).back() == 1;
}

std::string print(std::span<const TermNode> formula, std::span<const std::string> names) {
  std::vector<std::string> bare;
  std::vector<std::string> nested;  // in parentheses where an operator would need them
  std::vector<std::string> truth;   // likewise, where a bool is wanted: there 0 and 1 are `false` and `true`
  std::vector<bool> isBool;
  for (const TermNode& node : formula) {
    const std::string_view spelling = kSpellings[static_cast<size_t>(node.op)];
    const bool takesBools = node.op == TermOp::And || node.op == TermOp::Or ||
                            (node.op == TermOp::Equal && (isBool[node.a] || isBool[node.b]));
    isBool.push_back(node.op == TermOp::Select ? isBool[node.b] || isBool[node.c] : node.op >= TermOp::Less);
    const auto choice = [&](const std::vector<std::string>& sides) {
      return concat(truth[node.a], " ? ", sides[node.b], " : ", sides[node.c]);
    };
    bool infix = false;
    switch (node.op) {
      case TermOp::Constant:
        bare.push_back(std::to_string(node.value));
        break;
      case TermOp::Symbol:
        bare.push_back(names[node.value]);
        break;
      case TermOp::Not:
        bare.push_back("!" + truth[node.a]);
        break;
      case TermOp::Fits:
        bare.push_back(concat(spelling, "(", bare[node.a], ")"));
        break;
      case TermOp::CeilDiv:
      case TermOp::Min:
      case TermOp::Max:
        bare.push_back(concat(spelling, "(", bare[node.a], ", ", bare[node.b], ")"));
        break;
      case TermOp::Select:
        infix = true;
        bare.push_back(choice(isBool.back() ? truth : nested));
        break;
      default:
        infix = true;
        const std::vector<std::string>& sides = takesBools ? truth : nested;
        bare.push_back(concat(sides[node.a], " ", spelling, " ", sides[node.b]));
    }
    nested.push_back(infix ? "(" + bare.back() + ")" : bare.back());
    if (node.op == TermOp::Constant && (node.value == 0 || node.value == 1)) {
      truth.emplace_back(node.value == 1 ? "true" : "false");
    } else {
      truth.push_back(node.op == TermOp::Select ? "(" + choice(truth) + ")" : nested.back());
    }
  }
  return isBool.back() ? bare.back() : truth.back();
}

Term& Terms::slotOf(const TermNode& node) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  uint64_t hash = node.value;
  for (const int part : {node.a, node.b, node.c, static_cast<int>(node.op)}) hash = (hash * kOdd) + part;
  for (size_t at = hash * kOdd >> 32;; ++at) {
    Term& slot = slots_[at & (slots_.size() - 1)];
    if (slot < 0 || nodes_[slot] == node) return slot;
  }
}

Term Terms::intern(const TermNode& node) {
  if (2 * nodes_.size() >= slots_.size()) {
    slots_.assign(std::max<size_t>(64, 2 * slots_.size()), -1);
    for (Term term = 0; term < std::ssize(nodes_); ++term) slotOf(nodes_[term]) = term;
  }
  Term& slot = slotOf(node);
  if (slot < 0) {
    slot = static_cast<Term>(nodes_.size());
    nodes_.push_back(node);
  }
  return slot;
}

std::optional<int64_t> Terms::constantOf(Term term) const {
  return nodes_[term].op == TermOp::Constant ? std::optional(nodes_[term].value) : std::nullopt;
}

std::optional<Term> Terms::simplify(TermOp op, Term a, Term b, Term c) {
  const std::optional<int64_t> left = constantOf(a);
  if (op == TermOp::Select) {
    if (left) return *left != 0 ? b : c;
    return b == c ? std::optional(b) : std::nullopt;
  }
  const std::optional<int64_t> right = arityOf(op) > 1 ? constantOf(b) : left;
  if (int64_t result = 0; left && right && apply(op, *left, *right, 0, result)) return constant(result);
  if (op == TermOp::Not && nodes_[a].op == TermOp::Not) return nodes_[a].a;
  if (op == TermOp::And || op == TermOp::Or) {
    const int64_t neutral = op == TermOp::And ? 1 : 0;
    if (left) return left == neutral ? b : a;
    if (right) return right == neutral ? a : b;
  }
  if (op == TermOp::Add && left == 0) return b;
  if ((op == TermOp::Add || op == TermOp::Sub) && right == 0) return a;
  if (op == TermOp::Mul && left == 1) return b;
  if ((op == TermOp::Mul || op == TermOp::Div || op == TermOp::CeilDiv) && right == 1) return a;
  if (op == TermOp::Mod && right == 1) return constant(0);
  if ((op == TermOp::Equal || op == TermOp::LessEqual) && a == b) return constant(1);
  return std::nullopt;
}

Term Terms::make(TermOp op, Term a, Term b, Term c) {
  if (const std::optional<Term> simpler = simplify(op, a, b, c)) return *simpler;
  const int arity = arityOf(op);
  return intern({.op = op, .a = a, .b = arity > 1 ? b : 0, .c = arity > 2 ? c : 0});
}

Term Terms::import(std::span<const TermNode> formula, std::span<const Term> arguments) {
  return importAll(formula, arguments).back();
}

std::vector<Term> Terms::importAll(std::span<const TermNode> nodes, std::span<const Term> arguments) {
  std::vector<Term> copies;
  copies.reserve(nodes.size());
  for (const TermNode& node : nodes) {
    if (node.op == TermOp::Constant) {
      copies.push_back(constant(node.value));
    } else if (node.op == TermOp::Symbol) {
      copies.push_back(arguments[node.value]);
    } else {
      copies.push_back(make(node.op, copies[node.a], copies[node.b], copies[node.c]));
    }
  }
  return copies;
}

std::vector<bool> Terms::neededBy(std::span<const Term> roots) const {
  std::vector<bool> needed(nodes_.size());
  for (const Term root : roots) needed[root] = true;
  for (size_t term = nodes_.size(); term-- > 0;) {
    TermNode node = nodes_[term];
    for (int i = 0; needed[term] && i < arityOf(node.op); ++i) needed[*operandsOf(node)[i]] = true;
  }
  return needed;
}

Formula Terms::extract(Term root) const {
  const std::vector<bool> needed = neededBy({&root, 1});
  Formula formula;
  std::vector<Term> renumbered(root + 1);
  for (Term term = 0; term <= root; ++term) {
    if (!needed[term]) continue;
    renumbered[term] = static_cast<Term>(formula.size());
    TermNode& node = formula.emplace_back(nodes_[term]);
    for (int i = 0; i < arityOf(node.op); ++i) *operandsOf(node)[i] = renumbered[*operandsOf(node)[i]];
  }
  return formula;
}

}  // namespace tenon
