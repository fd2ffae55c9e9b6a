// Source files with edits that are not on the disk. All that is not edited stays byte for byte.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "contracts/expr.h"
#include "contracts/sources.h"

namespace tenon {

// Bytes of a text as `Sources` gives it.
struct Span {
  size_t begin = 0;
  size_t end = 0;
};

class Draft {
 public:
  struct File {
    std::set<std::string> spellings;  // the paths that lead to it
    std::string original;
    std::string text;
  };

  explicit Draft(std::span<const EmbeddedFile> library) : library_(library) {}

  // Reads a file from the disk, unless it has it already. Gives its canonical path.
  std::string open(const std::string& path);
  // By canonical path.
  const std::map<std::string, File>& files() const { return files_; }
  Sources sources() const;

  // Where an argument of a call stands, without the space and comments around it.
  Span argumentOf(const Expr& call, size_t index) const;
  // The end of the last token of a function's header before `specialize`, `tune`, `launch` or its body.
  size_t endOfContract(const Location& name) const;
  void replace(const std::string& path, Span span, std::string_view text);

 private:
  struct Piece {
    std::string text;
    Span span;
  };

  std::vector<Piece> tokensFrom(const Location& start) const;

  std::span<const EmbeddedFile> library_;
  std::map<std::string, File> files_;
  std::map<std::string, std::string> canonical_;
};

}  // namespace tenon
