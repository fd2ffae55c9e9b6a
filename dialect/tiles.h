// How a shared array lies in memory once an instruction takes tiles of it.
//
// Its last two axes are cut into *panels* of up to 128 bytes a row, which follow each other. Within a panel, the
// 16-byte pieces of each row are permuted as `wgmma` and tensor copies expect, which also spreads them over the banks.
// Only the emitter applies this. Everything before it sees rows and columns.
#pragma once

#include "dialect/queries.h"

namespace tenon::ir {

// On a `tenon.shared`, after `tenon-lower-tiles`: the bytes of a row of one panel.
inline constexpr llvm::StringLiteral kPanelAttr = "tenon.panel";

// On a `scf.for`, until that pass unrolls it: its variable picks elements of vectors. It may carry one vector, whose
// element of that number each round sets.
inline constexpr llvm::StringLiteral kOverElementsAttr = "tenon.over_elements";

inline constexpr int64_t kNarrowestPanel = 32;
inline constexpr int64_t kWidestPanel = 128;
// The permutation repeats after this many rows, so tiles start at multiples of it.
inline constexpr int64_t kPanelRows = 8;

// 0 for an array that lies row after row.
int64_t panelBytesOf(mlir::Operation* root);

// The floats that it multiplies. 16-bit integers in B stand for those of a vector A.
mlir::Type inputOf(TileProductOp product);

// Those of the product that gives these sums, and of the products before it that no wait has ended.
ViewAccesses tilesOfChain(mlir::Value sums);

}  // namespace tenon::ir
