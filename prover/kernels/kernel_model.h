// One instance of a kernel as terms: when each op runs, what it touches, and what it needs.
//
// The terms describe one thread at one moment. A loop's variable is its first value plus its step times a *round*
// symbol, so another thread or another moment is the same terms over other symbols.
#pragma once

#include <unordered_map>

#include <llvm/ADT/MapVector.h>

#include "compiler/passes/fact_walk.h"
#include "prover/kernels/logic.h"
#include "prover/kernels/uniformity.h"

namespace tenon::prover {

using Named = std::vector<std::pair<std::string, Term>>;

// What one op needs, and the ranges could not show.
struct Obligation {
  mlir::Operation* op = nullptr;
  Rule rule = Rule::Assertion;
  Term holds = 0;
  std::string message = {};  // none for a `tenon.require`, which has its own
  Named values = {};
  Term path = 0;
};

struct Touch {
  using Kind = ir::ViewAccess::Kind;

  mlir::Operation* op = nullptr;
  Kind kind = Kind::Read;
  std::vector<Term> indices = {};
  int64_t count = 1;  // of elements, along the last axis
  int64_t rows = 1;   // along the axis before it

  // Of what it covers on an axis.
  int64_t lengthOn(size_t axis) const {
    return axis + 1 == indices.size() ? count : axis + 2 == indices.size() ? rows : 1;
  }

  // Whether it needs the elements to have values; if not, it gives them some.
  bool reads() const { return kind == Kind::Read || kind == Kind::Atomic; }
};

class KernelModel : public FactWalk {
 public:
  explicit KernelModel(mlir::func::FuncOp kernel);

  Logic& logic() { return logic_; }
  Term termOf(mlir::Value value) { return expand_(symbols()[value]); }
  Term expand(Term term) { return expand_(term); }

  // The branches taken and the loop bounds met on the way to an op.
  Term guardOf(mlir::Operation* op) const { return guards_.at(op->getBlock()); }
  // That the thread and its block exist.
  Term isLaunched() const { return isLaunched_; }
  Term pathOf(mlir::Operation* op) { return logic_.all({isLaunched_, guardOf(op)}); }
  // A fact that was proved under the op's path, as an axiom.
  Term whereReached(mlir::Operation* op, Term fact);
  Term threads() const { return threads_; }
  // Its place among the grid's clusters.
  std::array<Term, 3> cluster();
  Term roundOf(mlir::scf::ForOp loop) const { return rounds_.at(loop); }
  Term roundCountOf(mlir::scf::ForOp loop);
  // Whether the symbol has a value of its own in each round of the loop.
  bool isInside(Term symbol, mlir::scf::ForOp loop);

  // Whether the term is the alignment of some view.
  bool isAlignment(Term term) const;

  Uniformity uniformity{kernel()};
  int64_t obligationCount = 0;
  std::vector<Obligation> obligations;  // in program order
  // Of shared arrays and of operands whose memory may be written, by their op.
  llvm::MapVector<mlir::Operation*, std::vector<Touch>> accesses;
  std::vector<mlir::Operation*> collectives;
  std::vector<ir::OperandOp> operands;
  // The `int`s that loops carry and that have no closed form.
  std::vector<mlir::BlockArgument> carried;
  // The symbols of carried values that no round lowers, and of scans that no lane lowers.
  llvm::DenseSet<Term> rising;

 private:
  void enter(mlir::Operation& op) override;
  void leave(mlir::Operation& op) override;

  void need(Obligation obligation);
  void enterLoop(mlir::scf::ForOp loop);
  std::optional<Term> incrementOf(mlir::scf::ForOp loop, mlir::BlockArgument value);
  void needInside(mlir::Operation& op, mlir::Value view, mlir::Value index, int64_t count);
  void access(mlir::Operation& op, const ir::ViewAccess& access);
  void boundScan(ir::WarpScanOp scan);
  void locateInput(mlir::Value value);
  Term alignmentTermOf(mlir::Value view);
  void inheritAlignments();
  const Formula& totalFormulaOf(ir::PredicateAttr predicate);

  Logic logic_{terms(), symbols()};
  std::unordered_map<Term, Term> meanings_;  // of the symbols that have a closed form
  Substitution expand_;
  llvm::DenseMap<mlir::Block*, Term> guards_;
  llvm::DenseMap<mlir::Block*, Term> exits_;  // that the block's unbounded loops so far have stopped
  llvm::DenseMap<mlir::Operation*, Term> rounds_;
  llvm::MapVector<mlir::Value, Term> alignments_;
  llvm::DenseMap<mlir::Attribute, Formula> totalFormulas_;
  Term isLaunched_ = logic_.yes();
  Term threads_ = 0;
};

// The loops around an op, outermost first.
std::vector<mlir::scf::ForOp> loopsAround(mlir::Operation* op);

}  // namespace tenon::prover
