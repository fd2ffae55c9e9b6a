// Prints a warp group's products so that they overlap with the code after them. To the language a wgmma is done when
// its call returns; on the GPU it runs on until something could tell the difference.
#pragma once

#include <llvm/ADT/MapVector.h>

#include "compiler/cuda/body.h"
#include "compiler/cuda/pointers.h"

namespace tenon::cuda {

// The products of one block of the IR that may still be running.
class Products {
 public:
  Products(Body& body, const Uses& uses) : body_(body), uses_(uses) {}

  // Waits if the op could notice an unfinished product: it reads a result, or has a barrier after which a tile may be
  // overwritten. Without a barrier, a write to a tile races with the other warps' reads in any case.
  void finishBefore(mlir::Operation* op);
  void finish();
  // Gives the registers of the result. `steps` are those of `a`.
  Registers start(ir::WgmmaOp op, const Registers& steps, const Code& tile, const Registers& sums,
                  std::string_view wish);

  // Those of tiles have their waits in the IR.
  Registers start(ir::TileProductOp op, const Printed& values, std::string_view wish);
  void await(ir::AwaitProductOp op, const Registers& sums);

 private:
  // Whether the op adds to a running product in its registers.
  bool continues(mlir::Operation* op) const;

  Body& body_;
  const Uses& uses_;
  llvm::MapVector<mlir::Value, Registers> running_;
  std::vector<mlir::Value> started_;  // the products of tiles, each a group of its own
};

}  // namespace tenon::cuda
