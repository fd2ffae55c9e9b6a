// The text of a kernel's body as it grows: lines, blocks, variables, and the comments that lead back to the source.
#pragma once

#include <string>
#include <string_view>

#include <mlir/IR/Location.h>

#include "compiler/cuda/names.h"
#include "compiler/cuda/registers.h"

namespace tenon::cuda {

class Body {
 public:
  const std::string& text() const { return text_; }
  // The same code, with a `#line` before each statement in place of the comments.
  const std::string& locatedText() const { return located_; }
  std::string claim(std::string_view wish) { return names_.claim(wish); }

  // Where the next lines come from.
  void setLocation(mlir::Location location) { location_ = location; }
  void line(std::string_view text);
  void open(std::string_view head);
  void openElse();
  void close();

  // Writes `TYPE name = value;` and returns the name.
  std::string declare(std::string_view type, std::string_view wish, std::string_view value);
  // Gives a name to each register that is not free to repeat.
  Registers settle(Registers registers, std::string_view wish);
  // Variables that can be assigned. `initial` may be empty.
  Registers declareVariables(mlir::Type type, std::string_view wish, const Registers& initial);
  // Reads all sources before it writes any target.
  void assign(const Registers& targets, Registers sources);

 private:
  void append(std::string_view text);
  std::string claimRegister(const std::string& stem, size_t index, size_t count);

  std::string text_;
  std::string located_;
  std::string directive_;
  Names names_;
  int depth_ = 1;
  mlir::LocationAttr location_;
  std::string lastPlace_;
};

}  // namespace tenon::cuda
