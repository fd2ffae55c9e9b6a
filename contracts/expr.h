// Expressions as they are written. Predicates, kernel bodies and types all use this one tree.
#pragma once

#include <string>
#include <vector>

#include "contracts/diagnostic.h"
#include "contracts/lexer.h"

namespace tenon {

// How deep expressions and statements may nest. Everything that walks them recurses.
inline constexpr int kMaxNesting = 256;

struct Expr {
  enum class Kind : uint8_t {
    Integer,      // 1
    Unsigned,     // 1u
    Float,        // 1.0
    String,       // "text", as an argument of `print`
    Name,         // text<generics>
    Member,       // operands[0].text<generics>
    Unary,        // text operands[0]
    Binary,       // operands[0] text operands[1]; among indices, `..` too
    Conditional,  // operands[0] ? operands[1] : operands[2]
    Call,         // operands[0](operands[1], ...)
    Index,        // operands[0][operands[1], ...]
    List,         // [operands[0], ...]
  };

  Kind kind = Kind::Name;
  Location location;  // of the operator, where there is one
  std::string text = {};
  std::vector<Expr> operands = {};
  std::vector<Expr> generics = {};
  int64_t integer = 0;
  float real = 0;
  double precise = 0;  // the same literal
  int depth = 1;

  bool isName() const { return kind == Kind::Name && generics.empty(); }
  // The name that a call calls, or nothing.
  std::string_view callee() const {
    return kind == Kind::Call && operands[0].kind == Kind::Name ? operands[0].text : std::string_view();
  }
};

Expr parseExpr(Tokens& tokens);
// One or more, with commas between them.
std::vector<Expr> parseExprs(Tokens& tokens);
// A type, such as `view<E>[N, K]`: an expression in which `<` always opens arguments.
Expr parseType(Tokens& tokens);
// All of `text`, as a list of expressions.
std::vector<Expr> parseExprs(std::string_view text, const Location& origin);

// With the fewest parentheses that keep its meaning.
bool mentions(const Expr& expr, std::string_view name);
std::string print(const Expr& expr);

// Where the expression's first token stands.
const Location& startOf(const Expr& expr);

}  // namespace tenon
