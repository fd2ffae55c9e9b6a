// Parses and prints expressions, with C's literals, operators and precedence.
#include "contracts/expr.h"

#include <array>
#include <charconv>
#include <span>
#include <utility>

#include "contracts/element.h"

namespace tenon {
namespace {

using Kind = Expr::Kind;

constexpr int kUnaryPrecedence = 11;

// 0 for what is no binary operator.
int precedenceOf(std::string_view op) {
  constexpr auto kTable = std::to_array<std::pair<std::string_view, int>>({{"||", 1},
                                                                           {"&&", 2},
                                                                           {"|", 3},
                                                                           {"^", 4},
                                                                           {"&", 5},
                                                                           {"==", 6},
                                                                           {"!=", 6},
                                                                           {"<", 7},
                                                                           {"<=", 7},
                                                                           {">", 7},
                                                                           {">=", 7},
                                                                           {"<<", 8},
                                                                           {">>", 8},
                                                                           {"+", 9},
                                                                           {"-", 9},
                                                                           {"*", 10},
                                                                           {"/", 10},
                                                                           {"%", 10}});
  for (const auto& [spelling, precedence] : kTable) {
    if (spelling == op) return precedence;
  }
  return 0;
}

bool dropSuffix(std::string_view& digits, std::string_view letters) {
  if (digits.empty() || letters.find(digits.back()) == std::string_view::npos) return false;
  digits.remove_suffix(1);
  return true;
}

// `negated` admits 2^63, which is an int only behind a minus sign.
Expr parseNumber(std::string_view text, const Location& location, bool negated) {
  Expr number{.kind = Kind::Integer, .location = location, .text = std::string(text)};
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  const bool binary = text.starts_with("0b") || text.starts_with("0B");
  std::string_view digits = text.substr(hex || binary ? 2 : 0);
  std::from_chars_result parsed{};
  if (digits.find_first_of(hex ? "pP" : ".eE") != std::string_view::npos) {
    number.kind = Kind::Float;
    dropSuffix(digits, "fF");
    const std::chars_format format = hex ? std::chars_format::hex : std::chars_format::general;
    std::from_chars(digits.begin(), digits.end(), number.precise, format);
    parsed = std::from_chars(digits.begin(), digits.end(), number.real, format);
  } else {
    if (dropSuffix(digits, "uU")) number.kind = Kind::Unsigned;
    int base = text[0] == '0' ? 8 : 10;
    if (hex || binary) base = hex ? 16 : 2;
    uint64_t value = 0;
    parsed = std::from_chars(digits.begin(), digits.end(), value, base);
    const uint64_t most = number.kind == Kind::Unsigned ? UINT32_MAX : uint64_t{INT64_MAX} + (negated ? 1 : 0);
    if (value > most) parsed.ec = std::errc::result_out_of_range;
    number.integer = static_cast<int64_t>(value);
  }
  if (parsed.ec == std::errc::invalid_argument || parsed.ptr != digits.end()) {
    fail(Rule::Syntax, location, "'", text.substr(0, 40), "' is no number");
  }
  if (parsed.ec != std::errc()) {
    const char* type = number.kind == Kind::Unsigned ? "u32" : "64 bits";
    fail(Rule::Syntax, location, text.substr(0, 40), " does not fit ", number.kind == Kind::Float ? "f32" : type);
  }
  return number;
}

class ExprParser {
 public:
  explicit ExprParser(Tokens& tokens, bool isInList = false) : tokens_(tokens), isInList_(isInList) {}

  Expr expr() {
    Expr condition = binary(1);
    const Location location = tokens_.here();
    if (!tokens_.accept("?")) return condition;
    enter();
    Expr result{.kind = Kind::Conditional, .location = location};
    adopt(result, std::move(condition));
    adopt(result, expr());
    tokens_.expect(":");
    adopt(result, expr());
    --nesting_;
    return result;
  }

  Expr type() {
    if (tokens_.peek().kind != TokenKind::Name) tokens_.failExpected("a type");
    return postfix(/*isType=*/true);
  }

 private:
  [[noreturn]] static void failNesting(const Location& location) {
    fail(Rule::Syntax, location, "this expression nests deeper than the limit of ", kMaxNesting, " levels");
  }

  void enter() {
    if (++nesting_ > kMaxNesting) failNesting(tokens_.here());
  }

