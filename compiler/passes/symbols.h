// Gives every `int` and `bool` of an inlined kernel a term.
#pragma once

#include "contracts/contract.h"
#include "contracts/range.h"
#include "dialect/dialect.h"

namespace tenon {

// What the request gives is a symbol with its spelling. All else that is opaque (the thread, a loop's variable, a value
// from memory) is a symbol without one.
class Symbols {
 public:
  Symbols(mlir::func::FuncOp kernel, Contract& contract);

  static bool isTracked(mlir::Value value) { return value.getType().isIndex() || value.getType().isInteger(1); }

  Term operator[](mlir::Value value) const { return values_.at(value); }
  // The truth of a `tenon.require`.
  Term conditionOf(ir::RequireOp op);
  Term alignmentOf(ir::OperandOp operand);
  Term thread() const { return thread_; }
  Term block(int axis) const { return blocks_[axis]; }

  // Whether the request alone decides the term; and whether the specialized dimensions and `arch` do.
  bool isShape(Term term) { return levelOf(term) <= Level::Shape; }
  bool isSpecialized(Term term) { return levelOf(term) == Level::Specialized; }

  // A new symbol that the request does not decide.
  Term fresh(const Range& domain);
  // What each symbol's type and origin say of it, by its number.
  const std::vector<std::pair<Term, Range>>& domains() const { return domains_; }

 private:
  enum class Level : uint8_t { Specialized, Shape, Varying };

  Level levelOf(Term term);
  Term named(const std::string& spelling, const Range& domain, Level level);
  Term opaque(mlir::Value value);
  Term argument(ir::ArgumentOp op);
  Term compare(mlir::arith::CmpIOp op);
  Term select(Term condition, mlir::Value a, mlir::Value b);
  Term translate(mlir::OpResult result);
  void define(mlir::Block& block);

  Contract& contract_;
  Terms& terms_;
  llvm::DenseMap<mlir::Value, Term> values_;
  std::map<std::string, Term> named_;
  std::vector<Level> symbolLevels_;
  std::vector<Level> levels_;
  std::vector<std::pair<Term, Range>> domains_;
  ir::LaunchOp launch_;
  Term thread_ = 0;
  std::array<Term, 3> blocks_{};
};

}  // namespace tenon
