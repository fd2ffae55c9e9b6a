// Walks an inlined kernel in program order, with the facts that hold at each op: those of the contract, the launch,
// the branches and loops around the op, and the checks before it.
//
// MLIR's data-flow framework keeps one lattice value per SSA value, so it can hold neither what a branch adds nor a
// relation between two values. The IR is structured, and one walk gives both. A value that a loop carries is known
// only by its type.
#pragma once

#include "compiler/passes/symbols.h"
#include "contracts/facts.h"

namespace tenon {

class FactWalk {
 public:
  explicit FactWalk(mlir::func::FuncOp kernel) : kernel_(kernel), symbols_(kernel, contract_) {}
  virtual ~FactWalk() = default;

  void run();

  mlir::func::FuncOp kernel() const { return kernel_; }
  KernelContract& contract() { return contract_; }
  Symbols& symbols() { return symbols_; }
  Terms& terms() { return contract_.terms; }

 protected:
  // Called before the op's regions are entered, and before what it checks is assumed.
  virtual void enter(mlir::Operation& op) = 0;
  // Called once its results are defined.
  virtual void leave(mlir::Operation& op) = 0;

  Facts& facts() { return facts_; }
  // A number of bytes that divides the address of each of the view's rows.
  int64_t alignmentOf(mlir::Value view);

 private:
  void walk(mlir::Block& block);
  void assumeIndex(Term index, Term first, Term end);
  void walkLoop(mlir::scf::ForOp loop);
  void walkBranch(mlir::scf::IfOp branch);

  mlir::func::FuncOp kernel_;
  KernelContract contract_;
  Symbols symbols_;
  Facts facts_{contract_.terms};
};

}  // namespace tenon
