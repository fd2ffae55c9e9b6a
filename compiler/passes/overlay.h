// Which shared arrays can have the same bytes, and the room that they then take.
#pragma once

#include <map>

#include "contracts/term.h"
#include "dialect/queries.h"

namespace tenon {

// What `tenon-overlay` does. It gives the same on a slice that keeps the ops that bear on it, and what they need.
void markOverlays(mlir::func::FuncOp kernel);
bool bearsOnOverlays(mlir::Operation* op);

// An overlay has two sides, numbered 2n and 2n + 1, which are never in use together. A side holds arrays and further
// overlays. These are the sides that hold an array, the innermost first.
llvm::ArrayRef<int32_t> sidesOf(ir::SharedOp array);

class SharedRoom {
 public:
  explicit SharedRoom(Terms& terms) : terms_(terms) {}

  // Gives by how much the arena grows.
  Term add(ir::SharedOp array, Term bytes);
  // The bytes of the overlay that has this side.
  Term overlayOf(int32_t side);

 private:
  Term& bytesOf(int32_t side) { return sides_.try_emplace(side, terms_.constant(0)).first->second; }

  Terms& terms_;
  std::map<int32_t, Term> sides_;
};

}  // namespace tenon