  static void adopt(Expr& parent, Expr child, std::vector<Expr> Expr::* list = &Expr::operands) {
    parent.depth = std::max(parent.depth, child.depth + 1);
    if (parent.depth > kMaxNesting) failNesting(parent.location);
    (parent.*list).push_back(std::move(child));
  }

  std::string_view peekOperator() const {
    const std::string_view first = tokens_.peek().text;
    const bool joins = first == ">" && tokens_.peek(1).text.data() == first.end();
    if (joins && tokens_.at(">", 1)) return ">>";
    return joins && tokens_.at("=", 1) ? ">=" : first;
  }

  Expr binary(int least) {
    Expr left = unary();
    for (std::string_view op = peekOperator(); precedenceOf(op) >= least; op = peekOperator()) {
      const Location start = tokens_.here();
      if (tokens_.take().text != op) tokens_.take();
      Expr result{.kind = Kind::Binary, .location = tokens_.since(start), .text = std::string(op)};
      adopt(result, std::move(left));
      adopt(result, binary(precedenceOf(op) + 1));
      left = std::move(result);
    }
    return left;
  }

  Expr unary() {
    if (!tokens_.at("-") && !tokens_.at("+") && !tokens_.at("!") && !tokens_.at("~")) return postfix(false);
    Expr result{.kind = Kind::Unary, .location = tokens_.here()};
    result.text = tokens_.take().text;
    if (result.text == "-" && tokens_.peek().kind == TokenKind::Number) {
      Expr number = parseNumber(tokens_.peek().text, tokens_.here(), /*negated=*/true);
      if (number.integer == INT64_MIN) {
        tokens_.take();
        number.text.insert(0, "-");
        return number;
      }
    }
    enter();
    adopt(result, unary());
    --nesting_;
    return result;
  }

  bool hasThreeGenerics() const {
    int commas = 0;
    for (size_t i = 0; i < kLongestGenerics && !tokens_.at(">", i); ++i) commas += tokens_.at(",", i) ? 1 : 0;
    return commas == 2;
  }

  // Whether `<` after a name opens `name<arguments>`, before a call's `(` or at an operand's end. Read as comparisons,
  // those tokens could never be well typed.
  bool atGenerics(std::string_view name) const {
    int angles = 0;
    int parentheses = 0;
    for (size_t i = 0; i < kLongestGenerics; ++i) {
      const Token& token = tokens_.peek(i);
      if (token.text == "<") {
        ++angles;
      } else if (token.text == ">") {
        if (--angles > 0) continue;
        const auto follows = [&](std::string_view text) { return tokens_.at(text, i + 1); };
        return parentheses == 0 && std::ranges::any_of(std::array{"(", ")", ",", ";", ":", "==", "!="}, follows);
      } else if (token.text == "(" || token.text == ")") {
        parentheses += token.text == "(" ? 1 : -1;
        if (parentheses < 0) return false;
      } else if (token.text == ",") {
        const bool isTile =
            name == "tile" && tokens_.peek(1).kind == TokenKind::Name && tokens_.at(",", 2) && hasThreeGenerics();
        const bool mayCompare = isInList_ && name != "vec" && !isTile && !findElement(tokens_.peek(1).text);
        if (parentheses == 0 && angles == 1 && mayCompare) return false;
      } else if (token.kind == TokenKind::Punctuation &&
                 (token.text.size() > 1 || std::string_view(".+-*/%").find(token.text) == std::string_view::npos)) {
        return false;
      }
    }
    return false;
  }

  void generics(Expr& named, bool isType) {
    if (!tokens_.at("<") || (!isType && !atGenerics(named.text))) return;
    tokens_.take();
    do {
      adopt(named, tokens_.at("vec") && tokens_.at("<", 1) ? type() : binary(precedenceOf("+")), &Expr::generics);
    } while (tokens_.accept(","));
    tokens_.expect(">");
  }

  void listUntil(Expr& parent, std::string_view close) {
    if (close == ")" && tokens_.accept(close)) return;
    const bool wasInList = std::exchange(isInList_, true);
    do {
      adopt(parent, parent.kind == Kind::Index ? indexOrRange() : expr());
    } while (tokens_.accept(","));
    isInList_ = wasInList;
    tokens_.expect(close);
  }

  Expr indexOrRange() {
    Expr first = expr();
    if (!tokens_.at("..")) return first;
    Expr range{.kind = Kind::Binary, .location = tokens_.here(), .text = std::string(tokens_.take().text)};
    adopt(range, std::move(first));
    adopt(range, expr());
    return range;
  }

