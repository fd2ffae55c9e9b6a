// Maps places in parsed text onto the bytes of files.
#include "prover/suggest/draft.h"

#include <filesystem>
#include <fstream>
#include <iterator>

namespace tenon {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

int nestingOf(std::string_view token) {
  if (token == "(" || token == "[") return 1;
  return token == ")" || token == "]" ? -1 : 0;
}

}  // namespace

std::string Draft::open(const std::string& path) {
  if (const auto found = canonical_.find(path); found != canonical_.end()) return found->second;
  std::error_code error;
  const std::string canonical = std::filesystem::canonical(path, error).string();
  if (error) failUsage("cannot read ", path, ": ", error.message());
  if (!files_.contains(canonical)) {
    std::ifstream stream(path, std::ios::binary);
    if (!stream) failUsage("cannot read ", path);
    const std::string text(std::istreambuf_iterator<char>(stream), {});
    files_[canonical] = {{}, text, text};
  }
  files_.at(canonical).spellings.insert(path);
  return canonical_[path] = canonical;
}

Sources Draft::sources() const {
  Sources sources(library_);
  for (const auto& [path, canonical] : canonical_) sources.add(path, files_.at(canonical).text);
  return sources;
}

std::vector<Draft::Piece> Draft::tokensFrom(const Location& start) const {
  Sources sources;
  sources.add(start.file, files_.at(canonical_.at(start.file)).text);
  const std::string_view text = sources.read(start.file);
  std::vector<Piece> pieces;
  for (Tokens tokens(text, {start.file, 1, 1}); !tokens.atEnd();) {
    const Token& token = tokens.take();
    if (std::pair(token.line, token.column) < std::pair(start.line, start.column)) continue;
    const auto begin = static_cast<size_t>(token.text.data() - text.data());
    pieces.push_back({std::string(token.text), {begin, begin + token.text.size()}});
  }
  return pieces;
}

Span Draft::argumentOf(const Expr& call, size_t index) const {
  std::optional<Span> span;
  size_t argument = 0;
  int depth = 0;
  for (const Piece& piece : tokensFrom(call.operands[0].location)) {
    const bool wasInside = depth > 0;
    depth += nestingOf(piece.text);
    if (!wasInside) {
      depth = std::max(depth, 0);
    } else if (depth == 0) {
      break;
    } else if (depth == 1 && piece.text == ",") {
      ++argument;
    } else if (argument == index) {
      span = Span{span ? span->begin : piece.span.begin, piece.span.end};
    }
  }
  return span.value();
}

size_t Draft::endOfContract(const Location& name) const {
  size_t end = 0;
  int depth = 0;
  bool hasParameters = false;  // the braces of type parameters come before them
  for (const Piece& piece : tokensFrom(name)) {
    const bool ends = piece.text == "{" || piece.text == "specialize" || piece.text == "tune" || piece.text == "launch";
    if (ends && hasParameters && depth == 0) break;
    hasParameters |= piece.text == "(";
    depth += nestingOf(piece.text);
    end = piece.span.end;
  }
  return end;
}

void Draft::replace(const std::string& path, Span span, std::string_view text) {
  std::string& raw = files_.at(canonical_.at(path)).text;
  // `Sources` drops the mark, and keeps every other byte in its place.
  const size_t skipped = raw.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  raw.replace(skipped + span.begin, span.end - span.begin, text);
}

}  // namespace tenon
