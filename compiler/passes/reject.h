// Refuses an operation that stands where the language does not allow it.
#pragma once

#include "contracts/text.h"
#include "dialect/queries.h"

namespace tenon {

template <class... Parts>
[[noreturn]] void reject(mlir::Operation* op, const Parts&... parts) {
  throw Error(ir::diagnose(Rule::Type, op->getLoc(), concat(parts...)));
}

}  // namespace tenon
