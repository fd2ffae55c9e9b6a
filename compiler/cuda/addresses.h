// Splits an address inside a loop into what the loop leaves alone, what it moves, and a constant.
//
// Left to itself, NVRTC rebuilds each shared address from its indices in every round, which takes as many instructions
// as decoding the weights does. With the first part in a register and the last in the instruction, an access costs at
// most one addition, which those with the same first two parts share.
#pragma once

#include <optional>
#include <vector>

#include "dialect/dialect.h"

namespace tenon::cuda {

// index * stride * bytes
struct Summand {
  mlir::Value index;
  mlir::Value stride;  // null if it is a constant, and then part of `bytes`
  int64_t bytes = 0;
};

struct Address {
  mlir::Operation* root = nullptr;
  mlir::scf::ForOp loop;  // the innermost one around the access
  std::vector<Summand> fixed = {};
  std::vector<Summand> moving = {};
  bool isCopied = false;
  int64_t bytes = 0;  // for a shared array, from the start of the arena
};

// The address of `view[index]` in `access`. Only those in shared memory, the sources of copies and vector loads are
// split: each base takes registers, which pays only where a loop streams.
std::optional<Address> splitAddress(mlir::Operation* access, mlir::Value view, mlir::Value index);

// Each (view, index) that the op accesses.
llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 2> placesOf(mlir::Operation* op);

// Null unless the row is one of an array of panels. Its address then follows from its tile and its own index.
ir::SubviewOp rowOfPanels(mlir::Value row);

}  // namespace tenon::cuda
