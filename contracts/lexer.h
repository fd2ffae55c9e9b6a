// Splits source text into tokens. No word is reserved: the parsers tell keywords from names by their place.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/diagnostic.h"

namespace tenon {

enum class TokenKind : uint8_t { Name, Number, String, Punctuation, End };

// `>` is always a token by itself, so that `cast<vec<f32, 4>>` closes twice; the parser joins `>>` and `>=`.
struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;
  int line = 0;
  int column = 0;
};

// What a message calls the character that `text` starts with, if it is one that shows as a space or as nothing, and
// that comes with text pasted from a page: `a no-break space (U+00A0)`. Else empty.
std::string describeBlank(std::string_view text);

// The tokens of a text that starts at `origin`. They point into the text, which must outlive them.
class Tokens {
 public:
  Tokens(std::string_view text, Location origin);

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[position_ + 1 < tokens_.size() ? position_++ : position_]; }
  bool at(std::string_view text, size_t ahead = 0) const { return peek(ahead).text == text; }
  bool atEnd() const { return peek().kind == TokenKind::End; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string expectName(std::string_view what);
  [[noreturn]] void failExpected(std::string_view what) const;

  Location here() const;
  // `start`, widened over the tokens taken since, as far as they are on its line.
  Location since(Location start) const;

 private:
  std::string file_;
  std::vector<Token> tokens_;
  size_t position_ = 0;
};

}  // namespace tenon