  Expr primary(bool isType) {
    const Location start = tokens_.here();
    if (tokens_.peek().kind == TokenKind::Number) return parseNumber(tokens_.take().text, start, false);
    if (tokens_.peek().kind == TokenKind::String)
      return {.kind = Kind::String, .location = start, .text = std::string(tokens_.take().text)};
    if (tokens_.accept("(")) {
      Expr inner = expr();
      tokens_.expect(")");
      return inner;
    }
    if (tokens_.accept("[")) {
      Expr list{.kind = Kind::List, .location = start};
      listUntil(list, "]");
      return list;
    }
    Expr name{.kind = Kind::Name, .location = start, .text = tokens_.expectName("an expression")};
    generics(name, isType);
    return name;
  }

  Expr postfix(bool isType) {
    enter();
    const Location start = tokens_.here();
    Expr result = primary(isType);
    while (tokens_.at("[") || tokens_.at(".") || (!isType && tokens_.at("("))) {
      Expr outer{.kind = Kind::Member, .location = start};
      adopt(outer, std::move(result));
      const std::string_view opening = tokens_.take().text;
      if (opening == ".") {
        outer.text = tokens_.expectName("a member's name");
        generics(outer, isType);
      } else {
        outer.kind = opening == "(" ? Kind::Call : Kind::Index;
        listUntil(outer, opening == "(" ? ")" : "]");
      }
      outer.location = tokens_.since(start);
      result = std::move(outer);
    }
    --nesting_;
    return result;
  }

  static constexpr size_t kLongestGenerics = 64;  // in tokens

  Tokens& tokens_;
  bool isInList_;  // where `a < b, c > (d)` is two comparisons
  int nesting_ = 0;
};

std::string printAtLeast(const Expr& expr, int least) {
  int own = kUnaryPrecedence + 1;
  if (expr.kind == Kind::Unary) own = kUnaryPrecedence;
  if (expr.kind == Kind::Binary) own = precedenceOf(expr.text);
  if (expr.kind == Kind::Conditional) own = 0;
  return own < least ? "(" + print(expr) + ")" : print(expr);
}

std::string printList(std::span<const Expr> list) {
  std::string text;
  for (const Expr& expr : list) text += (text.empty() ? "" : ", ") + print(expr);
  return text;
}

}  // namespace

Expr parseExpr(Tokens& tokens) { return ExprParser(tokens).expr(); }

Expr parseType(Tokens& tokens) { return ExprParser(tokens).type(); }

std::vector<Expr> parseExprs(Tokens& tokens) {
  std::vector<Expr> list;
  do {
    list.push_back(ExprParser(tokens, /*isInList=*/true).expr());
  } while (tokens.accept(","));
  return list;
}

std::vector<Expr> parseExprs(std::string_view text, const Location& origin) {
  Tokens tokens(text, origin);
  std::vector<Expr> list = parseExprs(tokens);
  if (!tokens.atEnd()) tokens.failExpected("',' or the end of the predicates");
  return list;
}

bool mentions(const Expr& expr, std::string_view name) {
  return (expr.isName() && expr.text == name) ||
         std::ranges::any_of(expr.operands, [&](const Expr& operand) { return mentions(operand, name); });
}

std::string print(const Expr& expr) {
  const std::span operands(expr.operands);
  const auto head = [&] { return printAtLeast(operands[0], kUnaryPrecedence + 1); };
  std::string named = expr.generics.empty() ? expr.text : expr.text + "<" + printList(expr.generics) + ">";
  switch (expr.kind) {
    case Kind::Member:
      return head() + "." + named;
    case Kind::Unary:
      return expr.text + head();
    case Kind::Binary:
      return printAtLeast(operands[0], precedenceOf(expr.text)) + " " + expr.text + " " +
             printAtLeast(operands[1], precedenceOf(expr.text) + 1);
    case Kind::Conditional:
      return printAtLeast(operands[0], 1) + " ? " + print(operands[1]) + " : " + print(operands[2]);
    case Kind::Call:
      return head() + "(" + printList(operands.subspan(1)) + ")";
    case Kind::Index:
      return head() + "[" + printList(operands.subspan(1)) + "]";
    case Kind::List:
      return "[" + printList(operands) + "]";
    default:
      return named;
  }
}

const Location& startOf(const Expr& expr) {
  const bool infix = expr.kind == Kind::Binary || expr.kind == Kind::Conditional;
  return infix ? startOf(expr.operands[0]) : expr.location;
}

}  // namespace tenon
