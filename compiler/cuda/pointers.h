// Prints where an access goes. A view is a pointer to its first element.
#pragma once

#include <map>
#include <string>

#include "compiler/cuda/addresses.h"
#include "compiler/cuda/body.h"
#include "compiler/cuda/uses.h"

namespace tenon::cuda {

// The registers of each value that has been printed.
using Printed = llvm::DenseMap<mlir::Value, Registers>;

std::string pointerTypeOf(mlir::Value view);
// The C++ type that moves a vector in one access.
std::string packetTypeOf(mlir::Type type);

// The template arguments that tell the helpers how a tile lies: the bytes of its panels' rows, and how many those are.
std::string layoutOf(mlir::Value tile);

class Pointers {
 public:
  Pointers(Body& body, const Uses& uses, const Printed& values) : body_(body), uses_(uses), values_(values) {}

  static Code startOf(ir::SharedOp array);
  Code rowOf(ir::SubviewOp op) const;
  Code alignmentOf(ir::AlignmentOp op) const;
  // Writes, before a loop, the parts of its addresses that it leaves alone.
  void declareBases(mlir::scf::ForOp loop);
  Code addressOf(mlir::Operation* access, mlir::Value view, mlir::Value index) const;
  // An element or a packet of `type`, as an lvalue.
  std::string placeOf(mlir::Operation* access, mlir::Value view, mlir::Value index, mlir::Type type) const;

 private:
  const Code& scalarOf(mlir::Value value) const { return values_.at(value).front(); }
  Code sumOf(const std::vector<Summand>& summands, bool isShared) const;
  std::string baseOf(const Address& address) const;

  Body& body_;
  const Uses& uses_;
  const Printed& values_;
  std::map<std::pair<mlir::Operation*, std::string>, std::string> bases_;  // their names, by loop and value
};

}  // namespace tenon::cuda
