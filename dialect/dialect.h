// The `tenon` dialect, and the upstream dialects that a kernel's IR uses beside it.
#pragma once

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/PatternMatch.h>

#include "contracts/predicate.h"
#include "dialect/dialect.h.inc"
#include "dialect/instruction.h"
#include "dialect/tensor_cores.h"

namespace tenon {
// MLIR finds this by its name to hash a predicate attribute.
inline llvm::hash_code hash_value(const TermNode& node) {  // NOLINT(readability-identifier-naming)
  return llvm::hash_combine(node.op, node.a, node.b, node.c, node.value);
}
}  // namespace tenon

#define GET_TYPEDEF_CLASSES
#include "dialect/types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/attributes.h.inc"
#define GET_OP_CLASSES
#include "dialect/ops.h.inc"

namespace tenon::ir {

// Every dialect that a kernel may use.
mlir::DialectRegistry makeRegistry();

}  // namespace tenon::ir
