// The constant tables that a kernel looks words up in.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "compiler/cuda/body.h"
#include "dialect/dialect.h"

namespace tenon::cuda {

class Tables {
 public:
  explicit Tables(Body& body) : body_(body) {}

  Code entryOf(ir::LookUpOp op, const Code& index);
  // The definitions of those that were used.
  const std::string& text() const { return text_; }

 private:
  Body& body_;
  llvm::DenseMap<mlir::Attribute, std::string> names_;
  std::string text_;
};

}  // namespace tenon::cuda
