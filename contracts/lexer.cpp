// The scanner, and the cursor that the parsers read through.
#include "contracts/lexer.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tenon {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isWord(char c) { return isDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

size_t numberLength(std::string_view rest) {
  const bool hex = rest.starts_with("0x") || rest.starts_with("0X");
  const std::string_view exponents = hex ? "pP" : "eE";
  size_t length = 1;
  for (; length < rest.size(); ++length) {
    const char c = rest[length];
    const bool point = c == '.' && !rest.substr(length).starts_with("..");  // `0..4` is a range
    const bool sign = (c == '+' || c == '-') && exponents.find(rest[length - 1]) != std::string_view::npos;
    if (!isWord(c) && !point && !sign) break;
  }
  return length;
}

// The kind and length of the token that `rest` starts with; length 0 if there is none.
std::pair<TokenKind, size_t> scan(std::string_view rest) {
  if (isDigit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && isDigit(rest[1]))) {
    return {TokenKind::Number, numberLength(rest)};
  }
  if (isWord(rest[0])) return {TokenKind::Name, std::ranges::find_if_not(rest, isWord) - rest.begin()};
  if (rest[0] == '"') {
    const size_t end = rest.find_first_of("\"\n", 1);
    return {TokenKind::String, end != std::string_view::npos && rest[end] == '"' ? end + 1 : 0};
  }
  constexpr auto kLong = std::to_array<std::string_view>(
      {"<<=", ">>=", "..", "->", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "==", "!=", "<=", "<<", "&&", "||"});
  for (const std::string_view token : kLong) {
    if (rest.starts_with(token)) return {TokenKind::Punctuation, token.size()};
  }
  constexpr std::string_view kSingles = "+-*/%&|^~!<>=?:;,.()[]{}";
  return {TokenKind::Punctuation, kSingles.find(rest[0]) != std::string_view::npos ? 1 : 0};
}

[[noreturn]] void failOnCharacter(std::string_view rest, const Location& location) {
  const char c = rest[0];
  if (const std::string blank = describeBlank(rest); !blank.empty())
    fail(Rule::Syntax, location, "this is ", blank, "; remove it, or type a plain space");
  if (rest.starts_with("\u201c") || rest.starts_with("\u201d"))
    fail(Rule::Syntax, location, "this is a curly quote; type a plain '\"'");
  if (c == '"') fail(Rule::Syntax, location, "this string does not end on its line");
  if (c > ' ' && c <= '~') fail(Rule::Syntax, location, "unexpected character '", c, "'");
  fail(Rule::Syntax, location, "unexpected byte 0x", std::hex, +static_cast<unsigned char>(c),
       "; outside comments and strings a source is ASCII");
}

}  // namespace

std::string describeBlank(std::string_view text) {
  constexpr auto kBlanks = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\u00a0", "a no-break space (U+00A0)"},
      {"\u00ad", "a soft hyphen (U+00AD)"},
      {"\u2002", "an en space (U+2002)"},
      {"\u2003", "an em space (U+2003)"},
      {"\u2007", "a figure space (U+2007)"},
      {"\u2009", "a thin space (U+2009)"},
      {"\u200a", "a hair space (U+200A)"},
      {"\u200b", "a zero-width space (U+200B)"},
      {"\u200e", "a left-to-right mark (U+200E)"},
      {"\u2028", "a line separator (U+2028)"},
      {"\u202f", "a narrow no-break space (U+202F)"},
      {"\u2060", "a word joiner (U+2060)"},
      {"\u3000", "an ideographic space (U+3000)"},
      {"\ufeff", "a byte order mark (U+FEFF)"},
  });
  const auto* found = std::ranges::find_if(kBlanks, [&](const auto& blank) { return text.starts_with(blank.first); });
  return found == kBlanks.end() ? "" : std::string(found->second);
}

Tokens::Tokens(std::string_view text, Location origin) : file_(std::move(origin.file)) {
  int line = origin.line;
  int column = origin.column;
  while (!text.empty()) {
    size_t length = 1;
    if (text[0] == '\n') {
      ++line;
      column = 0;
    } else if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (text.starts_with("/*")) {
      fail(Rule::Syntax, {file_, line, column, 2}, "comments start with '//'");
    } else if (std::string_view(" \t\r\f\v").find(text[0]) == std::string_view::npos) {
      const auto [kind, size] = scan(text);
      if (size == 0) failOnCharacter(text, {file_, line, column});
      length = size;
      tokens_.push_back({kind, text.substr(0, length), line, column});
    }
    column += static_cast<int>(length);
    text.remove_prefix(length);
  }
  // The end stands right after the last token, where whatever is missing belongs.
  const Token last = tokens_.empty() ? Token{.text = {}, .line = origin.line, .column = origin.column} : tokens_.back();
  tokens_.push_back({TokenKind::End, {}, last.line, last.column + static_cast<int>(last.text.size())});
}

bool Tokens::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) failExpected(concat("'", text, "'"));
}

std::string Tokens::expectName(std::string_view what) {
  if (peek().kind != TokenKind::Name) failExpected(what);
  return std::string(take().text);
}

void Tokens::failExpected(std::string_view what) const {
  fail(Rule::Syntax, here(), "expected ", what, ", found ",
       atEnd() ? "the end of the text" : concat("'", peek().text.substr(0, 40), "'"));
}

Location Tokens::here() const {
  return {file_, peek().line, peek().column, std::max(1, static_cast<int>(peek().text.size()))};
}

Location Tokens::since(Location start) const {
  const Token& last = tokens_[position_ > 0 ? position_ - 1 : 0];
  if (last.line == start.line) {
    start.length = std::max(1, last.column + static_cast<int>(last.text.size()) - start.column);
  }
  return start;
}

}  // namespace tenon
